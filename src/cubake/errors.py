"""Defines the errors that cubake reports to a user, each with its exit code."""

import difflib
from collections.abc import Iterable

DISK_FULL_FIX = (
    "Free some space there, and run the command again. If the disk holds cubake's cache, use "
    "`cubake cache prune`, or set CUBAKE_CACHE to a folder on a larger disk."
)


class CubakeError(Exception):
    """An error that says what went wrong, where it did, and what to do about it."""

    exit_code = 1

    def __init__(self, what: str, *, where: str = "", fix: str = "") -> None:
        super().__init__(what)
        self.what = what
        self.where = where
        self.fix = fix

    def __str__(self) -> str:
        head = f"{self.where}: {self.what}" if self.where else self.what
        return f"{head}\n{self.fix}" if self.fix else head


class FailedError(CubakeError):
    """A build, check, audit or policy failed."""

    exit_code = 1


class InputError(CubakeError):
    """A file or argument is wrong."""

    exit_code = 2


class MachineError(CubakeError):
    """The machine lacks something, such as a program or disk space, or the network failed."""

    exit_code = 3


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to `name`, or else lists them all."""
    names = sorted(valid)
    if nearest := difflib.get_close_matches(name, names, n=1, cutoff=0.5):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "Remove it."
