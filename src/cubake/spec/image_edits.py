"""Adds entries to the text of an image.yaml, and leaves every other character as it is.

The parser tells where each value lies. A library that writes the whole file again would drop the
comments inside brackets.
"""

import codecs
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from cubake.errors import InputError
from cubake.text import printable

Value = str | bool | list[str] | Mapping[str, "Value"]
_PLAIN = re.compile(r"[A-Za-z][\w.+/=<>*-]*")
_LATER_KEY = "python"
"""New keys go above it, as their layers lie below its own."""


@dataclass(frozen=True)
class Addition:
    path: tuple[str, ...]
    """The keys that lead to a list, or with `is_item` false, to the value itself."""
    value: Value
    comment: str = ""
    is_item: bool = True
    instead_of: str = ""
    """An item of that list, whose place it takes."""


def with_additions(text: str, additions: Iterable[Addition]) -> str:
    newline, said = "\r\n" if "\r\n" in text else "\n", None
    text += newline if text and not text.endswith("\n") else ""
    for addition in additions:
        is_said = said == (addition.path[:2], addition.comment)
        said = addition.path[:2], addition.comment
        text = _Text(text, newline).adding(replace(addition, comment="") if is_said else addition)
    return text


def encoded_as(path: Path, text: str) -> bytes:
    """Keeps the file's byte order mark, and the encoding that this stands for."""
    marks = {"utf-8": codecs.BOM_UTF8, "utf-16-le": codecs.BOM_LE, "utf-16-be": codecs.BOM_BE}
    saved = path.read_bytes()
    for encoding, mark in marks.items():
        if saved.startswith(mark):
            return mark + text.encode(encoding)
    return text.encode()


def yaml_value(value: Value) -> str:
    """Writes a value on one line, so that it also fits inside [] and {}."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {yaml_value(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    is_plain = isinstance(value, str) and _PLAIN.fullmatch(value) and value != "null"
    return str(value) if is_plain else json.dumps(value)


@dataclass(frozen=True)
class _Text:
    text: str
    newline: str

    def adding(self, addition: Addition) -> str:
        # This parser refuses some tabs that the faster one, which reads the file, takes.
        node = yaml.compose(self.text.replace("\t", " "), yaml.BaseLoader)
        if node is None:
            return self._with_lines(len(self.text), 0, _block(addition.path, addition))
        path, key, in_brackets = addition.path, node, False
        while isinstance(node, yaml.MappingNode):
            entries = {name.value: (name, value) for name, value in node.value}
            if path[0] not in entries:
                self._require_unshared("<<" not in entries, addition)
                break
            in_brackets = bool(node.flow_style)
            (key, node), path = entries[path[0]], path[1:]
            start = node.start_mark.index
            self._require_unshared(
                start >= key.end_mark.index and self.text[start] != "&", addition
            )
        start, end = node.start_mark.index, node.end_mark.index
        if isinstance(node, yaml.ScalarNode):  # The key is there, and has no value.
            if in_brackets:
                return self._spliced(start, end, f" {_flow(path, addition)}", key, addition)
            emptied = replace(self, text=self.text[:start] + self.text[end:])
            return emptied._with_lines(start, key.start_mark.column + 2, _block(path, addition))
        assert isinstance(node, yaml.CollectionNode)
        for item in node.value if not path else ():
            if item.value == addition.instead_of:
                span = item.start_mark.index, item.end_mark.index
                owner = key if node.flow_style else item
                return self._spliced(*span, yaml_value(addition.value), owner, addition)
        values = [entry[1] for entry in node.value] if path else node.value
        if node.flow_style:
            entry, end = _flow(path, addition)[1:-1], _end(values[-1]) if values else start + 1
            return self._spliced(end, end, f", {entry}" if values else entry, key, addition)
        names = [entry[0].value for entry in node.value] if path else []
        above = names.index(_LATER_KEY) if _LATER_KEY in names else 0
        end = _end(values[above - 1])
        return self._with_lines(end - 1, node.start_mark.column, _block(path, addition))

    def _with_lines(self, index: int, column: int, lines: Iterable[str]) -> str:
        """Puts them below the line of `index`."""
        end = self.text.find("\n", index) + 1 or len(self.text)
        added = "".join(f"{' ' * column}{line}{self.newline}" for line in lines)
        return self.text[:end] + added + self.text[end:]

    def _spliced(
        self, start: int, end: int, value: str, owner: yaml.Node, addition: Addition
    ) -> str:
        """The comment goes above the line on which `owner` starts."""
        line = self.text.rfind("\n", 0, owner.start_mark.index) + 1
        rest = self.text[line:start] + value + self.text[end:]
        indentation = rest[: -len(rest.lstrip(" "))]
        comment = "".join(f"{indentation}{text}{self.newline}" for text in _comment(addition))
        return self.text[:line] + comment + rest

    @staticmethod
    def _require_unshared(is_unshared: bool, addition: Addition) -> None:
        if not is_unshared:
            raise InputError(
                f"`{'.'.join(addition.path)}` in image.yaml is written with an anchor, which other "
                "keys may share.",
                fix=f"Write it out, or add {yaml_value(addition.value)} to it yourself.",
            )


def _end(node: yaml.Node) -> int:
    """A block's own end lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.index)


def _block(path: Sequence[str], addition: Addition) -> list[str]:
    value = yaml_value(addition.value)
    if not path:
        return [*_comment(addition), f"- {value}"]
    if len(path) == 1 and not addition.is_item:
        return [*_comment(addition), f"{path[0]}: {value}"]
    return [f"{path[0]}:", *(f"  {line}" for line in _block(path[1:], addition))]


def _flow(path: Sequence[str], addition: Addition) -> str:
    if path:
        return f"{{{path[0]}: {_flow(path[1:], addition)}}}"
    return f"[{yaml_value(addition.value)}]" if addition.is_item else yaml_value(addition.value)


def _comment(addition: Addition) -> list[str]:
    return [f"# {printable(addition.comment)}"] if addition.comment else []
