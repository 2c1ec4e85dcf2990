"""Sets the sizes and counts above which a target is refused. docs/audit.md lists them too."""

from cubake.errors import InputError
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
