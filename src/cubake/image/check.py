"""Runs the checks of the project's last build of an image."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from cubake import engine
from cubake.checks.definitions import check_hashes, checks_of, chosen_labels
from cubake.checks.layer import outdated_checks
from cubake.checks.memory import PassMemory
from cubake.checks.results import (
    CheckResult,
    CheckResults,
    EarlierRun,
    print_heading,
    print_result,
    print_totals,
)
from cubake.checks.runner import CheckRunner, PlannedCheck
from cubake.checks.side_by_side import checks_at_once, run_side_by_side
from cubake.image.identity import ProjectBuild, find_build
from cubake.layers import ensure_loaded
from cubake.spec.recipe import Check
from cubake.stage.compile_lanes import engine_capacity
from cubake.store import Store
from cubake.terminal import out, warn
from cubake.text import listed
from cubake.workspace import Workspace

_Checks = Sequence[tuple[str, Check, list[Path]]]


def check_image(
    workspace: Workspace,
    name: str,
    only: str | None = None,
    counts: Callable[[EarlierRun], bool] = lambda _: True,
) -> CheckResults:
    """A failed check is a result. `counts` tells whether a remembered pass may stand for a run."""
    store = workspace.store
    build = find_build(workspace, name).require_current()
    built, stack = build.built, build.stack
    hashes = check_hashes(workspace.catalog, stack)
    labels = chosen_labels(list(hashes), only, name)
    if changed := outdated_checks(built, hashes, store):
        warn(
            f"These checks differ between the project and the image: {listed(changed)}. "
            f"A release needs `cubake build {name}` first, which need not compile again."
        )
    checks = [
        (recipe, check, files)
        for recipe, check, files in checks_of(workspace.catalog, stack)
        if f"{recipe}/{check.name}" in labels
    ]
    if stack.board.is_windows:
        emulated, results = False, _not_run(build, checks)
    else:
        emulated, results = _run(build, checks, store, counts)
    found = CheckResults(
        image=name, digest=built.digest, emulated=emulated, results=tuple(results), checks=hashes
    )
    # One check cannot vouch for the build, but its failure must stop a release or a cache push.
    if only is None or found.count("failed"):
        found.save(store)
    print_totals([result.status for result in results])
    if any(result.remembered for result in results):
        out.print(f"`cubake check {name} --again` also runs those that were remembered.")
    return found


def _not_run(build: ProjectBuild, checks: _Checks) -> list[CheckResult]:
    print_heading(build.built.tag, emulated=False)
    reason = f"It needs {build.stack.board.os.name}."
    results = [CheckResult.of(recipe, check, "not run", reason) for recipe, check, _ in checks]
    for result in results:
        print_result(result)
    return results


def _run(
    build: ProjectBuild, checks: _Checks, store: Store, counts: Callable[[EarlierRun], bool]
) -> tuple[bool, list[CheckResult]]:
    """Also tells whether the containers ran under QEMU."""
    built, stack = build.built, build.stack
    with closing(engine.connect()) as client:
        runner = CheckRunner(ensure_loaded(client, built, store), stack, client.info(), store)
        at_once = checks_at_once(*engine_capacity(client))
    print_heading(built.tag, emulated=runner.emulated)
    memory = PassMemory(runner, built, stack, store)
    planned = [runner.plan(*check) for check in checks]
    places = {check: place for check in planned if (place := memory.place_of(check))}
    remembered = {
        check: result
        for check, place in places.items()
        if (result := memory.recall(place)) and result.remembered and counts(result.remembered)
    }

    def run(check: PlannedCheck) -> CheckResult:
        result = runner.carry_out(check)
        if check in places:
            memory.note(places[check], result)
        return result

    results = []
    rest = [check for check in planned if check not in remembered]
    with closing(run_side_by_side(rest, run, runner, at_once)) as fresh:
        for check in planned:
            results.append(remembered.get(check) or next(fresh))
            print_result(results[-1])
    return runner.emulated, results
