"""Runs every recipe's checks on the project's last build of an image."""

import textwrap
from collections.abc import Sequence
from contextlib import closing

from rich.text import Text

from cubake import engine
from cubake.checks.definitions import check_hashes
from cubake.checks.layer import outdated_checks
from cubake.checks.results import CheckResults, Status
from cubake.checks.runner import CheckRunner, OtherOsRunner
from cubake.errors import FailedError
from cubake.image.identity import find_build
from cubake.layers.assembly import ensure_loaded
from cubake.terminal import out, warn
from cubake.text import listed, printable
from cubake.workspace import Workspace

_STYLES = {"passed": "green", "failed": "red", "not run": "yellow"}


def check_image(workspace: Workspace, name: str) -> CheckResults:
    store = workspace.store
    build = find_build(workspace, name).require_current()
    built, stack = build.built, build.stack
    components, checks = (stack.base, *stack.layers), check_hashes(workspace.catalog, stack)
    if changed := outdated_checks(built, checks, store):
        warn(
            f"These are the project's checks, and the image carries others: {listed(changed)}. "
            f"A release needs `cubake build {name}` first, which compiles nothing for that."
        )
    runner: CheckRunner | OtherOsRunner = OtherOsRunner(stack.board.os.name)
    if not stack.board.is_windows:
        with closing(engine.connect()) as client:
            runner = CheckRunner(ensure_loaded(client, built, store), stack, client.info(), store)
    out.print(f"Checking {built.tag}" + (", under QEMU" if runner.emulated else ""), style="bold")
    results = []
    for component in components:
        for check in component.recipe.checks:
            files = [workspace.catalog.beside(component.file, file) for file in check.files]
            result = runner.run(component.name, check, files)
            print_outcome(result.status, result.label, result.detail, result.seconds)
            results.append(result)
    found = CheckResults(
        image=name,
        digest=built.digest,
        emulated=runner.emulated,
        results=tuple(results),
        checks=checks,
    )
    found.save(store)
    print_totals([result.status for result in results])
    if failed := found.count("failed"):
        raise FailedError(
            f"{failed} of the checks of {name} failed.", fix="Their last output is above."
        )
    return found


def print_outcome(status: Status, label: str, detail: str, seconds: float | None) -> None:
    detail = "\n".join(printable(line.expandtabs()) for line in detail.splitlines())
    if status == "failed":
        ending = f"\n{textwrap.indent(detail, ' ' * 12)}"
    else:
        ending = f": {detail}" if status == "not run" or seconds is None else f" ({seconds} s)"
    out.print(Text.assemble((f"  {status:8}", _STYLES[status]), printable(label), ending))


def print_totals(statuses: Sequence[Status]) -> None:
    out.print(f"Checks: {', '.join(f'{statuses.count(kind)} {kind}' for kind in _STYLES)}")
