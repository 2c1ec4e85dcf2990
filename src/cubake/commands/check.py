"""Runs `check`, on the project's last build or on an image in the engine."""

from pathlib import Path

from cubake.checks.in_engine import check_carried, engine_image
from cubake.errors import InputError
from cubake.image.check import check_image
from cubake.onboard.checks.receipts import CheckEntry
from cubake.release.receipts import receipts_folder
from cubake.results import CheckOutcome, ChecksResult
from cubake.workspace import Workspace


def check(workspace: Workspace, name: str, output: Path | None) -> ChecksResult:
    image = engine_image(name, workspace.catalog)
    if image:
        folder = receipts_folder(workspace.project, image.name)
        entries, receipt = check_carried(workspace, image, output, folder)
        return ChecksResult(tuple(map(_outcome, entries)), image.emulated, receipt)
    if output:
        raise InputError(
            "A receipt is written only for the checks that an image carries.",
            fix=f"Name the image as Docker does: cubake/{name}.",
        )
    found = check_image(workspace, name)
    outcomes = (CheckOutcome(one.recipe, one.name, one.status, one.detail) for one in found.results)
    return ChecksResult(tuple(outcomes), found.emulated)


def _outcome(entry: CheckEntry) -> CheckOutcome:
    recipe, _, name = entry["name"].partition("/")
    return CheckOutcome(recipe, name, entry["status"], entry["detail"])
