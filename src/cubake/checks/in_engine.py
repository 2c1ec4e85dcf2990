"""Finds an image in the engine that is not the project's, and runs the checks that it carries."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from cubake.checks.definitions import chosen_labels
from cubake.checks.results import print_heading, print_outcome, print_totals
from cubake.errors import FailedError, InputError, MachineError
from cubake.onboard.basics import BAD_INPUT, MACHINE, Refusal
from cubake.onboard.checks import receipts
from cubake.onboard.checks.image_checks import check_in_engine
from cubake.onboard.docker_cli import EngineImage, NoDocker, NoSuchImage
from cubake.spec.catalog import Catalog
from cubake.spec.reading.model import NAME_PATTERN
from cubake.terminal import out
from cubake.workspace import Workspace


@contextmanager
def refusals_as_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        kind = {BAD_INPUT: InputError, MACHINE: MachineError}.get(refusal.code, FailedError)
        raise kind(refusal.what, fix=refusal.fix) from None


def engine_image(word: str, catalog: Catalog) -> EngineImage | None:
    """Gives None for the name of one of the project's images. Nothing is pulled."""
    if word in catalog.files("image"):
        return None
    with refusals_as_errors():
        if not re.fullmatch(NAME_PATTERN, word):
            return EngineImage.named(word)
        for reference in (f"cubake/{word}", word):
            with suppress(NoSuchImage, NoDocker):
                return EngineImage.named(reference)
    catalog.file("image", word)  # Fails, and suggests a name.
    return None


def check_carried(
    workspace: Workspace, image: EngineImage, only: str | None, output: Path | None, folder: Path
) -> tuple[list[receipts.CheckEntry], Path | None]:
    """Gives the results, and the receipt: `output`, or else a new file in `folder`.

    A receipt vouches for the image, so a run of `only` one check writes none.
    """
    if only is None:
        _require_place_for_receipt(output.parent if output else folder, output)
    boards = [board.model_dump(mode="json") for board in workspace.catalog.boards()]
    choose = partial(chosen_labels, only=only, image=image.reference)
    print_heading(image.reference, emulated=image.emulated)
    with refusals_as_errors(), workspace.store.scratch() as scratch:
        receipt = check_in_engine(
            image, boards=boards, scratch=scratch, report=_print, choose=choose
        )
    print_totals([entry["status"] for entry in receipt["results"] if entry["name"] != "gpu"])
    if only is not None:
        return receipt["results"], None
    path = output or folder / receipts.file_name(receipt)
    receipts.save(receipt, path)
    out.print(f'The receipt, with the verdict "{receipt["verdict"]}", is {path}')
    return receipt["results"], path


def _require_place_for_receipt(folder: Path, output: Path | None) -> None:
    """Checks may take many minutes, so a receipt that cannot be written is noticed before them."""
    if output and receipts.holds_something_else(output):
        raise InputError(
            "This exists, and is not a receipt.", where=str(output), fix="Name another file."
        )
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MachineError(
            "The receipt cannot be written there.", where=str(nearest), fix="Name a file with -o."
        )


def _print(entry: receipts.CheckEntry) -> None:
    print_outcome(entry["status"], entry["name"], entry["detail"], entry.get("seconds"))
