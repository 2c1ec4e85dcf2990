"""Applies a company's policy, or the built-in one, to a component and its licences."""

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from license_expression import get_license_index
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from cubake.errors import InputError, closest
from cubake.sbom import (
    SbomComponent,
    expression_tree,
    is_package,
    is_spdx,
    is_unnamed,
    package_of,
    text_hash,
)
from cubake.spec.policies.company_policy import RULINGS, CompanyPolicy, PolicyLists, Ruling
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import read_table
from cubake.text import listed, matches_wildcard, printable

Grade = Literal["allowed", "question", "needs-decision", "forbidden"]
"""A question is for a person too, but does not make `review` fail."""
_GRADES: tuple[Grade, ...] = ("allowed", "question", "needs-decision", "forbidden")
_SOFTENING = re.compile(
    r"(GCC|GNAT|Classpath|Bison|Autoconf|Libtool|Font|GNU-compiler|Linux-syscall|eCos|u-boot)-",
    re.IGNORECASE,
)
"""Exceptions that free the code which uses a work. Most others only let it link one library."""
_GNU = re.compile(r"((?:[AL]?GPL|GFDL)-\d\.\d)(-only|-or-later|\+)?")
_RANGE = re.compile(r"\s*([\w.+*/:@-]+?)\s*((?:[<>]|[=!~]=).*)")
_ONE_VERSION = re.compile(r"\s*([^@]+)@(\d+(?:\.\d+)*)\s*")
_LEADING_NUMBERS = re.compile(r"(?:.*really\.?|\d+:|v)?(\d+(?:\.\d+)*)")
"""Debian writes 5.6.1+really5.4.5 for a package that went back to 5.4.5."""
_INEXACT_GNU = re.compile(r"\b([AL]?GPL)[- ]?v?(\d?)", re.IGNORECASE)
_FREE = ("Permissive", "Public Domain", "Copyleft", "Copyleft Limited")
"""The categories of ScanCode's licence list that put no limit on commercial use."""
_FREE_FAMILY = re.compile(
    r"(BSD|MIT|ISC|Apache( Software)?|L?GPL|MPL|PSF|Python Software Foundation)"
    r"( Licen[cs]e)?[- ,]*(v|Version )?[\d.+]*",
    re.IGNORECASE,
)
_RESTRICTIVE = re.compile(
    r"AGPL|Affero|SSPL|Server Side|proprietary|commercial|\bNC\b|Aladdin|NPOSL", re.IGNORECASE
)


@dataclass(frozen=True)
class Judgement:
    grade: Grade
    why: str = ""
    licenses: tuple[str, ...] = ()
    """Those of the component's licences that have this grade."""


def read_company_policy(path: Path) -> CompanyPolicy:
    if not path.is_file():
        raise InputError("There is no such policy file.", where=str(path), fix="Check the path.")
    table = read_table(path)
    policy = parse(CompanyPolicy, table)
    for section, lists in (("licenses", policy.licenses), ("components", policy.components)):
        rulings: dict[str, Ruling] = {}
        for entry, ruling in lists.entries:
            if (first := rulings.setdefault(entry.lower(), ruling)) != ruling:
                raise InputError(
                    f"'{printable(entry)}' is both {first} and {ruling}.",
                    where=table[section].where,
                    fix="Keep it in one list.",
                )
    for entry, _ in policy.components.entries:
        require_valid_range(entry, table["components"].where)
    return policy


def require_valid_range(entry: str, where: str) -> None:
    if _RANGE.fullmatch(entry) and "==" not in entry and not _name_and_range(entry)[1]:
        raise InputError(
            f"'{printable(entry)}' has no valid range of versions.",
            where=where,
            fix='Write it as for pip, such as "name>=1,<2".',
        )


def idle_entries(
    policy: CompanyPolicy, components: Sequence[SbomComponent], paths: Sequence[str]
) -> list[str]:
    """Describe the entries that match nothing. `paths` are the binaries that nothing claims."""
    return [*_idle_licenses(policy, components), *_idle_components(policy, components, paths)]


def _idle_components(
    policy: CompanyPolicy, components: Sequence[SbomComponent], paths: Sequence[str]
) -> list[str]:
    """A company's list names much that one target lacks, so only a near miss gets its own line."""
    files = [name for path in paths for name in (path, f"/{path}")]
    named = [(component, component.names) for component in components]
    names = {component.name.lower() for component in components}
    messages, absent = [], []
    for entry, ruling in policy.components.entries:
        if matches_wildcard(entry, files) or any(_is_about(entry, ruling, *pair) for pair in named):
            continue
        purl = package_of(entry)
        name = purl.name if purl else re.split(r"[\s@<>=!~]", entry.strip())[0]
        near = closest(name, names)
        if near and name.lower() not in names:
            messages.append(f"The policy's '{entry}' matches nothing. Did you mean '{near}'?")
        else:
            absent.append(f"'{entry}'")
    if absent:
        messages.append(f"Nothing here matches the policy's {listed(absent, len(absent))}.")
    return list(map(printable, messages))


def _idle_licenses(policy: CompanyPolicy, components: Sequence[SbomComponent]) -> list[str]:
    """An SPDX identifier is spelt correctly, and so is not named."""
    names = {*_categories(), *(name for part in components for name in _license_names(part))}
    spellings = [spelling for name in names for spelling in _spellings(name)]
    idle = [entry for entry, _ in policy.licenses.entries if not matches_wildcard(entry, spellings)]
    hints = [closest(entry, names) for entry in idle]
    return [
        f"The policy's '{printable(entry)}' is no SPDX identifier, and no licence here. "
        + (f"Did you mean '{hint}'?" if hint else "Check its spelling.")
        for entry, hint in zip(idle, hints, strict=True)
    ]


def may_be_about(entry: str, component: SbomComponent, names: list[str]) -> bool:
    """Match as a policy's `forbidden` does, so that an unknown version is in every range."""
    return _is_about(entry, "forbidden", component, names)


def without_version(entry: str) -> str:
    return re.sub(r"(?<=[^/])@.*", "", _name_and_range(entry)[0])


def _is_about(entry: str, ruling: Ruling, component: SbomComponent, names: list[str]) -> bool:
    if matches_wildcard(entry, names):
        return True
    name, versions = _name_and_range(entry)
    if ruling != "allowed" and (one := _ONE_VERSION.fullmatch(entry)):
        # What is said against 5.6.1 also holds for Debian's 5.6.1-1, and for a local 5.6.1+cpu.
        name, versions = one[1], SpecifierSet(f"=={one[2]}")
    if purl := package_of(name):
        is_named = is_package(component, purl)
    else:
        is_python = component.kind == "python"
        is_named = is_python and canonicalize_name(name) == canonicalize_name(component.name)
    if not (is_named or (versions and matches_wildcard(name, names))):
        return False
    if not versions:
        return True
    if version := _comparable(component):
        return versions.contains(version, prereleases=True)
    return ruling != "allowed"  # In doubt, the stricter reading holds.


@functools.cache
def _name_and_range(entry: str) -> tuple[str, SpecifierSet]:
    """Split `bad<2`. An entry without a range is all name, and is for every version."""
    found = _RANGE.fullmatch(entry)
    try:
        return (found[1], SpecifierSet(found[2])) if found else (entry, SpecifierSet())
    except InvalidSpecifier:
        return entry, SpecifierSet()


def _comparable(component: SbomComponent) -> Version | None:
    """Other systems order the rest of a version in their own ways, so only its numbers count."""
    if component.version_of_host:
        return None
    if component.kind == "python":
        with suppress(InvalidVersion):
            return Version(component.version)
    numbers = _LEADING_NUMBERS.match(component.version)
    return Version(numbers[1]) if numbers else None


def judge_component(component: SbomComponent, policy: CompanyPolicy | None) -> Judgement:
    names = component.names
    entries = policy.components.entries if policy else []
    if about := [pair for pair in entries if _is_about(*pair, component, names)]:
        return _ruling(about, "the component")
    if component.needs_no_license or _is_empty_metapackage(component):
        return Judgement("allowed")
    if not component.licenses:
        return _unlisted("", component, policy)
    return _strictest(
        [_judge_tree(expression_tree(name), component, policy) for name in component.licenses]
    )


def judge_unattributed(path: str, policy: CompanyPolicy | None) -> Judgement:
    ruled = policy and _listed(policy.components, [path, f"/{path}"], "the file")
    return ruled or _unlisted("", None, policy)


def _is_empty_metapackage(component: SbomComponent) -> bool:
    paths = [file.path for file in component.files if file.entry.size]
    is_empty = bool(paths) and all(".dist-info/" in path for path in paths)
    return is_empty and not component.licenses and component.proprietary_nvidia


def _license_names(component: SbomComponent) -> list[str]:
    trees = map(expression_tree, component.licenses)
    names = [str(name) for tree in trees for name in getattr(tree, "symbols", [tree])]
    return [*names, *component.written_as.values()]


def _judge_tree(tree: Any, component: SbomComponent, policy: CompanyPolicy | None) -> Judgement:
    if operator := getattr(tree, "operator", "").strip():
        parts = [_judge_tree(branch, component, policy) for branch in tree.args]
        return _strictest(parts) if operator == "AND" else min(parts, key=_strictness)
    return replace(_judge_license(tree, component, policy), licenses=(str(tree),))


def _judge_license(tree: Any, component: SbomComponent, policy: CompanyPolicy | None) -> Judgement:
    name, plain = str(tree), str(getattr(tree, "license_symbol", tree))
    exception = str(getattr(tree, "exception_symbol", ""))
    entries = policy.licenses.entries if policy else []
    # `GPL-*` would match too, and is about the licence alone.
    softened = [f"{spelling} WITH {exception}" for spelling in _spellings(plain)]
    own = [
        (entry, ruling)
        for entry, ruling in entries
        if exception and matches_wildcard(entry, softened)
        if not matches_wildcard(entry, _spellings(plain))
    ]
    if own:
        return _ruling(own, name)
    ruled = policy and _listed(policy.licenses, _spellings(plain), plain if exception else name)
    written = component.written_as.get(name)
    if policy and written and not ruled:
        ruled = _listed(policy.licenses, [written], written)
    if policy and not ruled and (meant := _restricted_gnu_meant(plain, policy)):
        return Judgement("needs-decision", f"'{plain}' may be {meant}, which the policy restricts.")
    if ruled and ruled.grade != "allowed" and _SOFTENING.match(exception):
        return Judgement("needs-decision", f"{ruled.why} Here {exception} softens it.")
    return ruled or _unlisted(plain, component, policy)


def _restricted_gnu_meant(name: str, policy: CompanyPolicy) -> str:
    """A name such as `GPL` or `GPLv3 (see COPYING)` would slip past an entry for GPL-3.0."""
    if is_spdx(name) or is_unnamed(name) or policy.unlisted == "forbidden":
        return ""
    starts = tuple(f"{kind.upper()}-{major}" for kind, major in _INEXACT_GNU.findall(name))
    for identifier in sorted(filter(_GNU.fullmatch, _categories())) if starts else ():
        ruled = _listed(policy.licenses, _spellings(identifier), identifier)
        if identifier.startswith(starts) and ruled and ruled.grade != "allowed":
            return identifier
    return ""


def _spellings(name: str) -> list[str]:
    """GPL-3.0, as most people write it, stands for both GPL-3.0-only and GPL-3.0-or-later."""
    gnu = _GNU.fullmatch(name)
    if not gnu:
        return [name]
    is_open_ended = gnu[2] in ("+", "-or-later")
    return [gnu[1] + end for end in (("", "+", "-or-later") if is_open_ended else ("", "-only"))]


def _listed(lists: PolicyLists, names: Sequence[str], what: str) -> Judgement | None:
    entries = [(entry, ruling) for entry, ruling in lists.entries if matches_wildcard(entry, names)]
    return _ruling(entries, what) if entries else None


def _ruling(entries: Sequence[tuple[str, Ruling]], what: str) -> Judgement:
    entry, ruling = max(entries, key=lambda pair: ("*" not in pair[0], RULINGS.index(pair[1])))
    as_entry = "" if entry == what else f", as '{entry}'"
    return Judgement(ruling, f"The policy lists {what} under {ruling.replace('-', '_')}{as_entry}.")


def _unlisted(
    name: str, component: SbomComponent | None, policy: CompanyPolicy | None
) -> Judgement:
    policy = policy or CompanyPolicy()
    ruling = policy.unlisted or ("needs-decision" if policy.licenses.allowed else "built-in")
    if ruling == "built-in":
        return _built_in(name, component)
    if not name:
        # Nobody can have allowed a licence that nobody knows.
        grade: Grade = "forbidden" if ruling == "forbidden" else "needs-decision"
        return Judgement(grade, "Its licence is unknown.")
    return Judgement(ruling, f"The policy does not list {name}.")


def _built_in(name: str, component: SbomComponent | None) -> Judgement:
    if component is None:
        return Judgement("needs-decision", "No component claims it, so its licence is unknown.")
    if component.proprietary_nvidia:
        # The rules judge these file by file, and prohibit what their texts do not allow.
        return Judgement("question", "It is under NVIDIA's proprietary terms.")
    category = _categories().get(name)
    if _RESTRICTIVE.search(name) or category not in (None, *_FREE):
        return Judgement("needs-decision", f"{name} limits how it may be used or offered.")
    if category or name.lower() == "public-domain":
        return Judgement("allowed")
    package = component.host if component.host and component.host.kind == "debian" else component
    if name and package.from_main:
        return Judgement("allowed")  # cubake took it from Debian's `main`, which is all free.
    if _FREE_FAMILY.fullmatch(name):
        return Judgement("question", f"'{name}' is open source, but names no exact licence.")
    why = f"'{name}' is no licence that cubake knows." if name else "Its licence is unknown."
    if name.startswith("See "):
        text = text_hash(component.license_texts.get(name, ""))
        why = f"Its licence has no name; read its text ({text[:12]}), and run `cubake conclude`."
    # Its package, its distribution or the project itself answers for it.
    is_vouched_for = component.host or component.inherited
    is_vouched_for = is_vouched_for or component.kind == ("debian" if name else "layer")
    return Judgement("question" if is_vouched_for else "needs-decision", why)


@functools.cache
def _categories() -> dict[str, str]:
    return {
        identifier: entry["category"]
        for entry in get_license_index()
        for identifier in (entry["spdx_license_key"], *entry["other_spdx_license_keys"])
        if identifier and not identifier.startswith("LicenseRef-")
    }


def _strictest(judgements: list[Judgement]) -> Judgement:
    grade = max(judgements, key=_strictness).grade
    strictest = [judgement for judgement in judgements if judgement.grade == grade]
    reasons = (judgement.why for judgement in strictest)
    licenses = (name for judgement in strictest for name in judgement.licenses)
    return Judgement(grade, " ".join(dict.fromkeys(reasons)), tuple(dict.fromkeys(licenses)))


def _strictness(judgement: Judgement) -> int:
    return _GRADES.index(judgement.grade)
