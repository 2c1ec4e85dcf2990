"""Recognises a standard licence in a text, word for word, by the hashes in licenses/texts.yaml."""

import functools
import hashlib
import re
from typing import Literal

from cubake.spec.catalog import shipped_root
from cubake.spec.reading.model import Model, Sha256, parse
from cubake.spec.reading.yaml_reader import read_table

_NO_TERMS = re.compile(
    r"""
      # A copyright line, unless it also seems to say what is allowed.
      ^[^\w\n]* (?! .* \b(?i:only|not|no|use|licen[cs]e|commercial)\b )
      ( Copyright\ +[A-Z] | (?i:copyright):?\ *(\([cC]\)|©|\d{4}|[\[{]) | © | \([cC]\)\ *\d{4} ) .*
    | https?://\S+ | (?i:all\ rights\ reserved)
    """,
    re.MULTILINE | re.VERBOSE,
)
_LONGEST_TEXT = 40_000
_LONGEST_NAME = 16
"""In words."""


class Passage(Model):
    license: str = ""
    """The SPDX identifier. It is empty for a passage that sets no terms, such as an appendix."""
    starts: str
    ends: str
    sha256: tuple[Sha256, ...]


class StandardTexts(Model):
    format: Literal["1"]
    names_between: tuple[tuple[str, str], ...]
    title_words: tuple[str, ...]
    passages: tuple[Passage, ...]


def standard_license(text: str, title: str = "") -> str:
    """Return the SPDX identifier of the one licence that the text is, or "".

    Beside the licence there may be copyright lines, addresses, its name and the words of `title`.
    Any other word might be a further term, and then the text is not recognised.
    """
    if len(text) > _LONGEST_TEXT:
        return ""
    known, rest, licenses = _standard_texts(), plain_words(text), set()
    for passage in known.passages:
        start = rest.find(passage.starts)
        end = rest.find(passage.ends, max(start, 0)) + len(passage.ends)
        if start >= 0 and hashlib.sha256(rest[start:end].encode()).hexdigest() in passage.sha256:
            rest = rest[:start] + rest[end:]
            licenses |= {passage.license} - {""}
    further = set(rest.split()) - {*known.title_words, *plain_words(title).split()}
    return licenses.pop() if len(licenses) == 1 and not further else ""


def plain_words(text: str) -> str:
    """Reduce a text to what is hashed: words, without case, numbering or the holder's name."""
    words = " ".join(re.findall(r"[^\W\d_]{2,}", _NO_TERMS.sub("", text).lower()))
    for before, after in _standard_texts().names_between:
        name = rf"\b{before}(?: \w+){{0,{_LONGEST_NAME}}}? {after}\b"
        words = re.sub(name, f"{before} {after}", words)
    return words


@functools.cache
def _standard_texts() -> StandardTexts:
    return parse(StandardTexts, read_table(shipped_root() / "licenses/texts.yaml"))
