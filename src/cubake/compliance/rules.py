"""The licence rules. An error is a prohibition, and a warning is an open question."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cubake.audit.findings import Finding
from cubake.compliance.bill import Bill, SbomComponent
from cubake.compliance.collect.nvidia import is_grafted
from cubake.compliance.nvidia_files import NvidiaFile, has_application
from cubake.compliance.policy import Destination, Policy, Terms
from cubake.text import listed

_HIDDEN = " A later layer deletes or replaces it, but the earlier layer still ships."


@dataclass(frozen=True)
class ReviewSubject:
    bill: Bill
    policy: Policy
    files: list[NvidiaFile]
    destination: Destination | None
    inherited: bool = False
    """Whether it is about a foreign base, or about all the rest."""


def _unlisted(case: ReviewSubject) -> Iterator[Finding]:
    for one in case.files:
        if not (terms := one.terms) or one.grant:
            continue
        others = [
            other.title for other in case.policy.terms.values() if other.grant_for(one.listed_as)
        ]
        fix = "Leave it out."
        if others:
            fix = f"Leave it out, or take it from a package that comes with the {listed(others)}."
        yield Finding(
            "license-unlisted-file",
            "error",
            one.path,
            f"{one.component.label}: not among the files that the {terms.title} lets you pass on "
            f"({terms.unlisted}).{_if_hidden(one)}",
            f"{fix} {terms.exception}".strip(),
        )


def _changed(case: ReviewSubject) -> Iterator[Finding]:
    for one in case.files:
        if one.file and (one.file.changed or is_grafted(one.file.entry)):
            how = "differs from the hash in its package" if one.file.changed else "has a new soname"
            clause = f" ({_cite(one.terms, one.terms.unmodified)})" if one.terms else ""
            yield Finding(
                "license-changed-file",
                "error",
                one.path,
                f"{one.component.label}: the file {how}, and may go out only unmodified{clause}."
                f"{_if_hidden(one)}",
                "Ship it as it came: no strip, no patchelf.",
            )


def _unknown_text(case: ReviewSubject) -> Iterator[Finding]:
    for one in case.files:
        component = one.component
        if component.terms:
            continue
        if component.inside and not component.licenses:
            yield Finding(
                "license-unknown-text",
                "warning",
                one.path,
                "NVIDIA's runtime is linked into this file, and came without its licence text.",
                "Ask the file's supplier under which of NVIDIA's terms it was linked.",
            )
            continue
        if component.texts:
            text = component.texts[0]
            what = f"the policy does not know the text {text.path} (sha256 {text.sha256})"
            fix = "Read it, and add its terms under licenses/terms/."
        else:
            what = "no licence text that covers it came with it"
            fix = "Ship the licence text from NVIDIA's package with it."
        message = f"{component.label}: {what}.{_if_hidden(one)}"
        yield Finding("license-unknown-text", "error", one.path, message, fix)


def _no_application(case: ReviewSubject) -> Iterator[Finding]:
    if has_application(case.bill, inherited=case.inherited):
        return
    for one in case.files:
        if one.file and one.terms and one.terms.application:
            yield Finding(
                "license-no-application",
                "error",
                one.path,
                "Nothing here uses NVIDIA's files, which may go out only as part of an application "
                f"({_cite(one.terms, one.terms.application)}).",
                "Publish them together with the program that needs them.",
            )


def _destination(case: ReviewSubject) -> Iterator[Finding]:
    for one in case.files:
        if not (one.terms and (grant := one.grant)):
            continue
        clause = _cite(one.terms, grant.clause)
        if grant.destinations and str(case.destination) not in grant.destinations:
            yield Finding(
                "license-destination",
                "error",
                one.path,
                f"It may go only to {listed(grant.destinations)} ({clause}).",
                "Publish there, or leave it out.",
            )
        elif grant.condition:
            message = f"{grant.condition} The files cannot show this ({clause})."
            yield Finding("license-destination", "warning", one.path, message, "Confirm it.")


def _unverified(case: ReviewSubject) -> Iterator[Finding]:
    for one in case.files:
        if not one.file or not one.grant:
            continue
        binary = one.file.entry.binary
        if binary and set(binary.rpath) & set(case.policy.nvidia.repackaged_rpaths):
            message = (
                "It has an RPATH of the kind that repackagers add, so it may count as modified."
            )
        elif not one.file.recorded:
            message = "No sha256 from NVIDIA's package came with it, so it may have been modified."
        else:
            continue
        fix = "Compare it with NVIDIA's own download."
        yield Finding("license-unverified-file", "warning", one.path, message, fix)


def _unattributed(case: ReviewSubject) -> Iterator[Finding]:
    for file in case.bill.unattributed:
        if case.bill.inherits(file) != case.inherited:
            continue
        yield Finding(
            "license-unattributed",
            "warning",
            file.path,
            "No package, layer manifest or package note claims this binary."
            + (_HIDDEN if file.hidden else ""),
            "Find out where it came from and under which licence.",
        )
    for component in _others(case):
        for file in component.binaries:
            if file.changed and case.bill.inherits(file) == case.inherited:
                yield Finding(
                    "license-unattributed",
                    "warning",
                    file.path,
                    f"{component.label} claims this binary, but gives another hash for it.",
                    "Find out who changed it.",
                )


def _undeclared(case: ReviewSubject) -> Iterator[Finding]:
    for component in _others(case):
        if component.only_groups or component.inherited != case.inherited:
            continue
        lacks = [] if component.licenses else ["names no licence"]
        lacks += [] if component.texts else ["came with no licence text"]
        if lacks:
            places = [
                *component.inside,
                *(file.path for file in component.binaries + component.files),
            ]
            yield Finding(
                "license-undeclared",
                "warning",
                places[0] if places else ".",
                f"{component.label} {listed(lacks)}.",
                "Get its licence from its supplier, and ship the text.",
            )


def _others(case: ReviewSubject) -> list[SbomComponent]:
    return [one for one in case.bill.components if not one.proprietary_nvidia]


def _cite(terms: Terms, clause: str) -> str:
    return f"{terms.title}, {clause}"


def _if_hidden(one: NvidiaFile) -> str:
    return _HIDDEN if one.file and one.file.hidden else ""


RULES: dict[str, Callable[[ReviewSubject], Iterator[Finding]]] = {
    "license-unlisted-file": _unlisted,
    "license-changed-file": _changed,
    "license-unknown-text": _unknown_text,
    "license-no-application": _no_application,
    "license-destination": _destination,
    "license-unverified-file": _unverified,
    "license-unattributed": _unattributed,
    "license-undeclared": _undeclared,
}
