"""Stacks trees as an engine stacks layers, and finds the layer that turns one tree into another."""

import posixpath
from collections.abc import Iterable, Sequence

from cubake.files.tree import File, FileTree, Folder, TreeEntry, drop, select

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


def restored(above: FileTree, below: FileTree, patterns: Sequence[str]) -> FileTree:
    """Gives `above`, with whatever matches a pattern as it is in `below`."""
    old = {path: below[path] for pattern in patterns for path, _ in select(below, pattern)}
    return drop(above, patterns) | old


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
        return old is new or old.is_same(new)
    return old == new
