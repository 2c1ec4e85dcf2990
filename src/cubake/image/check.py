"""Runs every recipe's checks on the project's last build of an image."""

from contextlib import closing

from cubake import engine
from cubake.checks.definitions import check_hashes, checks_of
from cubake.checks.layer import outdated_checks
from cubake.checks.results import (
    CheckResult,
    CheckResults,
    print_heading,
    print_outcome,
    print_totals,
    require_no_failure,
)
from cubake.checks.runner import CheckRunner
from cubake.image.identity import find_build
from cubake.layers import ensure_loaded
from cubake.terminal import warn
from cubake.text import listed
from cubake.workspace import Workspace


def check_image(workspace: Workspace, name: str) -> CheckResults:
    store = workspace.store
    build = find_build(workspace, name).require_current()
    built, stack = build.built, build.stack
    checks = check_hashes(workspace.catalog, stack)
    if changed := outdated_checks(built, checks, store):
        warn(
            f"These are the project's checks, and the image carries others: {listed(changed)}. "
            f"A release needs `cubake build {name}` first, which compiles nothing for that."
        )
    runner = None
    if not stack.board.is_windows:
        with closing(engine.connect()) as client:
            runner = CheckRunner(ensure_loaded(client, built, store), stack, client.info(), store)
    emulated = bool(runner and runner.emulated)
    print_heading(built.tag, emulated=emulated)
    results = []
    for recipe, check, files in checks_of(workspace.catalog, stack):
        if runner:
            result = runner.run(recipe, check, files)
        else:
            result = CheckResult.of(recipe, check, "not run", f"It needs {stack.board.os.name}.")
        print_outcome(result.status, result.label, result.detail, result.seconds)
        results.append(result)
    found = CheckResults(
        image=name, digest=built.digest, emulated=emulated, results=tuple(results), checks=checks
    )
    found.save(store)
    statuses = [result.status for result in results]
    print_totals(statuses)
    require_no_failure(name, statuses)
    return found
