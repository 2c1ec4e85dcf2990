"""Runs the steps of an audit in order, for a target that the user names or for a new build."""

import json
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from cubake import terminal
from cubake.audit.findings import Report
from cubake.audit.newest import find_newest
from cubake.audit.run import audit
from cubake.audit.text import report_text, table_text
from cubake.errors import InputError
from cubake.image.per_board import TargetReader, require_folders
from cubake.image.targets import waivers_for
from cubake.inventory.model import Inventory
from cubake.inventory.read import require_software
from cubake.results import AuditResult
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Waiver
from cubake.workspace import Workspace


def audit_for_boards(
    target: str,
    board_names: Sequence[str],
    workspace: Workspace,
    library_path: Sequence[str] = (),
) -> AuditResult:
    reader = TargetReader(target, workspace)
    named = [workspace.catalog.board(name) for name in dict.fromkeys(board_names)]
    boards = named or reader.own_board()
    reports = []
    for board in boards or reader.possible_boards():
        inventory = reader.for_board(board)
        require_folders(inventory, library_path)
        require_software(inventory)
        waivers = waivers_for(target, board, workspace.catalog)
        reports.append(_audit(inventory, board, workspace, waivers, library_path))
    return AuditResult(tuple(reports), is_survey=not boards)


def audit_requirements(
    files: Sequence[Path],
    board_names: Sequence[str],
    workspace: Workspace,
    python: str | None,
) -> AuditResult:
    from cubake.image.python_packages import PackageReader

    reader = PackageReader(workspace, python)
    boards = _named_boards(board_names, workspace.catalog)
    inventories = ((reader.requirements(files, board), board) for board in boards)
    return AuditResult(
        tuple(_audit(inventory, board, workspace) for inventory, board in inventories)
    )


def audit_package(
    requirement: str,
    board_names: Sequence[str],
    workspace: Workspace,
    python: str | None,
    *,
    newest: bool,
) -> AuditResult:
    """Audits the newest wheel of a package. With `newest`, it goes back until one passes."""
    from cubake.image.python_packages import PackageReader, no_wheel

    reader, reports, searches = PackageReader(workspace, python), [], []
    for board in _named_boards(board_names, workspace.catalog):
        audit_for_board = partial(_audit, board=board, workspace=workspace)
        if not newest:
            reports.append(audit_for_board(reader.wheel(requirement, board)))
            continue
        search, report = find_newest(reader.releases(requirement, board), board, audit_for_board)
        if not report:
            raise no_wheel(requirement, board)
        reports.append(report)
        searches.append(search)
    return AuditResult(tuple(reports), newest=tuple(searches))


def print_audit(result: AuditResult, *, as_json: bool = False, verbose: bool = False) -> None:
    searches = {search.board: search for search in result.newest}
    if as_json:
        documents = [report.as_json() for report in result.reports]
        for document, newest in zip(documents, result.newest, strict=False):
            document["newest"] = newest.as_json()
        is_single = len(documents) == 1 and not result.is_survey
        print(json.dumps(documents[0] if is_single else documents, indent=2))
    elif result.is_survey:
        terminal.out.print(table_text(result.reports))
    else:
        for index, report in enumerate(result.reports):
            if search := searches.get(report.board.name):
                package = report.target.removeprefix(PYPI).partition("==")[0]
                terminal.out.print("\n" * bool(index), search.as_text(package), sep="")
            terminal.out.print(
                "\n" * bool(index or search), report_text(report, verbose=verbose), sep=""
            )


def _named_boards(names: Sequence[str], catalog: Catalog) -> list[Board]:
    if not names:
        raise InputError("Which wheels to download depends on the board.", fix="Add --board NAME.")
    return [catalog.board(name) for name in dict.fromkeys(names)]


def _audit(
    inventory: Inventory,
    board: Board,
    workspace: Workspace,
    waivers: Sequence[Waiver] = (),
    library_path: Sequence[str] = (),
) -> Report:
    return audit(
        inventory,
        board,
        today=date.today(),
        waivers=waivers,
        library_path=library_path,
        knowledge=workspace.knowledge,
    )
