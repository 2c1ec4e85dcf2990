"""Finds the texts that a reviewer must read for a decision, among those of the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cubake.inventory.records import FileRecord
from cubake.review.grouping import PointGroup
from cubake.review.notice import printed_text
from cubake.sbom import SbomComponent, exception_text, is_spdx, passage_of


@dataclass(frozen=True)
class Quote:
    source: str
    text: str


def quotes_for(group: PointGroup, common_texts: Sequence[FileRecord]) -> list[Quote]:
    """`common_texts` are those to which Debian's copyright files only refer."""
    components = group.components
    quotes = [
        quote for name in group.licenses for quote in _of_license(name, components, common_texts)
    ] or _whole_texts(components)
    by_text = {" ".join(quote.text.split()): quote for quote in reversed(quotes)}
    return [Quote(quote.source, printed_text(quote.text)) for quote in reversed(by_text.values())]


def spdx_identifiers(group: PointGroup) -> list[str]:
    words = (word for name in group.licenses if is_spdx(name) for word in name.split())
    return [word for word in dict.fromkeys(words) if is_spdx(word)]


def _of_license(
    name: str, components: Sequence[SbomComponent], common_texts: Sequence[FileRecord]
) -> Iterator[Quote]:
    if not is_spdx(name):
        holders = (part for part in components if part.license_texts.get(name))
        yield from (Quote(part.title, part.license_texts[name]) for part in holders)
        return
    identifier, _, exception = name.partition(" WITH ")
    # One notice may hold dozens of licences, so only this one's passage is shown.
    files = dict.fromkeys((*(text for part in components for text in part.texts), *common_texts))
    passages = [
        Quote(f"{identifier}, from {file.path}", passage_of(identifier, file.text or ""))
        for file in files
    ]
    longest = max(passages, key=lambda quote: len(quote.text), default=None)
    if text := exception_text(exception):
        yield Quote(exception, text)
    elif exception:
        # Its wording is not known here, so it may be anywhere in them.
        yield from _whole_texts(components)
    if longest and longest.text:
        yield longest


def _whole_texts(components: Sequence[SbomComponent]) -> list[Quote]:
    quotes = []
    for part in components:
        files = [part.terms_text] if part.terms_text else part.texts
        own = [Quote(file.path, file.text) for file in files if file.text]
        quotes += own or [Quote(part.title, text) for text in part.license_texts.values()]
    return quotes
