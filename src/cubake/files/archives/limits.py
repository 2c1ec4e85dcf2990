"""Sets the limits above which a target is refused. docs/reference/audit.md lists them too."""

from collections.abc import Iterator

from cubake.errors import InputError
from cubake.files.archives.members import Member
from cubake.text import printable

ARCHIVE_BYTES = 500 * 10**9
FILE_BYTES = 100 * 10**9
ENTRIES = 5_000_000
TEXT_BYTES = 64 * 10**6
"""The size of one licence or metadata file."""
ALL_TEXT_BYTES = 10**9
PATH_LENGTH = 4096
PATH_DEPTH = 256
LAYERS = 512
INDEX_DEPTH = 8
LINK_HOPS = 40
"""How many links in a row are followed. Linux has the same limit."""


def enforce(amount: int, limit: int, what: str, where: str) -> None:
    if amount > limit:
        raise InputError(
            f"{printable(what)} is {amount:,}, and the limit is {limit:,}.",
            where=printable(where),
            fix="Check that this is the right target. If it is, inspect its parts one by one.",
        )


def applied_to(members: Iterator[Member], where: str) -> Iterator[Member]:
    """Pass the members on. Declared sizes count, so a huge member is refused before it is read."""
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        enforce(count, ENTRIES, "The number of entries", where)
        enforce(len(member.path), PATH_LENGTH, "The length of a path", where)
        enforce(len(member.link), PATH_LENGTH, "The length of a link", where)
        enforce(member.path.count("/"), PATH_DEPTH, "The depth of a path", where)
        enforce(member.size, FILE_BYTES, f"The size of {member.path}", where)
        enforce(total, ARCHIVE_BYTES, "The unpacked size", where)
        yield member
