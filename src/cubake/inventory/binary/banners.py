"""Picks the strings by which code names itself, from a binary's constants.

They are chosen by their form and not by what is known of any library, so a record stays good when
more becomes known.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from cubake.files.archives.content import Window

# Each starts with a literal, which makes the search several times as fast as one pattern for all.
_VERSION = re.compile(rb"\.(?<=[ -~]{3}\w\.)\d")
_WORDS = (b" license: ", b"GNU ")
_OPTIONS = b"--enable-"
_PRINTABLE = re.compile(rb"[ -~]*")
_CODE = re.compile(rb"[{};=<>]|::|^\s*[./%]")
_LONGEST_BANNER = 200
_LONGEST_OPTIONS = 8192
_MOST_HITS = 4096
"""In one chunk."""
_MOST_BANNERS = 4096


def read_banners(constants: Iterable[Window | None]) -> tuple[str, ...]:
    """Return the lines that hold a version, state a licence or GNU's name, or configure a build."""
    found: set[bytes] = set()
    for section in filter(None, constants):
        for chunk in section.overlapping_chunks(_LONGEST_OPTIONS):
            found.update(_banners_in(chunk))
    # Tables of data can give any number of short ones, and a name has a word in it.
    banners = sorted(found, key=lambda banner: (b" " not in banner, banner))[:_MOST_BANNERS]
    return tuple(banner.decode() for banner in banners)


def _banners_in(chunk: bytes) -> Iterator[bytes]:
    places = [version.start() for version in islice(_VERSION.finditer(chunk), _MOST_HITS)]
    for word in _WORDS:
        places += islice(_places(word, chunk), _MOST_HITS)
    for place in places:
        line = _line_at(place, chunk, _LONGEST_BANNER)
        if line and not _CODE.search(line):
            yield line
    for place in islice(_places(_OPTIONS, chunk), _MOST_HITS):
        line = _line_at(place, chunk, _LONGEST_OPTIONS)
        if line.startswith(b"--"):
            yield line


def _places(word: bytes, chunk: bytes) -> Iterator[int]:
    place = chunk.find(word)
    while place >= 0:
        yield place
        place = chunk.find(word, place + 1)


def _line_at(place: int, chunk: bytes, longest: int) -> bytes:
    """Return the printable bytes around the place, or none if they are too many or cut off."""
    before = _PRINTABLE.match(chunk[max(place - longest, 0) : place][::-1])
    after = _PRINTABLE.match(chunk, place, place + longest)
    assert before and after
    line = before[0][::-1] + after[0]
    return line.strip() if len(line) < longest and after.end() < len(chunk) else b""
