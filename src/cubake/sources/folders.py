"""Reads a local folder as a tree of files."""

import os
from collections.abc import Iterator
from pathlib import Path

from cubake import process
from cubake.errors import InputError
from cubake.sources.tree import File, Link, Tree

_NOT_SOURCE = {".git", "__pycache__"}


def folder_tree(root: Path, *, checked_out: bool = False) -> Tree:
    """Of a working tree, only what git does not ignore, unless it was just `checked_out`."""
    tree: Tree = {}
    for path in _walk(root) if checked_out or not (root / ".git").exists() else _git_files(root):
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            tree[name] = Link(str(path.readlink()))
        elif path.is_file():
            tree[name] = File.at(path)
    return tree


def _walk(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _NOT_SOURCE]
        yield from (Path(folder, name) for name in {*subfolders, *files} - _NOT_SOURCE)


def _git_files(root: Path) -> Iterator[Path]:
    for flags in (["--recurse-submodules"], ["--others", "--exclude-standard"]):
        result = process.run(["git", "ls-files", "-z", *flags], cwd=root)
        if result.code:
            raise InputError(
                f"git cannot list this working tree:\n{result.complaint}",
                where=str(root),
                fix="Mend the repository, or give an archive of it.",
            )
        yield from (root / name for name in result.stdout.split("\0") if name)
