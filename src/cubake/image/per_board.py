"""Reads one target for several boards, and chooses the boards where the user names none."""

from collections.abc import Sequence

from cubake.errors import InputError
from cubake.image.targets import inventory_of
from cubake.inventory.model import Inventory
from cubake.spec.addresses import PYPI
from cubake.spec.board import Board
from cubake.terminal import warn
from cubake.workspace import Workspace


class TargetReader:
    """Reads the target again only where another board would get other files."""

    def __init__(self, target: str, workspace: Workspace) -> None:
        self._target, self._workspace, self._store = target, workspace, workspace.store
        self._is_download = target.startswith(PYPI)
        self._read: dict[object, Inventory] = {}

    def for_board(self, board: Board) -> Inventory:
        first = next(iter(self._read.values()), None)
        if first and not self._is_download and len(set(first.architectures)) < 2:
            return first
        key = (board.cpu.arch, board.os.glibc) if self._is_download else board.cpu.arch
        if key not in self._read:
            self._read[key] = inventory_of(self._target, self._workspace, board=board, hashes=False)
        return self._read[key]

    def own_board(self) -> list[Board]:
        """Returns the boards that the target was built for, as far as they are known here."""
        if self._is_download:
            return []
        names, known = (
            self.for_board(self._workspace.catalog.boards()[0]).own_boards,
            self._workspace.catalog.files("board"),
        )
        for name in (name for name in names if name not in known):
            warn(f"The image was built for the board {name!a}, which is unknown here.")
        return [self._workspace.catalog.board(name) for name in names if name in known]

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


def require_folders(inventory: Inventory, folders: Sequence[str]) -> None:
    for folder in folders:
        entry = inventory.tree.resolve(folder)
        if not entry or entry.kind != "folder":
            raise InputError(
                f"It has no folder {folder}.",
                where=inventory.target,
                fix="Give --library-path a folder inside the target, as findings name them.",
            )
