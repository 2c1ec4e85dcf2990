"""Asks uv to resolve the wheels of a whole image, from its requirements and its own indexes."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.sources.python.pypi import PackageIndex, Platform, best_wheel, local_path
from cubake.sources.python.requirement_lines import RequirementLine, project_indexes

Versions = Mapping[str, str]
# uv says why it chose a version only in its debug log. If that changes, `held_back` asks instead.
_DEPENDENCY = re.compile(
    r"Adding transitive dependency for ([\w.-]+)(?:\[.*?\]|\{.*?\})*==(\S+): "
    r"([\w.-]+)(?:\[.*?\]|\{.*?\})*(.*)"
)


@dataclass(frozen=True)
class RequirementSet:
    requirements: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    constraints: tuple[str, ...] = ()

    def __add__(self, other: "RequirementSet") -> "RequirementSet":
        return RequirementSet(
            self.requirements + other.requirements,
            self.files + other.files,
            self.constraints + other.constraints,
        )

    def __bool__(self) -> bool:
        return bool(self.requirements or self.files)

    def within(self, constraints: Iterable[str]) -> "RequirementSet":
        return replace(self, constraints=(*self.constraints, *constraints))


@dataclass(frozen=True)
class Dependency:
    dependent: str
    name: str
    specifier: SpecifierSet


@dataclass(frozen=True)
class Solution:
    request: RequirementSet
    pins: tuple[str, ...]
    """A line for each package: NAME==VERSION, or NAME @ ADDRESS."""
    dependencies: tuple[Dependency, ...]

    @property
    def versions(self) -> dict[str, str]:
        return _versions(self.pins)

    @property
    def exact(self) -> dict[str, str]:
        """A constraint for each version, by name. With ==, 2.0 would also admit 2.0+cpu."""
        return {name: f"{name}==={version}" for name, version in self.versions.items()}

    def as_written(self, name: str) -> str:
        """The requirement that gives a package's address, with its variables not filled in."""
        return next((pin for pin in self.pins if pin.startswith(f"{name} @ ")), "")


@dataclass(frozen=True)
class Solver:
    index: PackageIndex
    platform: Platform
    project: Path
    """As with pip, a path in a requirement is relative to the folder in which it runs."""
    overrides: tuple[str, ...]
    built: Path
    """A folder of the wheels that were built from sdists."""

    def solve(self, request: RequirementSet, preferred: Mapping[str, str] = {}) -> Solution:
        """A preferred version is kept if it still fits."""
        before = "".join(f"{name}=={version}\n" for name, version in preferred.items())
        output, log = self._compile(request, "pins.txt", ["--no-annotate"], before)
        pins = tuple(output.splitlines())
        versions = _versions(pins)
        dependencies = (
            Dependency(dependent, name, _specifier(text))
            for dependent, version, name, text in _DEPENDENCY.findall(log)
            if dependent != name and versions.get(dependent, version) == version
        )
        return Solution(request, pins, tuple(dict.fromkeys(dependencies)))

    def packages(self, solution: Solution) -> list[dict[str, Any]]:
        """Gives each package as pylock.toml has it, with absolute paths."""
        with TemporaryDirectory() as folder:
            request = solution.request.within(solution.exact.values())
            output, _ = self._compile(request, "pylock.toml", [], folder=folder)
            packages = list(tomllib.loads(output).get("packages", []))
            for package in packages:
                for file in filter(None, [package.get("archive"), *package.get("wheels", ())]):
                    if "path" in file:
                        file["path"] = os.path.normpath(Path(folder, file["path"]))
        return packages

    def names(
        self, part: RequirementSet, solution: Solution, packages: Iterable[Mapping[str, Any]]
    ) -> set[str]:
        """Gives the solution's `packages` that a part of its request needs."""
        pins = solution.exact
        # A part may not know which address, path or index another part names for a package.
        # It is given the very wheel, since the usual index's may have other dependencies.
        known = {name for index in project_indexes(part.files) for name in index.packages}
        for package in packages:
            name, wheel = package["name"], best_wheel(package)
            has_index = self.index.own.of_package(name) and name not in known
            if wheel and (has_index or "archive" in package):
                pins[name] = f"{name} @ {self._address(wheel)}"
        output, _ = self._compile(part.within(pins.values()), "pylock.toml", [])
        return {package["name"] for package in tomllib.loads(output).get("packages", [])}

    def newest(self, requirements: Iterable[str]) -> dict[str, str]:
        """Looks at the releases for all platforms, and at those that have only an sdist.

        A package that has an index of its own is left out, as no other index may be asked for it.
        """
        own = self.index.own
        asked = (
            text for text in requirements if not own.of_package(RequirementLine(text, "").name)
        )
        if not (request := RequirementSet(tuple(asked))):
            return {}
        flags = ["--no-deps", "--no-annotate", "--universal"]
        flags += ["--python-version", self.platform.python]
        unbound = replace(self, overrides=())
        output, _ = unbound._compile(request, "pins.txt", flags, for_platform=False)
        pins = [line.partition(";")[0].strip() for line in output.splitlines()]
        return _versions(sorted(pins, key=lambda pin: Version(pin.rpartition("==")[2])))

    def _address(self, wheel: Mapping[str, Any]) -> str:
        if path := local_path(wheel):
            return path.as_uri()
        # Without the hash, uv would download the whole file to learn it.
        return f"{self.index.with_login(wheel['url'])}#sha256={wheel['hashes']['sha256']}"

    def _compile(
        self,
        request: RequirementSet,
        output: str,
        flags: Sequence[str],
        before: str = "",
        *,
        folder: str = "",
        for_platform: bool = True,
    ) -> tuple[str, str]:
        with TemporaryDirectory() as scratch:
            result = Path(folder or scratch, output)
            # uv splits these options' values at spaces and commas, so they are given as addresses.
            arguments = [*map(str, request.files), "-", *flags, "--find-links", self.built.as_uri()]
            arguments += self.platform.flags if for_platform else []
            if before:
                result.write_text(before, encoding="utf-8")
            for option, lines in (
                ("--constraints", request.constraints),
                ("--overrides", self.overrides),
            ):
                if lines:
                    (file := Path(scratch, f"{option[2:]}.txt")).write_text("\n".join(lines))
                    arguments += [option, file.as_uri()]
            log = self.index.compile(request.requirements, arguments, result, self.project)
            return result.read_text(encoding="utf-8"), log


def _versions(pins: Iterable[str]) -> dict[str, str]:
    pairs = (re.fullmatch(r"([\w.-]+)==(\S+)", pin) for pin in pins)
    return {canonicalize_name(pair[1]): pair[2] for pair in pairs if pair}


def _specifier(text: str) -> SpecifierSet:
    """Reads a range of uv's. Of a union, such as `!=` leaves, only the last part's end is kept."""
    last = text.rpartition("|")[2].strip()
    if exact := re.fullmatch(r">=(\S+), <\1\+", last):
        return SpecifierSet(f"=={exact[1]}")
    bounds = [part.strip() for part in last.split(",") if "|" not in text or "<" in part]
    text = ",".join(re.sub(r"<(\S+)\+$", r"<=\1", part).removesuffix(".dev0") for part in bounds)
    try:
        return SpecifierSet(text.strip("*"))
    except InvalidSpecifier:
        return SpecifierSet()
