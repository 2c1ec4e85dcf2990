"""Names the licences of a text, and tells whether any other word of it may set further terms."""

import functools
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Literal

from cubake.memos import Memo
from cubake.sbom.licenses.names import same_text_as
from cubake.sbom.licenses.passages import LONGEST_TEXT, Passage, exceptions_in, passages_in
from cubake.spec.catalog import shipped_root
from cubake.spec.reading.model import Model, Pattern, parse
from cubake.spec.reading.yaml_reader import read_table
from cubake.store import Store, sha256_of

_ADDRESS = re.compile(r"(?<!\S)\S*(?:://|@)\S*")
COPYLEFT_TITLE = re.compile(r"(?:General|Mozilla|Eclipse)\s+Public\s+License", re.IGNORECASE)
_COPYRIGHT = re.compile(r"copyright|©|\(c\)", re.IGNORECASE)
_GNU_TEXT = re.compile(r"[AL]?GPL-\d\.\d")


class _Rules(Model):
    format: Literal["1"]
    no_terms: tuple[Pattern, ...]
    lookalikes: dict[str, Pattern]
    restrictions: tuple[Pattern, ...]
    terms: tuple[Pattern, ...]


@dataclass(frozen=True)
class TextReading:
    licenses: tuple[str, ...]
    """The licences whose text or standard notice is in it."""
    doubt: str
    """A word that is none of theirs, and may set a further term. Empty if there is none."""
    hints_at_copyleft: bool = False
    """A copyleft licence's title stands outside them."""

    @property
    def is_named(self) -> bool:
        return bool(self.licenses) and not self.doubt


def text_hash(text: str) -> str:
    return hashlib.sha256(" ".join(text.lstrip("\ufeff").split()).encode()).hexdigest()


_readings: dict[str, TextReading] = {}
"""By the sha256 of the text."""


def read_text(text: str) -> TextReading:
    sha256 = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    if sha256 not in _readings:
        _readings[sha256] = _reading_of(text)
    return _readings[sha256]


@contextmanager
def readings_kept_in(store: Store) -> Iterator[None]:
    """Most texts are those of the last build, and matching them takes a second."""
    data = sorted((shipped_root() / "licenses").rglob("*.*"))
    memo = Memo(store, "readings", [sha256_of(path) for path in data if path.is_file()])
    kept: dict[str, TextReading] = {}
    with suppress(OSError, ValueError, TypeError, AttributeError):
        for sha256, (licenses, doubt, hint) in json.loads(memo.read()).items():
            kept[sha256] = TextReading(tuple(licenses), doubt, hint)
    _readings.update(kept)
    yield
    if len(_readings) > len(kept):
        readings = {sha256: astuple(reading) for sha256, reading in _readings.copy().items()}
        memo.write(json.dumps(readings))


def _reading_of(text: str) -> TextReading:
    if len(text) > LONGEST_TEXT:
        return TextReading((), "its length")
    rules = _rules()
    bare = _blanked(_any_of(rules.no_terms), text)
    passages = [
        one
        for one in passages_in(text)
        if re.search(r"\w", bare[one.start : one.end])
        if not _is_lookalike(one, text)
    ]
    licenses = {passage: passage.license for passage in passages}
    for exception, place in exceptions_in(text):
        above = [one for one in passages if one.start < place.start][-1:]
        softened = next((one for one in above if same_text_as(one.license) == place.license), place)
        licenses[softened] = f"{softened.license} WITH {exception}"
        bare = bare[: place.start].ljust(place.end) + bare[place.end :]
    starts, ends = [one.start for one in passages], [one.end for one in passages]
    gaps = (bare[start:end] for start, end in zip([0, *ends], [*starts, None], strict=True))
    outside = _blanked(_ADDRESS, " ".join(gaps))
    found = _any_of((*rules.restrictions, *rules.terms)).search(outside)
    strays = (_stray_word(text, bare, passage) for passage in passages)
    doubt = found[0] if found else next(filter(None, strays), "")
    names = _without_bare_gnu(list(licenses.values()))
    return TextReading(names, doubt, bool(COPYLEFT_TITLE.search(outside)))


def _is_lookalike(passage: Passage, text: str) -> bool:
    words = _rules().lookalikes.get(passage.license)
    return bool(words and _any_of((words,)).search(text, passage.start, passage.end))


def _stray_word(text: str, bare: str, passage: Passage) -> str:
    """Find a term in the copyright lines above a licence, or a restriction in place of a name."""
    rules, wording = _rules(), text[passage.start : passage.end]
    words = _blanked(_ADDRESS, bare[passage.start : passage.end])
    first_term = islice(_any_of(rules.terms).finditer(words), 1)
    suspects = (*first_term, *_any_of(rules.restrictions).finditer(words))
    strays = (word[0] for word in suspects if not _is_own(word, wording, passage.license))
    return next(strays, "")


def _is_own(word: re.Match[str], wording: str, name: str) -> bool:
    """The matcher lets any words stand in some places. It misses a word of the licence's own."""

    def is_covered(text: str) -> bool:
        found = passages_in(text)
        return any(one.license == name and one.start <= word.start() < one.end for one in found)

    above, below = wording[: word.start()], wording[word.end() :]
    nonsense = re.sub(r"\w", "x", word[0])
    if not is_covered(above + nonsense + below):
        return True
    # Below a copyright line, the matcher covers even a title that it no longer knows.
    above = _blanked(_COPYRIGHT, above)
    return is_covered(above + word[0] + below) and not is_covered(above + nonsense + below)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


@functools.cache
def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    spaced = "|".join(patterns).replace(" ", r"\s+")
    return re.compile(rf"\b(?:{spaced})", re.IGNORECASE | re.DOTALL)


def _without_bare_gnu(licenses: list[str]) -> tuple[str, ...]:
    """Only a notice beside a GNU licence's text says whether later versions apply."""
    return tuple(
        name
        for name in dict.fromkeys(licenses)
        if not (_GNU_TEXT.fullmatch(name) and any(one.startswith(f"{name}-") for one in licenses))
    )


@functools.cache
def _rules() -> _Rules:
    return parse(_Rules, read_table(shipped_root() / "licenses/texts.yaml"))
