"""Reads a local folder as a tree of files, leaving out what git ignores."""

import os
from collections.abc import Iterator
from pathlib import Path

from cubake import process
from cubake.errors import InputError
from cubake.sources.tree import File, FileTree, Link

_NOT_SOURCE = {".git", "__pycache__"}


def folder_tree(root: Path, *, checked_out: bool = False) -> FileTree:
    """Git is not asked about a folder that was just `checked_out`: it holds only tracked files."""
    tree: FileTree = {}
    for path in _walk(root, ask_git=not checked_out):
        name = path.relative_to(root).as_posix()
        if path.is_symlink():
            tree[name] = Link(str(path.readlink()))
        elif path.is_file():
            tree[name] = File.at(path)
    return tree


def _walk(root: Path, *, ask_git: bool) -> Iterator[Path]:
    ignored: set[str] = set()
    for top, subfolders, files in os.walk(root, onerror=_raise):
        folder = Path(top)
        # A submodule or a nested repository has ignore rules of its own.
        if ask_git and (folder == root or ".git" in (*subfolders, *files)):
            ignored |= {_as_git_prints(folder / name) for name in _ignored_in(folder.resolve())}
        wanted = {
            name
            for name in {*subfolders, *files} - _NOT_SOURCE
            if ignored.isdisjoint(map(_as_git_prints, (folder, folder / name)))
        }
        subfolders[:] = wanted.intersection(subfolders)
        yield from (folder / name for name in wanted)


def _ignored_in(folder: Path) -> list[str]:
    """The files and subfolders that git ignores, relative to `folder`."""
    checkout = next((top for top in (folder, *folder.parents) if _is_checkout(top)), None)
    if not checkout:
        return []
    if folder == checkout or not _git(checkout, "check-ignore", "--stdin", paths=[str(folder)]):
        return _git(
            folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        )
    # The user has named a folder that git ignores as a whole, such as build/, and so wants its
    # files. Only hidden ones that git would ignore anywhere, such as .env, stay out.
    hidden = list(folder.rglob(".*"))
    names = {path.name for path in hidden} - _NOT_SOURCE
    matches = _git(checkout, "check-ignore", "--no-index", "--stdin", paths=sorted(names))
    return [str(path.relative_to(folder)) for path in hidden if path.name in matches]


def _is_checkout(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").exists()


def _git(folder: Path, *arguments: str, paths: list[str] | None = None) -> list[str]:
    result = process.run(["git", *arguments, "-z"], cwd=folder, stdin="\0".join(paths or ()))
    # check-ignore exits with 1 when no path is ignored.
    if result.code not in (0, 1):
        raise InputError(
            f"git cannot tell which files it ignores here:\n{result.complaint}",
            where=str(folder),
            fix="Mend the repository, or give an archive of the source instead of the folder.",
        )
    return [name for name in result.stdout.split("\0") if name]


def _as_git_prints(path: Path) -> str:
    """Git's output is decoded as UTF-8, with a placeholder for any other byte."""
    return os.fsencode(path).decode(errors="replace")


def _raise(error: OSError) -> None:
    """By default, os.walk skips a folder that it cannot read, so the layer would lack files."""
    raise error
