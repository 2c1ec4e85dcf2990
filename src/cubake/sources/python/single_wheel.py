"""Finds a single wheel that fits a board, for use outside any image."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from cubake.errors import InputError
from cubake.sources.fetch import Fetcher
from cubake.sources.python.platform import Platform
from cubake.spec.board import Board
from cubake.spec.manifest import Input
from cubake.terminal import without_credentials
from cubake.workspace import Workspace

# 3.12 is tried first, because the boards' Ubuntu 24.04 ships it. The oldest comes last.
PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")


def parse_requirement(text: str) -> Requirement:
    with suppress(InvalidRequirement):
        if not (requirement := Requirement(text)).url:
            return requirement
    raise InputError(
        f"'{without_credentials(text)}' does not name a package.",
        fix="Write it as pypi:NAME==VERSION.",
    )


def find_wheel(
    requirement: str, board: Board, fetcher: Fetcher, pythons: Sequence[str] = PYTHONS
) -> Input | None:
    """Takes the wheel for the first of `pythons` that has one."""
    requirement = str(parse_requirement(requirement))
    for python in pythons:
        platform = Platform(board.cpu.arch, python, board.os.glibc)
        if package := fetcher.index.release(requirement, platform):
            return fetcher.index.wheel_of(package)
    return None


def no_wheel(requirement: str, board: Board) -> InputError:
    return InputError(
        f"The package index has no {board.cpu.arch} {board.os.family.title()} wheel of "
        f"{requirement} for {board.name}.",
        fix="Check the name and version, or try a newer version.",
    )


def fetch_wheel(requirement: str, board: Board, workspace: Workspace) -> tuple[Path, str]:
    """Returns the wheel's path in the store, and its file name."""
    fetcher = Fetcher(workspace)
    if not (wheel := find_wheel(requirement, board, fetcher)):
        raise no_wheel(requirement, board)
    fetcher.fetch([wheel])
    return workspace.store.blob(wheel.sha256), wheel.file
