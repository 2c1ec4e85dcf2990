"""Compares two CycloneDX documents, whether cubake or another tool wrote them."""

import codecs
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from cubake.errors import InputError
from cubake.sbom.formats.reader import CdxComponent, CdxDocument
from cubake.spec.manifest import first_fault


@dataclass(frozen=True)
class ComponentFacts:
    """The combined facts of all components with one name. A field is None if the SBOM omits it."""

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
        """The names of the fields that both SBOMs state, and whose values differ."""
        if not (self.old and self.new):
            return []
        old, new = vars(self.old), vars(self.new)
        return [key for key in old if None not in (old[key], new[key]) and old[key] != new[key]]


def summarise(sbom: bytes, where: str) -> SbomSummary:
    try:
        document = CdxDocument.model_validate_json(sbom.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise InputError(
            f"It is not a CycloneDX SBOM in JSON: {first_fault(error)}.",
            where=where,
            fix="Give a CycloneDX JSON file such as sbom.cdx.json, or an image, wheel or folder.",
        ) from None
    by_name: dict[str, list[CdxComponent]] = defaultdict(list)
    for component in _compared_components(document.components):
        by_name[_qualified_name(component)].append(component)
    subject = document.metadata.component
    facts = {name: _combined_facts(namesakes) for name, namesakes in by_name.items()}
    return SbomSummary(subject.size if subject else None, facts)


def changes(old: SbomSummary, new: SbomSummary) -> list[Change]:
    names = sorted(old.components.keys() | new.components.keys())
    candidates = (
        Change(name, old.components.get(name), new.components.get(name)) for name in names
    )
    return [change for change in candidates if change.aspects or not (change.old and change.new)]


def _compared_components(components: Iterable[CdxComponent]) -> Iterator[CdxComponent]:
    for component in components:
        # The operating system is only its packages, and older SBOMs of cubake's do not list it.
        if component.type not in ("file", "operating-system") or component.fact("unattributed"):
            yield component
        yield from _compared_components(component.components)


def _qualified_name(component: CdxComponent) -> str:
    """Return the name with its ecosystem, because Debian, PyPI and a recipe may share a name."""
    kind = component.fact("kind")
    ecosystem = component.purl.removeprefix("pkg:").partition("/")[0] or component.type
    if kind in ("vendored", "bare") and component.fact("host"):
        return f"{component.name} (in {component.fact('host')})"
    return f"{component.name} ({'layer' if kind == 'layer' else ecosystem})"


def _combined_facts(components: list[CdxComponent]) -> ComponentFacts:
    from_cubake = all(
        component.fact("kind") or component.fact("unattributed") for component in components
    )
    sizes = [component.size for component in components]
    targets = frozenset(
        name for component in components for name in component.fact("gpu-targets").split()
    )
    hashes = (
        hashed.sha256s for component in components for hashed in (component, *component.components)
    )
    return ComponentFacts(
        versions=frozenset(component.version for component in components) - {""},
        licenses=frozenset(name for component in components for name in component.license_names),
        gpu_targets=targets if from_cubake else None,
        size=None if None in sizes else sum(filter(None, sizes)),
        content=frozenset().union(*hashes) if from_cubake else None,
    )
