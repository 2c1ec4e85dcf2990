"""Chooses an image's Python: the base's, or else the newest that the project and its pins allow."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cubake.errors import InputError
from cubake.lock.lockfile import ImageLock
from cubake.lock.python.moves import Move
from cubake.sources import Platform, Solver, requires_python
from cubake.spec.catalog import Catalog
from cubake.spec.image import PYTHONS
from cubake.spec.stack import Stack, on_python
from cubake.terminal import for_threads
from cubake.text import listed, printable

_Result = TypeVar("_Result")


class ChosenPython(NamedTuple):
    version: str = ""
    """Empty if the image's own keys settle it."""
    reason: str = ""
    """Why it is not the base's. Empty if it is, or if the image names it."""


class OtherPythonError(InputError):
    """The packages do not fit this Python, and may fit those of `fitting`."""

    def __init__(self, reason: str, fitting: list[str], where: str) -> None:
        super().__init__(
            f"{reason}.",
            where=where,
            fix=f"Set `python.version` to {fitting[-1]} in image.yaml, or allow another version "
            "of that package.",
        )
        self.reason = reason
        self.fitting = fitting


@dataclass(frozen=True)
class _Demand:
    """The `requires-python` of one project."""

    text: str
    where: str

    def allows(self, python: str) -> bool:
        try:
            allowed = SpecifierSet(self.text)
        except InvalidSpecifier:
            raise InputError(
                printable(f"`requires-python` is '{self.text}', which is no range of versions."),
                where=self.where,
                fix='Write it as ">=3.10,<3.13".',
            ) from None
        return any(f"{python}.{patch}" in allowed for patch in range(100))


def _demands(stack: Stack) -> Iterator[_Demand]:
    for asked in stack.requirements.values():
        for project in asked.projects:
            yield _Demand(*requires_python(project.folder))


def others_that(fit: Callable[[Platform], object], platform: Platform) -> list[str]:
    """Gives the other Pythons for which `fit` holds, the newest last."""
    others = [replace(platform, python=python) for python in PYTHONS if python != platform.python]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(for_threads(fit), others))
    return [other.python for other, fits in zip(others, answers, strict=True) if fits]


def ask_for_python_of_lock(
    stack: Stack, solver: Solver, platform: Platform, moves: Iterable[Move]
) -> None:
    """Raises OtherPythonError if an older Python would keep more of a project's own lock."""
    if not _may_choose(stack):
        return
    older = PYTHONS[: PYTHONS.index(platform.python)] if platform.python in PYTHONS else ()
    allowed = _allowed(list(_demands(stack)))
    fitting: list[str] = [python for python in older if python in allowed]
    kept = []
    for move in (move for move in moves if move.refusal and move.refusal.not_for_board):
        has_wheel = partial(solver.release, f"{move.name}=={move.locked}")
        others = others_that(has_wheel, platform) if fitting and not has_wheel(platform) else []
        if both := [python for python in fitting if python in others]:
            fitting = both
            kept.append(f"{move.name} {move.locked}")
    if kept:
        reason = f"{kept[0]} of the project's lock has no wheel for Python {platform.python}"
        raise OtherPythonError(reason, fitting, "")


def python_holds(stack: Stack, lock: ImageLock) -> bool:
    """Whether the image and its projects still allow the Python that the lock records."""
    if not lock.python:
        return True
    if stack.image.python.version not in (None, lock.python):
        return False
    return all(demand.allows(lock.python) for demand in _demands(stack))


def on_fitting_python(
    catalog: Catalog, stack: Stack, attempt: Callable[[Stack], _Result]
) -> tuple[_Result, ChosenPython]:
    """Tries the stack on each Python that is allowed, until `attempt` asks for no other."""
    if stack.board.is_windows:
        return attempt(stack), ChosenPython()
    demands = list(_demands(stack))
    candidates = _candidates(stack, demands)
    against = (demand for demand in demands if not demand.allows(stack.python))
    reasons = [f"the project requires Python {demand.text}" for demand in against]
    refusals: list[OtherPythonError] = []
    while candidates:
        python = candidates.pop(0)
        try:
            result = attempt(stack if python == stack.python else on_python(catalog, stack, python))
        except OtherPythonError as refusal:
            refusals.append(refusal)
            candidates = [other for other in candidates if other in refusal.fitting]
            continue
        if python == stack.python:
            return result, ChosenPython(python if demands else "")
        reasons += (refusal.reason for refusal in refusals)
        return result, ChosenPython(python, printable(reasons[0]))
    raise _nothing_fits(stack, demands, refusals)


def _candidates(stack: Stack, demands: list[_Demand]) -> list[str]:
    """A foreign base's packages are for its own Python, so only the user may choose another."""
    allowed = _allowed(demands)
    if not allowed:
        ranges = listed(demand.text for demand in demands if demand.text)
        raise InputError(
            printable(f"The project requires Python {ranges}."),
            where=demands[-1].where,
            fix=f"An image has Python {PYTHONS[0]} to {PYTHONS[-1]}. Allow one of them in "
            "`requires-python`.",
        )
    if _may_choose(stack):
        return sorted(allowed, key=lambda python: (python == stack.python, python), reverse=True)
    for demand in (demand for demand in demands if not demand.allows(stack.python)):
        raise InputError(
            printable(
                f"The project requires Python {demand.text}, and the image has {stack.python}."
            ),
            where=demand.where,
            fix=f"Set `python.version` to {allowed[-1]} in image.yaml.",
        )
    return [stack.python]


def _may_choose(stack: Stack) -> bool:
    return bool(stack.base.recipe.debian and not stack.image.python.version)


def _allowed(demands: Iterable[_Demand]) -> list[str]:
    return [python for python in PYTHONS if all(demand.allows(python) for demand in demands)]


def _nothing_fits(
    stack: Stack, demands: list[_Demand], refusals: list[OtherPythonError]
) -> InputError:
    allowed = [python for python in _allowed(demands) if python in refusals[0].fitting]
    if allowed and not _may_choose(stack):
        return OtherPythonError(refusals[0].reason, allowed, refusals[0].where)
    facts = [refusal.reason for refusal in refusals]
    facts += [f"{demand.where} requires Python {demand.text}" for demand in demands if demand.text]
    return InputError(
        "No Python fits these packages:" + "".join(f"\n  {printable(fact)}" for fact in facts),
        where=refusals[0].where,
        fix="Allow other versions of the packages named, for instance under `python.overrides`.",
    )
