"""Runs `check`, on the project's last build or on an image in the engine."""

from pathlib import Path

from cubake.checks.in_engine import check_carried, engine_image
from cubake.checks.results import CheckResult, require_no_failure
from cubake.errors import InputError
from cubake.image.check import check_image
from cubake.onboard.checks.receipts import CheckEntry
from cubake.release.receipts import receipts_folder
from cubake.results import CheckOutcome, ChecksResult
from cubake.workspace import Workspace


def check(
    workspace: Workspace, name: str, only: str | None, output: Path | None, *, again: bool
) -> ChecksResult:
    if output and only is not None:
        raise InputError(
            "A receipt is written only for all of an image's checks.",
            fix="Leave out -o, or the name of the check.",
        )
    image = engine_image(name, workspace.catalog)
    if image:
        folder = receipts_folder(workspace.project, image.name)
        entries, receipt = check_carried(workspace, image, only, output, folder)
        carried = (_carried_outcome(entry) for entry in entries if entry["name"] != "gpu")
        result = ChecksResult(tuple(carried), image.emulated, receipt)
        require_no_failure(image.reference, [entry["status"] for entry in entries], result)
        return result
    if output:
        raise InputError(
            "A receipt is written only for the checks that an image carries.",
            fix=f"Name the image as Docker does: cubake/{name}.",
        )
    found = check_image(workspace, name, only, counts=lambda _: not again)
    result = ChecksResult(tuple(map(_outcome, found.results)), found.emulated)
    require_no_failure(name, [one.status for one in found.results], result)
    return result


def _outcome(result: CheckResult) -> CheckOutcome:
    seen_on = result.remembered.digest if result.remembered else None
    return CheckOutcome(result.recipe, result.name, result.status, result.detail, seen_on)


def _carried_outcome(entry: CheckEntry) -> CheckOutcome:
    recipe, _, name = entry["name"].partition("/")
    return CheckOutcome(recipe, name, entry["status"], entry["detail"])
