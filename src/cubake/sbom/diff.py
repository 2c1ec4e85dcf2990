"""Compares two SBOMs, whichever tools wrote them. Components are matched by purl."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from cubake.sbom.bill import ComponentFile, SbomComponent, package_of
from cubake.sbom.licenses.names import is_spdx, same_text_as
from cubake.sbom.reading.stated import StatedComponent, StatedSbom

ComparisonKey = tuple[str, ...]
_ANY_GPL = "GPL-1.0-or-later"
_ONLY_A_TEXT = re.compile(r"see |sha256:|licenseref-[0-9a-f]{8}")


@dataclass(frozen=True)
class ComponentFacts:
    """The facts of all versions of one package. A field is None if the SBOM omits it."""

    versions: frozenset[str]
    licenses: frozenset[str] | None
    gpu_targets: frozenset[str] | None = None
    size: int | None = None
    content: frozenset[str] | None = None


@dataclass(frozen=True)
class Change:
    key: ComparisonKey
    name: str
    old: ComponentFacts | None
    new: ComponentFacts | None

    @property
    def aspects(self) -> list[str]:
        """The names of the fields that both SBOMs state, and whose values differ."""
        if not (self.old and self.new):
            return []
        old, new = vars(self.old), vars(self.new)
        return [key for key in old if None not in (old[key], new[key]) and old[key] != new[key]]


class Comparison:
    def __init__(self, old: StatedSbom, new: StatedSbom) -> None:
        self.old, self.new = old, new
        self._is_ours = old.is_ours and new.is_ours
        self.is_by_one_tool = old.tools == new.tools

    def key_of(self, part: SbomComponent | ComponentFile) -> ComparisonKey:
        """The purl without its version. Only cubake's SBOMs say which package some code is in."""
        if isinstance(part, ComponentFile):
            return ("file", part.path)
        purl = package_of(part.purl)
        assert purl
        if self._is_ours and part.kind == "layer":
            return ("layer", part.name)
        name = canonicalize_name(purl.name) if purl.type == "pypi" else purl.name
        return (purl.type, purl.namespace or "", name, self._host_of(part))

    def changes(self) -> list[Change]:
        old, new = self._by_key(self.old), self._by_key(self.new)
        found = [self._change(key, old[key], new[key]) for key in {*old, *new}]
        found += self._file_changes()
        changed = (
            change for change in found if change.aspects or bool(change.old) != bool(change.new)
        )
        return sorted(changed, key=lambda change: (change.name, change.key))

    def _host_of(self, part: SbomComponent) -> str:
        is_inside = self._is_ours and part.kind in ("vendored", "bare")
        return part.host.name if is_inside and part.host else ""

    def _by_key(self, sbom: StatedSbom) -> dict[ComparisonKey, list[StatedComponent]]:
        namesakes = defaultdict(list)
        for component in sbom.components:
            namesakes[self.key_of(component)].append(component)
        return namesakes

    def _change(
        self, key: ComparisonKey, old: list[StatedComponent], new: list[StatedComponent]
    ) -> Change:
        first = (new or old)[0]
        # Debian, PyPI and a recipe may share a name.
        place = f"in {self._host_of(first)}" if self._host_of(first) else key[0]
        if not self.is_by_one_tool:
            agreed = _agreed_versions(old, new)
            old = [part for part in old if part.version not in agreed]
            new = [part for part in new if part.version not in agreed]
        before, after = _facts(old), _facts(new)
        if before and after and not self.is_by_one_tool and not _contradict(old, new):
            after = replace(after, licenses=None)
        return Change(key, f"{first.name} ({place})", before, after)

    def _file_changes(self) -> list[Change]:
        def facts(sbom: StatedSbom) -> dict[str, ComponentFacts]:
            hashes: dict[str, set[str]] = defaultdict(set)
            for file in sbom.bill.unattributed:
                hashes[file.path].add(f"sha256:{file.entry.sha256}")
            return {path: ComponentFacts(frozenset(hashes[path]), None) for path in hashes}

        old, new = facts(self.old), facts(self.new)
        return [
            Change(("file", path), f"{path} (file)", old.get(path), new.get(path))
            for path in {*old, *new}
        ]


def _facts(components: list[StatedComponent]) -> ComponentFacts | None:
    if not components:
        return None
    facts = ComponentFacts(
        frozenset(component.version for component in components) - {""},
        frozenset(name for component in components for name in component.licenses),
    )
    entries = [component.entry for component in components]
    # Only cubake's CycloneDX has sizes, and lists the binaries.
    if any(entry.size is None for entry in entries):
        return facts
    hashes = (hashed.sha256s for entry in entries for hashed in (entry, *entry.components))
    return replace(
        facts,
        gpu_targets=frozenset(name for part in components for name in part.gpu_targets),
        size=sum(component.size for component in components),
        content=frozenset().union(*hashes),
    )


def _agreed_versions(old: list[StatedComponent], new: list[StatedComponent]) -> set[str]:
    """One tool may find more versions of a package than the other, or more copies of one."""
    by_version = defaultdict(list)
    for part in new:
        by_version[part.version].append(part)
    return {
        part.version
        for part in old
        if any(not _contradict([part], [other]) for other in by_version[part.version])
    }


def _contradict(old: list[StatedComponent], new: list[StatedComponent]) -> bool:
    """Whether two tools give other licences, rather than other spellings or more detail."""
    if old[0].kind == "debian":
        # Tools list more or fewer of the many licences in a package's source.
        return _lacks(old, new) and _lacks(new, old)
    return _lacks(old, new) or _lacks(new, old)


def _lacks(components: list[StatedComponent], others: list[StatedComponent]) -> bool:
    """Whether `others` name a licence that none of the names of these can stand for."""
    names = [name for part in components for name in (*part.licenses, *part.other_licenses)]
    inexact = [name.lower() for name in names if not is_spdx(name) or name == _ANY_GPL]
    is_debian = components[0].kind == "debian"
    if not names or any(is_debian or _ONLY_A_TEXT.match(name) for name in inexact):
        return False
    theirs = _identifiers(name for part in others for name in part.licenses)
    families = (name.partition("-")[0].lower() for name in theirs - _identifiers(names))
    return any(family not in " ".join(inexact) for family in families)


def _identifiers(licenses: Iterable[str]) -> set[str]:
    """Tools differ in whether they see an exception, or that later versions apply."""
    words = re.findall(r"[^\s()]+", re.sub(r" WITH \S+", "", " ".join(licenses)))
    return {same_text_as(word) for word in words if is_spdx(word)}
