"""Breaks lines to fit a terminal, but never inside a path, an address or a command to paste."""

import re
import unicodedata

_PROGRAMS = r"\$|apt-get|cubake|docker|env|journalctl|pip|python3|ssh|sudo|systemctl|tar|uv"
_UNBROKEN = re.compile(
    rf"""
    (?:^|(?<=[: ]\ )) (?:{_PROGRAMS})\ .* (?<![\w)`'"][.:?])$  # A command, and not a sentence.
    | (?: `[^`]*`
        | /[^\s/]*[^\s/.:;] (?:\ [^\s/`]+){{1,3}} (?=/)  # A folder with spaces in its name.
        | \S
      )+
    """,
    re.VERBOSE,
)
_BEFORE_LAST_COLUMN = re.compile(r".*  +(?=\S)|\s*")


def wrapped(text: str, width: int) -> str:
    lines = []
    for line in text.split("\n"):
        starts, indent = line_breaks(line, width)
        pieces = (line[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True))
        lines.append(f"\n{indent}".join(piece.rstrip() for piece in pieces))
    return "\n".join(lines)


def line_breaks(line: str, width: int) -> tuple[list[int], str]:
    """Gives the offsets at which further lines start, and the indent that those lines get."""
    if _cells(line) <= width:
        return [], ""
    indent = _indent(line, width)
    starts: list[int] = []
    for word in list(_UNBROKEN.finditer(line))[1:]:
        so_far = indent + line[starts[-1] : word.end()] if starts else line[: word.end()]
        if _cells(so_far) > width:
            starts.append(word.start())
    return starts, indent


def _indent(line: str, width: int) -> str:
    """A table's row goes on in its last column, if that column is wide enough to be read."""
    before = _BEFORE_LAST_COLUMN.match(line)
    column = _cells(before[0]) if before else 0
    if column <= width * 0.6:
        return " " * column
    return " " * (len(line) - len(line.lstrip()) + 4)


def _cells(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(char) in "WF" for char in text)
