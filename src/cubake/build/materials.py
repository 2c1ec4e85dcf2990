"""What each recipe is made from: its locked and local inputs, and the trees that they give."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.sources import tree as trees
from cubake.sources.archives import Archives
from cubake.sources.folders import folder_tree
from cubake.sources.lock import Pins
from cubake.sources.resolve import LISTED
from cubake.sources.tree import File, Folder, Link, Tree
from cubake.sources.wanted import source_set
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.model import Arch
from cubake.spec.stack import Component, Stack
from cubake.store import Store, fingerprint, sha256_of

_MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")


@dataclass(frozen=True)
class Piece:
    """One input, and where its content lands."""

    input: Input
    subdir: str = "."
    to: str = "."
    local: Path | None = None
    form: Literal["archive", "packed", "wrapped", "stand-in"] = "archive"
    """`packed` stays one file. `wrapped` loses its top folder. A `stand-in` from --source may be
    shaped like the source that it replaces, or like that source's `subdir`."""

    @property
    def identity(self) -> tuple[str, ...]:
        return self.input.sha256, self.input.file, self.subdir, self.to, self.form


def pieces_of(catalog: Catalog, stack: Stack, pins: Pins, component: Component) -> list[Piece]:
    pieces = [Piece(one) for one in pins.of(component.name) if one.kind == "wheel"]
    local = component.replacement
    if local and not component.replaced_source:
        pieces = _with_local_wheel(pieces, local, component.name)
    for source in component.recipe.sources:
        place = source.subdir, source.to
        if local and source is component.replaced_source:
            wrapped = source.git or source.sdist or local.is_dir()
            pieces.append(
                Piece(local_input(local), *place, local, "stand-in" if wrapped else "archive")
            )
        elif source.path:
            path = catalog.beside(component.file, source.path)
            pieces.append(Piece(local_input(path), *place, path))
        elif source.debian:
            pieces += [Piece(one, *place) for one in pins.debian[source_set(stack, source.debian)]]
        elif not source.pypi:
            locked = pins.archive(component.name, source)
            pieces.append(Piece(locked, *place, form="wrapped" if source.sdist else "archive"))
        if source.lists:
            for one in pins.of(component.name, LISTED):
                folder = f"{source.to}/{source.lists.to}/{posixpath.dirname(one.file)}"
                pieces.append(Piece(one, to=folder, form="packed"))
    return pieces


def patches_of(catalog: Catalog, layer: Component) -> list[Piece]:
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
        Piece(local_input(file), to=f"{number:04}", local=file, form="packed")
        for number, file in enumerate(files)
    ]


def _with_local_wheel(wheels: list[Piece], local: Path, recipe: str) -> list[Piece]:
    name = canonicalize_name(local.name.partition("-")[0])
    others = [piece for piece in wheels if piece.input.name != name]
    if local.suffix != ".whl" or len(others) == len(wheels):
        raise InputError(
            f"{recipe} is made of wheels, and this is none of them.",
            where=str(local),
            fix=f"Give a wheel of one of: {', '.join(piece.input.name for piece in wheels)}.",
        )
    return [*others, Piece(local_input(local), local=local)]


def toolchain_pieces(
    catalog: Catalog, stack: Stack, pins: Pins, layer: Component, builder: Arch
) -> list[Piece]:
    toolchain = stack.toolchain_of(layer)
    own = pieces_of(catalog, stack, pins, toolchain)
    own += [Piece(one, PYTHON_FOLDER, "builder") for one in pins.of(toolchain.name, builder)]
    # The toolchain's own cudart matches its nvcc, so the layer's copy of it stays out.
    has = {piece.input.name for piece in own if piece.to == "."}
    linked = [one for name in layer.recipe.build.link_against for one in pins.of(name)]
    return own + [Piece(one) for one in linked if one.kind == "wheel" and one.name not in has]


def tree_of(pieces: list[Piece], archives: Archives, store: Store) -> Tree:
    """All pieces in one tree, with plain modes and owners. A later piece wins."""
    tree: Tree = {}
    for piece in pieces:
        name = posixpath.basename(piece.input.file)
        path = piece.local or store.blob(piece.input.sha256)
        content: Tree = (
            {name: File.at(path)} if piece.form == "packed" else archives.read(path, name)
        )
        if piece.form in ("wrapped", "stand-in") and not path.is_dir():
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


def plain(tree: Tree) -> Tree:
    """Without folders' own entries, owners, or modes other than the executable bit."""
    return {
        path: replace(entry, mode=trees.plain_mode(entry.mode), owner=(0, 0))
        if isinstance(entry, File)
        else entry
        for path, entry in tree.items()
        if not isinstance(entry, Folder)
    }


def bootstrap_tree(packages: tuple[Input, ...], archives: Archives, store: Store) -> Tree:
    """Debian packages merely extracted: enough of a system for dpkg to install them properly."""
    tree: Tree = {}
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


def _is_own_alias(path: str, entry: trees.Entry) -> bool:
    """Such as /bin/x -> /usr/bin/x, which would point at itself once /bin is /usr/bin."""
    return isinstance(entry, Link) and entry.target == f"/usr/{path}"


def local_input(path: Path) -> Input:
    if path.is_file():
        size, sha256 = path.stat().st_size, sha256_of(path)
    else:
        tree = folder_tree(path)
        size = sum(entry.size for entry in tree.values() if isinstance(entry, File))
        sha256 = fingerprint({name: _describe(entry) for name, entry in tree.items()})
    return Input(kind="path", name=path.name, file=path.name, size=size, sha256=sha256)


def _describe(entry: trees.Entry) -> object:
    if isinstance(entry, File):
        return entry.mode, entry.sha256()
    return repr(entry)
