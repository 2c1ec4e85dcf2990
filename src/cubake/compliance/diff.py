"""What changed between two CycloneDX documents, ours or another tool's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from cubake.errors import InputError
from cubake.spec.manifest import Record


class _Named(Record):
    id: str = ""
    name: str = ""


class _License(Record):
    expression: str = ""
    license: _Named = Field(default_factory=lambda: _Named())


class _Property(Record):
    name: str
    value: str = ""


class _Hash(Record):
    alg: str
    content: str


class _Component(Record):
    type: str = ""
    name: str
    version: str = ""
    purl: str = ""
    licenses: tuple[_License, ...] = ()
    hashes: tuple[_Hash, ...] = ()
    properties: tuple[_Property, ...] = ()
    components: tuple["_Component", ...] = ()

    def fact(self, name: str) -> str:
        return next((one.value for one in self.properties if one.name == f"cubake:{name}"), "")

    @property
    def size(self) -> int | None:
        size = self.fact("size")
        return int(size) if size.isdecimal() and len(size) < 20 else None

    @property
    def sha256s(self) -> set[str]:
        return {one.content for one in self.hashes if one.alg == "SHA-256"}


class _Metadata(Record):
    component: _Component | None = None


class _Document(Record):
    format: Literal["CycloneDX"] = Field(alias="bomFormat")
    metadata: _Metadata = Field(default_factory=lambda: _Metadata())
    components: tuple[_Component, ...] = ()


@dataclass(frozen=True)
class ComponentFacts:
    """Of all components of one name. None is what the SBOM does not say."""

    versions: frozenset[str]
    licenses: frozenset[str]
    gpu_targets: frozenset[str] | None
    size: int | None
    content: frozenset[str] | None


@dataclass(frozen=True)
class SbomSummary:
    size: int | None
    components: dict[str, ComponentFacts]


@dataclass(frozen=True)
class Change:
    name: str
    old: ComponentFacts | None
    new: ComponentFacts | None

    @property
    def aspects(self) -> list[str]:
        """The fields that both sides give, and that differ."""
        if not (self.old and self.new):
            return []
        old, new = vars(self.old), vars(self.new)
        return [key for key in old if None not in (old[key], new[key]) and old[key] != new[key]]


def summarise(sbom: bytes, where: str) -> SbomSummary:
    try:
        document = _Document.model_validate_json(sbom)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the file"
        raise InputError(
            f"It is not a CycloneDX SBOM in JSON: {place}: {problem['msg']}.",
            where=where,
            fix="Name an sbom.cdx.json, or a target.",
        ) from None
    named: dict[str, list[_Component]] = defaultdict(list)
    for component in _packages(document.components):
        named[_name(component)].append(component)
    subject = document.metadata.component
    facts = {name: _facts(same) for name, same in named.items()}
    return SbomSummary(subject.size if subject else None, facts)


def changes(old: SbomSummary, new: SbomSummary) -> list[Change]:
    names = sorted(old.components.keys() | new.components.keys())
    found = (Change(name, old.components.get(name), new.components.get(name)) for name in names)
    return [one for one in found if one.aspects or not (one.old and one.new)]


def _packages(components: Iterable[_Component]) -> Iterator[_Component]:
    for component in components:
        if component.type != "file" or component.fact("unattributed"):
            yield component
        yield from _packages(component.components)


def _name(component: _Component) -> str:
    """With its ecosystem, since Debian, PyPI and a recipe may share a name."""
    kind = component.fact("kind")
    ecosystem = component.purl.removeprefix("pkg:").partition("/")[0] or component.type
    if kind in ("vendored", "bare") and component.fact("host"):
        return f"{component.name} (in {component.fact('host')})"
    return f"{component.name} ({'layer' if kind == 'layer' else ecosystem})"


def _facts(same: list[_Component]) -> ComponentFacts:
    ours = all(one.fact("kind") or one.fact("unattributed") for one in same)
    sizes = [one.size for one in same]
    licenses = (each for one in same for each in one.licenses)
    targets = frozenset(name for one in same for name in one.fact("gpu-targets").split())
    hashes = (part.sha256s for one in same for part in (one, *one.components))
    return ComponentFacts(
        versions=frozenset(one.version for one in same) - {""},
        licenses=frozenset(
            one.expression or one.license.id or one.license.name for one in licenses
        ),
        gpu_targets=targets if ours else None,
        size=None if None in sizes else sum(filter(None, sizes)),
        content=frozenset().union(*hashes) if ours else None,
    )
