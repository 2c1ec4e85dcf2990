"""Downloads and reads Python packages for a board: a wheel, or its releases."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_path
from cubake.sources import (
    Fetcher,
    Platform,
    parse_requirement,
)
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.terminal import err
from cubake.workspace import Workspace

# The order in which they are tried, after the board's own. The oldest comes last.
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")


class PackageReader:
    def __init__(self, workspace: Workspace, python: str | None = None) -> None:
        """Without `python`, a wheel is taken for the board's own, or else for any."""
        self._python = python
        self._fetcher = Fetcher(workspace)
        self._pythons = (python,) if python else _PYTHONS

    def wheel(self, requirement: str, board: Board) -> Inventory:
        if inventory := self._wheel(requirement, board):
            return inventory
        raise no_wheel(requirement, board)

    def releases(self, requirement: str, board: Board) -> Iterator[tuple[str, Inventory | None]]:
        """Newest first, with None for a release that has no wheel for the board."""
        parsed = parse_requirement(requirement)
        while version := self._fetcher.index.newest_version(str(parsed), self._pythons[-1]):
            err.print(f"Trying {parsed.name} {version}")
            yield version, self._wheel(f"{parsed.name}=={version}", board)
            parsed.specifier &= f"<{version.partition('+')[0]}"

    def download(self, requirement: str, board: Board) -> tuple[Path, str] | None:
        """Gives the path and the file name of the wheel for the first Python that has one."""
        index, parsed = self._fetcher.index, str(parse_requirement(requirement))
        for python in dict.fromkeys([python_for(board, self._python), *self._pythons]):
            platform = Platform(board.cpu.arch, python, board.os.glibc)
            if package := index.solver.release(parsed, platform):
                wheel = index.wheel_of(package)
                self._fetcher.fetch([wheel])
                return self._fetcher.store.blob(wheel.sha256), wheel.file
        return None

    def _wheel(self, requirement: str, board: Board) -> Inventory | None:
        found = self.download(requirement, board)
        if not found:
            return None
        path, name = found
        inventory = read_path(path, self._fetcher.store, target=name)
        return replace(inventory, target=f"{PYPI}{requirement}")


def python_for(board: Board, chosen: str | None) -> str:
    return chosen or board.os.python or _PYTHONS[0]


def no_wheel(requirement: str, board: Board) -> InputError:
    return InputError(
        f"The package index has no {board.cpu.arch} {board.os.family.title()} wheel of "
        f"{requirement} for {board.name}.",
        fix="Check the name and version, or try a newer version.",
    )
