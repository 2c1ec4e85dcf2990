"""Defines the errors that cubake reports to a user, each with its exit code."""

import difflib
import errno
import re
from collections.abc import Iterable
from urllib.parse import quote

DISK_FULL_FIX = (
    "Free some space there, and run the command again. If the disk holds cubake's store, use "
    "`cubake cache prune`, or set CUBAKE_CACHE to a folder on a larger disk."
)
# Only Docker's SDK lets these through: our own downloads and the hubs' errors are caught earlier.
_ENGINE_CLIENTS = ("docker", "requests", "urllib3")
_SHORTEST_SECRET = 4
_LETTERS_FOR_ANOTHER_SLIP = 12
_MOST_CHOICES = 50
_concealed: dict[str, str] = {}
"""The name of the variable from which each value came."""


class CubakeError(Exception):
    """An error that says what went wrong, where it did, and what to do about it."""

    exit_code = 1

    def __init__(self, what: str, *, where: str = "", fix: str = "", result: object = None) -> None:
        """`result` is what the command found before it failed. --json prints it."""
        self.what = concealed(what)
        self.where = concealed(where)
        super().__init__(self.what)
        self.fix = fix
        self.result = result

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


class NotSentError(CubakeError):
    """Some of several destinations failed. The exit code is the lowest of their errors'."""

    def __init__(self, what: str, failures: Iterable[CubakeError], result: object = None) -> None:
        fix = "Fix that, and run the command again: it sends only what is missing."
        super().__init__(what, fix=fix, result=result)
        self.exit_code = min(error.exit_code for error in failures)


def conceal(name: str, value: str) -> None:
    """Makes every later error show ${NAME} wherever a URL has the variable's value."""
    # If the value is an index's address, the addresses of its files share only parts of its path.
    parts = re.findall(r"[^/?&=]{16,}", re.sub(r"^\w+://[^/]*", "", value))
    for text in (value.rstrip("/"), *parts):
        if len(text) >= _SHORTEST_SECRET:
            _concealed[text] = name


def concealed(text: str) -> str:
    return re.sub(r"\w+://\S+", lambda url: _without_values(url[0]), text)


def _without_values(url: str) -> str:
    for value in sorted(_concealed, key=len, reverse=True):
        url = re.sub("".join(map(_plain_or_quoted, value)), f"${{{_concealed[value]}}}", url)
    return url


def _plain_or_quoted(char: str) -> str:
    """Never gives two equal alternatives, since each pair would double the time of a near miss."""
    quoted = quote(char, "", errors="replace")
    return re.escape(char) if quoted == char else f"(?:{re.escape(char)}|{quoted})"


def closest(name: str, valid: Iterable[str]) -> str | None:
    """Return the valid name that `name` is probably a slip for, if there is one."""
    names = {one.lower(): one for one in sorted(valid)}
    word = name.lower()
    shuffled = [one for one in names if sorted(one) == sorted(word)]
    most_slips = 1 + len(word) // _LETTERS_FOR_ANOTHER_SLIP
    similar = difflib.get_close_matches(word, names)
    misspelt = [one for one in similar if _slips(word, one) <= most_slips][:1]
    longer = [one for one in names if one.startswith((f"{word}-", f"{word}_"))]
    candidates = [word] if word in names else shuffled or misspelt or longer
    return names[candidates[0]] if len(candidates) == 1 else None


def _slips(word: str, other: str) -> int:
    blocks = difflib.SequenceMatcher(a=word, b=other).get_matching_blocks()
    return max(len(word), len(other)) - sum(block.size for block in blocks)


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests a valid name close to `name`, or else lists them."""
    names = sorted(valid)
    if meant := closest(name, names):
        return f"Did you mean '{meant}'?"
    if len(names) > _MOST_CHOICES:
        return f"Check its spelling. None of the {len(names)} names is close to it."
    return f"Choose from: {', '.join(names)}." if names else "Remove it."


def as_cubake_error(error: Exception) -> CubakeError | None:
    """Words an error of the system or of Docker's SDK. Returns None for what can only be a bug."""
    if isinstance(error, CubakeError):
        return error
    if type(error).__module__.partition(".")[0] in _ENGINE_CLIENTS:
        return MachineError(
            f"The Docker engine stopped answering, or refused: {error}",
            fix="`cubake doctor` checks it, and `cubake setup` starts it. Then run this again.",
        )
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return MachineError(
            f"{error.strerror or error}.",
            # A copy or a move names two files, and the disk that is full is the second's.
            where=str((full and error.filename2) or error.filename or ""),
            fix=DISK_FULL_FIX
            if full
            else "Fix that and run the command again; `cubake doctor` checks the machine.",
        )
    return None
