"""Audits a target for several boards, and chooses the boards where the user names none."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cubake.audit.newest import find_newest
from cubake.audit.run import audit
from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.inventory.read import require_software
from cubake.results import AuditResult
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.targets.read import inventory_of, waivers_for
from cubake.terminal import warn
from cubake.workspace import Workspace


def audit_for_boards(
    target: str,
    board_names: Sequence[str],
    workspace: Workspace,
    library_path: Sequence[str],
) -> AuditResult:
    reader = _TargetReader(target, workspace)
    named = [workspace.catalog.board(name) for name in dict.fromkeys(board_names)]
    boards = named or reader.own_board()
    reports = []
    for board in boards or reader.possible_boards():
        inventory = reader.for_board(board)
        _require_folders(inventory, library_path)
        require_software(inventory)
        waivers = waivers_for(target, board, workspace.catalog)
        reports.append(
            audit(
                inventory,
                board,
                knowledge=workspace.knowledge,
                waivers=waivers,
                library_path=library_path,
            )
        )
    return AuditResult(tuple(reports), is_survey=not boards)


def audit_requirements(
    files: Sequence[Path],
    board_names: Sequence[str],
    workspace: Workspace,
    python: str | None,
    cpu_only: Sequence[str],
) -> AuditResult:
    from cubake.targets.python_packages import python_for
    from cubake.targets.requirements import read_requirements

    reports = []
    for board in _named_boards(board_names, workspace.catalog):
        inventory = read_requirements(files, board, python_for(board, python), workspace)
        reports.append(audit(inventory, board, knowledge=workspace.knowledge, cpu_only=cpu_only))
    return AuditResult(tuple(reports))


def audit_package(
    requirement: str,
    board_names: Sequence[str],
    workspace: Workspace,
    python: str | None,
    *,
    newest: bool,
) -> AuditResult:
    """Audits the newest wheel of a package. With `newest`, it goes back until one passes."""
    from cubake.targets.python_packages import PackageReader, no_wheel

    reader, reports, searches = PackageReader(workspace, python), [], []
    for board in _named_boards(board_names, workspace.catalog):
        audit_for_board = partial(audit, board=board, knowledge=workspace.knowledge)
        if not newest:
            reports.append(audit_for_board(reader.wheel(requirement, board)))
            continue
        search, report = find_newest(reader.releases(requirement, board), board, audit_for_board)
        if not report:
            raise no_wheel(requirement, board)
        reports.append(report)
        searches.append(search)
    return AuditResult(tuple(reports), newest=tuple(searches))


def _named_boards(names: Sequence[str], catalog: Catalog) -> list[Board]:
    if not names:
        raise InputError("Which wheels to download depends on the board.", fix="Add --board NAME.")
    return [catalog.board(name) for name in dict.fromkeys(names)]


class _TargetReader:
    """Reads the target again only where another board would get other files."""

    def __init__(self, target: str, workspace: Workspace) -> None:
        self._target, self._workspace = target, workspace
        self._is_download = target.startswith(PYPI)
        self._read: dict[object, Inventory] = {}

    def for_board(self, board: Board) -> Inventory:
        first = next(iter(self._read.values()), None)
        if first and not self._is_download and len(set(first.architectures)) < 2:
            return first
        key = (board.cpu.arch, board.os) if self._is_download else board.cpu.arch
        if key not in self._read:
            self._read[key] = inventory_of(self._target, self._workspace, board=board, hashes=False)
        return self._read[key]

    def own_board(self) -> list[Board]:
        """Returns the boards that the target was built for, as far as they are known here."""
        if self._is_download:
            return []
        catalog = self._workspace.catalog
        names = self.for_board(catalog.boards()[0]).own_boards
        known = catalog.files("board")
        for name in (name for name in names if name not in known):
            warn(f"The image was built for the board {name!a}, which is unknown here.")
        return [catalog.board(name) for name in names if name in known]

    def possible_boards(self) -> list[Board]:
        """Returns all boards, less those for which the package index has no wheel."""
        boards = self._workspace.catalog.boards()
        lacking: dict[str, InputError] = {}
        for board in boards if self._is_download else ():
            try:
                self.for_board(board)
            except InputError as error:
                lacking[board.name] = error
        if len(lacking) == len(boards):
            raise lacking[boards[0].name]
        for name, reason in lacking.items():
            warn(f"{name} was not audited. {reason.what}")
        return [board for board in boards if board.name not in lacking]


def _require_folders(inventory: Inventory, folders: Sequence[str]) -> None:
    for folder in folders:
        entry = inventory.tree.resolve(folder)
        if not entry or entry.kind != "folder":
            raise InputError(
                f"The target has no folder {folder}.",
                where=inventory.target,
                fix="Give --library-path a folder inside the target, as findings name them.",
            )
