"""Finds the wording of a named licence or exception, to show it to a person."""

import functools

from cubake.sbom.licenses.names import same_text_as
from cubake.spec.catalog import shipped_root

_LONGEST_TEXT = 1_000_000


def passage_of(identifier: str, text: str) -> str:
    """The longest stretch of the text that is this licence or its notice. Empty if none is."""
    wanted = same_text_as(identifier)
    found = (passage for name, passage in _passages(text) if same_text_as(name) == wanted)
    return max(found, key=len, default="")


def exception_text(identifier: str) -> str:
    files = (shipped_root() / "licenses/exceptions").glob("*.txt")
    return next((file.read_text(encoding="utf-8") for file in files if file.stem == identifier), "")


@functools.lru_cache(maxsize=256)
def _passages(text: str) -> list[tuple[str, str]]:
    from licenseclassifier import identify_license

    matches = identify_license(text[:_LONGEST_TEXT], coverage_threshold=0)
    return [(match.id, text[match.start : match.end]) for match in matches]
