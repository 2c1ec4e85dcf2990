"""Reads the target that a user names to `sbom`, `review` or `diff`."""

from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.image.targets import inventory_of
from cubake.inventory.model import Inventory
from cubake.review import BSI_FILE, NOTICE_FILE, SBOM_FILE, SPDX_FILE
from cubake.review.documents import ComplianceDocuments
from cubake.sbom.diff import SbomSummary, summarise
from cubake.spec.board import Board
from cubake.text import printable
from cubake.workspace import Workspace


def read_target(
    target: str,
    board_name: str | None,
    workspace: Workspace,
    inventory: Inventory | None = None,
) -> tuple[Inventory, Board | None]:
    """Without `board_name`, the board is the one that the target was built for, if it says."""
    catalog = workspace.catalog
    board = catalog.board(board_name) if board_name else None
    inventory = inventory or inventory_of(target, workspace, board=board, current=True)
    if inventory.form == "folder":
        # So that `.` and the folder's full path give the same documents.
        inventory = replace(inventory, target=printable(Path(target).resolve().name))
    own = [name for name in inventory.own_boards if name in catalog.files("board")]
    if board is None and own:
        board = catalog.shared_board(own)
    return inventory, board


def read_summary(target: str, workspace: Workspace) -> SbomSummary:
    """Takes a CycloneDX file, a folder that `sbom` wrote, or any other target."""
    path = Path(target)
    beside = {BSI_FILE, NOTICE_FILE, SPDX_FILE}
    if path.is_dir() and {file.name for file in path.iterdir()} - beside == {SBOM_FILE}:
        path /= SBOM_FILE
    if path.is_file() and _is_json(path):
        return summarise(path.read_bytes(), str(path))
    if path.suffix == ".json" and not path.exists():
        raise InputError("There is no such file.", where=target, fix="Check the path.")
    documents = ComplianceDocuments(inventory_of(target, workspace), workspace)
    return summarise(documents.sbom(), target)


def _is_json(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(512)
    return path.suffix == ".json" or (head.lstrip().startswith(b"{") and b"\0" not in head)
