"""Works out which source code stands behind a notice's offer, and defines the record of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cubake.review.licenses.rulings import title_of
from cubake.sbom.bill import Bill, SbomComponent
from cubake.sources.kinds import kind_of
from cubake.spec.manifest import Input, Record
from cubake.spec.policies.sign_off import SignedTarget
from cubake.spec.reading.model import RelativePath, Sha256

_BUILT_USING = re.compile(r"(\S+) \(= (\S+)\)")


@dataclass(frozen=True)
class OfferedSource:
    kind: Literal["debian", "pypi", "recipe", "other"]
    """`other` is code of which the target does not say where its source is."""
    name: str
    version: str
    inputs: tuple[Input, ...] = ()
    """A recipe's sources and patches."""

    @property
    def folder(self) -> str:
        return f"{self.kind}/{safe_name(f'{self.name}_{self.version}')}"


class KeptFile(Record):
    name: RelativePath
    sha256: Sha256


class KeptSource(Record):
    folder: RelativePath
    components: tuple[str, ...]
    files: tuple[KeptFile, ...] = ()
    missing: str = ""
    """Why it could not be fetched."""


class SourceIndex(Record):
    format: Literal[1] = 1
    target: SignedTarget
    sources: tuple[KeptSource, ...]


def safe_name(text: str) -> str:
    return re.sub(r"^\.|[^\w.+~-]", "_", text, flags=re.ASCII)[:200]


def offered_sources(bill: Bill) -> dict[OfferedSource, list[SbomComponent]]:
    """Return each source, with the copyleft components that were made from it."""
    sources: dict[OfferedSource, list[SbomComponent]] = {}
    for component in bill.components:
        if component.copyleft and not component.only_groups:
            for source in _sources_of(component, bill):
                sources.setdefault(source, []).append(component)
    return sources


def _sources_of(component: SbomComponent, bill: Bill) -> Iterator[OfferedSource]:
    host = component.host
    if component.source_package:
        yield OfferedSource("debian", *component.source_package)
        for relation in filter(None, map(_BUILT_USING.fullmatch, component.built_using)):
            yield OfferedSource("debian", relation[1], relation[2])
    elif manifest := component.manifest:
        own = (used for used in manifest.sources if not kind_of(used).is_package)
        yield OfferedSource("recipe", component.name, component.version, (*own, *manifest.patches))
    elif compiler := _compiled_by(component, bill):
        yield from _sources_of(compiler, bill)
    elif host and _is_in_hosts_source(component, host, bill):
        yield from _sources_of(host, bill)
    elif component.kind == "python":
        yield OfferedSource("pypi", component.name, component.version)
    else:
        yield OfferedSource("other", title_of(component), "")


def _compiled_by(component: SbomComponent, bill: Bill) -> SbomComponent | None:
    layers = (layer for layer in bill.components if layer.manifest and layer.manifest.compiled)
    is_own = (layer for layer in layers if component in layer.depends_on)
    return next((layer for layer in is_own if layer.source == component.source), None)


def _is_in_hosts_source(component: SbomComponent, host: SbomComponent, bill: Bill) -> bool:
    """An sdist has its vendored modules, but not the libraries that its wheel was linked with."""
    is_built_from_source = host.kind in ("debian", "layer") or host.host or _compiled_by(host, bill)
    return bool(is_built_from_source) or component.evidence == "vendor-list"
