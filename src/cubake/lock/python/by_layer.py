"""Gives each chosen package to the lowest layer that needs it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cubake.lock.python.parts import Choice, Part, needs_in
from cubake.lock.python.pure_wheels import SDISTS
from cubake.lock.requirements import BOARD, board_platform
from cubake.sources import (
    Fetcher,
    Package,
    Solution,
    Solver,
)
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.terminal import for_threads

LockedFiles = dict[str, dict[str, tuple[Input, ...]]]


@dataclass(frozen=True)
class LayerAssigner:
    stack: Stack
    fetcher: Fetcher
    solver: Solver

    def by_layer(self, choice: Choice) -> LockedFiles:
        solution, packages, files = choice.solution, choice.packages, choice.files
        parts = [part for part in choice.parts if part.installed]
        needs = needs_in(solution, choice.parts, self.solver, board_platform(self.stack))
        if not needs:
            with ThreadPoolExecutor() as pool:
                names_of = for_threads(lambda part: self._needed_by(part, solution, packages))
                needs = dict(zip(parts, pool.map(names_of, parts), strict=True))
        owned: set[str] = set()
        by_layer: dict[str, dict[str, Input]] = {}
        for part in parts:
            names = (
                needs[part]
                - part.omit
                - set(self.stack.built_packages)
                - (set() if part.shared else owned)
            )
            by_layer.setdefault(part.layer, {}).update(
                {name: files[name] for name in sorted(names)}
            )
            owned |= set() if part.shared else names
        locked: LockedFiles = {}
        for layer, taken in by_layer.items():
            wheels = (file for file in taken.values() if file.kind == "wheel")
            locked[layer] = {BOARD: self.fetcher.all_sized(wheels)}
            if sdists := tuple(file for file in taken.values() if file.kind != "wheel"):
                locked[layer][SDISTS] = sdists
        return locked

    def _needed_by(self, part: Part, solution: Solution, packages: list[Package]) -> set[str]:
        """Asks uv for that part alone."""
        index, constraints = self.fetcher.index, solution.exact
        # A part may not know which address, path or index another part names for a package.
        # It is given the very wheel, since the usual index's may have other dependencies.
        known = part.with_own_index
        for package in packages:
            has_index = index.own.of_package(package.name) and package.name not in known
            if has_index or package.by_address:
                constraints[package.name] = index.direct_requirement(package)
        request = part.request.within(constraints.values())
        return {
            package.name for package in self.solver.packages(request, board_platform(self.stack))
        }


def python_files(files: Mapping[str, tuple[Input, ...]] | None) -> list[Input]:
    """Takes one layer's entry in a lock."""
    files = files or {}
    wheels = [file for file in files.get(BOARD, ()) if file.kind == "wheel"]
    return [*wheels, *files.get(SDISTS, ())]
