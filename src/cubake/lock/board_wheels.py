"""Chooses the Python packages of all of an image's layers together, and gives each to one layer.

The software on top chooses: where a recipe's versions do not fit it, the recipe's `loose`
requirements are taken in their place. The lock lists such recipes under `gave_way`.
"""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from cubake.audit.rules.cpu_only_build import uses_cuda
from cubake.errors import InputError
from cubake.inventory.read import read_path
from cubake.lock.pure_wheels import SDISTS, PureWheels, tools_key
from cubake.lock.requirements import BOARD, board_platform, own_lines
from cubake.sources import (
    IN_PROJECT,
    Fetcher,
    HeldBack,
    Package,
    RequirementLine,
    RequirementSet,
    Solution,
    UnresolvableError,
    Versions,
    held_back,
    local_wheel,
    project_indexes,
    require_listed_hashes,
)
from cubake.spec.addresses import path_as_written
from cubake.spec.layer import StackComponent
from cubake.spec.limits import require_few_packages
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit
from cubake.stage.native_python import NativePython
from cubake.terminal import err, for_threads, human_size
from cubake.text import counted, listed, printable

LockedFiles = dict[str, dict[str, tuple[Input, ...]]]


@dataclass(frozen=True)
class _Part:
    """One source of a recipe, or the `python` key of one image."""

    layer: str
    request: RequirementSet
    lines: tuple[RequirementLine, ...]
    omit: frozenset[str] = frozenset()
    shared: bool = False
    installed: bool = True


class Choice(NamedTuple):
    parts: list[_Part]
    solution: Solution
    packages: list[Package]
    files: dict[str, Input]
    held: list[HeldBack]


class BoardWheels:
    def __init__(
        self,
        stack: Stack,
        fetcher: Fetcher,
        old: LockedFiles,
        buildkit: BuildKit,
        python: NativePython | None,
        scratch: Path,
    ) -> None:
        """`buildkit` and `python` build the sdists of packages that have no wheel."""
        self.catalog = fetcher.workspace.catalog
        self.stack = stack
        self.fetcher = fetcher
        self.old = old
        self.platform = board_platform(stack)
        self.solver = replace(
            fetcher.index.solver,
            project=self.catalog.project,
            overrides=stack.image.python.overrides,
            built=scratch,
        )
        self.compiled = stack.built_packages
        self.pure = PureWheels(stack, fetcher, buildkit, python, scratch)
        self.loose_recipes = {layer.name for layer in stack.recipes if _may_be_loose(layer)}
        self.gave_way: tuple[str, ...] = ()

    def lock(self) -> LockedFiles:
        if not any(part.installed for part in self._parts(loose=False)):
            return {}
        parts, solution, packages, files, held = self.choose()
        if parts != list(self._parts(loose=False)):
            self.gave_way = tuple(sorted(self.loose_recipes))
        require_listed_hashes((line for part in parts for line in part.lines), files, self.fetcher)
        locked = self._by_layer(parts, solution, packages, files)
        shipped = {file.name: file for files in locked.values() for file in python_files(files)}
        self._print(parts, shipped | {name: files[name] for name in self.compiled}, held)
        self._require_gpu_builds(parts, solution, shipped, held)
        for sdist, tools in self.pure.built.values():
            if shipped.get(sdist.name) == sdist:
                locked[tools_key(sdist.name)] = dict(tools)
        for name, layer in self.compiled.items():
            locked[layer.name] = {BOARD: (self.fetcher.sized(files[name]),)}
        return locked

    def choose(self) -> Choice:
        preferred: dict[str, str] = {}
        for locked in (self.old.get(layer.name, {}) for layer in self.stack.layers):
            preferred |= {file.name: file.version for file in python_files(locked)}
            for sdist in locked.get(SDISTS, ()):
                self.pure.add_locked(sdist, self.old[tools_key(sdist.name)])
        for name, layer in self.compiled.items():
            for sdist in self.old.get(layer.name, {}).get(BOARD, ()):
                preferred[name] = sdist.version
                self.pure.add_locked(sdist, {})
        while True:
            try:
                parts, solution = self._solve(preferred)
            except UnresolvableError as error:
                if self.pure.add_for(error):
                    continue
                raise self.pure.explained(error, self._where(error)) from None
            count = len(solution.versions) + len(solution.addresses)
            require_few_packages(self.stack, count, "Python")
            request = _request(parts)
            packages = self.solver.packages(request.within(solution.exact.values()), self.platform)
            files = {package.name: self._file(package, parts, solution) for package in packages}
            updated = cache(lambda: self._solve({})[1].versions if preferred else {})
            indexes, lines = self.fetcher.index.own, self._lines(parts)
            held = held_back(self.solver, indexes, self.platform, request, solution, lines, updated)
            # uv goes back to an old release when a newer one needs a package with only an sdist.
            compiled = [name for name, file in files.items() if not _is_pure(file)]
            added = [self.pure.add_for(row.refusal, compiled) for row in held if row.refusal]
            if not any(added):
                return Choice(parts, solution, packages, files, held)

    def _solve(self, preferred: Versions) -> tuple[list[_Part], Solution]:
        def solve(request: RequirementSet, preferred: Versions) -> Solution:
            return self.solver.solve(request, self.platform, preferred)

        strict = list(self._parts(loose=False))
        below = [part for part in strict if part.layer in self.loose_recipes]
        on_top = [part for part in strict if part.layer not in self.loose_recipes]
        if not (below and _request(on_top)):
            return strict, solve(_request(strict), preferred)
        wanted = solve(_request(on_top), preferred).versions
        names = {line.name for part in on_top for line in part.lines if not line.is_constraint}
        names -= {line.name for part in below for line in part.lines}
        chosen = [f"{name}=={version}" for name, version in wanted.items() if name in names]
        with suppress(UnresolvableError):
            return strict, solve(_request(strict).within(chosen), preferred)
        loose = list(self._parts(loose=True))
        preferred = {**solve(_request(below), {}).versions, **preferred}
        with suppress(UnresolvableError):
            return loose, solve(_request(loose).within(chosen), preferred)
        return loose, solve(_request(loose), preferred)

    def _parts(self, *, loose: bool) -> Iterator[_Part]:
        """Recipes come first, so that each finds its own packages in its layer."""
        for layer in self.stack.recipes:
            is_loose = loose and layer.name in self.loose_recipes
            where = f"the recipe {layer.name}"
            for source in layer.recipe.sources:
                if source.pypi:
                    texts = (is_loose and source.loose) or (source.pypi,)
                    lines = tuple(RequirementLine(text, where) for text in texts)
                    omit = frozenset(map(canonicalize_name, source.omit))
                    yield _Part(layer.name, RequirementSet(texts), lines, omit, source.shared)
            if layer.recipe.pins and not is_loose:
                lines = tuple(RequirementLine(text, where) for text in layer.recipe.pins)
                yield _Part(layer.name, RequirementSet(layer.recipe.pins), lines, installed=False)
        for name, asked in self.stack.requirements.items():
            request = RequirementSet(asked.packages, asked.files)
            yield _Part(name, request, tuple(own_lines(asked)))

    def _lines(self, parts: list[_Part]) -> list[RequirementLine]:
        overrides = [RequirementLine(text, "python.overrides") for text in self.solver.overrides]
        overridden = {line.name for line in overrides}
        lines = (line for part in parts for line in part.lines if line.name not in overridden)
        project = f"{self.catalog.project.resolve()}{os.sep}"
        return [
            *overrides,
            *(RequirementLine(line.text, line.where.removeprefix(project)) for line in lines),
        ]

    def _where(self, error: UnresolvableError) -> str:
        """Finds the line that uv objects to. The user's own lines are likelier than a recipe's."""
        if error.unparsed:
            name, offset = error.unparsed
            path = self.catalog.project / name
            if path.is_file():
                number = path.read_bytes().count(b"\n", 0, offset + 1) + 1
                return f"{path}:{number}"
        lines = [line for part in reversed(list(self._parts(loose=False))) for line in part.lines]
        for line in (line for line in lines if line.name in error.required):
            layers = (layer for layer in self.stack.layers if line.where.endswith(f" {layer.name}"))
            return next((str(layer.file) for layer in layers), line.where)
        return str(self.catalog.file("image", self.stack.image.name))

    def _file(self, package: Package, parts: list[_Part], solution: Solution) -> Input:
        name, lines = package.name, [line for part in parts for line in part.lines]
        if not package.wheels:
            named = [line for line in lines if line.name == name]
            named += (line for line in lines if line.is_path)
            raise InputError(
                f"{name} comes from a folder, a repository or an address, and not as a wheel.",
                where=named[0].where if named else "",
                fix="Name your own project under `python.project`. For another, build a wheel with "
                "`cubake wheel`, and name its file instead.",
            )
        path = package.wheels[0].path
        if name in self.compiled and not (path and path.parent == self.pure.folder):
            return self._sdist_of(name, package.version)
        if not path:
            return self.fetcher.index.locked_wheel(package, solution.addresses.get(name, ""))
        if path.parent == self.pure.folder:
            return self.pure.built[path.name][0]
        project = self.catalog.project.resolve()
        texts = (
            line.text for line in lines if line.name == name or line.value_of("-f", "--find-links")
        )
        url = IN_PROJECT + path_as_written(path, project, texts)
        return local_wheel(path, self.fetcher.store).model_copy(update={"url": url})

    def _sdist_of(self, name: str, version: str) -> Input:
        """For a package of `python.build` that has a wheel too, which is not wanted."""
        try:
            return self.fetcher.index.sdist(f"{name}=={version}")
        except InputError:
            layer = next(layer for layer in self.stack.own if layer.built_package == name)
            raise InputError(
                f"{name} {version} has no sdist to build.",
                where=layer.where,
                fix="Choose a version that has one. Or build its repository with `cubake wheel`, "
                "and name the wheel's file in a requirements file.",
            ) from None

    def _by_layer(
        self,
        parts: list[_Part],
        solution: Solution,
        packages: list[Package],
        files: Mapping[str, Input],
    ) -> LockedFiles:
        parts = [part for part in parts if part.installed]
        with ThreadPoolExecutor() as pool:
            names_of = for_threads(lambda part: self._needed_by(part, solution, packages))
            needs = list(pool.map(names_of, parts))
        owned: set[str] = set()
        by_layer: dict[str, dict[str, Input]] = {}
        for part, needed in zip(parts, needs, strict=True):
            names = needed - part.omit - set(self.compiled) - (set() if part.shared else owned)
            by_layer.setdefault(part.layer, {}).update(
                {name: files[name] for name in sorted(names)}
            )
            owned |= set() if part.shared else names
        locked: LockedFiles = {}
        for layer, taken in by_layer.items():
            wheels = (file for file in taken.values() if file.kind == "wheel")
            locked[layer] = {BOARD: self.fetcher.all_sized(wheels)}
            if sdists := tuple(file for file in taken.values() if file.kind == "sdist"):
                locked[layer][SDISTS] = sdists
        return locked

    def _needed_by(self, part: _Part, solution: Solution, packages: list[Package]) -> set[str]:
        index, constraints = self.fetcher.index, solution.exact
        # A part may not know which address, path or index another part names for a package.
        # It is given the very wheel, since the usual index's may have other dependencies.
        known = {name for own in project_indexes(part.request.files) for name in own.packages}
        for package in packages:
            has_index = index.own.of_package(package.name) and package.name not in known
            if has_index or package.by_address:
                constraints[package.name] = index.direct_requirement(package)
        request = part.request.within(constraints.values())
        return {package.name for package in self.solver.packages(request, self.platform)}

    def _require_gpu_builds(
        self,
        parts: list[_Part],
        solution: Solution,
        files: Mapping[str, Input],
        held: list[HeldBack],
    ) -> None:
        knowledge = self.fetcher.workspace.knowledge
        with_cuda = {
            dependent
            for name in files
            if knowledge.package_has(name, "is-cuda")
            for dependent in solution.dependents.get(name, ())
        }
        for name in sorted(set(files) - with_cuda - set(self.stack.image.python.cpu_only)):
            if knowledge.package_has(name, "has-gpu-build") and not self._uses_gpu(files[name]):
                lines = (line.where for part in parts for line in part.lines if line.name == name)
                why = "".join(f"\n{printable(str(row))}" for row in held if row.name == name)
                raise InputError(
                    f"{files[name].file} is a CPU-only build of {name}.{why}",
                    where=next(lines, str(self.catalog.file("image", self.stack.image.name))),
                    fix=f"Choose a version or an index that has a CUDA build, or add {name} to "
                    "`python.build`, which cross-compiles one. If the CPU is meant, add it to "
                    "`python.cpu_only`.",
                )

    def _uses_gpu(self, file: Input) -> bool:
        if file.kind != "wheel":
            return False
        self.fetcher.fetch([file])
        store, knowledge = self.fetcher.store, self.fetcher.workspace.knowledge
        inventory = read_path(store.blob(file.sha256), store, target=file.file)
        return any(uses_cuda(knowledge, binary) for _, binary in inventory.binaries)

    def _print(self, parts: list[_Part], files: Mapping[str, Input], held: list[HeldBack]) -> None:
        asked = dict.fromkeys(
            line.name for part in reversed(parts) for line in part.lines if not line.is_constraint
        )
        chosen = listed(f"{name} {files[name].version}" for name in asked if name in files)
        size = human_size(sum(file.size for file in files.values()))
        if files:
            err.print(printable(f"Chose {chosen}: {counted(len(files), 'package')}, {size}"))
        if names := listed(self.gave_way):
            err.print(f"The usual versions of {names} do not fit the software above, which chose.")
        if rows := [row for row in held if row.name in files]:
            err.print("Not the newest:")
        for row in rows:
            err.print(f"  {printable(str(row))}")


def _may_be_loose(layer: StackComponent) -> bool:
    return not layer.chosen and any(source.loose for source in layer.recipe.sources)


def _request(parts: list[_Part]) -> RequirementSet:
    """uv settles first what it reads first, so the top layer's requirements go in front."""
    return sum((part.request for part in reversed(parts)), RequirementSet())


def python_files(files: Mapping[str, tuple[Input, ...]] | None) -> list[Input]:
    """Takes one layer's entry in a lock."""
    files = files or {}
    wheels = [file for file in files.get(BOARD, ()) if file.kind == "wheel"]
    return [*wheels, *files.get(SDISTS, ())]


def _is_pure(file: Input) -> bool:
    return file.kind == "sdist" or file.file.endswith("-any.whl")
