"""Audits a target or a fresh build, and prints the outcome."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from cubake import terminal
from cubake.audit.findings import Report
from cubake.audit.run import audit
from cubake.audit.text import report_text, table_text
from cubake.errors import FailedError, InputError
from cubake.inventory.model import Inventory
from cubake.pipeline.targets import PYPI, inventory_of, names_built_image
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Waiver
from cubake.store import Store
from cubake.text import counted

if TYPE_CHECKING:
    from cubake.build.record import BuiltImage


def audit_built(
    built: "BuiltImage", board: Board, waivers: Sequence[Waiver], store: Store
) -> Report:
    """Print the audit of a build, and fail on an error that no waiver covers."""
    from cubake.inventory.archives import read_built

    report = audit(read_built(built, store), board, today=date.today(), waivers=waivers)
    terminal.out.print(report_text(report))
    if report.verdict != "fail" and {"image", "bundle"} <= set(built.outputs):
        bundle = replace(read_built(built, store, "bundle"), target=f"The bundle {built.name}")
        report = audit(bundle, board, today=date.today(), waivers=waivers)
        terminal.out.print(report_text(report))
    if report.verdict == "fail":
        raise FailedError(
            f"The audit found {counted(report.count('error'), 'error')}, so nothing was tagged.",
            where=built.name,
            fix="Mend what it lists above, or add a waiver to image.yaml, with a reason and an "
            "expiry date.",
        )
    return report


def audit_target(
    target: str,
    board_names: Sequence[str],
    catalog: Catalog,
    store: Store,
    *,
    library_path: Sequence[str] = (),
    as_json: bool = False,
) -> bool:
    """Print the audit, and say whether it passed. With no board, one that fits is enough."""
    inventories = _Inventories(target, catalog, store)
    boards = [catalog.board(name) for name in dict.fromkeys(board_names)]
    boards = boards or _own_board(inventories, catalog)
    is_survey = not boards
    reports = []
    for board in _with_a_wheel(inventories, catalog.boards()) if is_survey else boards:
        inventory = inventories.for_board(board)
        _require_folders(inventory, library_path)
        waivers = _waivers(target, board, catalog)
        reports.append(
            audit(inventory, board, today=date.today(), waivers=waivers, library_path=library_path)
        )
    if as_json:
        documents = [report.as_json() for report in reports]
        print(json.dumps(documents[0] if len(boards) == 1 else documents, indent=2))
    elif is_survey:
        terminal.out.print(table_text(reports))
    else:
        for index, report in enumerate(reports):
            terminal.out.print("\n" if index else "", report_text(report), sep="")
    passed = [report.verdict != "fail" for report in reports]
    return any(passed) if is_survey else all(passed)


class _Inventories:
    """Reads the target again only where another board would get other files."""

    def __init__(self, target: str, catalog: Catalog, store: Store) -> None:
        self.target, self._catalog, self._store = target, catalog, store
        self._read: dict[object, Inventory] = {}

    def for_board(self, board: Board) -> Inventory:
        key = (board.cpu.arch, board.os.glibc) if self.target.startswith(PYPI) else board.cpu.arch
        first = next(iter(self._read.values()), None)
        if first and not self.target.startswith(PYPI) and len(set(first.architectures)) < 2:
            return first
        if key not in self._read:
            self._read[key] = inventory_of(
                self.target, self._catalog, self._store, board=board, hashes=False
            )
        return self._read[key]


def _own_board(inventories: _Inventories, catalog: Catalog) -> list[Board]:
    if inventories.target.startswith(PYPI):
        return []
    name = inventories.for_board(catalog.boards()[0]).own_board
    if name and name not in catalog.files("board"):
        terminal.warn(f"The image was built for the board {name!a}, which is unknown here.")
        return []
    return [catalog.board(name)] if name else []


def _with_a_wheel(inventories: _Inventories, boards: list[Board]) -> list[Board]:
    """A package may have wheels for only some of the boards."""
    lacking: dict[str, InputError] = {}
    for board in boards if inventories.target.startswith(PYPI) else ():
        try:
            inventories.for_board(board)
        except InputError as error:
            lacking[board.name] = error
    if len(lacking) == len(boards):
        raise lacking[boards[0].name]
    for name, reason in lacking.items():
        terminal.warn(f"{name} was not audited. {reason.what}")
    return [board for board in boards if board.name not in lacking]


def _waivers(target: str, board: Board, catalog: Catalog) -> Sequence[Waiver]:
    """An image's waivers were written with its own board in mind."""
    image = catalog.image(target) if names_built_image(target, catalog) else None
    return image.waivers if image and image.board == board.name else ()


def _require_folders(inventory: Inventory, folders: Sequence[str]) -> None:
    for folder in folders:
        entry = inventory.tree.resolve(folder)
        if not entry or entry.kind != "folder":
            raise InputError(
                f"It has no folder {folder}.",
                where=inventory.target,
                fix="Give --library-path a folder inside the target, as findings name them.",
            )
