"""Copies the owner's files into the home before the script replaces or removes them."""

import itertools
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..basics import link, write
from ..home import Home


@dataclass(frozen=True)
class FileCopy:
    """The content of a file, or the target of a symbolic link."""

    content: bytes = b""
    target: str = ""
    mode: int | None = field(default=None, compare=False)

    @classmethod
    def of(cls, path: Path) -> "FileCopy | None":
        if path.is_symlink():
            return cls(target=os.readlink(path))  # noqa: PTH115 (a Path would tidy the text)
        if path.is_file():
            return cls(path.read_bytes(), mode=stat.S_IMODE(path.stat().st_mode))
        return None

    def put(self, path: Path) -> None:
        if self.target:
            link(path, self.target)
        else:
            write(path, self.content, self.mode)


def set_aside(home: Home, files: Mapping[str, FileCopy]) -> Path:
    """Copy files into a new numbered folder, which no command changes or removes."""
    folders = (home.root / "kept/older" / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    for name, copy in files.items():
        copy.put(folder / name)
    return folder


def keep_copy_of(home: Home, path: Path) -> None:
    """Set one file aside, if it exists, and say where it went."""
    if copy := FileCopy.of(path):
        folder = set_aside(home, {path.name: copy})
        print(f"A copy of {path} is kept in {folder}.", flush=True)
