"""Reads the files of a stacked image as a program in it would, through its links."""

import posixpath
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from cubake.files import overlay
from cubake.files.archives.limits import LINK_HOPS
from cubake.files.tree import File, FileTree, Link
from cubake.files.unpacking import Unpacker


def followed(tree: FileTree, path: str) -> str | None:
    """Resolves each link in the path, within the tree. Gives None for a loop of links."""
    done: list[str] = []
    waiting, links = path.split("/"), 0
    while waiting:
        part = waiting.pop(0)
        if part == "..":
            done = done[:-1]
        elif isinstance(link := tree.get("/".join([*done, part])), Link):
            links += 1
            if links > LINK_HOPS:
                return None
            done = [] if link.target.startswith("/") else done
            waiting[:0] = link.target.split("/")
        elif part not in ("", "."):
            done.append(part)
    return "/".join(done)


class SystemFiles:
    def __init__(self, tree: FileTree) -> None:
        self.tree = tree

    @classmethod
    def of_layers(cls, layers: Iterable[Path], unpacker: Unpacker) -> Self:
        return cls(overlay.stacked(unpacker.read(layer, "layer.tar") for layer in layers))

    def real(self, path: str) -> str:
        return followed(self.tree, path) or ""

    def file(self, path: str) -> File | None:
        entry = self.tree.get(self.real(path))
        return entry if isinstance(entry, File) else None

    def read(self, path: str) -> bytes:
        """Gives no bytes for a file that is absent."""
        file = self.file(path)
        return file.read() if file else b""

    def text(self, path: str) -> str:
        return self.read(path).decode(errors="replace")

    def paths_in(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in sorted(self._names.get(self.real(folder), ()))]

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """By folder. A layer need not have entries for its folders."""
        names: dict[str, set[str]] = {}
        for path in self.tree:
            while path:
                path, name = posixpath.split(path)
                if name in names.setdefault(path, set()):
                    break
                names[path].add(name)
        return names
