"""Gives whoever requires one package another in its place.

uv cannot rename a requirement. So the first package is overridden by an empty wheel that requires
the second, and that wheel is taken out of uv's answer.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from cubake.sources.python.project import write_empty_wheel
from cubake.sources.python.requirement_lines import RequirementLine
from cubake.sources.python.uv_output import Solution


def replacing_overrides(
    replaced: Mapping[str, str], limits: Iterable[RequirementLine], folder: Path
) -> Iterator[str]:
    """`limits` are the constraints, which uv applies to an overridden package too."""
    parsed = [(line.name, line.requirement) for line in limits]
    for name, requirement in replaced.items():
        allowed = SpecifierSet(
            clause
            for other, limit in parsed
            if limit and other == name
            for clause in limit.specifier
        )
        named = (clause.version.removesuffix(".*") for clause in allowed)
        version = next(filter(allowed.contains, ["0", "9999", *named]), "0")
        wheel = write_empty_wheel(name, version, [f"Requires-Dist: {requirement}"], folder)
        yield f"{name} @ {wheel.as_uri()}"


def without_replaced(solution: Solution, replaced: Mapping[str, str]) -> Solution:
    def real(dependents: list[str]) -> list[str]:
        return [
            real
            for name in dependents
            for real in (solution.dependents.get(name, ()) if name in replaced else [name])
        ]

    return replace(
        solution,
        addresses={name: text for name, text in solution.addresses.items() if name not in replaced},
        dependents={
            name: real(others)
            for name, others in solution.dependents.items()
            if name not in replaced
        },
    )
