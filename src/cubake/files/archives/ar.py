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
