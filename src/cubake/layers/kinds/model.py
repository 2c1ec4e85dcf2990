"""`models` with `bake`: the files of a model on Hugging Face."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cubake.files.archives.members import contained
from cubake.files.tree import File, FileTree
from cubake.layers.keys import layer_document
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_layer
from cubake.lock import BOARD, ImageLock, LockedInputs, without_hash
from cubake.sources import Fetcher, models
from cubake.spec.image import HUB_MODEL
from cubake.spec.layer import About, ImageFile
from cubake.spec.manifest import Input
from cubake.spec.reading.yaml_reader import YamlTable, child_at
from cubake.spec.stack import Stack
from cubake.stage.inputs import PlacedInput
from cubake.store import fingerprint
from cubake.terminal import err, human_size


@dataclass(frozen=True)
class ModelFiles(OwnKind):
    model: models.BakedModel
    to: str
    """The path under the prefix: of the file if one is named, and otherwise of the folder."""

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        for key, chosen in written.image.models.items():
            if not (chosen.bake and _is_first_to_name(written, key)):
                continue
            source = HUB_MODEL.fullmatch(chosen.source)
            assert source
            model = models.BakedModel(
                child_at(written.merged, "models", key, "source").where,
                repository=source["repository"],
                revision=source["revision"] or "main",
                file=source["file"] or "",
                patterns=chosen.files,
                sha256=chosen.sha256 or "",
            )
            name = "-".join(["model", *re.findall(r"[a-z0-9]+", key.lower())])
            owner = model.repository.partition("/")[0]
            about = About(name, f"The model {model.repository}", supplier=owner)
            yield cls(model, f"models/{key}", about=about, file=written.file, where=model.where)

    def asked(self) -> str:
        hub = self.model
        return fingerprint(hub.repository, hub.revision, hub.file, hub.patterns, hub.sha256)

    def lock(self, stack: Stack, fetcher: Fetcher, old: ImageLock) -> ImageLock:
        name = self.name
        files = old.inputs.get(name, {}).get(BOARD, ())
        if old.models.get(name) == self.asked() and not without_hash(files):
            license = old.licenses[name]
        else:
            files, license = models.resolve(self.model, fetcher.mirrors, fetcher.store)
            size = human_size(sum(file.size for file in files))
            err.print(f"Chose {self.model.repository} at {files[0].version[:12]}: {size}")
        inputs, asked = {name: {BOARD: files}}, {name: self.asked()}
        return ImageLock(spec="", inputs=inputs, licenses={name: license}, models=asked)

    def newer(self, locks: LockedInputs, fetcher: Fetcher) -> Iterator[tuple[str, str, str]]:
        commit = locks.of(self.name)[0].version
        newest = models.commit_of(self.model, fetcher.mirrors)
        if newest != commit:
            yield self.model.repository, commit[:12], newest[:12]

    def as_locked(self, locks: LockedInputs) -> list[Self]:
        commit, license = locks.of(self.name)[0].version, locks.image.licenses[self.name]
        purl = f"pkg:huggingface/{self.model.repository}@{commit}"
        about = replace(self.about, version=commit, commit=commit, license=license, purl=purl)
        return [replace(self, about=about)]

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        files = workshop.locks.of(self.name)
        inputs = [PlacedInput(file, to=self._path_of(file), form="packed") for file in files]
        manifest = describe(self.about, workshop.stack.board, files)

        def make(result: Path, _: OnOutput) -> None:
            tree: FileTree = {one.to: File.at(one.stored(workshop.store)) for one in inputs}
            write_layer(tree, manifest, result)

        return Step(self, "copy", layer_document(manifest, inputs), make, files)

    def _path_of(self, file: Input) -> str:
        return self.to if self.model.file else f"{self.to}/{contained(file.file)}"


def _is_first_to_name(written: ImageFile, model: str) -> bool:
    """A model's layer lies with the image that first names it, whoever then changes it."""
    for table in written.catalog.image_tables(written.name):
        named = table.get("models")
        if isinstance(named, YamlTable) and model in map(posixpath.normpath, named):
            return table["name"] == written.name
    return False
