"""Stacks trees as an engine stacks layers, and finds the layer that turns one tree into another."""

import posixpath
from collections.abc import Iterable

from cubake.files.tree import File, FileTree, Folder, TreeEntry

WHITEOUT = ".wh."
OPAQUE = ".wh..wh..opq"


def stacked(layers: Iterable[FileTree]) -> FileTree:
    tree: FileTree = {}
    for layer in layers:
        whiteouts = {path for path in layer if posixpath.basename(path).startswith(WHITEOUT)}
        gone = tuple(map(_hidden_by, whiteouts))
        gone += tuple(
            f"{path}/"
            for path, entry in layer.items()
            if isinstance(tree.get(path), Folder) and not isinstance(entry, Folder)
        )
        if gone:
            tree = {path: entry for path, entry in tree.items() if not f"{path}/".startswith(gone)}
        tree |= {path: entry for path, entry in layer.items() if path not in whiteouts}
    return tree


def _hidden_by(whiteout: str) -> str:
    folder, name = posixpath.split(whiteout)
    return posixpath.join(folder, "" if name == OPAQUE else name.removeprefix(WHITEOUT), "")


def difference(below: FileTree, above: FileTree) -> FileTree:
    layer = {path: entry for path, entry in above.items() if not _same(below.get(path), entry)}
    for path in below.keys() - above.keys():
        folder, name = posixpath.split(path)
        if not folder or isinstance(above.get(folder), Folder):
            layer[posixpath.join(folder, WHITEOUT + name)] = File.of(b"")
    return with_folders(layer, above)


def with_folders(layer: FileTree, known: FileTree) -> FileTree:
    """A layer repeats its files' folders, and would otherwise reset their modes and owners."""
    folders: FileTree = {}
    for path in layer:
        while (path := posixpath.dirname(path)) and path not in folders:
            if isinstance(folder := known.get(path), Folder):
                folders[path] = folder
    return folders | layer


def _same(old: TreeEntry | None, new: TreeEntry) -> bool:
    if isinstance(old, File) and isinstance(new, File):
        alike = (old.size, old.mode, old.owner) == (new.size, new.mode, new.owner)
        return alike and old.read() == new.read()
    return old == new
