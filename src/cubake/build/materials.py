"""What each recipe is made from: its locked and local inputs, and the trees that they give."""

import hashlib
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.build import tree as trees
from cubake.build.archives import Archives, folder_tree
from cubake.build.tree import File, Folder, Link, Tree
from cubake.errors import InputError
from cubake.sources.lock import Pins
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

    @property
    def identity(self) -> tuple[str, ...]:
        return self.input.sha256, self.input.file, self.subdir, self.to


def pieces_of(catalog: Catalog, stack: Stack, pins: Pins, component: Component) -> list[Piece]:
    pieces = [Piece(one) for one in pins.of(component.name) if one.kind == "wheel"]
    for source in component.recipe.sources:
        if source.path:
            local = catalog.beside(component.file, source.path)
            pieces.append(Piece(_local_input(local), source.subdir, source.to, local))
        elif source.debian:
            [package] = pins.debian[source_set(stack, source.debian)]
            pieces.append(Piece(package, source.subdir, source.to))
        elif not source.pypi:
            pieces.append(Piece(pins.archive(component.name, source), source.subdir, source.to))
    return pieces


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
        content = archives.read(piece.local or store.blob(piece.input.sha256), name)
        if piece.input.kind == "sdist":
            content = trees.inside(next(iter(content)).split("/")[0], content)
        part = trees.inside(piece.subdir, content)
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


def _local_input(path: Path) -> Input:
    if path.is_file():
        size, sha256 = path.stat().st_size, sha256_of(path)
    else:
        tree = folder_tree(path)
        size = sum(entry.size for entry in tree.values() if isinstance(entry, File))
        sha256 = fingerprint({name: _describe(entry) for name, entry in tree.items()})
    return Input(kind="path", name=path.name, file=path.name, size=size, sha256=sha256)


def _describe(entry: trees.Entry) -> object:
    if isinstance(entry, File):
        return entry.mode, hashlib.sha256(entry.read()).hexdigest()
    return repr(entry)
