"""Works out which source code stands behind a notice's offer, and keeps it in a folder."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from cubake.errors import CubakeError, FailedError, InputError, suggest
from cubake.files.system import SystemFiles
from cubake.files.unpacking import Unpacker
from cubake.inventory.model import Inventory
from cubake.sbom import Bill, SbomComponent, web_address
from cubake.sources import AptState, DebianSources, Fetcher, kind_of
from cubake.spec.bases import AptRepository
from cubake.spec.manifest import Input, Record
from cubake.spec.policies.sign_off import SignedTarget
from cubake.spec.reading.model import RelativePath, Sha256
from cubake.store import fingerprint, sha256_of, write_whole
from cubake.terminal import err
from cubake.text import counted, matches_wildcard, printable, safe_name

_BUILT_USING = re.compile(r"(\S+) \(= (\S+)\)")


@dataclass(frozen=True)
class OfferedSource:
    kind: Literal["debian", "pypi", "recipe", "other"]
    """`other` is code inside a package, whose source the target does not pin."""
    name: str
    version: str
    inputs: tuple[Input, ...] = ()
    """A recipe's sources and patches."""
    place: str = ""
    """Where the makers of `other` code keep its source, if that is known."""

    @property
    def folder(self) -> str:
        """Releases share a folder, and a recipe keeps its version when it gets another patch."""
        hashes = [used.sha256 for used in self.inputs]
        end = f"_{fingerprint(hashes)[:8]}" if hashes else ""
        return f"{self.kind}/{safe_name(f'{self.name}_{self.version}')}{end}"


_Offer = dict[OfferedSource, list[SbomComponent]]


class KeptFile(Record):
    name: RelativePath
    sha256: Sha256


class KeptSource(Record):
    folder: RelativePath
    components: tuple[str, ...]
    files: tuple[KeptFile, ...] = ()
    missing: str = ""
    """Why it could not be fetched."""
    place: str = ""
    """Where a person can get it, if it is missing because nothing pins it."""


class SourceIndex(Record):
    format: Literal[1] = 1
    target: SignedTarget
    sources: tuple[KeptSource, ...]


def keep_offered(
    parts: Iterable[Bill],
    folder: Path,
    supplied: Sequence[str],
    fetcher: Fetcher,
    *,
    release: Path | None,
    inventory: Inventory,
) -> list[KeptSource]:
    """Fill `folder`. Nothing in it is removed, so releases can share one."""
    offer: _Offer = {}
    for bill in parts:
        for source, component in _offered_sources(bill):
            offer.setdefault(source, []).append(component)
    given = _supplied_files(supplied, offer)
    intact = _intact_sources(folder, {source.folder for source in offer})
    wanted = [source for source in offer if source not in given and source.folder not in intact]
    finder = _SourceFinder(release, inventory, wanted, fetcher)
    err.print(f"The offer has {counted(len(offer), 'source')}, of which {len(intact)} are kept.")
    finder.fetch_all()
    kept = []
    for source, components in offer.items():
        files, missing = intact.get(source.folder, ()), ""
        try:
            if source in given or not files:
                paths = given.get(source) or finder.files_of(source)
                files = tuple(
                    _copy(path, folder / source.folder, name) for name, path in paths.items()
                )
        except CubakeError as error:
            missing = " ".join(error.what.split())
            if source.kind == "debian":
                missing = f"It is in the source package {source.name} {source.version}. {missing}"
        titles = tuple(dict.fromkeys(component.title for component in components))
        place = source.place if missing else ""
        kept.append(
            KeptSource(
                folder=source.folder, components=titles, files=files, missing=missing, place=place
            )
        )
    return kept


def write_index(folder: Path, about: SignedTarget, kept: Sequence[KeptSource]) -> Path:
    index = folder / f"{safe_name(about.name)}-{fingerprint(about.digests)[:12]}.json"
    write_whole(index, SourceIndex(target=about, sources=tuple(kept)).model_dump_json(indent=1))
    return index


def _offered_sources(bill: Bill) -> Iterator[tuple[OfferedSource, SbomComponent]]:
    for component in bill.components:
        if component.copyleft and not component.only_groups:
            yield from ((source, component) for source in _sources_of(component, bill))


def _sources_of(component: SbomComponent, bill: Bill) -> Iterator[OfferedSource]:
    host = component.host
    for layer in bill.components if component.patches else ():
        if layer.manifest and layer.manifest.patched and component in layer.depends_on:
            yield from _sources_of(layer, bill)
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
    elif direct := _direct_sources(component, bill):
        yield OfferedSource("recipe", component.name, component.version, direct[:1])
    elif component.kind == "python":
        yield OfferedSource("pypi", component.name, component.version)
    else:
        # With no version of its own, it may be another revision in each release of its host.
        version = component.version if component.version_of_host else ""
        yield OfferedSource("other", component.title, version, place=_place_of(component))


def _place_of(component: SbomComponent) -> str:
    """Only the package's makers know which revision they built, so they are named too."""
    address = component.upstream or web_address(component.homepage)
    if not address:
        return ""
    place = component.source if address in component.source else address
    if host := component.host:
        makers = ", ".join(filter(None, (host.label, web_address(host.homepage))))
        return f"{place}; the exact revision is in the build scripts of {makers}"
    return place


def _direct_sources(component: SbomComponent, bill: Bill) -> tuple[Input, ...]:
    manifests = filter(None, (layer.manifest for layer in bill.components))
    sources = (used for manifest in manifests for used in manifest.sources)
    return tuple(
        used for used in sources if kind_of(used).is_direct and used.sha256 == component.sha256
    )


def _compiled_by(component: SbomComponent, bill: Bill) -> SbomComponent | None:
    layers = (layer for layer in bill.components if layer.manifest and layer.manifest.compiled)
    is_own = (layer for layer in layers if component in layer.depends_on)
    return next((layer for layer in is_own if layer.source == component.source), None)


def _is_in_hosts_source(component: SbomComponent, host: SbomComponent, bill: Bill) -> bool:
    """An sdist has its vendored modules, but not the libraries that its wheel was linked with."""
    is_built_from_source = host.kind in ("debian", "layer") or host.host or _compiled_by(host, bill)
    return bool(is_built_from_source) or component.evidence == "vendor-list"


def _supplied_files(words: Sequence[str], offer: _Offer) -> dict[OfferedSource, dict[str, Path]]:
    given: dict[OfferedSource, dict[str, Path]] = {}
    for word in words:
        pattern, _, path = word.partition("=")
        if not Path(path).is_file():
            raise InputError(f"{word!a} names no file.", fix="Write --supply COMPONENT=FILE.")
        named = [source for source in offer if matches_wildcard(pattern, [source.name])] or [
            source
            for source, components in offer.items()
            if any(matches_wildcard(pattern, component.names) for component in components)
        ]
        if not named:
            names = {printable(part.name) for components in offer.values() for part in components}
            raise InputError(f"The offer has no {pattern!a}.", fix=suggest(pattern, names))
        for source in named:
            given.setdefault(source, {})[Path(path).name] = Path(path)
    return given


def _intact_sources(folder: Path, wanted: set[str]) -> dict[str, tuple[KeptFile, ...]]:
    """Return what earlier runs have kept, by folder, if its files still have their hashes."""
    known: dict[str, tuple[KeptFile, ...]] = {}
    for path in sorted(folder.glob("*-????????????.json"), key=lambda path: path.stat().st_mtime):
        try:
            index = SourceIndex.model_validate_json(path.read_bytes())
        except ValidationError as error:
            what = f"This index of sources is damaged: {error.errors()[0]['msg']}."
            raise InputError(what, where=str(path), fix="Restore it, or remove it.") from None
        known |= {source.folder: source.files for source in index.sources if source.files}
    return {
        name: files
        for name, files in known.items()
        if name in wanted
        and all(_has_hash(folder / name / file.name, file.sha256) for file in files)
    }


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and sha256_of(path) == sha256


def _copy(path: Path, folder: Path, name: str) -> KeptFile:
    folder.mkdir(parents=True, exist_ok=True)
    copy = folder / safe_name(name)
    if not (copy.exists() and copy.samefile(path)):
        shutil.copyfile(path, copy)
    return KeptFile(name=copy.name, sha256=sha256_of(copy))


@dataclass
class _SourceFinder:
    release: Path | None
    inventory: Inventory
    wanted: list[OfferedSource]
    fetcher: Fetcher
    _inputs: dict[OfferedSource, Sequence[Input]] = field(default_factory=dict)
    _failed: dict[str, CubakeError] = field(default_factory=dict)

    def fetch_all(self) -> None:
        """One download has one total. `files_of` reports what fails."""
        inputs: list[Input] = []
        for source in self.wanted:
            with suppress(CubakeError):
                inputs += () if self._packed(source) else self._offered_inputs(source)
        with suppress(CubakeError):
            self.fetcher.fetch(inputs, self._failed)

    def files_of(self, source: OfferedSource) -> dict[str, Path]:
        if packed := self._packed(source):
            return {path.name: path for path in packed}
        inputs, store = self._offered_inputs(source), self.fetcher.store
        for used in inputs:
            if used.sha256 in self._failed:
                raise self._failed[used.sha256]
        self.fetcher.fetch(inputs)
        return {used.file.rpartition("/")[2]: store.blob(used.sha256) for used in inputs}

    def _packed(self, source: OfferedSource) -> list[Path]:
        """A release has the very tree that was compiled."""
        if not (self.release and source.kind == "recipe"):
            return []
        return sorted(self.release.glob(f"sources/{safe_name(source.name)}/*.gz"))

    def _offered_inputs(self, source: OfferedSource) -> Sequence[Input]:
        if source in self._inputs:
            return self._inputs[source]
        inputs, store = self._inputs_of(source), self.fetcher.store
        store.discard_damaged(used.sha256 for used in inputs)
        for used in inputs:
            if not (store.has(used.sha256) or kind_of(used).can_be_offered(used)):
                raise FailedError(
                    f"{used.file} was a local file or an image, and is not in the store."
                )
        self._inputs[source] = inputs
        return inputs

    def _inputs_of(self, source: OfferedSource) -> Sequence[Input]:
        # These names and hashes come from the target, and are about to reach uv and the store.
        if source.kind == "pypi":
            if not re.fullmatch(r"\w[\w.-]*==[\w.!+]+", pin := f"{source.name}=={source.version}"):
                raise FailedError("Its name or version is not valid.")
            try:
                return [self.fetcher.index.sdist(pin)]
            except InputError:
                raise FailedError("The package index has no source release of it.") from None
        if source.kind == "debian":
            return self._debian_sources.files_of(source.name, source.version)
        if source.inputs and all(used.has_hash for used in source.inputs):
            return source.inputs
        raise FailedError("The target does not pin its source.")

    @cached_property
    def _debian_sources(self) -> DebianSources:
        system = self.inventory.os_release
        suite = system.get("VERSION_CODENAME", "")
        if system.get("ID") != "debian" or not re.fullmatch("[a-z]+", suite):
            suite = ""
        wanted = [(one.name, one.version) for one in self.wanted if one.kind == "debian"]
        return DebianSources(self.fetcher.apt, suite, wanted, self._repositories())

    def _repositories(self) -> tuple[AptRepository, ...]:
        """The image's own apt sources, as far as the store has the layers with them."""
        store, config = self.fetcher.store, self.inventory.config
        digests = (layer.digest for layer in self.inventory.layers)
        layers = [store.blob(digest) for digest in digests if digest and store.has(digest)]
        if not config:
            return ()
        with Unpacker(store.folder("scratch")) as unpacker:
            files = SystemFiles.of_layers(layers, unpacker)
            return AptState.read(files, config.architecture).repositories
