"""Finds the SPDX licences in a text, and tells whether the rest of it may set further terms.

licenseclassifier matches word for word, apart from what SPDX's guidelines let differ, such as
layout, numbering and the holder's name.
"""

import functools
import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from cubake.spec.catalog import shipped_root
from cubake.spec.reading.model import Model, Pattern, parse
from cubake.spec.reading.yaml_reader import read_table

_LONGEST_TEXT = 500_000
_SHORTEST_LICENSE = 8
"""In words. The library also reports a licence's address, which is not its text."""
_LONGEST_HEAD = 50
"""In words. The library counts so many after "copyright" as part of the licence below them."""
_ADDRESS = re.compile(r"\S*(?:://|@)\S*")
_COPYLEFT_TITLE = re.compile(r"(?:General|Mozilla|Eclipse)\s+Public\s+License", re.IGNORECASE)
_GNU_TEXT = re.compile(r"[AL]?GPL-\d\.\d")


class TextRules(Model):
    format: Literal["1"]
    no_terms: tuple[Pattern, ...]
    lookalikes: tuple[Pattern, ...]
    restrictions: tuple[Pattern, ...]
    terms: tuple[Pattern, ...]


@dataclass(frozen=True)
class TextReading:
    licenses: tuple[str, ...]
    """The licences whose text or standard notice is in it."""
    doubt: str
    """The first word outside them that may set a further term. Empty if there is none."""
    hints_at_copyleft: bool = False
    """A copyleft licence's title stands outside them."""

    @property
    def is_named(self) -> bool:
        return bool(self.licenses) and not self.doubt


def text_hash(text: str) -> str:
    return hashlib.sha256(" ".join(text.lstrip("\ufeff").split()).encode()).hexdigest()


@functools.lru_cache(maxsize=1024)
def read_text(text: str) -> TextReading:
    from licenseclassifier import identify_license

    if len(text) > _LONGEST_TEXT:
        return TextReading((), "its length")
    rules = _rules()
    text = re.sub("|".join(rules.no_terms), "\n", text, flags=re.DOTALL)
    licenses, rest, heads, position = [], [], [], 0
    for match in identify_license(text, coverage_threshold=0):
        words = text[match.start : match.end].split()
        if len(words) >= _SHORTEST_LICENSE and not _first_of(rules.lookalikes, words):
            licenses.append(match.id)
            heads.append(" ".join(words[:_LONGEST_HEAD]))
            rest.append(text[position : match.start])
            position = match.end
    rest.append(text[position:])
    for index, name in enumerate(licenses):
        for exception, wording in _exceptions_to(name).items():
            rest[index + 1], count = wording.subn("", rest[index + 1])
            if count:
                licenses[index] = f"{name} WITH {exception}"
    doubt = _first_of((*rules.restrictions, *rules.terms), rest) or _first_of(
        rules.restrictions, heads
    )
    return TextReading(_without_bare_gnu(licenses), doubt, any(map(_COPYLEFT_TITLE.search, rest)))


def _first_of(patterns: tuple[str, ...], passages: list[str]) -> str:
    words = " ".join(_ADDRESS.sub("", word) for passage in passages for word in passage.split())
    found = re.search(rf"\b(?:{'|'.join(patterns)})", words, re.IGNORECASE)
    return found[0] if found else ""


def _without_bare_gnu(licenses: list[str]) -> tuple[str, ...]:
    """Only a notice beside a GNU licence's text says whether later versions apply."""
    return tuple(
        name
        for name in dict.fromkeys(licenses)
        if not (_GNU_TEXT.fullmatch(name) and any(one.startswith(f"{name}-") for one in licenses))
    )


@functools.cache
def _rules() -> TextRules:
    return parse(TextRules, read_table(shipped_root() / "licenses/texts.yaml"))


@functools.cache
def _exceptions_to(identifier: str) -> dict[str, re.Pattern[str]]:
    """The library knows none. Each is matched by its words, whatever stands between them."""
    folder = shipped_root() / "licenses/exceptions" / re.sub("-only|-or-later", "", identifier)
    patterns = {}
    for path in sorted(folder.glob("*.txt")):
        words = re.findall(r"\w+", path.read_text(encoding="utf-8"))
        patterns[path.stem] = re.compile(r"\W+".join(words).replace("https", "https?"), re.I)
    return patterns
