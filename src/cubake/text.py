"""Formats versions, counts and lists, makes untrusted text safe, and matches wildcards."""

import functools
import re
from collections.abc import Iterable

VersionTuple = tuple[int, ...]


def as_version(text: str) -> VersionTuple:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", text))


def dotted(version: VersionTuple) -> str:
    return ".".join(map(str, version))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(words: Iterable[str], most: int = 12) -> str:
    """Join the words as "a, b and c". A long list is cut after `most` words, with "N more"."""
    shown = list(words)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def printable(text: str) -> str:
    """Return the text as one line, with each control character written as an escape."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def safe_name(text: str) -> str:
    """Return the text as the name of one file, which is not hidden."""
    return re.sub(r"^\.|[^\w.+~-]", "_", text, flags=re.ASCII)[:200]


def matches_wildcard(pattern: str, names: Iterable[str]) -> bool:
    """Only * is special, because names have brackets and purls have question marks."""
    return any(map(_compiled(pattern).fullmatch, names))


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = map(re.escape, pattern.strip().split("*"))
    return re.compile(".*".join(parts), re.IGNORECASE | re.DOTALL)
