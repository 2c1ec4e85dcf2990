"""Runs the checks that an image in the engine carries, with no project, and writes a receipt."""

import os
from pathlib import Path

from cubake.errors import FailedError, InputError, MachineError
from cubake.image.check import print_outcome, print_totals
from cubake.image.engine_images import refusals_as_errors
from cubake.onboard.checks import receipts
from cubake.onboard.checks.image_checks import check_in_engine
from cubake.onboard.docker_cli import EngineImage
from cubake.release.receipts import receipts_folder
from cubake.results import CheckOutcome, ChecksResult
from cubake.terminal import out
from cubake.text import printable
from cubake.workspace import Workspace


def check_carried(image: EngineImage, output: Path | None, workspace: Workspace) -> ChecksResult:
    folder = output.parent if output else receipts_folder(workspace.project, image.name)
    _require_place_for_receipt(folder, output)
    boards = [board.model_dump(mode="json") for board in workspace.catalog.boards()]
    title = f"Checking {printable(image.reference)}{', under QEMU' * image.emulated}"
    out.print(title, style="bold")
    with refusals_as_errors(), workspace.store.scratch() as scratch:
        receipt = check_in_engine(image, boards=boards, scratch=scratch, report=_print)
    path = output or folder / receipts.file_name(receipt)
    receipts.save(receipt, path)
    outcomes = tuple(_outcome(entry) for entry in receipt["results"] if entry["name"] != "gpu")
    print_totals([outcome.status for outcome in outcomes])
    out.print(f'The receipt, with the verdict "{receipt["verdict"]}", is {path}')
    if failed := [entry["name"] for entry in receipt["results"] if entry["status"] == "failed"]:
        raise FailedError(
            f"{len(failed)} of the checks of {printable(image.reference)} failed.",
            fix="Their last output is above.",
        )
    return ChecksResult(outcomes, image.emulated, path)


def _require_place_for_receipt(folder: Path, output: Path | None) -> None:
    """Checks may take many minutes, so a receipt that cannot be written is noticed before them."""
    if output and receipts.holds_something_else(output):
        raise InputError(
            "This exists, and is not a receipt.", where=str(output), fix="Name another file."
        )
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MachineError(
            "The receipt cannot be written there.", where=str(nearest), fix="Name a file with -o."
        )


def _outcome(entry: receipts.CheckEntry) -> CheckOutcome:
    recipe, _, name = entry["name"].partition("/")
    return CheckOutcome(recipe, name, entry["status"], entry["detail"])


def _print(entry: receipts.CheckEntry) -> None:
    print_outcome(entry["status"], entry["name"], entry["detail"], entry.get("seconds"))
