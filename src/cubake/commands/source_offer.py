"""Runs the steps of `sources`: fetches the source code behind an offer into a folder."""

import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from cubake.errors import CubakeError, FailedError, InputError, suggest
from cubake.judgement.target import ReviewOptions, TargetReview
from cubake.review.licenses.rulings import matches, names_of, title_of
from cubake.review.offered_sources import (
    KeptFile,
    KeptSource,
    OfferedSource,
    SourceIndex,
    offered_sources,
    safe_name,
)
from cubake.sbom.bill import SbomComponent
from cubake.sources.debian import DebianSources
from cubake.sources.fetch import Fetcher
from cubake.sources.kinds import kind_of
from cubake.spec.manifest import Input
from cubake.store import fingerprint, sha256_of, write_whole
from cubake.terminal import human_size, out
from cubake.text import counted, printable
from cubake.workspace import Workspace

_Offer = dict[OfferedSource, list[SbomComponent]]


def keep_sources(target: str, folder: Path, supplied: Sequence[str], workspace: Workspace) -> Path:
    """Fill `folder`, and return the index. Nothing in it is removed, so releases can share one."""
    review = TargetReview(target, ReviewOptions(), workspace)
    review.require_outside_release(folder)
    offer: _Offer = {}
    for part in review.parts:
        offer |= offered_sources(part.bill)
    given = _supplied_files(supplied, offer)
    intact = _intact_sources(folder, {source.folder for source in offer})
    wanted = [source for source in offer if source not in given and source.folder not in intact]
    finder = _SourceFinder(review, wanted, Fetcher(workspace))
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
        titles = tuple(dict.fromkeys(map(title_of, components)))
        kept.append(
            KeptSource(folder=source.folder, components=titles, files=files, missing=missing)
        )
    about = review.signed_target
    index = folder / f"{safe_name(about.name)}-{fingerprint(about.digests)[:12]}.json"
    write_whole(index, SourceIndex(target=about, sources=tuple(kept)).model_dump_json(indent=1))
    _report(kept, folder, index)
    return index


def _report(kept: list[KeptSource], folder: Path, index: Path) -> None:
    missing = [source for source in kept if source.missing]
    for source in missing:
        out.print(printable(f"missing: {', '.join(source.components)}: {source.missing}"))
    paths = (folder / source.folder / file.name for source in kept for file in source.files)
    size = human_size(sum(path.stat().st_size for path in paths))
    out.print(f"Kept {len(kept) - len(missing)} of {counted(len(kept), 'source')}, {size}: {index}")
    if missing:
        raise FailedError(
            "The folder cannot honour the whole offer yet.",
            where=str(folder),
            fix="Get each from its supplier, and add it with --supply COMPONENT=FILE.",
        )


def _supplied_files(words: Sequence[str], offer: _Offer) -> dict[OfferedSource, dict[str, Path]]:
    given: dict[OfferedSource, dict[str, Path]] = {}
    for word in words:
        pattern, _, path = word.partition("=")
        if not Path(path).is_file():
            raise InputError(f"{word!a} names no file.", fix="Write --supply COMPONENT=FILE.")
        named = [source for source in offer if matches(pattern, [source.name])] or [
            source
            for source, components in offer.items()
            if any(matches(pattern, names_of(component)) for component in components)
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


class _SourceFinder:
    def __init__(self, review: TargetReview, wanted: list[OfferedSource], fetcher: Fetcher) -> None:
        self._review, self._wanted, self._fetcher = review, wanted, fetcher

    def files_of(self, source: OfferedSource) -> dict[str, Path]:
        release = self._review.release
        packed = sorted(release.glob(f"sources/{safe_name(source.name)}/*.gz")) if release else []
        if packed and source.kind == "recipe":
            return {path.name: path for path in packed}  # The very tree that was compiled.
        inputs, store = self._inputs_of(source), self._fetcher.store
        store.discard_damaged(used.sha256 for used in inputs)
        for used in inputs:
            if not (store.has(used.sha256) or kind_of(used).can_be_offered(used)):
                raise FailedError(
                    f"{used.file} was a local file or an image, and is not in the cache."
                )
        self._fetcher.fetch(inputs)
        return {used.file.rpartition("/")[2]: store.blob(used.sha256) for used in inputs}

    def _inputs_of(self, source: OfferedSource) -> Sequence[Input]:
        # These names and hashes come from the target, and are about to reach uv and the store.
        if source.kind == "pypi":
            if not re.fullmatch(r"\w[\w.-]*==[\w.!+]+", pin := f"{source.name}=={source.version}"):
                raise FailedError("Its name or version is not valid.")
            try:
                return [self._fetcher.index.sdist(pin, for_any_python=True)]
            except InputError:
                raise FailedError("The package index has no source release of it.") from None
        if source.kind == "debian":
            return self._debian_sources.files_of(source.name, source.version)
        if source.inputs and all(used.has_hash for used in source.inputs):
            return source.inputs
        raise FailedError("The target does not say where its source is.")

    @cached_property
    def _debian_sources(self) -> DebianSources:
        system = self._review.inventory.os_release
        suite = system.get("VERSION_CODENAME", "")
        if system.get("ID") != "debian" or not re.fullmatch("[a-z]+", suite):
            raise FailedError("It is not from a release of Debian.")
        wanted = [(one.name, one.version) for one in self._wanted if one.kind == "debian"]
        return DebianSources(self._fetcher.apt, suite, wanted)
