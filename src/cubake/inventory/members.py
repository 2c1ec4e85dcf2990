"""A member of an archive or folder, and the members of a folder."""

import os
import posixpath
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cubake.inventory import limits
from cubake.inventory.content import Content, Stored, Window
from cubake.inventory.records import EntryKind


@dataclass(frozen=True)
class Member:
    """Its content can be read until the next member is asked for."""

    path: str
    kind: EntryKind
    size: int = 0
    mode: int = 0
    link: str = ""
    content: Content | None = None


def as_text(name: str) -> str:
    """A name from the file system or an archive, with bytes that are not UTF-8 spelt out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def inside(name: str) -> str:
    """A member's name as a path from the root, above which `..` cannot climb."""
    return posixpath.normpath(f"/{as_text(name)}").lstrip("/")


def folder_members(root: Path) -> Iterator[Member]:
    """Links are reported and never followed."""
    waiting = [root]
    while waiting:
        with os.scandir(waiting.pop()) as listing:
            children = sorted(listing, key=lambda child: child.name)
        for child in children:
            path = Path(child.path)
            name = inside(str(path.relative_to(root)))
            status = child.stat(follow_symlinks=False)
            mode = stat.S_IMODE(status.st_mode)
            if stat.S_ISLNK(status.st_mode):
                yield Member(name, "link", link=as_text(os.readlink(path)))  # noqa: PTH115
            elif stat.S_ISDIR(status.st_mode):
                waiting.append(path)
                yield Member(name, "folder", mode=mode)
            elif stat.S_ISREG(status.st_mode):
                yield from file_member(path, name)
            else:
                yield Member(name, "device")


def file_member(path: Path, name: str) -> Iterator[Member]:
    with path.open("rb") as file:
        window = Window.of_file(file)
        mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
        yield Member(name, "file", window.size, mode, content=Stored(window))


def within_limits(members: Iterator[Member], where: str) -> Iterator[Member]:
    """Sizes are judged as declared, so a refusal comes before the reading."""
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        limits.enforce(count, limits.ENTRIES, "The number of entries", where)
        limits.enforce(len(member.path), limits.PATH_LENGTH, "The length of a path", where)
        limits.enforce(len(member.link), limits.PATH_LENGTH, "The length of a link", where)
        limits.enforce(member.path.count("/"), limits.PATH_DEPTH, "The depth of a path", where)
        limits.enforce(member.size, limits.FILE_BYTES, f"The size of {member.path}", where)
        limits.enforce(total, limits.ARCHIVE_BYTES, "The unpacked size", where)
        yield member
