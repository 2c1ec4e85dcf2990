"""Gives whoever requires one package another in its place.

uv cannot rename a requirement. So the first package is overridden by an empty wheel that requires
the second, and that wheel is taken out of uv's answer.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from cubake.sources.python.project import write_empty_wheel
from cubake.sources.python.uv_output import Solution


def replacing_overrides(replaced: Mapping[str, str], folder: Path) -> Iterator[str]:
    for name, requirement in replaced.items():
        wheel = write_empty_wheel(name, "0", [f"Requires-Dist: {requirement}"], folder)
        yield f"{name} @ {wheel.as_uri()}"


def without_replaced(solution: Solution, replaced: Collection[str]) -> Solution:
    def real(dependents: list[str]) -> list[str]:
        return [
            dependent
            for name in dependents
            for dependent in (solution.dependents.get(name, ()) if name in replaced else [name])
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
