"""Resolves requirements files for a board, and downloads the wheels that they come to."""

from collections.abc import Sequence
from pathlib import Path

from cubake.errors import InputError
from cubake.sources.fetch import Fetcher
from cubake.sources.local import local_wheel
from cubake.sources.python.listed_hashes import require_listed_hashes
from cubake.sources.python.pypi import Platform
from cubake.sources.python.requirement_lines import lines_of
from cubake.spec.board import Board
from cubake.terminal import warn
from cubake.text import listed, printable


def fetch_requirements(
    files: Sequence[Path], board: Board, python: str, fetcher: Fetcher, project: Path
) -> dict[str, Path]:
    """Returns the path of each wheel, by its file name."""
    for file in files:
        if not file.is_file():
            raise InputError("There is no such file.", where=str(file), fix="Check the path.")
    where = listed(map(str, files))
    platform = Platform(board.cpu.arch, python, board.os.glibc)
    lines = lines_of(files)
    try:
        resolution = fetcher.index.resolve_files(files, platform, project)
        alone = fetcher.index.resolve_files(files, platform, project, dependencies=False)
    except InputError as error:
        raise InputError(
            error.what,
            where=where,
            fix=f"Only wheels for {board.name} and Python {python} can be audited. Correct the "
            "requirement, leave out a package that has no wheel, or choose another --python.",
        ) from None
    if resolution.not_wheels:
        names = printable(listed(resolution.not_wheels))
        warn(f"{names} would be built from source, and so was not audited.")
    # A resolver goes back to old releases in silence, and those may have no GPU code at all.
    newest = {wheel.name: wheel.version for wheel in alone.downloads}
    for wheel in resolution.downloads:
        if newest.get(wheel.name, wheel.version) != wheel.version:
            warn(
                f"{wheel.name} resolves to {wheel.version}, not to {newest[wheel.name]}, because "
                f"of its dependencies or of the other requirements. Pin {newest[wheel.name]} to "
                "see which."
            )
    if not resolution.downloads and not resolution.local:
        raise InputError(
            f"It requires no wheel on {board.name}.", where=where, fix="Check the file's content."
        )
    local = [local_wheel(path, project, fetcher.store) for path in resolution.local]
    wheels = {wheel.name: wheel for wheel in (*resolution.downloads, *local)}
    require_listed_hashes(lines, wheels, fetcher)
    fetcher.fetch(resolution.downloads)
    stored = {wheel.file: fetcher.store.blob(wheel.sha256) for wheel in resolution.downloads}
    return stored | {path.name: path for path in resolution.local}
