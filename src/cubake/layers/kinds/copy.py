"""`copy` and `checks`: files of the project, laid over the other layers as Docker's COPY does."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from cubake.errors import InputError
from cubake.files.tree import File, Folder
from cubake.layers.keys import layer_document
from cubake.layers.placing import Placer, outline
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_layer
from cubake.sources import local_folder
from cubake.spec.catalog import Catalog
from cubake.spec.image import Copy
from cubake.spec.layer import ImageFile
from cubake.spec.manifest import PREFIX
from cubake.stage.inputs import PlacedInput, tree_of
from cubake.store import Store
from cubake.text import printable

_MOUNTED = ("/dev/", "/proc/", "/sys/")
_FIX = "Copy to another place, or `exclude` it. To put a file in a folder, end `to` with /."


@dataclass(frozen=True)
class CopiedPath:
    source: Path
    to: str
    """The absolute path of the file, or of the folder that gets the content."""
    exclude: tuple[str, ...]


@dataclass(frozen=True)
class CopiedFiles(OwnKind):
    copies: tuple[CopiedPath, ...]
    is_users_code = True

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        contents = written.contents
        for index, check in enumerate(contents.checks):
            for name in written.located(check.files, "checks", index, "files"):
                written.file_named(name, name.where)
        if contents.copy_ or contents.checks:
            copies = tuple(_copied(written, *numbered) for numbered in enumerate(contents.copy_))
            is_inside = all(f"{copy.to}/".startswith(f"/{PREFIX}/") for copy in copies)
            yield cls(
                copies,
                role="layer" if is_inside else "files",
                about=written.about_users_code("files", f"The files of {written.name}"),
                file=written.file,
                where=written.where("copy"),
                checks=contents.checks,
            )

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        """Only files outside the prefix depend on the system below."""
        store, system = workshop.store, system_of(below) if self.role == "files" else []
        inputs = [self._placed(copy, workshop.catalog) for copy in self.copies]
        manifest = describe(self.about, workshop.stack.board, [placed.input for placed in inputs])

        def make(result: Path, _: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                placer = Placer(workshop.outline(system) if system else {}, self.where, _FIX)
                for placed in inputs:
                    if placed.folder:
                        placer.add(tree_of([placed], unpacker, store))
                    else:
                        file = File.at(placed.stored(store))
                        name = f"/{placed.input.file}" if placer.is_folder(placed.to) else ""
                        mode = 0o755 if placed.executable else 0o644
                        placer.add({placed.to + name: replace(file, mode=mode)})
                tree = workshop.with_bytecode(placer.layer, "", ["*"], unpacker)
                inside = {posixpath.relpath(f"/{path}", f"/{PREFIX}"): tree[path] for path in tree}
                write_layer(inside, manifest, result)

        document = layer_document(manifest, inputs) | workshop.bytecode_key
        if system:
            document["below"] = system[-1].key
        step = Step(self, "copy", document, make, workshop.bytecode_downloads, inputs, self.role)
        check = partial(self._require_fit, store, step.key, system_of(below))
        return replace(step, is_system=bool(system), check_beside=check if inputs else None)

    def _placed(self, copy: CopiedPath, catalog: Catalog) -> PlacedInput:
        to = copy.to.lstrip("/") or "."
        if copy.source.is_file():
            return replace(PlacedInput.at(copy.source, to=to), form="packed")
        placed = users_folder(catalog, copy.source, to, copy.exclude, as_is=True)
        if placed.folder and not placed.folder.tree:
            placed.folder.report()
            raise InputError(
                f"{copy.source} has no file to copy.",
                where=self.where,
                fix="Check the path, `exclude`, .gitignore and .dockerignore.",
            )
        return placed

    def _require_fit(
        self, store: Store, key: str, system: Sequence[Step], steps: Sequence[Step]
    ) -> None:
        """A copy is laid over the system. The other layers are made beside it, so are compared."""
        ours = outline([str(store.recall(key))], store)
        known = {key, *(step.key for step in system)}
        for other in (step for step in steps if step.key not in known):
            theirs = outline([str(store.recall(other.key))], store)
            for path in sorted(ours.keys() & theirs.keys()):
                if isinstance(ours[path], Folder) != isinstance(theirs[path], Folder):
                    kinds = [type(tree[path]).__name__.lower() for tree in (ours, theirs)]
                    raise InputError(
                        f"`copy` makes /{printable(path)} a {kinds[0]}, and in {other.name} it is "
                        f"a {kinds[1]}. One would replace the other.",
                        where=self.where,
                        fix=_FIX,
                    )


def users_folder(
    catalog: Catalog, folder: Path, to: str, exclude: tuple[str, ...] = (), *, as_is: bool = False
) -> PlacedInput:
    source, taken = local_folder(folder, exclude, as_is=as_is)
    if folder.resolve() == catalog.project.resolve():
        # A layer does not depend on what its project's folder is called.
        source = source.model_copy(update={"name": "project", "file": "project"})
    return PlacedInput(source, to=to, local=folder, folder=taken)


def _copied(written: ImageFile, index: int, copy: Copy) -> CopiedPath:
    where = written.where("copy", index, "from")
    source = written.catalog.of_image(written.file, copy.source, where)
    name = source.name if source.is_file() and copy.to.endswith(("/", "/.")) else ""
    to = "/" + posixpath.normpath(posixpath.join(f"/{PREFIX}", copy.to, name)).lstrip("/")
    if f"{to}/".startswith(_MOUNTED):
        raise InputError(
            f"Nothing can be copied to {to}, which the engine mounts in every container.",
            where=written.where("copy", index, "to"),
            fix="Choose another place, such as /app.",
        )
    return CopiedPath(source, to, copy.exclude)
