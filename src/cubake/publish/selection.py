"""Chooses the release in a repository that fits a board."""

from collections.abc import Sequence
from pathlib import Path

from cubake.errors import FailedError, InputError, suggest
from cubake.onboard.machine import matches
from cubake.publish.index import HubIndex, IndexEntry
from cubake.spec.catalog import Catalog
from cubake.text import listed

ROOT = Path("/")


def lineage(catalog: Catalog, index: HubIndex, board: str | None) -> list[str]:
    """The board's name, then the names of the boards that it extends, nearest first.

    If `board` is None, the board that this machine is recognised as is used.
    """
    parents = {child.name: child.extends for child in catalog.boards()}

    def ancestry(name: str | None) -> list[str]:
        return [name, *ancestry(parents.get(name))] if name else []

    known = {*parents, *(name for entry in index.releases for name in entry.boards)}
    if board:
        if board not in known:
            raise InputError(f"There is no board named {board!r}.", fix=suggest(board, known))
        return ancestry(board)
    found = [
        ancestry(candidate.name)
        for candidate in catalog.boards()
        if matches((marker.model_dump() for marker in candidate.recognise), ROOT)
    ]
    closest = max(found, key=len, default=[])
    if not closest or any(other[0] not in closest for other in found):
        raise InputError(
            "cubake cannot tell which board this machine is.",
            fix=f"Name it with --board: {', '.join(sorted(known))}.",
        )
    return closest


def choose(
    index: HubIndex, boards: Sequence[str], image: str | None, version: str | None, where: str
) -> IndexEntry:
    """The newest release built for the board, or else the newest that passed its audit for it."""
    entries = list(reversed(index.releases))
    for key, wanted in (("image", image), ("version", version)):
        if wanted and wanted not in (names := {getattr(entry, key) for entry in entries}):
            raise InputError(
                f"The repository has no {key} {wanted!r}.", where=where, fix=suggest(wanted, names)
            )
        entries = [entry for entry in entries if not wanted or getattr(entry, key) == wanted]
    if fitting := [entry for entry in entries if _fits(entry, boards)]:
        return next((entry for entry in fitting if set(entry.built_for) & set(boards)), fitting[0])
    others = sorted({name for entry in entries for name in entry.boards})
    raise FailedError(
        f"No matching release runs on {boards[0]}. They are for {listed(others)}.",
        where=where,
        fix="No layer was downloaded. To fetch for another machine, name its board with --board.",
    )


def _fits(entry: IndexEntry, boards: Sequence[str]) -> bool:
    """The verdict for the nearest board that the release was audited for decides."""
    judged = (name for name in boards if name in entry.boards or name in entry.unfit)
    return next(judged, "") in entry.boards
