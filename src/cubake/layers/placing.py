"""Puts files on top of other layers as Docker's COPY does, or refuses.

An engine replaces whatever a layer repeats: a folder replaces a link such as /bin, a file replaces
a folder with all that it holds, and a folder gives its owner and mode to the one below.
"""

import json
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files import overlay
from cubake.files.system import followed
from cubake.files.tree import File, FileTree, Folder, Link, TreeEntry
from cubake.files.unpacking import Unpacker
from cubake.store import Store, fingerprint
from cubake.text import printable

_MOUNTED = ("dev", "proc", "sys")
_ANY_FILE = File.of(b"")


def outline(layers: Sequence[str], store: Store) -> FileTree:
    """The folders, links and names of files that these layers give together."""

    def make(result: Path) -> None:
        with Unpacker(store.folder("scratch")) as unpacker:
            tree = overlay.stacked(unpacker.read(store.blob(one), "layer.tar") for one in layers)
        result.write_text(json.dumps({path: _as_json(entry) for path, entry in tree.items()}))

    stored = store.blob(store.derive(fingerprint("outline", layers), make, verify=True))
    tree = {path: _from_json(entry) for path, entry in json.loads(stored.read_bytes()).items()}
    _add_parents(tree, list(tree), Folder())
    return tree


class Placer:
    """Collects one layer's files over what lies `below`."""

    def __init__(self, below: FileTree, where: str, fix: str) -> None:
        self._all = dict(below)
        self._added: FileTree = {}
        self._where, self._fix = where, fix

    @property
    def layer(self) -> FileTree:
        return overlay.with_folders(self._added, self._all)

    def is_folder(self, path: str) -> bool:
        path = self.followed(path)
        return not path or isinstance(self._all.get(path), Folder)

    def add(self, tree: FileTree, owner: tuple[int, int] | None = None) -> None:
        """`owner` gets the files, and the folders that are made for them."""
        for path, entry in sorted(tree.items()):
            owned = replace(entry, owner=owner) if owner and isinstance(entry, File) else entry
            self._add(path, owned, Folder(owner=owner or (0, 0)))

    def followed(self, path: str) -> str:
        """Resolves each link in the path, within the image."""
        real = followed(self._all, path)
        if real is None:
            raise self._refusal(f"/{path} leads into a loop of links.")
        return real

    def _add(self, written: str, entry: TreeEntry, new_folder: Folder) -> None:
        folder, name = posixpath.split(written)
        path = posixpath.join(self.followed(folder), name)
        if path.partition("/")[0] in _MOUNTED:
            raise self._refusal(f"The engine mounts its own files over /{path}.")
        if any(part.startswith(overlay.WHITEOUT) for part in path.split("/")):
            raise self._refusal(f"To an engine, the name /{path} means that a file is deleted.")
        if isinstance(entry, Folder):
            path = self.followed(path)
        elif entry != self._all.get(path) and self.is_folder(path):
            raise self._refusal(f"/{written} is a folder in the image, and would be replaced.")
        parent = posixpath.dirname(path)
        while parent and parent not in self._all:
            parent = posixpath.dirname(parent)
        if parent and not isinstance(self._all[parent], Folder):
            raise self._refusal(f"/{parent} is a file in the image, so it cannot hold /{written}.")
        self._all[path] = self._added[path] = entry
        _add_parents(self._all, [path], new_folder)

    def _refusal(self, what: str) -> InputError:
        return InputError(printable(what), where=self._where, fix=self._fix)


def _add_parents(tree: FileTree, paths: list[str], folder: Folder) -> None:
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in tree:
            tree[path] = folder


def _as_json(entry: TreeEntry) -> str | list[int] | None:
    if isinstance(entry, Folder):
        return [entry.mode, *entry.owner]
    return entry.target if isinstance(entry, Link) else None


def _from_json(entry: str | list[int] | None) -> TreeEntry:
    if isinstance(entry, list):
        return Folder(entry[0], (entry[1], entry[2]))
    return _ANY_FILE if entry is None else Link(entry)
