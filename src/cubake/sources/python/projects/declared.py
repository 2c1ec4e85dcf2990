"""Reads what one project's folder declares, in the words of uv's tables. None of its code runs."""

import email
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from cubake import consulted
from cubake.errors import InputError
from cubake.sources.python.projects.poetry import as_uv_tables, uses_poetry
from cubake.spec.layer import PYPROJECT, read_pyproject
from cubake.text import printable

Table = Mapping[str, Any]

BUILD_FILES = (PYPROJECT, "setup.py", "setup.cfg")
_LEGACY_BACK_END = ("setuptools>=40.8.0",)
REQUIRING = ("dependencies", "optional-dependencies")


@dataclass(frozen=True)
class Declared:
    file: Path
    """Its pyproject.toml, or else its setup.py."""
    name: str
    requires_python: str
    dependencies: tuple[str, ...]
    extras: Mapping[str, tuple[str, ...]]
    groups: Mapping[str, tuple[str, ...]]
    for_uv: Table
    dynamic: frozenset[str]
    """Which of `dependencies` and `optional-dependencies` only its back end can tell."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    def with_metadata(self, text: str) -> "Declared":
        """Takes the METADATA of its wheel. There, an extra's requirements have markers."""
        metadata = email.message_from_string(text)
        return replace(
            self,
            name=canonicalize_name(metadata["Name"]),
            requires_python=metadata.get("Requires-Python", ""),
            dependencies=tuple(metadata.get_all("Requires-Dist", ())),
            extras={canonicalize_name(name): () for name in metadata.get_all("Provides-Extra", ())},
            dynamic=frozenset(),
        )


def exists(path: Path) -> bool:
    consulted.note(path)
    return path.is_file()


def read_declared(folder: Path, where: str = "") -> Declared:
    file = next(filter(exists, (folder / name for name in BUILD_FILES)), None)
    if not file:
        raise InputError(
            f"There is no {PYPROJECT} and no setup.py in {folder}.",
            where=where,
            fix="Name the folder of a Python project.",
        )
    written = tables_in(folder)
    with named_as_fault_of(file):
        table = as_uv_tables(folder, written) if uses_poetry(written) else written
        project, groups = table.get("project", {}), table.get("dependency-groups", {})
        for_uv = table.get("tool", {}).get("uv", {})
        by_group = {name: resolve_dependency_groups(groups, name) for name in groups}
        if "dev-dependencies" in for_uv:
            by_group["dev"] = (*by_group.get("dev", ()), *_texts(for_uv["dev-dependencies"]))
        has_setup = exists(folder / "setup.py")
        is_legacy = not project and (has_setup or "build-system" in table)
        extras = project.get("optional-dependencies", {})
        return Declared(
            file=file,
            name=canonicalize_name(project.get("name", "")),
            requires_python=project.get("requires-python", ""),
            dependencies=_texts(project.get("dependencies", [])),
            extras={canonicalize_name(name): _texts(texts) for name, texts in extras.items()},
            groups={canonicalize_name(name): texts for name, texts in by_group.items()},
            for_uv=for_uv,
            dynamic=frozenset(REQUIRING if is_legacy else project.get("dynamic", ()))
            & set(REQUIRING),
        )


def tables_in(folder: Path) -> dict[str, Any]:
    return read_pyproject(folder / PYPROJECT) if exists(folder / PYPROJECT) else {}


def build_requires(folder: Path, *, as_package: bool = False) -> tuple[str, ...] | None:
    """What builds the project's own package. None if `uv sync` would not install one."""
    table = tables_in(folder)
    with named_as_fault_of(folder / PYPROJECT):
        tool, system = table.get("tool", {}), table.get("build-system")
        has_setup = "project" not in table and exists(folder / "setup.py")
        is_package = tool.get("uv", {}).get("package", system is not None or has_setup)
        if not (as_package or (is_package and tool.get("poetry", {}).get("package-mode", True))):
            return None
        return _LEGACY_BACK_END if system is None else _texts(system.get("requires", []))


def requires_python(folder: Path) -> tuple[str, str]:
    """The range and its file. An unpacked sdist has what its back end once said."""
    declared, of_sdist = read_declared(folder), folder / "PKG-INFO"
    if declared.requires_python or not exists(of_sdist):
        return str(declared.requires_python), str(declared.file)
    metadata = email.message_from_bytes(of_sdist.read_bytes())
    return str(metadata.get("Requires-Python", "")), str(of_sdist)


@contextmanager
def named_as_fault_of(file: Path, fix: str = "Correct the file.") -> Iterator[None]:
    """Tables are used as their tools describe them, so a value of another shape raises in here."""
    try:
        yield
    except (ExceptionGroup, AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        text = f"it lacks {cause}" if isinstance(cause, KeyError) else " ".join(str(cause).split())
        raise InputError(
            printable(f"This file cannot be read: {text}"), where=str(file), fix=fix
        ) from None


def _texts(written: object) -> tuple[str, ...]:
    if not isinstance(written, list):
        raise TypeError(f"{written!r} is not a list of requirements")
    return tuple(map(str, written))
