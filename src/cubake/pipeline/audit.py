"""Runs the steps of an audit in order, for a target that the user names or for a new build."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from cubake import terminal
from cubake.audit.findings import Report
from cubake.audit.run import audit
from cubake.audit.text import report_text, table_text
from cubake.errors import FailedError
from cubake.inventory.per_board import TargetReader, require_folders
from cubake.inventory.targets import names_built_image
from cubake.results import AuditResult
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
    """Prints the audit of a build, and fails on an error that no waiver covers."""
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
            fix="Fix what it lists above, or add a waiver to image.yaml, with a reason and an "
            "expiry date.",
        )
    return report


def audit_for_boards(
    target: str,
    board_names: Sequence[str],
    catalog: Catalog,
    store: Store,
    library_path: Sequence[str] = (),
) -> AuditResult:
    reader = TargetReader(target, catalog, store)
    boards = [catalog.board(name) for name in dict.fromkeys(board_names)] or reader.own_board()
    reports = []
    for board in boards or reader.possible_boards():
        inventory = reader.for_board(board)
        require_folders(inventory, library_path)
        waivers = waivers_for(target, board, catalog)
        reports.append(
            audit(inventory, board, today=date.today(), waivers=waivers, library_path=library_path)
        )
    return AuditResult(tuple(reports), is_survey=not boards)


def print_audit(result: AuditResult, *, as_json: bool = False) -> None:
    if as_json:
        documents = [report.as_json() for report in result.reports]
        is_single = len(documents) == 1 and not result.is_survey
        print(json.dumps(documents[0] if is_single else documents, indent=2))
    elif result.is_survey:
        terminal.out.print(table_text(result.reports))
    else:
        for index, report in enumerate(result.reports):
            terminal.out.print("\n" if index else "", report_text(report), sep="")


def waivers_for(target: str, board: Board, catalog: Catalog) -> Sequence[Waiver]:
    """An image's waivers hold only for its own board, since they were written with that in mind."""
    image = catalog.image(target) if names_built_image(target, catalog) else None
    return image.waivers if image and image.board == board.name else ()
