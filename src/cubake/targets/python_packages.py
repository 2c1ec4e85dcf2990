"""Downloads and reads Python packages for a board: a wheel, its releases, or a whole set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.inventory.read import installed_together, read_path
from cubake.sources import (
    Fetcher,
    Package,
    Platform,
    RequirementSet,
    UnresolvableError,
    lines_of,
    local_wheel,
    parse_requirement,
    require_listed_hashes,
)
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.terminal import err, warn
from cubake.text import listed, printable
from cubake.workspace import Workspace

# 3.12 is tried first, because the boards' Ubuntu 24.04 ships it. The oldest comes last.
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")


class PackageReader:
    def __init__(self, workspace: Workspace, python: str | None = None) -> None:
        """Without `python`, a set is resolved for the boards' usual one, and a wheel for any."""
        self._workspace = workspace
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

    def requirements(self, files: Sequence[Path], board: Board) -> Inventory:
        python, store = self._pythons[0], self._fetcher.store
        wheels = self._fetch_requirements(files, board)
        target = f"{listed(map(str, files))} ({len(wheels)} wheels, Python {python})"
        return installed_together(
            target, (read_path(path, store, target=name) for name, path in wheels.items())
        )

    def download(self, requirement: str, board: Board) -> tuple[Path, str] | None:
        """Gives the path and the file name of the wheel for the first Python that has one."""
        index, parsed = self._fetcher.index, str(parse_requirement(requirement))
        for python in self._pythons:
            platform = Platform(board.cpu.arch, python, board.os.glibc)
            if package := index.solver.release(parsed, platform):
                wheel = index.wheel_of(package)
                self._fetcher.fetch([wheel])
                return self._fetcher.store.blob(wheel.sha256), wheel.file
        return None

    def _fetch_requirements(self, files: Sequence[Path], board: Board) -> dict[str, Path]:
        """Returns the path of each wheel, by its file name."""
        for file in files:
            if not file.is_file():
                raise InputError("There is no such file.", where=str(file), fix="Check the path.")
        fetcher, lines = self._fetcher, lines_of(files)
        wheels, paths = {}, {}
        for package in self._resolve(files, board):
            if path := package.wheels[0].path:
                wheel = local_wheel(path.resolve(), fetcher.store)
            else:
                wheel = fetcher.index.wheel_of(package)
            wheels[wheel.name] = wheel
            paths[wheel.file] = fetcher.store.blob(wheel.sha256)
        if not wheels:
            raise InputError(
                f"It requires no wheel on {board.name}.",
                where=listed(map(str, files)),
                fix="Check the file's content.",
            )
        require_listed_hashes(lines, wheels, fetcher)
        fetcher.fetch(wheels.values())
        return paths

    def _resolve(self, files: Sequence[Path], board: Board) -> list[Package]:
        """Gives the packages that have a wheel, and warns of what the audit then misses."""
        python = self._pythons[0]
        platform = Platform(board.cpu.arch, python, board.os.glibc)
        solver = replace(self._fetcher.index.solver, project=self._workspace.project)
        request = RequirementSet(files=tuple(file.absolute() for file in files))
        try:
            packages = solver.packages(request, platform)
            alone = solver.packages(request, platform, dependencies=False)
        except UnresolvableError as error:
            raise InputError(
                error.what,
                where=listed(map(str, files)),
                fix=f"Only wheels for {board.name} and Python {python} can be audited. Correct the "
                "requirement, leave out a package that has no wheel, or choose another --python.",
            ) from None
        if names := listed(package.name for package in packages if not package.wheels):
            warn(f"{printable(names)} would be built from source, and so was not audited.")
        # A resolver goes back to old releases in silence, and those may have no GPU code at all.
        newest = {package.name: package.version for package in alone}
        packages = [package for package in packages if package.wheels]
        for package in packages:
            version = newest.get(package.name, package.version)
            if version != package.version:
                warn(
                    f"{package.name} resolves to {package.version}, not to {version}, because of "
                    f"its dependencies or of the other requirements. Pin {version} to see which."
                )
        return packages

    def _wheel(self, requirement: str, board: Board) -> Inventory | None:
        found = self.download(requirement, board)
        if not found:
            return None
        path, name = found
        inventory = read_path(path, self._fetcher.store, target=name)
        return replace(inventory, target=f"{PYPI}{requirement}")


def no_wheel(requirement: str, board: Board) -> InputError:
    return InputError(
        f"The package index has no {board.cpu.arch} {board.os.family.title()} wheel of "
        f"{requirement} for {board.name}.",
        fix="Check the name and version, or try a newer version.",
    )
