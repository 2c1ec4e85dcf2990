"""Evaluates NVIDIA_REQUIRE_* for a board, as NVIDIA's container runtime does before a start.

Spaces separate alternatives, and commas join conditions that must all hold.
"""

import operator
import re

from cubake.spec.board import Board
from cubake.text import as_version

_PREFIX = "NVIDIA_REQUIRE_"
_NOT_CHECKED = "NVIDIA_REQUIRE_JETPACK"
_CONDITION = re.compile(r"(cuda|driver|arch)(>=|<=|!=|=|<|>)(\d[\d.]*)")
_COMPARE = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_TRUE = ("1", "t", "T", "true", "TRUE", "True")


def requirements_in(environment: dict[str, str]) -> dict[str, str]:
    if environment.get("NVIDIA_DISABLE_REQUIRE") in _TRUE:
        return {}
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(_PREFIX) and not name.startswith(_NOT_CHECKED) and value.strip()
    }


def is_met(requirement: str, board: Board) -> bool | None:
    """None where it depends on something that the board's file does not say, such as the brand."""
    outcomes = [
        {_holds(condition, board) for condition in alternative.split(",") if condition}
        for alternative in requirement.split()
    ]
    if any(outcome <= {True} for outcome in outcomes):
        return True
    return False if all(False in outcome for outcome in outcomes) else None


def _holds(condition: str, board: Board) -> bool | None:
    facts = {
        "cuda": board.driver.cuda,
        "driver": board.driver.version,
        "arch": board.compute_capability,
    }
    found = _CONDITION.fullmatch(condition)
    if not found or not (fact := facts[found[1]]):
        return None
    has, wanted = ((*as_version(version), 0, 0)[:3] for version in (fact, found[3]))
    return bool(_COMPARE[found[2]](has, wanted))
