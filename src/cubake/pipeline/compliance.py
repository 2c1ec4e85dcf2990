"""`sbom`, `review` and `diff`, from a target's name to files and text."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from cubake import terminal
from cubake.compliance.diff import SbomSummary, summarise
from cubake.compliance.documents import ComplianceDocuments
from cubake.compliance.policy import Destination
from cubake.compliance.text import diff_text, verdict_text
from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.pipeline.targets import inventory_of, names_built_image
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.store import Store, write_whole
from cubake.text import counted, listed, printable

SBOM_FILE, NOTICE_FILE = "sbom.cdx.json", "NOTICE.md"
REVIEW_FILE, CSV_FILE = "review.html", "components.csv"


def write_sbom(
    target: str, folder: Path | None, board_name: str | None, catalog: Catalog, store: Store
) -> None:
    timestamp = _source_date()
    if folder is None and names_built_image(target, catalog):
        folder = catalog.project / "sboms" / target
    inventory, board = _read(target, board_name, catalog, store)
    dossier = ComplianceDocuments(inventory, catalog, board)
    bill = dossier.bill
    terminal.out.print(
        printable(f"{bill.label}: {counted(len(bill.components), 'component')}, ")
        + f"{counted(len(bill.build_tools), 'build tool')}."
    )
    if bill.unattributed:
        paths = listed((file.path for file in bill.unattributed), 5)
        terminal.warn(printable(f"No component claims {paths}."))
    _write(folder, {SBOM_FILE: dossier.sbom(timestamp), NOTICE_FILE: dossier.notice()})


def write_review(
    target: str,
    folder: Path | None,
    board_name: str | None,
    to: str | None,
    catalog: Catalog,
    store: Store,
) -> bool:
    """Print the verdict, and say whether it is free of prohibitions."""
    from cubake.audit.run import audit

    destination = Destination.parse(to) if to is not None else None
    image = catalog.image(target) if names_built_image(target, catalog) else None
    waivers = image.waivers if image else ()
    inventory, board = _read(target, board_name, catalog, store)
    dossier = ComplianceDocuments(inventory, catalog, board)
    verdict = dossier.verdict(destination, waivers)
    report = None
    if board:
        for_this_board = waivers if image and image.board == board.name else ()
        report = audit(inventory, board, today=date.today(), waivers=for_this_board)
    terminal.out.print(f"{printable(dossier.bill.label)}: {verdict_text(verdict)}\n")
    _write(folder, {REVIEW_FILE: dossier.review(verdict, report), CSV_FILE: dossier.csv()})
    return not verdict.prohibitions


def print_diff(old: str, new: str, catalog: Catalog, store: Store) -> None:
    terminal.out.print(diff_text(_summary(old, catalog, store), _summary(new, catalog, store)))


def _summary(target: str, catalog: Catalog, store: Store) -> SbomSummary:
    path = Path(target)
    if path.is_dir() and {one.name for one in path.iterdir()} - {NOTICE_FILE} == {SBOM_FILE}:
        path /= SBOM_FILE
    if path.is_file() and _is_json(path):
        return summarise(path.read_bytes(), str(path))
    if path.suffix == ".json" and not path.exists():
        raise InputError("There is no such file.", where=target, fix="Check the path.")
    return summarise(
        ComplianceDocuments(inventory_of(target, catalog, store), catalog).sbom(), target
    )


def _is_json(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(512)
    return path.suffix == ".json" or (head.lstrip().startswith(b"{") and b"\0" not in head)


def _read(
    target: str, board_name: str | None, catalog: Catalog, store: Store
) -> tuple[Inventory, Board | None]:
    board = catalog.board(board_name) if board_name else None
    inventory = inventory_of(target, catalog, store, board=board, current=True)
    if inventory.form == "folder":
        # So that `.` and the folder's full path give the same documents.
        inventory = replace(inventory, target=printable(Path(target).resolve().name))
    if board is None and inventory.own_board in catalog.files("board"):
        board = catalog.board(inventory.own_board)
    return inventory, board


def _source_date() -> datetime | None:
    if not (seconds := os.environ.get("SOURCE_DATE_EPOCH")):
        return None
    try:
        return datetime.fromtimestamp(int(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"'{seconds}' is not a time.",
            where="SOURCE_DATE_EPOCH",
            fix="Give whole seconds since 1970, or unset it.",
        ) from None


def _write(folder: Path | None, files: Mapping[str, str | bytes]) -> None:
    folder = folder or Path()
    for name, content in files.items():
        write_whole(folder / name, content)
    terminal.out.print(f"Wrote {listed(str(folder / name) for name in files)}.")
