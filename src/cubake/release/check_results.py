"""Decides whether the stored check results vouch for a build, and writes them for its release."""

import json

from cubake.checks.definitions import check_hashes
from cubake.checks.layer import outdated_checks
from cubake.checks.results import CheckResults, require_no_failure
from cubake.errors import FailedError
from cubake.image.identity import ProjectBuild
from cubake.terminal import warn
from cubake.text import listed
from cubake.workspace import Workspace


def require_current_checks(workspace: Workspace, build: ProjectBuild) -> None:
    checks = check_hashes(workspace.catalog, build.stack)
    if changed := outdated_checks(build.built, checks, workspace.store):
        raise FailedError(
            f"The image carries other checks than the project has now: {listed(changed)}.",
            fix=f"Run `cubake build {build.built.name}`, which need not compile again.",
        )


def checks_json(workspace: Workspace, build: ProjectBuild, *, run: bool) -> bytes:
    """With `run`, the checks are run first, unless the build has passed them as they are now.

    A release holds only what was seen on its own image. So even without `run`, a check whose pass
    is remembered from another image is run on this one.
    """
    built, checks = build.built, check_hashes(workspace.catalog, build.stack)
    found = CheckResults.load(workspace.store, built.digest)
    if found and found.checks == checks and not found.count("failed"):
        run = bool(found.seen_elsewhere)
    if run:
        from cubake.image.check import check_image

        found = check_image(workspace, built.name, counts=lambda seen: seen.digest == built.digest)
        require_no_failure(built.name, [result.status for result in found.results])
    require_current_checks(workspace, build)
    run_them = f"Run `cubake check {built.name}`."
    if not found or found.digest != built.digest:
        raise FailedError(
            "This build has no check results. An earlier build's results do not count.",
            fix=run_them,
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
    varying = {"results": {"__all__": {"seconds", "remembered"}}}
    data = found.model_dump(mode="json", exclude=varying, exclude_none=True)
    for result in data["results"]:
        result["detail"] = "" if result["status"] == "passed" else result["detail"]
    return json.dumps(data, indent=1).encode() + b"\n"
