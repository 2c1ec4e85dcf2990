"""Decides whether the stored check results vouch for a build, and writes them for its release."""

import json
from collections.abc import Mapping

from cubake.checks.layer import outdated_checks
from cubake.checks.results import CheckResults
from cubake.errors import FailedError
from cubake.layers.record import BuiltImage
from cubake.store import Store
from cubake.terminal import warn
from cubake.text import listed


def has_current_results(built: BuiltImage, checks: Mapping[str, str], store: Store) -> bool:
    found = CheckResults.load(store, built.digest)
    return bool(found and found.checks == checks and not found.count("failed"))


def require_current_checks(built: BuiltImage, checks: Mapping[str, str], store: Store) -> None:
    if changed := outdated_checks(built, checks, store):
        raise FailedError(
            f"The image carries other checks than the project has now: {listed(changed)}.",
            fix=f"Run `cubake build {built.name}`, which compiles nothing for that.",
        )


def checks_json(built: BuiltImage, checks: Mapping[str, str], store: Store) -> bytes:
    """`checks` are the hashes of the checks that the project defines now."""
    require_current_checks(built, checks, store)
    found, run_them = CheckResults.load(store, built.digest), f"Run `cubake check {built.name}`."
    if not found or found.digest != built.digest:
        raise FailedError(
            "This build has no check results; an earlier one's do not count.", fix=run_them
        )
    if changed := found.changed_checks(checks):
        raise FailedError(
            f"These checks have changed since they were run: {listed(changed)}.", fix=run_them
        )
    if failed := [result.label for result in found.results if result.status == "failed"]:
        raise FailedError(f"The check {failed[0]} failed.", fix=f"Fix it. {run_them}")
    if found.checks is None:
        absent = sorted(set(checks) - {result.label for result in found.results})
        lacking = f", and have no result of {listed(absent)}" if absent else ""
        warn(f"The check results do not say how each check was defined{lacking}. {run_them}")
    if not_run := found.count("not run"):
        warn(f"{not_run} of the checks were not run; the release says so.")
    # Times and output differ from run to run, and would make each release a new version.
    data = found.model_dump(
        mode="json", exclude={"results": {"__all__": {"seconds"}}}, exclude_none=True
    )
    for result in data["results"]:
        result["detail"] = "" if result["status"] == "passed" else result["detail"]
    return json.dumps(data, indent=1).encode() + b"\n"
