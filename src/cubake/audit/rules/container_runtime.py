"""Reports an image that the container runtime would refuse, or that cannot load the driver."""

import operator
import re
from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.spec.board import Board
from cubake.text import as_version, dotted

NAME = "container-runtime"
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


def check(subject: AuditSubject) -> Iterator[Finding]:
    if subject.role == "image":
        yield from _requirements(subject)
        yield from _glibc_for_the_driver(subject)


def _requirements(subject: AuditSubject) -> Iterator[Finding]:
    board, config = subject.board, subject.inventory.config
    environment = config.environment if config else {}
    for name, requirement in requirements_in(environment).items():
        if (met := is_met(requirement, board)) is True:
            continue
        first, *others = requirement.split()
        outcome = (
            "NVIDIA's container runtime will refuse to start the container."
            if met is False
            else "The container starts only if the GPU's brand or driver is one that it lists."
        )
        yield Finding(
            NAME,
            "error" if met is False else "note",
            ".",
            f"{name} asks for {first}{' or an alternative' if others else ''}, and {board.name} "
            f"has a CUDA {board.driver.cuda} driver. {outcome}",
            f"Take an image for CUDA {board.driver.cuda}. If the code itself suits this driver, "
            "or the image has a compat driver, set NVIDIA_DISABLE_REQUIRE=1.",
        )


def _glibc_for_the_driver(subject: AuditSubject) -> Iterator[Finding]:
    board, newest = subject.board, subject.glibc
    if newest and board.driver.glibc and newest < as_version(board.driver.glibc):
        yield Finding(
            NAME,
            "error",
            ".",
            f"The image has glibc {dotted(newest)}, and the driver libraries that {board.name} "
            f"mounts into it need {board.driver.glibc}. They will not load, so CUDA will find "
            "no GPU.",
            f"Use a base with glibc {board.driver.glibc} or newer, such as {board.os.name}.",
        )


def requirements_in(environment: dict[str, str]) -> dict[str, str]:
    if environment.get("NVIDIA_DISABLE_REQUIRE") in _TRUE:
        return {}
    return {
        name: value
        for name, value in environment.items()
        if name.startswith(_PREFIX) and not name.startswith(_NOT_CHECKED) and value.strip()
    }


def is_met(requirement: str, board: Board) -> bool | None:
    """None where it depends on something that the board's file does not say, such as the brand.

    As in NVIDIA's container runtime, spaces separate alternatives, and commas join conditions.
    """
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
