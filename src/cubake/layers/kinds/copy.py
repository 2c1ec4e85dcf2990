"""`copy` and `checks`: files of the project and downloads, laid over the other layers."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.files.tree import File, FileTree, Folder
from cubake.layers.bytecode import owned_like_their_sources
from cubake.layers.keys import layer_document
from cubake.layers.placing import Placer, outline
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_from_root
from cubake.lock import BOARD, ImageLock
from cubake.sources import Fetcher, file_for, kind_of, local_folder
from cubake.spec.addresses import file_name, storable
from cubake.spec.catalog import Catalog
from cubake.spec.copying import Copy
from cubake.spec.layer import About, ImageFile, LayerRole
from cubake.spec.manifest import PREFIX
from cubake.spec.recipe import UNKNOWN, Check
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.stage.inputs import PlacedInput, tree_of
from cubake.store import Store, fingerprint
from cubake.text import printable

_MOUNTED = ("/dev/", "/proc/", "/sys/")
_FIX = "Copy to another place, or `exclude` it. To put a file in a folder, end `to` with /."


@dataclass(frozen=True)
class CopiedPath:
    source: Path | Source
    to: str
    """The absolute path of the file, or of the folder that gets the content."""
    written: Copy
    where: str
    omitted: tuple[str, ...] = ()
    """The paths that later downloads take. Their layers lie below this one."""


@dataclass(frozen=True)
class CopiedFiles(OwnKind):
    copies: tuple[CopiedPath, ...]
    is_users_code = True

    @classmethod
    def read(cls, written: ImageFile) -> Iterator["CopiedFiles"]:
        contents = written.contents
        for index, check in enumerate(contents.checks):
            for name in written.located(check.files, "checks", index, "files"):
                written.file_named(name, name.where)
        about = written.about_users_code("files", f"The files of {written.name}")
        return copy_layers(written, contents.copy_, about, "copy", checks=contents.checks)

    @property
    def owners(self) -> list[str | None]:
        owners = [copy.written.owner for copy in self.copies]
        return owners if any(owners) else []

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        """Only files outside the prefix depend on the system below."""
        store, system = workshop.store, system_of(below) if self.role == "files" else []
        # A layer repeats its files' folders, and must not take them from their owners.
        owned = [step for step in below if system and "owners" in step.document]
        under = [step for step in below if step.key in {one.key for one in (*system, *owned)}]
        inputs = [self._placed(copy, workshop) for copy in self.copies]
        manifest = describe(self.about, workshop.stack.board, [placed.input for placed in inputs])

        def make(result: Path, _: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                placer = Placer(workshop.outline(under) if under else {}, self.where, _FIX)
                accounts = workshop.stacked(system, unpacker) if self.owners else {}
                for copy, placed in zip(self.copies, inputs, strict=True):
                    if placed.folder:
                        files = tree_of([placed], unpacker, store)
                    else:
                        file = File.at(placed.stored(store))
                        name = f"/{placed.input.file}" if placer.is_folder(placed.to) else ""
                        mode = 0o755 if placed.executable else 0o644
                        files = {placed.to + name: replace(file, mode=mode)}
                    files = {path: files[path] for path in files if path not in copy.omitted}
                    placer.add(files, owner_in(accounts, copy.written.owner, copy.where))
                layer = placer.layer
                tree = workshop.with_bytecode(layer, "", ["*"], unpacker)
                tree |= owned_like_their_sources(tree.keys() - layer.keys(), tree)
                write_from_root(tree, manifest, result)

        document = layer_document(manifest, inputs) | workshop.bytecode_key
        omitted = [list(copy.omitted) for copy in self.copies]
        further = {
            "below": system and system[-1].key,
            "owned_below": [step.key for step in owned],
            "owners": self.owners,
            "omitted": any(omitted) and omitted,
        }
        document |= {name: value for name, value in further.items() if value}
        downloads = (*(one.input for one in inputs if not one.local), *workshop.bytecode_downloads)
        step = Step(self, "copy", document, make, downloads, inputs, self.role)
        check = partial(self._require_fit, store, step.key, system_of(below))
        return replace(step, is_system=bool(system), check_beside=check if inputs else None)

    def _placed(self, copy: CopiedPath, workshop: Workshop) -> PlacedInput:
        to, source = copy.to.lstrip("/") or ".", copy.source
        if isinstance(source, Source):
            locked = workshop.locks.file_of(self.name, source)
            return PlacedInput(locked, to=to, form="packed", executable=copy.written.executable)
        if source.is_file():
            return replace(PlacedInput.at(source, to=to), form="packed")
        placed = users_folder(workshop.catalog, source, to, copy.written.exclude, as_is=True)
        if placed.folder and not placed.folder.tree:
            placed.folder.report()
            raise InputError(
                f"{source} has no file to copy.",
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
        names = fingerprint({path: isinstance(entry, Folder) for path, entry in ours.items()})
        for other in (step for step in steps if step.key not in known and step.action != "run"):
            layer = str(store.recall(other.key))
            # The answer is kept, because an edit changes no name and torch has many.
            compare = partial(self._compare, store, ours, layer, other.name)
            store.derive(fingerprint("copy fits", names, layer), compare)

    def _compare(self, store: Store, ours: FileTree, layer: str, name: str, fits: Path) -> None:
        theirs = outline([layer], store)
        for path in sorted(ours.keys() & theirs.keys()):
            if isinstance(ours[path], Folder) != isinstance(theirs[path], Folder):
                kinds = [type(tree[path]).__name__.lower() for tree in (ours, theirs)]
                raise InputError(
                    f"`copy` makes /{printable(path)} a {kinds[0]}, and in {name} it is "
                    f"a {kinds[1]}. One would replace the other.",
                    where=self.where,
                    fix=_FIX,
                )
        fits.touch()


class DownloadedFile(CopiedFiles):
    """A `url` under `copy`. It may be large, so an edit of the other files leaves it alone."""

    is_users_code = False

    def asked(self) -> list[tuple[str, str | None]]:
        return [(storable(str(source.url)), source.sha256) for source in self.downloads]

    def lock(self, stack: Stack, fetcher: Fetcher, old: ImageLock) -> ImageLock:
        [source], locked = self.downloads, old.inputs.get(self.name, {}).get(BOARD, ())
        file = file_for(source, locked) or kind_of(source).resolve(
            source, stack.board.cpu.arch, fetcher
        )
        assert file
        return ImageLock(spec="", inputs={self.name: {BOARD: (fetcher.sized(file),)}})


def copy_layers(
    written: ImageFile,
    entries: Sequence[Copy],
    about: About,
    *key: str | int,
    checks: tuple[Check, ...] = (),
) -> Iterator[CopiedFiles]:
    """Gives a layer for each download of the list at `key`, and one for all local files."""
    local: list[CopiedPath] = []
    names: list[str] = []
    for index, entry in enumerate(entries):
        copy = _copied(written, entry, *key, index)
        if isinstance(copy.source, Path):
            local.append(copy)
            continue
        local = [replace(one, omitted=(*one.omitted, copy.to.lstrip("/"))) for one in local]
        file = file_name(str(entry.url)) or posixpath.basename(copy.to)
        words = [
            about.name.removesuffix("-files"),
            "download",
            *re.findall(r"[a-z0-9]+", file.lower()),
        ]
        names.append("-".join(words))
        number = names.count(names[-1])
        name = names[-1] + (f"-{number}" if number > 1 else "")
        yield DownloadedFile(
            (copy,),
            role=_role_of([copy]),
            about=About(name, f"The download {printable(file)}", license=entry.license or UNKNOWN),
            file=written.file,
            where=copy.where,
            downloads=(copy.source,),
        )
    if local or checks:
        yield CopiedFiles(
            tuple(local),
            role=_role_of(local),
            about=about,
            file=written.file,
            where=written.where(*key),
            checks=checks,
        )


def users_folder(
    catalog: Catalog, folder: Path, to: str, exclude: tuple[str, ...] = (), *, as_is: bool = False
) -> PlacedInput:
    source, taken = local_folder(folder, exclude, as_is=as_is)
    if folder.resolve() == catalog.project.resolve():
        # A layer does not depend on what its project's folder is called.
        source = source.model_copy(update={"name": "project", "file": "project"})
    return PlacedInput(source, to=to, local=folder, folder=taken)


def _role_of(copies: Sequence[CopiedPath]) -> LayerRole:
    is_inside = all(f"{copy.to}/".startswith(f"/{PREFIX}/") for copy in copies)
    return "layer" if is_inside and not any(copy.written.owner for copy in copies) else "files"


def _copied(written: ImageFile, copy: Copy, *key: str | int) -> CopiedPath:
    source: Path | Source
    if copy.source:
        source = written.catalog.of_image(written.file, copy.source, written.where(*key, "from"))
        name = source.name if source.is_file() else ""
    else:
        source, name = Source(url=copy.url, sha256=copy.sha256), file_name(str(copy.url))
    name = name if copy.to.endswith(("/", "/.")) else ""
    to = "/" + posixpath.normpath(posixpath.join(f"/{PREFIX}", copy.to, name)).lstrip("/")
    if f"{to}/".startswith(_MOUNTED):
        raise InputError(
            f"Nothing can be copied to {to}, which the engine mounts in every container.",
            where=written.where(*key, "to"),
            fix="Choose another place, such as /app.",
        )
    if copy.owner and {"bundle", "zip"} & set(written.image.outputs):
        raise InputError(
            "Only an image can have an `owner`. A bundle's files belong to whoever installs it.",
            where=written.where(*key, "owner"),
            fix="Remove it, or write `outputs: [image]`.",
        )
    return CopiedPath(source, to, copy, written.where(*key))


def owner_in(system: FileTree, owner: str | None, where: str) -> tuple[int, int]:
    """With no group, a name gets its account's group, and a number the same number."""
    user, _, group = (owner or "0").partition(":")

    def numbers(name: str, table: str) -> list[str]:
        if name.isdigit():
            return [name, name]
        file = system.get(f"etc/{table}")
        lines = file.read().decode(errors="replace").splitlines() if isinstance(file, File) else ()
        rows = {row[0]: row[2:] for row in (line.split(":") for line in lines) if len(row) > 3}
        if name not in rows:
            raise InputError(
                f"The image has no '{name}' in /etc/{table}.",
                where=where,
                fix=f"Name it under `container.user`, or give a number. {suggest(name, rows)}",
            )
        return rows[name]

    uid, gid, *_ = numbers(user, "passwd")
    return int(uid), int(numbers(group, "group")[0] if group else gid)
