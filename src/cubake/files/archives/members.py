"""Describes a member of an archive in the same way for every format."""

import posixpath
from dataclasses import dataclass
from typing import Literal

from cubake.files.archives.content import Content, DamageError

MemberKind = Literal["file", "folder", "link", "hard-link", "device"]


@dataclass(frozen=True)
class Member:
    """A file, folder or link. Its content can be read until the next member is asked for.

    `path` and `link` are valid text, and `path` always lies inside the archive. `raw_name` and
    `raw_link` are what the archive says, with bytes that are not UTF-8 kept as surrogates.
    """

    path: str
    kind: MemberKind
    size: int = 0
    mode: int = 0
    link: str = ""
    content: Content | None = None
    owner: tuple[int, int] = (0, 0)
    raw_name: str = ""
    raw_link: str = ""

    @classmethod
    def named(
        cls,
        name: str,
        kind: MemberKind,
        size: int = 0,
        mode: int = 0,
        *,
        target: str = "",
        owner: tuple[int, int] = (0, 0),
        content: Content | None = None,
    ) -> "Member":
        """Make a member from its name and link target as they stand in the archive."""
        link = inside(target) if kind == "hard-link" else as_text(target)
        return cls(inside(name), kind, size, mode, link, content, owner, name, target)


def as_text(name: str) -> str:
    """Return a file name in which each byte that is not UTF-8 is written as an escape."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def inside(name: str) -> str:
    """Turn a member's name into a path from the root. A `..` at the root stays at the root."""
    return posixpath.normpath(f"/{as_text(name)}").lstrip("/")


def contained(name: str) -> str:
    """Turn a member's name into a path from the root, and refuse one that leads out of it."""
    path = posixpath.normpath(name.lstrip("/"))
    if path.split("/")[0] == "..":
        raise DamageError(f"the path {name!r} leaves the archive")
    return path
