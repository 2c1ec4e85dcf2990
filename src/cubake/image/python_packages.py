"""Downloads and reads Python packages for a board: a wheel, its releases, or a whole set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cubake.image.targets import PYPI
from cubake.inventory.model import Inventory
from cubake.inventory.packages.installation import installed_together
from cubake.inventory.readers.read import read_path
from cubake.sources.fetch import Fetcher
from cubake.sources.python.requirements_file import fetch_requirements
from cubake.sources.python.single_wheel import PYTHONS, find_wheel, no_wheel, parse_requirement
from cubake.spec.board import Board
from cubake.terminal import err
from cubake.text import listed
from cubake.workspace import Workspace


class PackageReader:
    def __init__(self, workspace: Workspace, python: str | None = None) -> None:
        """Without `python`, a set is resolved for the boards' usual one, and a wheel for any."""
        self._workspace = workspace
        self._fetcher = Fetcher(workspace)
        self._pythons = (python,) if python else PYTHONS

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

    def requirements(self, files: Sequence[Path], board: Board) -> Inventory:
        python, store = self._pythons[0], self._fetcher.store
        wheels = fetch_requirements(files, board, python, self._fetcher, self._workspace.project)
        target = f"{listed(map(str, files))} ({len(wheels)} wheels, Python {python})"
        return installed_together(
            target, (read_path(path, store, target=name) for name, path in wheels.items())
        )

    def _wheel(self, requirement: str, board: Board) -> Inventory | None:
        if not (wheel := find_wheel(requirement, board, self._fetcher, self._pythons)):
            return None
        self._fetcher.fetch([wheel])
        store = self._fetcher.store
        inventory = read_path(store.blob(wheel.sha256), store, target=wheel.file)
        return replace(inventory, target=f"{PYPI}{requirement}")
