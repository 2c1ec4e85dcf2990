"""Reads YAML into a tree in which every node remembers its file and line.

Scalars stay text, so `13.20` and `no` reach the models as they were typed, and the type of each
field decides what they mean.
"""

import codecs
import re
from pathlib import Path

import yaml

from cubake import consulted
from cubake.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 40
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PASTED = (
    ("^```", "a Markdown fence", "Remove it."),
    (r"^[ -]*(\w+:)?[\xa0\u3000]", "a no-break or wide space", "Type a plain space there."),
)
"""Marks that copying from a web page leaves behind, and that YAML's errors do not explain."""


class YamlText(str):
    where = ""


class YamlList(list["YamlNode"]):
    where = ""


class YamlTable(dict[str, "YamlNode"]):
    where = ""


YamlNode = YamlText | YamlList | YamlTable


def at(where: str, value: str) -> YamlText:
    """Return `value` as a text node whose location is `where`."""
    text = YamlText(value)
    text.where = where
    return text


def where_is(value: object) -> str:
    return getattr(value, "where", "")


def read_table(path: Path, draft: str | None = None) -> YamlTable:
    """Read a YAML file whose top level is a mapping. A key with no value counts as absent."""
    text = read_text(path) if draft is None else draft
    _refuse_pasted_marks(text, path)
    try:
        tree = _Reader(path).read(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise InputError(
            f"This is not valid YAML: {error.problem}.",
            where=f"{path}:{mark.line + 1 if mark else 1}",
            fix="Indent with spaces, not tabs, and quote a value that starts with {{ or has ': '.",
        ) from None
    except yaml.YAMLError as error:
        raise InputError(
            f"This is not valid YAML: {str(error).splitlines()[0]}.",
            where=str(path),
            fix="Save it as plain UTF-8 text.",
        ) from None
    if not isinstance(tree, YamlTable):
        raise InputError(
            "The file holds no keys.", where=f"{path}:1", fix="Write `key: value` lines."
        )
    return tree


def without(table: YamlTable, *keys: str) -> YamlTable:
    rest = YamlTable({key: value for key, value in table.items() if key not in keys})
    rest.where = table.where
    return rest


def child_at(tree: YamlNode, *path: str | int) -> YamlNode:
    """Return the node at `path`, or the last one on the way to it, for its file and line."""
    for step in path:
        match tree, step:
            case YamlTable() as table, str(key) if key in table:
                tree = table[key]
            case YamlList() as items, int(index):
                tree = items[index]
    return tree


def merge(base: YamlTable, over: YamlTable, *, append: bool) -> YamlTable:
    """Return `base` with the keys of `over` applied on top.

    Nested mappings are merged. A list in `over` is appended if `append` is true, and otherwise
    replaces the list in `base`.
    """
    merged = YamlTable(base)
    merged.where = base.where
    for key, value in over.items():
        old = merged.get(key)
        if isinstance(old, YamlTable) and isinstance(value, YamlTable):
            value = merge(old, value, append=append)
        elif append and isinstance(old, YamlList) and isinstance(value, YamlList):
            value = YamlList([*old, *value])
            value.where = old.where
        merged[key] = value
    return merged


def _refuse_pasted_marks(text: str, path: Path) -> None:
    for pattern, mark, fix in _PASTED:
        if match := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, match.start()) + 1
            raise InputError(f"This line has {mark}.", where=f"{path}:{line}", fix=fix)


def read_text(path: Path) -> str:
    """Read a small text file as editors save it: UTF-8, or UTF-16 with a byte order mark."""
    consulted.note(path)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            "The file is over 1 MB.", where=str(path), fix="Check that it is the right file."
        )
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            "The file is not UTF-8.", where=f"{path}:{line}", fix="Save it as UTF-8."
        ) from None


class _Reader:
    """Builds the tree from parser events, so that size limits apply before aliases are expanded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = 0
        self.anchors: dict[str, tuple[YamlNode | None, int]] = {}

    def read(self, text: str) -> YamlNode | None:
        self.events = yaml.parse(text, Loader=_Loader)
        document = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (tree := self._value(event, 0)) is not None:
                if document is not None:
                    raise InputError(
                        "A second YAML document starts here.",
                        where=tree.where,
                        fix="Remove the `---` line, or move the rest to a file of its own.",
                    )
                document = tree
        return document

    def _value(self, event: yaml.NodeEvent, depth: int) -> YamlNode | None:
        where = f"{self.path}:{event.start_mark.line + 1 if event.start_mark else 1}"
        before = self.values
        tree: YamlNode | None
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(
                    f"No anchor is named '{event.anchor}'.",
                    where=where,
                    fix="Quote a value that starts with *.",
                )
            tree, size = self.anchors[event.anchor]
            self._count(size, depth, where)
            return tree
        self._count(1, depth, where)
        if isinstance(event, yaml.ScalarEvent):
            empty = not event.style and event.value in ("", "~", "null")
            tree = None if empty else YamlText(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            tree = YamlList(item for item in self._children(depth) if item is not None)
        else:
            tree = self._table(self._children(depth), where)
        if tree is not None:
            tree.where = where
        if event.anchor:
            self.anchors[event.anchor] = (tree, self.values - before)
        return tree

    def _children(self, depth: int) -> list[YamlNode | None]:
        children = []
        while isinstance(event := next(self.events), yaml.NodeEvent):
            children.append(self._value(event, depth + 1))
        return children

    def _table(self, children: list[YamlNode | None], where: str) -> YamlTable:
        table = YamlTable()
        seen: dict[str, str] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, YamlText):
                raise InputError(
                    "A key must be plain text.",
                    where=where,
                    fix="Put quotes round a value that starts with {{.",
                )
            if key in seen:
                raise InputError(
                    f"The key '{key}' is there twice; first at {seen[key]}.",
                    where=key.where,
                    fix="Keep one of the two.",
                )
            seen[key] = key.where
            if value is not None:
                table[key] = value
        if isinstance(shared := table.get("<<"), YamlTable):
            del table["<<"]
            return YamlTable({**shared, **table})
        return table

    def _count(self, values: int, depth: int, where: str) -> None:
        self.values += values
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"The file expands to over {MAX_VALUES} values or {MAX_DEPTH} levels.",
                where=where,
                fix="Use fewer aliases and less nesting.",
            )
