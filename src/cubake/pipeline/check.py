"""Runs every recipe's checks on the project's last build of an image."""

import textwrap
from contextlib import closing

from rich.text import Text

from cubake import engine
from cubake.build.identity import find_build
from cubake.build.image import ensure_loaded
from cubake.checks.definitions import check_hashes
from cubake.checks.results import CheckResult, CheckResults
from cubake.checks.runner import CheckRunner, OtherOsRunner
from cubake.errors import FailedError
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.terminal import out

_STYLES = {"passed": "green", "failed": "red", "not run": "yellow"}


def check_image(catalog: Catalog, name: str, store: Store) -> CheckResults:
    build = find_build(catalog, name, store).require_current()
    built, stack = build.built, build.stack
    components, checks = (stack.base, *stack.layers), check_hashes(catalog, stack)
    runner: CheckRunner | OtherOsRunner = OtherOsRunner(stack.board.os.name)
    if not stack.board.is_windows:
        with closing(engine.connect()) as client:
            runner = CheckRunner(ensure_loaded(client, built, store), stack, client.info(), store)
    out.print(f"Checking {built.tag}" + (", under QEMU" if runner.emulated else ""), style="bold")
    results = []
    for component in components:
        for check in component.recipe.checks:
            files = [catalog.beside(component.file, file) for file in check.files]
            results.append(runner.run(component.name, check, files))
            _print(results[-1])
    found = CheckResults(
        image=name,
        digest=built.digest,
        emulated=runner.emulated,
        results=tuple(results),
        checks=checks,
    )
    found.save(store)
    passed, failed, not_run = (found.count(status) for status in ("passed", "failed", "not run"))
    out.print(f"Checks: {passed} passed, {failed} failed, {not_run} not run")
    if failed:
        raise FailedError(
            f"{failed} of the checks of {name} failed.", fix="Their last output is above."
        )
    return found


def _print(result: CheckResult) -> None:
    if result.status == "failed":
        ending = f"\n{textwrap.indent(result.detail, ' ' * 12)}"
    else:
        ending = f": {result.detail}" if result.status == "not run" else f" ({result.seconds} s)"
    out.print(Text.assemble((f"  {result.status:8}", _STYLES[result.status]), result.label, ending))
