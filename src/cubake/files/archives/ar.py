"""Reads the members of an ar archive, the format of static libraries and Debian packages."""

import re
from collections.abc import Iterator

from cubake.files.archives.content import DamageError, Window

MAGIC = b"!<arch>\n"
_HEADER = re.compile(rb"(?s:(.{16}).{32})(\d+) *`\n")
_HEADER_SIZE = 60


def ar_members(window: Window, what: str) -> Iterator[tuple[str, Window]]:
    """Yield each member's short name and content. Messages call a member `what`."""
    position = len(MAGIC)
    while position < window.size:
        header = _HEADER.fullmatch(window.exactly(position, _HEADER_SIZE, what))
        if not header:
            raise DamageError(f"{what} has a corrupt header")
        name, size = header[1].decode(errors="replace").rstrip(" /"), int(header[2])
        yield name, window.part(position + _HEADER_SIZE, size, what)
        # Members are padded to an even size.
        position += _HEADER_SIZE + size + size % 2


def is_deb(head: bytes) -> bool:
    return head.startswith(MAGIC + b"debian-binary")


def deb_tar(package: Window, part: str) -> Window:
    """Return the `data` or `control` tar of a Debian package, still compressed."""
    for name, content in ar_members(package, "a part of the Debian package"):
        if name.startswith(f"{part}.tar"):
            return content
    raise DamageError(f"the Debian package has no {part}.tar")
