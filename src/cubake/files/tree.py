"""Selects, moves and writes trees of files, without unpacking anything to disk.

A tree maps each path to a file, link or folder. A file's content is read only when it is needed.
"""

import functools
import hashlib
import io
import posixpath
import re
import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from cubake.errors import InputError
from cubake.files.archives.members import as_text
from cubake.onboard.basics import copy_hashing
from cubake.store import is_abandoned
from cubake.text import printable

if TYPE_CHECKING:
    from cubake.spec.recipe import Placement

EPOCH = 946_684_800
"""Every file gets this time, the start of 2000. Zip and other formats cannot store 1970."""
_CHUNK = 1 << 20
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)


@dataclass(frozen=True)
class File:
    size: int
    open: Callable[[], IO[bytes]]
    mode: int = 0o644
    owner: tuple[int, int] = (0, 0)
    archive: str = ""
    """The name of the archive that the file comes from, for messages."""

    @classmethod
    def of(cls, content: bytes, mode: int = 0o644) -> "File":
        return cls(len(content), lambda: io.BytesIO(content), mode)

    @classmethod
    def at(cls, path: Path) -> "File":
        status = path.stat()
        return cls(status.st_size, lambda: path.open("rb"), plain_mode(status.st_mode))

    def read(self) -> bytes:
        with self.open() as content:
            return content.read()

    def sha256(self) -> str:
        with self.open() as content:
            return copy_hashing(content, None)

    def is_same(self, other: "File") -> bool:
        if (self.size, self.mode, self.owner) != (other.size, other.mode, other.owner):
            return False
        with self.open() as ours, other.open() as theirs:
            chunks = iter(lambda: ours.read(_CHUNK), b"")
            return all(chunk == theirs.read(len(chunk)) for chunk in chunks)


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755
    owner: tuple[int, int] = (0, 0)


TreeEntry = File | Link | Folder
FileTree = dict[str, TreeEntry]


def plain_mode(mode: int) -> int:
    """Keep only the executable bit, so that a layer does not depend on anybody's umask."""
    return 0o755 if mode & 0o100 else 0o644


def under(folder: str, tree: FileTree) -> FileTree:
    return {posixpath.normpath(f"{folder}/{path}"): entry for path, entry in tree.items()}


def inside(folder: str, tree: FileTree) -> FileTree:
    start = "" if folder == "." else f"{folder}/"
    return {
        path.removeprefix(start): entry for path, entry in tree.items() if path.startswith(start)
    }


def without_top_folder(tree: FileTree) -> FileTree:
    """Remove the single folder in which a source archive wraps its files, if there is one."""
    tops = {path.split("/")[0] for path in tree}
    return (inside(min(tops), tree) if len(tops) == 1 else {}) or tree


def select(tree: FileTree, pattern: str) -> Iterator[tuple[str, str]]:
    """Yield each path that matches the pattern or lies in a folder that does.

    With it comes the path's tail, which starts at the matching file or folder: the pattern `a/b`
    gives `("a/b/c", "b/c")`.
    """
    regex = _regex(pattern)
    for path in tree:
        if found := regex.match(path):
            yield path, path[found[0].rfind("/") + 1 :]


def keep(tree: FileTree, placements: Iterable["Placement"], where: Path) -> FileTree:
    kept: FileTree = {}
    for placement in placements:
        for path, placed in _place(tree, placement, where):
            kept.setdefault(placed, tree[path])
    return kept


def drop(tree: FileTree, patterns: Iterable[str]) -> FileTree:
    unwanted = {path for pattern in patterns for path, _ in select(tree, pattern)}
    return {path: entry for path, entry in tree.items() if path not in unwanted}


def links(tree: FileTree, placements: Iterable["Placement"], where: Path) -> FileTree:
    return {
        placed: Link(posixpath.relpath(f"/{path}", posixpath.dirname(f"/{placed}")))
        for placement in placements
        for path, placed in _place(tree, placement, where)
        if not isinstance(tree[path], Folder)
    }


def require_utf8_names(tree: FileTree) -> None:
    """Refuse names and link targets that are not UTF-8, which a manifest or SBOM cannot list."""
    for path, entry in tree.items():
        name = f"{path} -> {entry.target}" if isinstance(entry, Link) else path
        if as_text(name) != name:
            raise InputError(
                f"The name {printable(as_text(name))} is not UTF-8, and its encoding is unknown.",
                where=entry.archive if isinstance(entry, File) else "",
                fix="Rename the file or pack it again with UTF-8 names, or leave it out with "
                "`files.drop`.",
            )


class TarWriter:
    """Writes trees in sorted order with one fixed time, so that equal trees give equal bytes."""

    def __init__(self, file: IO[bytes], *, hashes: bool = True) -> None:
        self._file, self._hashes = file, hashes
        self._written: FileTree = {}
        self.sha256: dict[str, str] = {}

    def add(self, tree: FileTree) -> None:
        for path in sorted(tree, key=lambda path: path.split("/")):
            self._add(path, tree[path])

    def finish(self) -> None:
        self._file.write(END_OF_TAR)

    def _add(self, path: str, entry: TreeEntry) -> None:
        if parent := posixpath.dirname(path):
            if parent not in self._written:
                self._add(parent, Folder())
            if not isinstance(self._written[parent], Folder):
                raise InputError(
                    f"{path} lies in {parent}, which is not a folder.",
                    fix="Check the recipe's sources, and where `files` puts them.",
                )
        self._written[path] = entry
        digest = hashlib.sha256() if self._hashes and isinstance(entry, File) else None
        for chunk in _tar_member(path, entry, digest):
            if is_abandoned.get()():
                raise InterruptedError
            self._file.write(chunk)
        if digest:
            self.sha256[path] = digest.hexdigest()


def write_tar(tree: FileTree, path: Path) -> None:
    with path.open("wb") as file:
        writer = TarWriter(file, hashes=False)
        writer.add(tree)
        writer.finish()


def write_folder(tree: FileTree, folder: Path) -> None:
    for name, entry in tree.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(entry, Link):
            path.symlink_to(entry.target)
        elif isinstance(entry, File):
            with entry.open() as content, path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            path.chmod(entry.mode)


def tar_stream(tree: FileTree, chunk_size: int = _CHUNK) -> Iterator[bytes]:
    """Yield a tar of exactly these entries, in the tree's own order."""
    for path, entry in tree.items():
        yield from _tar_member(path, entry, None, chunk_size)
    yield END_OF_TAR


def _tar_member(
    path: str, entry: TreeEntry, digest: "hashlib._Hash | None", chunk_size: int = _CHUNK
) -> Iterator[bytes]:
    """Published thin releases need these very bytes. `digest` is fed a file's content."""
    yield _tar_header(path, entry)
    if not isinstance(entry, File):
        return
    size = 0
    with entry.open() as content:
        while chunk := content.read(chunk_size):
            if digest:
                digest.update(chunk)
            size += len(chunk)
            yield chunk
    if size != entry.size:
        raise InputError(
            f"{printable(path)} changed its size while it was being read.",
            fix="Wait until nothing writes to it, and run the command again.",
        )
    yield bytes(-size % tarfile.BLOCKSIZE)


def _tar_header(path: str, entry: TreeEntry) -> bytes:
    info = tarfile.TarInfo(path)
    info.mtime = EPOCH
    if isinstance(entry, Link):
        info.type, info.linkname, info.mode = tarfile.SYMTYPE, entry.target, 0o777
    else:
        info.mode, (info.uid, info.gid) = entry.mode, entry.owner
        if isinstance(entry, File):
            info.size = entry.size
        else:
            info.type = tarfile.DIRTYPE
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def _place(tree: FileTree, placement: "Placement", where: Path) -> list[tuple[str, str]]:
    found = list(select(tree, placement.pattern))
    if not found and not placement.optional:
        tops = sorted({"/".join(path.split("/")[:2]) for path in tree})
        raise InputError(
            f"No file matches '{placement.pattern}'.",
            where=str(where),
            fix=f"Correct `files`. There is: {', '.join(tops[:12]) or 'nothing'}.",
        )
    return [(path, posixpath.normpath(f"{placement.to}/{tail}")) for path, tail in found]


@functools.cache
def _regex(pattern: str) -> re.Pattern[str]:
    wild = {"**/": "(?:[^/]+/)*", "**": ".+?", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "*" if pattern == "." else pattern)
    return re.compile("".join(wild.get(part) or re.escape(part) for part in parts) + "(?=/|$)")
