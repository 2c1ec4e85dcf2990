"""Finds the packages that are not in the version of their project's own lock, and why."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.version import Version

from cubake.sources import (
    Platform,
    RequirementLine,
    RequirementSet,
    Solution,
    Solver,
    UnresolvableError,
    Versions,
    limits_on,
)
from cubake.terminal import for_threads
from cubake.text import listed

_PARALLEL_QUESTIONS = 6


@dataclass(frozen=True)
class Move:
    name: str
    locked: str
    version: str
    reason: str = ""
    follows: str = ""
    """The package whose requirement is the reason, if one is."""
    refusal: UnresolvableError | None = None
    """What uv said when it was asked for the locked version."""


def moved(locked: Versions, solution: Solution) -> Iterator[Move]:
    for name, version in solution.versions.items():
        if Version(locked.get(name, version)) != Version(version):
            yield Move(name, locked[name], version)


def explained_moves(
    solver: Solver,
    platform: Platform,
    request: RequirementSet,
    solution: Solution,
    lines: Sequence[RequirementLine],
    locked: Versions,
) -> list[Move]:
    def explain(move: Move) -> Move:
        for limit in limits_on(move.name, solver, solution, lines):
            if not limit.specifier.contains(move.locked, prereleases=True):
                return replace(move, reason=limit.reason, follows=limit.dependent)
        pin = RequirementSet((f"{move.name}=={move.locked}",))
        try:
            # As a constraint, the pin also binds a package that is overridden.
            other = solver.solve(
                pin + request.within(pin.requirements), platform, solution.versions
            )
        except UnresolvableError as error:
            return replace(move, reason=error.summary, refusal=error)
        others = (one.name for one in moved(solution.versions, other) if one.name != move.name)
        return replace(move, reason=f"it does not fit {listed(others, 3) or 'the rest'}")

    with ThreadPoolExecutor(_PARALLEL_QUESTIONS) as pool:
        return list(pool.map(for_threads(explain), moved(locked, solution)))
