"""Reads what a package's source states of its name, version and dependencies, and runs nothing."""

import email
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.files.tree import File, FileTree, inside, select, without_top_folder
from cubake.files.unpacking import Unpacker
from cubake.spec.layer import PYPROJECT
from cubake.spec.manifest import Input
from cubake.store import Store

_FOR_RESOLVING = ("Requires-Python", "Provides-Extra")
_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".f", ".f90", ".so", "CMakeLists.txt")


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...]
    fields: tuple[str, ...]
    """The other lines of core metadata that a resolver reads."""

    @classmethod
    def parse(cls, text: bytes) -> "Metadata":
        message = email.message_from_string(text.decode(errors="replace"))
        return cls(
            name=canonicalize_name(message.get("Name", "")),
            version=message.get("Version", ""),
            requires=tuple(message.get_all("Requires-Dist", ())),
            fields=_fields(message),
        )

    @property
    def lines(self) -> list[str]:
        return [*self.fields, *(f"Requires-Dist: {text}" for text in self.requires)]


@dataclass(frozen=True)
class SourceFacts:
    metadata: Metadata
    """As far as its files state it."""
    is_complete: bool
    """Whether its back end could add no dependency."""
    has_native_code: bool


def facts_of(source: Input, store: Store) -> SourceFacts:
    with Unpacker(store.folder("scratch")) as unpacker, store.scratch() as scratch:
        tree = without_top_folder(unpacker.read(store.blob(source.sha256), source.file))
        tree = inside(source.subdir or ".", tree)
        has_native_code = any(path.endswith(_NATIVE) for path in tree)
        # A folder may hold what an earlier build left there, which says nothing of it today.
        is_release = source.kind != "python-folder" and "PKG-INFO" in tree
        if is_release:
            return SourceFacts(*_of_release(tree, scratch), has_native_code)
        # The back end reports a fault in the file better than we could.
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            return SourceFacts(_of_pyproject(project_table(tree)), True, has_native_code)
        return SourceFacts(Metadata("", "", (), ()), False, has_native_code)


def project_table(tree: FileTree) -> Any:
    """The table [project], or an empty one."""
    with suppress(ValueError):
        return tomllib.loads(_content(tree, PYPROJECT).decode("utf-8-sig")).get("project", {})
    return {}


def _of_release(tree: FileTree, scratch: Path) -> tuple[Metadata, bool]:
    # Before version 68, setuptools kept the requirements only in requires.txt.
    infos = sorted((path for path, _ in select(tree, "**/*.egg-info/PKG-INFO")), key=len)
    lists = sorted((path for path, _ in select(tree, "**/*.egg-info/requires.txt")), key=len)
    for name, path in ("PKG-INFO", "PKG-INFO"), ("requires.txt", "".join(lists[:1])):
        (scratch / name).write_text(_content(tree, path).decode(errors="replace"), encoding="utf-8")
    release = Distribution.at(scratch)
    stated = Metadata.parse(_content(tree, "PKG-INFO"))
    is_recent = str(release.metadata["Metadata-Version"]).startswith("2")
    metadata = Metadata(stated.name, stated.version, tuple(release.requires or ()), stated.fields)
    return metadata, bool(stated.name and stated.version and (is_recent or infos))


def _of_pyproject(table: dict[str, Any]) -> Metadata:
    """Raises an error unless the table states all, and states it well."""
    if {"dependencies", "optional-dependencies"} & set(table.get("dynamic", ())):
        raise ValueError
    requires = [str(Requirement(text)) for text in table.get("dependencies", ())]
    fields = [f"Requires-Python: {table['requires-python']}"] if "requires-python" in table else []
    for extra, texts in table.get("optional-dependencies", {}).items():
        fields.append(f"Provides-Extra: {canonicalize_name(extra)}")
        for requirement in map(Requirement, texts):
            own = f"({requirement.marker}) and " if requirement.marker else ""
            requirement.marker = Marker(f"{own}extra == '{canonicalize_name(extra)}'")
            requires.append(str(requirement))
    name, version = canonicalize_name(table["name"], validate=True), Version(table["version"])
    return Metadata(name, str(version), tuple(requires), tuple(fields))


def _fields(message: Message) -> tuple[str, ...]:
    return tuple(f"{key}: {value}" for key in _FOR_RESOLVING for value in message.get_all(key, ()))


def _content(tree: FileTree, path: str) -> bytes:
    file = tree.get(path)
    return file.read() if isinstance(file, File) else b""
