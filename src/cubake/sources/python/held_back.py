"""Finds the packages that are not at their newest release, and what holds each one back."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cubake.sources.python.pypi import UnresolvableError
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.sources.python.solver import RequirementSet, Solution, Solver, Versions
from cubake.terminal import for_threads

_PARALLEL_QUESTIONS = 6


@dataclass(frozen=True)
class HeldBack:
    name: str
    version: str
    newest: str
    reason: str
    refusal: UnresolvableError | None = None
    """What uv said when it was asked for a newer version."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}, not {self.newest}: {self.reason}"


def held_back(
    solver: Solver,
    solution: Solution,
    lines: Sequence[RequirementLine],
    updated: Callable[[], Versions],
) -> list[HeldBack]:
    """`updated` gives the versions that would be chosen if there were no lock."""
    versions = solution.versions
    newest = solver.newest(versions)
    behind = {
        name: version for name, version in versions.items() if _is_newer(newest, name, version)
    }
    limits = {name: list(_limits(name, solver, solution, lines)) for name in behind}
    allowed = solver.newest(
        name + ",".join(str(specifier) for specifier, _ in limits[name] if specifier)
        for name in behind
    )
    free = [name for name, version in behind.items() if _is_newer(allowed, name, version)]
    without_lock = updated() if free else {}

    def explain(name: str) -> HeldBack:
        held = HeldBack(name, versions[name], newest[name], "")
        if name not in free:
            reasons = [why for specifier, why in limits[name] if newest[name] not in specifier]
            return replace(held, reason=reasons[0] if reasons else "the requirements together")
        if _is_newer(without_lock, name, versions[name]):
            return replace(held, reason=f"the lock keeps it; --update takes {without_lock[name]}")
        try:
            floors = (f"{other}>={_public(version)}" for other, version in versions.items())
            solver.solve(
                RequirementSet((f"{name}=={allowed[name]}",)) + solution.request.within(floors)
            )
        except UnresolvableError as error:
            return replace(held, reason=_causes(error.explanation), refusal=error)
        return replace(held, reason=f"{allowed[name]} would fit, if it were asked for")

    with ThreadPoolExecutor(_PARALLEL_QUESTIONS) as pool:
        return list(pool.map(for_threads(explain), behind))


def _limits(
    name: str, solver: Solver, solution: Solution, lines: Sequence[RequirementLine]
) -> Iterator[tuple[SpecifierSet, str]]:
    """Yields each range that the locked version had to lie in, and who asked for it."""
    versions = solution.versions

    def binds(specifier: SpecifierSet) -> bool:
        # A range that the version is not in was overridden, or has a marker that does not apply.
        return specifier.contains(versions[name], prereleases=True)

    for line in lines:
        if line.name == name and (parsed := line.requirement) and binds(parsed.specifier):
            yield parsed.specifier, f"{line.where} asks for {name}{_range(parsed.specifier)}"
    is_overridden = any(RequirementLine(text, "").name == name for text in solver.overrides)
    for dependency in () if is_overridden else solution.dependencies:
        if dependency.name == name and binds(dependency.specifier):
            dependent = f"{dependency.dependent} {versions.get(dependency.dependent, '')}".strip()
            yield dependency.specifier, f"{dependent} requires {name}{_range(dependency.specifier)}"


def _range(specifier: SpecifierSet) -> str:
    return ",".join(sorted(map(str, specifier), reverse=True))


def _is_newer(candidates: Versions, name: str, version: str) -> bool:
    return Version(_public(candidates.get(name, version))) > Version(_public(version))


def _public(version: str) -> str:
    return version.partition("+")[0]


def _causes(explanation: str) -> str:
    """Keeps the facts of uv's derivation, and leaves out its conclusions."""
    text = " ".join(explanation.partition("\nhint:")[0].split())
    facts = re.findall(r"[Bb]ecause (.*?),? we can conclude", text)
    return re.sub(r" and you require \S+", "", "; ".join(facts[:3])) or text
