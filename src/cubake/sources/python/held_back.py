"""Finds the packages that are not at their newest release, and what holds each one back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cubake.sources.python.platform import Platform
from cubake.sources.python.pypi import Indexes
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.sources.python.solver import RequirementSet, Solver
from cubake.sources.python.uv_output import Solution, UnresolvableError, Versions
from cubake.terminal import for_threads
from cubake.text import listed

_PARALLEL_QUESTIONS = 6


@dataclass(frozen=True)
class HeldBack:
    name: str
    version: str
    newest: str
    reason: str
    refusal: UnresolvableError | None = None
    """What uv said when it was asked for a newer version."""
    allowed: str = ""
    """That version, which is the newest that nobody's bound excludes."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}, not {self.newest}: {self.reason}"


class Limit(NamedTuple):
    specifier: SpecifierSet
    reason: str
    dependent: str = ""
    """The package that sets it, and its version. Empty for a line of the image's."""


def held_back(
    solver: Solver,
    indexes: Indexes,
    platform: Platform,
    request: RequirementSet,
    solution: Solution,
    lines: Sequence[RequirementLine],
    updated: Callable[[], Versions],
    locked: Versions,
    names: Iterable[str],
) -> list[HeldBack]:
    """Looks only at the packages of these `names`.

    `updated` gives the versions that would be chosen if the image had no lock, and `locked` are
    those of a project's own lock.
    """
    versions, wanted = solution.versions, set(names)
    # A package that has an index of its own is left out, as no other index may be asked for it.
    public = (name for name in versions if name in wanted and not indexes.of_package(name))
    newest = solver.newest(public, platform.python)

    def is_authors(name: str) -> bool:
        return Version(locked.get(name, "0")) == Version(versions[name])

    behind = {
        name: version for name, version in versions.items() if _is_newer(newest, name, version)
    }
    limits = {name: list(limits_on(name, solver, solution, lines)) for name in behind}
    within_limits = (
        name + ",".join(str(limit.specifier) for limit in limits[name] if limit.specifier)
        for name in behind
        if any(newest[name] not in limit.specifier for limit in limits[name])
    )
    allowed = {**newest, **solver.newest(within_limits, platform.python)}
    free = [name for name, version in behind.items() if _is_newer(allowed, name, version)]
    without_lock = {} if all(map(is_authors, free)) else updated()

    def explain(name: str) -> HeldBack:
        held = HeldBack(name, versions[name], newest[name], "")
        if name not in free:
            reasons = [one.reason for one in limits[name] if newest[name] not in one.specifier]
            return replace(held, reason=reasons[0] if reasons else "the requirements together")
        if is_authors(name):
            return replace(held, reason="the project's own lock has it")
        if _is_newer(without_lock, name, versions[name]):
            reason = f"the lock keeps it; `cubake lock --update` takes {without_lock[name]}"
            return replace(held, reason=reason)
        if solver.falls_through:
            first = replace(solver, falls_through=False).newest([name], platform.python)
            if not _is_newer(first, name, versions[name]):
                return replace(held, reason="an extra index has it, and is asked first")
        floors = (f"{other}>={_public(version)}" for other, version in versions.items())
        newer = RequirementSet((f"{name}=={allowed[name]}",))
        held = replace(held, allowed=allowed[name])
        try:
            solver.solve(newer + request.within(floors), platform, {})
        except UnresolvableError as refusal:
            # The floors may hide the real cause behind a package that would only have to go back.
            try:
                other = solver.solve(newer + request, platform, versions).versions
            except UnresolvableError as error:
                return replace(held, reason=error.summary, refusal=error)
            older = listed((one for one in other if _is_newer(versions, one, other[one])), 3)
            reason = f"{allowed[name]} needs an older {older}" if older else refusal.summary
            return replace(held, reason=reason, refusal=refusal)
        return replace(held, reason=f"{allowed[name]} would fit, if it were asked for")

    with ThreadPoolExecutor(_PARALLEL_QUESTIONS) as pool:
        return list(pool.map(for_threads(explain), behind))


def limits_on(
    name: str, solver: Solver, solution: Solution, lines: Sequence[RequirementLine]
) -> Iterator[Limit]:
    """Yields each range that the locked version had to lie in, and who asked for it."""
    versions = solution.versions

    def binds(specifier: SpecifierSet) -> bool:
        # A range that the version is not in was overridden, or has a marker that does not apply.
        return specifier.contains(versions[name], prereleases=True)

    for line in lines:
        parsed = line.requirement if line.name == name else None
        if parsed and binds(parsed.specifier):
            reason = f"{line.where} asks for {name}{_range(parsed.specifier)}"
            yield Limit(parsed.specifier, reason)
    is_overridden = any(RequirementLine(text, "").name == name for text in solver.overrides)
    for asked in () if is_overridden else solution.ranges:
        if asked.name == name and binds(asked.specifier):
            dependent = f"{asked.dependent} {versions.get(asked.dependent, '')}".strip()
            reason = f"{dependent} requires {name}{_range(asked.specifier)}"
            yield Limit(asked.specifier, reason, dependent)


def _range(specifier: SpecifierSet) -> str:
    return ",".join(sorted(map(str, specifier), reverse=True))


def _is_newer(candidates: Versions, name: str, version: str) -> bool:
    return Version(_public(candidates.get(name, version))) > Version(_public(version))


def _public(version: str) -> str:
    return version.partition("+")[0]
