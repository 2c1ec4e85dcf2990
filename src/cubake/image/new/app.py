"""Reads what a Python project's folder says of itself. None of its code runs."""

import ast
import email
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.sbom import is_spdx, read_text, to_spdx
from cubake.sources import build_requires, groups_taken, read_declared
from cubake.spec.layer import PYPROJECT, ProjectChoice, read_pyproject
from cubake.spec.policies.license_policy import OpenSourcePolicy

REQUIREMENTS = "requirements.txt"
_FOR_DEVELOPERS = "dev"
_PROGRAMS = ("main.py", "app.py", "server.py", "__main__.py")
_NOT_ITS_CODE = {"test", "tests", "docs", "examples", "scripts", "benchmarks", "tools"}


@dataclass(frozen=True)
class App:
    folder: Path

    def __post_init__(self) -> None:
        if not (self.is_project or self.has_requirements):
            raise InputError(
                f"There is no folder with a {REQUIREMENTS}, a {PYPROJECT} that has a project, or "
                "a setup.py at this path.",
                where=str(self.folder),
                fix="Name the top folder of your app with --source.",
            )

    @cached_property
    def is_installed(self) -> bool:
        return self._has_back_end or self.needs_installing

    @cached_property
    def needs_installing(self) -> bool:
        """pip installs a project that names no back end, and uv does not. It may expect either."""
        has_entry_points = self._project.get("scripts") or self._project.get("entry-points")
        uses_uv = "uv" in _table(self._tables, "tool") or (self.folder / "uv.lock").is_file()
        return bool(has_entry_points) and not (uses_uv or self._poetry or self._has_back_end)

    def groups_without_dev(self, extras: Sequence[str], groups: Sequence[str]) -> list[str] | None:
        """The other groups that it would get, or None if `dev` does not come unasked."""
        if not self.is_project or _FOR_DEVELOPERS in groups:
            return None
        extras, groups = (tuple(map(canonicalize_name, names)) for names in (extras, groups))
        taken = groups_taken(ProjectChoice(self.folder, str(self.folder), extras, groups))
        others = [name for name in taken if name != _FOR_DEVELOPERS]
        return others if _FOR_DEVELOPERS in taken else None

    def packages_started(self, programs: Mapping[str, str]) -> list[str]:
        """`programs` gives the Debian package of each. A command line must begin with its name."""
        start = r"(?:\[|\b(?:which|system|run|call|check_call|check_output|Popen)\()\s*f?"
        command = re.compile(start + r"""["']([\w-]+)(?:["']\s*[,)]| -)""")
        names = (name for path in self._sources() for name in command.findall(self._text(path)))
        return sorted({programs[name] for name in names if name in programs})

    def _sources(self) -> Iterator[str]:
        """Its packages, and the modules beside them."""
        packages = [
            path.parent
            for pattern in ("*/__init__.py", "src/*/__init__.py")
            for path in self.folder.glob(pattern)
        ]
        paths = [*self.folder.glob("*.py"), *(one for top in packages for one in top.rglob("*.py"))]
        relative = (path.relative_to(self.folder) for path in paths)
        return (str(path) for path in relative if _NOT_ITS_CODE.isdisjoint(path.parts))

    @cached_property
    def _has_back_end(self) -> bool:
        return self._is_declared and build_requires(self.folder) is not None

    @cached_property
    def is_project(self) -> bool:
        """Many a pyproject.toml holds only the settings of tools."""
        if not self._is_declared:
            return False
        declared = read_declared(self.folder)
        return self.is_installed or bool(declared.name or "workspace" in declared.for_uv)

    @cached_property
    def has_requirements(self) -> bool:
        """Whether its requirements.txt counts. Beside a project's own list it is only an export."""
        if not (self.folder / REQUIREMENTS).is_file():
            return False
        if not self.is_project:
            return True
        declared = read_declared(self.folder)
        in_setup = any("install_requires" in self._text(name) for name in ("setup.py", "setup.cfg"))
        is_dynamic = "dependencies" in self._project.get("dynamic", ())
        return not (declared.dependencies or in_setup or is_dynamic)

    @cached_property
    def scripts(self) -> dict[str, str]:
        """The module of each command that its package installs."""
        written = {**_table(self._poetry, "scripts"), **_table(self._project, "scripts")}
        if not written:
            entry = r"""^[^=#\n]*?([\w.-]+) *= *([\w.]+:[\w.]+)\s*(?:["']|$)"""
            setup = self._text("setup.py") + self._text("setup.cfg")
            listed = setup.partition("console_scripts")[2]
            written = dict(re.findall(entry, listed, re.MULTILINE))
        targets = {name: target for name, target in written.items() if isinstance(target, str)}
        return targets if self.is_installed else {}

    @cached_property
    def command(self) -> list[str]:
        """Of several scripts, it takes the one that is named after the project, or none."""
        name = self._name
        namesakes = [
            one for one in self.scripts if f"{name}-".startswith(f"{canonicalize_name(one)}-")
        ]
        if namesakes:
            return [max(namesakes, key=len)]
        if len(set(self.scripts.values())) == 1:
            return [next(iter(self.scripts))]
        programs = (one for one in _PROGRAMS if (self.folder / one).is_file())
        return next((["python3", program] for program in programs), [])

    @property
    def modules(self) -> list[str]:
        """What to import, to see that it is whole."""
        modules = list(self._packages())
        if self.command and self.command[0] in self.scripts:
            modules.append(self.scripts[self.command[0]].partition(":")[0])
        elif self.command:
            modules += _imports_of(self.folder / self.command[-1])
        valid = (name for name in modules if all(map(str.isidentifier, name.split("."))))
        return list(dict.fromkeys(valid))

    @property
    def supplier(self) -> str:
        keys = ("maintainers", "authors")
        people = [
            one
            for table in (self._project, self._poetry)
            for key in keys
            for one in _list(table, key)
        ]
        people += (self._metadata.get(key, "") for key in ("Maintainer", "Author", "Author-email"))
        names = (one.get("name", "") if isinstance(one, dict) else one for one in people)
        return next(filter(None, (str(name).partition("<")[0].strip(' "') for name in names)), "")

    def license(self, known: OpenSourcePolicy) -> str:
        """An SPDX expression, or nothing where it states none that is certain."""
        written = self._project.get("license") or self._poetry.get("license") or ""
        table = written if isinstance(written, dict) else {"text": written}
        names = [table.get("text"), *map(self._metadata.get, ("License-Expression", "License"))]
        classified = [
            str(one).rpartition(" :: ")[2]
            for one in _list(self._project, "classifiers")
            if str(one).startswith("License ::")
        ]
        names += classified if len(classified) == 1 else ()
        expressions = (to_spdx(str(name).strip(), known) for name in names if name)
        return next(filter(is_spdx, expressions), "") or self._license_in_file()

    def _license_in_file(self) -> str:
        """With a second file or licence, it is not clear which is for what."""
        files = [path.name for path in self.folder.glob("LICEN[CS]E*")]
        if len(files) != 1:
            return ""
        reading = read_text(self._text(files[0]))
        return reading.licenses[0] if reading.is_named and len(reading.licenses) == 1 else ""

    def _packages(self) -> Iterator[str]:
        roots = [self.folder, *([self.folder / "src"] if self.is_installed else [])]
        found = [path.parent.name for root in roots for path in sorted(root.glob("*/__init__.py"))]
        found += (
            path.stem
            for root in roots
            for path in root.glob(f"{self._name.replace('-', '_')}.py")
            if self.is_installed
        )
        own = [name for name in found if name not in _NOT_ITS_CODE]
        namesakes = [name for name in own if canonicalize_name(name) == self._name]
        yield from namesakes or (own if len(own) == 1 else ())

    @property
    def _is_declared(self) -> bool:
        return any((self.folder / name).is_file() for name in (PYPROJECT, "setup.py"))

    @cached_property
    def _name(self) -> str:
        written = self._project.get("name") or self._poetry.get("name") or self._metadata["Name"]
        return canonicalize_name(str(written or self.folder.resolve().name))

    @cached_property
    def _tables(self) -> Mapping[str, Any]:
        path = self.folder / PYPROJECT
        return read_pyproject(path) if path.is_file() else {}

    @property
    def _project(self) -> Mapping[str, Any]:
        return _table(self._tables, "project")

    @property
    def _poetry(self) -> Mapping[str, Any]:
        return _table(_table(self._tables, "tool"), "poetry")

    @cached_property
    def _metadata(self) -> Message:
        """An unpacked sdist has what its back end once said."""
        return email.message_from_string(self._text("PKG-INFO"))

    def _text(self, name: str) -> str:
        path = self.folder / name
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _imports_of(program: Path) -> list[str]:
    """A program with no test of __name__ would run if it were imported, so its imports stand in."""
    try:
        statements = ast.parse(program.read_bytes()).body
    except (SyntaxError, ValueError):
        return []  # It may be written for a newer Python than this one.
    tests = (ast.unparse(node.test) for node in statements if isinstance(node, ast.If))
    if any("__name__" in test for test in tests) and program.stem != "__main__":
        return [program.stem]
    modules = []
    for node in statements:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return modules


def _table(tables: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    table = tables.get(key)
    return table if isinstance(table, dict) else {}


def _list(tables: Mapping[str, Any], key: str) -> list[Any]:
    values = tables.get(key)
    return values if isinstance(values, list) else []
