"""Implements the licence rules. An error is a prohibition, and a warning is an open question."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cubake.audit.findings import Finding, Severity
from cubake.review.licenses.nvidia_files import NvidiaFile, has_application, unlisted_compilers
from cubake.sbom import Bill, SbomComponent, is_grafted
from cubake.spec.policies.license_policy import Destination, Policy, Terms
from cubake.text import listed

_OWN_FIX = "If its files are your own, accept it in a sign-off."
_HIDDEN_NOTE = " A later layer deletes or replaces it, but the earlier layer still ships."


@dataclass(frozen=True)
class ReviewSubject:
    bill: Bill
    policy: Policy
    files: list[NvidiaFile]
    destination: Destination | None
    inherited: bool = False
    """True when the rules judge the foreign base image, and False for everything else."""


def _unlisted_files(subject: ReviewSubject) -> Iterator[Finding]:
    compilers = {file.path for file in unlisted_compilers(subject.files, subject.policy)}
    for nvidia_file in subject.files:
        if not (terms := nvidia_file.terms) or nvidia_file.grant:
            continue
        if unsettled := _unsettled("license-unlisted-file", nvidia_file, subject):
            yield unsettled
            continue
        other_licenses = [
            other.title
            for other in subject.policy.terms.values()
            if other.grant_for(nvidia_file.listed_as)
        ]
        fix = "Leave it out."
        if nvidia_file.path in compilers:
            fix = subject.policy.nvidia.compilers or fix
        elif other_licenses:
            titles = listed(other_licenses)
            fix = f"Leave it out, or take it from a package that comes with the {titles}."
        yield _about(
            nvidia_file,
            "license-unlisted-file",
            "error",
            f"{nvidia_file.component.label}: not among the files that the {terms.title} "
            f"lets you pass on ({terms.unlisted}).{_hidden_note(nvidia_file)}",
            f"{fix} {terms.exception}".strip(),
        )


def _unsettled(rule: str, nvidia_file: NvidiaFile, subject: ReviewSubject) -> Finding | None:
    """Return a question, if the text that came with the file says nothing of its package."""
    component = nvidia_file.component
    why = subject.policy.nvidia.why_unsettled(component.name)
    if not why:
        return None
    fix = "Ask NVIDIA or the package's supplier which terms apply, or leave it out."
    return _about(nvidia_file, rule, "warning", f"{component.label}: {why}", fix)


def _changed_files(subject: ReviewSubject) -> Iterator[Finding]:
    for nvidia_file in subject.files:
        if nvidia_file.file and (nvidia_file.file.changed or is_grafted(nvidia_file.file.entry)):
            how = (
                "differs from the hash in its package"
                if nvidia_file.file.changed
                else "has a new soname"
            )
            terms = nvidia_file.terms
            clause = f" ({_cite(terms, terms.unmodified)})" if terms else ""
            yield _about(
                nvidia_file,
                "license-changed-file",
                "error",
                f"{nvidia_file.component.label}: the file {how}, and may be redistributed only "
                f"unmodified{clause}.{_hidden_note(nvidia_file)}",
                "Ship the file exactly as NVIDIA supplied it. Do not run strip or patchelf on it.",
            )


def _unknown_texts(subject: ReviewSubject) -> Iterator[Finding]:
    for nvidia_file in subject.files:
        component = nvidia_file.component
        if component.terms:
            continue
        if component.inside and not component.licenses:
            yield _about(
                nvidia_file,
                "license-unknown-text",
                "warning",
                "NVIDIA's runtime is linked into this file, and came without its licence text.",
                "Ask the file's supplier under which of NVIDIA's terms it was linked.",
            )
            continue
        if not component.texts:
            question = _unsettled("license-unknown-text", nvidia_file, subject)
            question = question or _carried_without_text(nvidia_file)
            if question:
                yield question
                continue
        if component.texts:
            text = component.texts[0]
            problem = f"the policy does not know the text {text.path} (sha256 {text.sha256})"
            fix = "Read the text, and describe its terms in a new file under licenses/terms/."
        else:
            problem = "it came with no licence text that covers it"
            fix = "Ship the licence text from NVIDIA's package with it."
        message = f"{component.label}: {problem}.{_hidden_note(nvidia_file)}"
        yield _about(nvidia_file, "license-unknown-text", "error", message, fix)


def _carried_without_text(nvidia_file: NvidiaFile) -> Finding | None:
    """Return a question for a file in somebody else's wheel. The other rules still judge it."""
    host, terms = nvidia_file.component.host, nvidia_file.terms
    if not (host and host.kind == "python" and terms):
        return None
    return _about(
        nvidia_file,
        "license-unknown-text",
        "warning",
        f"{host.label} carries NVIDIA's files without their licence text. They were compared "
        f"with the {terms.title}.",
        "Ask the package's supplier under which terms it took them, and ship that text.",
    )


def _no_application(subject: ReviewSubject) -> Iterator[Finding]:
    if has_application(subject.bill, inherited=subject.inherited):
        return
    for nvidia_file in subject.files:
        if nvidia_file.file and nvidia_file.terms and nvidia_file.terms.application:
            yield _about(
                nvidia_file,
                "license-no-application",
                "error",
                "Nothing here uses NVIDIA's files, which may be redistributed only as part of an "
                f"application ({_cite(nvidia_file.terms, nvidia_file.terms.application)}).",
                "Publish them together with the program that needs them.",
            )


def _restricted_destinations(subject: ReviewSubject) -> Iterator[Finding]:
    for nvidia_file in subject.files:
        grant = nvidia_file.grant
        if not (nvidia_file.terms and grant):
            continue
        clause = _cite(nvidia_file.terms, grant.clause)
        if grant.destinations and str(subject.destination) not in grant.destinations:
            yield _about(
                nvidia_file,
                "license-destination",
                "error",
                f"It may go only to {listed(grant.destinations)} ({clause}).",
                "Publish there, or leave it out.",
            )
        elif grant.condition:
            message = f"{grant.condition} cubake cannot check this from the files ({clause})."
            yield _about(
                nvidia_file, "license-destination", "warning", message, "Confirm it yourself."
            )


def _unverified_files(subject: ReviewSubject) -> Iterator[Finding]:
    for nvidia_file in subject.files:
        if not nvidia_file.file or not nvidia_file.grant:
            continue
        binary = nvidia_file.file.entry.binary
        if binary and set(binary.rpath) & set(subject.policy.nvidia.repackaged_rpaths):
            message = (
                "It has an RPATH of the kind that repackagers add, so it may count as modified."
            )
        elif not nvidia_file.file.recorded:
            message = "No sha256 from NVIDIA's package came with it, so it may have been modified."
        else:
            continue
        fix = "Compare it with NVIDIA's own download."
        yield _about(nvidia_file, "license-unverified-file", "warning", message, fix)


def _unattributed_binaries(subject: ReviewSubject) -> Iterator[Finding]:
    for file in subject.bill.unattributed:
        if subject.bill.inherits(file) != subject.inherited:
            continue
        yield Finding(
            "license-unattributed",
            "warning",
            file.path,
            "No package, layer manifest or package note claims this binary."
            + (_HIDDEN_NOTE if file.hidden else ""),
            "Find out where it came from and under which licence.",
        )
    for component in _non_nvidia_components(subject):
        for file in component.binaries:
            if file.changed and subject.bill.inherits(file) == subject.inherited:
                yield Finding(
                    "license-unattributed",
                    "warning",
                    file.path,
                    f"{component.label} claims this binary, but gives another hash for it.",
                    "Find out who changed it.",
                    package=component.label,
                )


def _undeclared_licenses(subject: ReviewSubject) -> Iterator[Finding]:
    for component in _non_nvidia_components(subject):
        # Code inside a package travels under that package's texts.
        if (
            component.needs_no_license
            or component.evidence
            or component.inherited != subject.inherited
        ):
            continue
        problems = [] if component.licenses else ["names no licence"]
        problems += [] if component.texts else ["came with no licence text"]
        is_own = component.kind == "layer" and not component.supplier
        if problems:
            paths = [
                *component.inside,
                *(file.path for file in component.binaries + component.files),
            ]
            yield Finding(
                "license-undeclared",
                "warning",
                paths[0] if paths else ".",
                f"{component.label} {listed(problems)}.",
                _OWN_FIX if is_own else "Get its licence from its supplier, and ship the text.",
                package=component.label,
            )


def _about(
    nvidia_file: NvidiaFile, rule: str, severity: Severity, message: str, fix: str
) -> Finding:
    label = nvidia_file.component.label
    return Finding(rule, severity, nvidia_file.path, message, fix, package=label)


def _non_nvidia_components(subject: ReviewSubject) -> list[SbomComponent]:
    return [component for component in subject.bill.components if not component.proprietary_nvidia]


def _cite(terms: Terms, clause: str) -> str:
    return f"{terms.title}, {clause}"


def _hidden_note(nvidia_file: NvidiaFile) -> str:
    return _HIDDEN_NOTE if nvidia_file.file and nvidia_file.file.hidden else ""


RULES: dict[str, Callable[[ReviewSubject], Iterator[Finding]]] = {
    "license-unlisted-file": _unlisted_files,
    "license-changed-file": _changed_files,
    "license-unknown-text": _unknown_texts,
    "license-no-application": _no_application,
    "license-destination": _restricted_destinations,
    "license-unverified-file": _unverified_files,
    "license-unattributed": _unattributed_binaries,
    "license-undeclared": _undeclared_licenses,
}
