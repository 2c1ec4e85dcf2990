"""Refuses a package that the user named, and for which the resolver went back many releases.

So old a release is seldom what was meant. One that somebody's bound or lock asks for is.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from cubake.lock.python.parts import Choice, own_parts, request_of
from cubake.sources import (
    HeldBack,
    Platform,
    RequirementLine,
    RequirementSet,
    Solver,
    UnresolvableError,
)
from cubake.spec.stack import Stack
from cubake.text import printable

MANY_RELEASES = 10


@dataclass(frozen=True)
class FarBehind:
    held: HeldBack
    where: str

    @property
    def pin(self) -> str:
        return f"{self.held.name}=={self.held.version}"

    def __str__(self) -> str:
        held = self.held
        return printable(
            f"{held.name} would be {held.version}, which is {MANY_RELEASES} or more releases "
            f"behind {held.allowed}: {held.reason}."
        )


def far_behind(
    stack: Stack, solver: Solver, platform: Platform, choice: Choice
) -> Iterator[FarBehind]:
    own = own_parts(stack, choice.parts)
    projects = request_of([part for part in own if part.is_project])
    as_synced = cache(lambda: solver.solve(projects, platform, {}).versions)
    for held in (row for row in choice.held if row.refusal):
        assert held.refusal
        named = [
            (line, part.is_project)
            for part in own
            for line in part.lines
            if line.name == held.name and not line.is_constraint
        ]
        if not (named and is_far(solver, platform.python, held.name, held.version, held.allowed)):
            continue
        # What a project's own requirements hold back, `uv sync` holds back too.
        is_authors = all(is_project for _, is_project in named) and (
            not held.refusal.not_for_board or _fits_alone(solver, platform, held, named[0][0])
        )
        if not is_authors or Version(as_synced().get(held.name, "0")) > Version(held.version):
            yield FarBehind(held, named[0][0].where)


def _fits_alone(solver: Solver, platform: Platform, held: HeldBack, line: RequirementLine) -> bool:
    """If so, the wheel that uv missed is for an old release of another package."""
    extras = ",".join(line.requirement.extras if line.requirement else ())
    try:
        solver.solve(RequirementSet((f"{held.name}[{extras}]=={held.allowed}",)), platform, {})
    except UnresolvableError:
        return False
    return True


def is_far(solver: Solver, python: str, name: str, old: str, new: str) -> bool:
    """uv lists no releases, so it is asked for the one before, again and again."""
    for _ in range(MANY_RELEASES - 1):
        between = f"{name}>{Version(old).public},<{Version(new).public}"
        try:
            new = solver.newest([between], python)[name]
        except UnresolvableError:
            return False
    return True
