"""Lists the folders in which glibc's loader looks, as paths from the target's root."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from cubake.inventory.model import MergedTree
from cubake.spec.board import Board

_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)")


def default_folders(board: Board) -> tuple[str, ...]:
    multiarch = f"lib/{board.triplet}"
    return tuple(f"{top}{lib}" for lib in (multiarch, "lib64", "lib") for top in ("", "usr/"))


def expand(folder: str, origin: str, board: Board) -> str | None:
    """An entry of RPATH or the like; None for one that depends on the working directory."""
    values = {"ORIGIN": f"/{origin}", "LIB": f"lib/{board.triplet}", "PLATFORM": board.cpu.arch}
    expanded = _TOKEN.sub(lambda token: values[token[1] or token[2]], folder)
    return expanded.strip("/") if expanded.startswith("/") else None


def climbs_out(folder: str) -> bool:
    return posixpath.normpath(folder).split("/")[0] == ".."


def configured_folders(tree: MergedTree) -> tuple[str, ...]:
    """From ld.so.conf. NVIDIA's container runtime runs ldconfig, so the cache follows it."""
    folders: list[str] = []
    seen, waiting = set(), ["include /etc/ld.so.conf"]
    while waiting:
        words = waiting.pop().partition("#")[0].split()
        if words[:1] == ["include"]:
            lines = []
            for pattern in words[1:]:
                for path in _matching(tree, posixpath.join("/etc", pattern)):
                    if path not in seen:
                        seen.add(path)
                        lines += (tree.text(path) or "").splitlines()
            waiting += reversed(lines)
        else:
            folders += (word.strip("/") for word in words if word.startswith("/"))
    return tuple(dict.fromkeys(folders))


def _matching(tree: MergedTree, pattern: str) -> Iterator[str]:
    folder, _, name = pattern.rpartition("/")
    return (entry.path for entry in tree.children(folder) if fnmatchcase(entry.name, name))
