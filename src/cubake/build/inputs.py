"""What each recipe is made from: its locked and local inputs, and the trees that they give."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.sources import tree as trees
from cubake.sources.archives import Archives
from cubake.sources.local import COPY_NAME, local_input, stored_copy
from cubake.sources.lock import Pins
from cubake.sources.requirements import source_set
from cubake.sources.resolve import LISTED
from cubake.sources.tree import File, FileTree, Folder, Link
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.model import Arch
from cubake.spec.stack import Stack, StackComponent
from cubake.store import Store

Form = Literal["archive", "packed", "wrapped", "stand-in"]
_MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")


@dataclass(frozen=True)
class PlacedInput:
    """One input, and where its content lands."""

    input: Input
    subdir: str = "."
    to: str = "."
    local: Path | None = None
    form: Form = "archive"
    """`packed` stays one file. `wrapped` loses its top folder. A `stand-in` from --source may be
    shaped like the source that it replaces, or like that source's `subdir`."""
    is_folder: bool = False
    executable: bool = False
    """Whether a local file has the executable bit, which its hash does not cover."""

    @classmethod
    def at(
        cls, path: Path, subdir: str = ".", to: str = ".", form: Form = "archive"
    ) -> "PlacedInput":
        """A local file or folder, as it is now."""
        is_folder = path.is_dir()
        executable = not is_folder and form != "packed" and File.at(path).mode == 0o755
        return cls(local_input(path), subdir, to, path, form, is_folder, executable)

    @property
    def identity(self) -> tuple[str, ...]:
        mode = "x" if self.executable else ""
        return self.input.sha256, self.input.file, self.subdir, self.to, self.form, mode

    def stored(self, store: Store) -> Path:
        """Its file in the store. A local source is copied there first, unless it has been."""
        if self.local:
            return stored_copy(self.local, self.input, store, is_folder=self.is_folder)
        return store.blob(self.input.sha256)


def placed_inputs(
    catalog: Catalog, stack: Stack, pins: Pins, component: StackComponent
) -> list[PlacedInput]:
    pieces = [PlacedInput(one) for one in pins.of(component.name) if one.kind == "wheel"]
    local = component.replacement
    if local and not component.replaced_source:
        pieces = _with_local_wheel(pieces, local, component.name)
    for source in component.recipe.sources:
        place = source.subdir, source.to
        if local and source is component.replaced_source:
            wrapped = source.git or source.sdist or local.is_dir()
            pieces.append(PlacedInput.at(local, *place, "stand-in" if wrapped else "archive"))
        elif source.path:
            pieces.append(PlacedInput.at(catalog.beside(component.file, source.path), *place))
        elif source.debian:
            pieces += [
                PlacedInput(one, *place) for one in pins.debian[source_set(stack, source.debian)]
            ]
        elif not source.pypi:
            locked = pins.archive(component.name, source)
            pieces.append(
                PlacedInput(locked, *place, form="wrapped" if source.sdist else "archive")
            )
        if source.lists:
            for one in pins.of(component.name, LISTED):
                folder = f"{source.to}/{source.lists.to}/{posixpath.dirname(one.file)}"
                pieces.append(PlacedInput(one, to=folder, form="packed"))
    return pieces


def patches_of(catalog: Catalog, layer: StackComponent) -> list[PlacedInput]:
    """Numbered, so that they are applied in this order."""
    files: list[Path] = []
    for name in layer.recipe.build.patches:
        path = catalog.beside(layer.file, name)
        found = [path] if path.is_file() else sorted([*path.glob("*.patch"), *path.glob("*.diff")])
        if not found:
            raise InputError(
                "The folder has no .patch or .diff file.", where=str(path), fix="Check the path."
            )
        files += found
    return [
        PlacedInput.at(file, to=f"{number:04}", form="packed") for number, file in enumerate(files)
    ]


def _with_local_wheel(wheels: list[PlacedInput], local: Path, recipe: str) -> list[PlacedInput]:
    name = canonicalize_name(local.name.partition("-")[0])
    others = [piece for piece in wheels if piece.input.name != name]
    if local.suffix != ".whl" or len(others) == len(wheels):
        raise InputError(
            f"{recipe} is made of wheels, and this is none of them.",
            where=str(local),
            fix=f"Give a wheel of one of: {', '.join(piece.input.name for piece in wheels)}.",
        )
    return [*others, PlacedInput.at(local)]


def toolchain_inputs(
    catalog: Catalog, stack: Stack, pins: Pins, layer: StackComponent, builder: Arch
) -> list[PlacedInput]:
    toolchain = stack.toolchain_of(layer)
    own = placed_inputs(catalog, stack, pins, toolchain)
    own += [PlacedInput(one, PYTHON_FOLDER, "builder") for one in pins.of(toolchain.name, builder)]
    # The toolchain's own cudart matches its nvcc, so the layer's copy of it stays out.
    has = {piece.input.name for piece in own if piece.to == "."}
    linked = [one for name in layer.recipe.build.link_against for one in pins.of(name)]
    return own + [PlacedInput(one) for one in linked if one.kind == "wheel" and one.name not in has]


def tree_of(pieces: list[PlacedInput], archives: Archives, store: Store) -> FileTree:
    """All pieces in one tree, with plain modes and owners. A later piece wins."""
    tree: FileTree = {}
    for piece in pieces:
        name = posixpath.basename(piece.input.file)
        path = piece.stored(store)
        if piece.form == "packed":
            content: FileTree = {name: File.at(path)}
        else:
            content = archives.read(path, COPY_NAME if piece.is_folder else name)
        if piece.executable and list(content) == [name] and isinstance(file := content[name], File):
            content[name] = replace(file, mode=0o755)
        if piece.form in ("wrapped", "stand-in") and not piece.is_folder:
            content = trees.without_top_folder(content)
        part = trees.inside(piece.subdir, content) or (content if piece.form == "stand-in" else {})
        if not part and piece.input.kind != "wheel":
            tops = ", ".join(sorted({path.split("/")[0] for path in content})[:12])
            raise InputError(
                f"{name} has no files in '{piece.subdir}'.",
                fix=f"Correct `subdir`. At its top are: {tops}.",
            )
        tree |= trees.under(piece.to, plain(part))
    return tree


def plain(tree: FileTree) -> FileTree:
    """Without folders' own entries, owners, or modes other than the executable bit."""
    return {
        path: replace(entry, mode=trees.plain_mode(entry.mode), owner=(0, 0))
        if isinstance(entry, File)
        else entry
        for path, entry in tree.items()
        if not isinstance(entry, Folder)
    }


def bootstrap_tree(packages: tuple[Input, ...], archives: Archives, store: Store) -> FileTree:
    """Debian packages merely extracted: enough of a system for dpkg to install them properly."""
    tree: FileTree = {}
    for package in packages:
        for path, entry in archives.read(store.blob(package.sha256), package.file).items():
            top = path.split("/")[0]
            if top in _MERGED_INTO_USR:
                tree[top] = Link(f"usr/{top}")
                if path == top or _is_own_alias(path, entry):
                    continue
                path = f"usr/{path}"
            tree[path] = entry
    return trees.drop(
        tree, ["usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man"]
    )


def _is_own_alias(path: str, entry: trees.TreeEntry) -> bool:
    """Such as /bin/x -> /usr/bin/x, which would point at itself once /bin is /usr/bin."""
    return isinstance(entry, Link) and entry.target == f"/usr/{path}"
