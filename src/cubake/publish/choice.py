"""Which release of a repository is for this board."""

from collections.abc import Sequence
from pathlib import Path

from cubake.errors import FailedError, InputError, suggest
from cubake.onboard.machine import matches
from cubake.publish.index import Entry, Index
from cubake.spec.catalog import Catalog
from cubake.text import listed

ROOT = Path("/")


def lineage(catalog: Catalog, index: Index, board: str | None) -> list[str]:
    """The board, named or recognised, then those that it extends."""
    parents = {one.name: one.extends for one in catalog.boards()}

    def of(name: str | None) -> list[str]:
        return [name, *of(parents.get(name))] if name else []

    known = {*parents, *(name for entry in index.releases for name in entry.boards)}
    if board:
        if board not in known:
            raise InputError(f"There is no board named {board!r}.", fix=suggest(board, known))
        return of(board)
    found = [
        of(one.name)
        for one in catalog.boards()
        if matches((marker.model_dump() for marker in one.recognise), ROOT)
    ]
    closest = max(found, key=len, default=[])
    if not closest or any(other[0] not in closest for other in found):
        raise InputError(
            "This machine is not recognised as one board.",
            fix=f"Name it with --board: {', '.join(sorted(known))}.",
        )
    return closest


def choose(
    index: Index, boards: Sequence[str], image: str | None, version: str | None, where: str
) -> Entry:
    """The newest that was built for the board, or else the newest that the audit supports on it."""
    entries = list(reversed(index.releases))
    for key, wanted in (("image", image), ("version", version)):
        if wanted and wanted not in (names := {getattr(one, key) for one in entries}):
            raise InputError(
                f"It has no {key} {wanted!r}.", where=where, fix=suggest(wanted, names)
            )
        entries = [one for one in entries if not wanted or getattr(one, key) == wanted]
    if fitting := [one for one in entries if _fits(one, boards)]:
        return next((one for one in fitting if one.board in boards), fitting[0])
    others = sorted({name for one in entries for name in one.boards})
    raise FailedError(
        f"Nothing that was asked for runs on {boards[0]}; it is for {listed(others)}.",
        where=where,
        fix="No layer was downloaded. To fetch for another machine, name its board with --board.",
    )


def _fits(entry: Entry, boards: Sequence[str]) -> bool:
    judged = (name for name in boards if name in entry.boards or name in entry.unfit)
    return next(judged, "") in entry.boards
