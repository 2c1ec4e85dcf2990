"""Downloads a single wheel that fits a board, for use outside any image."""

from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from cubake.errors import InputError
from cubake.sources.fetch import Fetcher
from cubake.sources.mirrors import Mirrors
from cubake.sources.pypi import Platform
from cubake.spec.board import Board
from cubake.store import Store

# 3.12 is tried first, because the boards' Ubuntu 24.04 ships it.
_PYTHONS = ("3.12", "3.13", "3.14", "3.11", "3.10")


def fetch_wheel(requirement: str, board: Board, store: Store) -> tuple[Path, str]:
    """Return the wheel's path in the store, and its file name."""
    try:
        requirement = str(Requirement(requirement))
    except InvalidRequirement:
        raise InputError(
            f"'{requirement}' does not name a package.", fix="Write it as pypi:NAME==VERSION."
        ) from None
    fetcher = Fetcher(store, Mirrors.load())
    for python in _PYTHONS:
        platform = Platform(board.cpu.arch, python, board.os.glibc)
        try:
            [wheel] = fetcher.index.wheels([requirement], platform, dependencies=False)
        except InputError:
            continue
        fetcher.fetch([wheel])
        return store.blob(wheel.sha256), wheel.file
    raise InputError(
        f"The package index has no {board.cpu.arch} {board.os.family.title()} wheel of "
        f"{requirement} for {board.name}.",
        fix="Check the name and version, or try a newer version.",
    )
