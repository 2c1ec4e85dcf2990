"""`cubake doctor` and `cubake setup`."""

import os
import re
import shutil
import sys

from cubake import process
from cubake.errors import MachineError
from cubake.host.needs import Command, Need, survey, system_note
from cubake.terminal import out, warn

_UPDATE = ("apt-get", "update", "-qq")
# --no-remove: apt must never take out another Docker to make room for its own.
_INSTALL = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "-qq")
_INSTALL_FLAGS = ("--no-install-recommends", "--no-remove")


def doctor() -> None:
    if unmet := _report(survey()):
        raise _not_ready(unmet, "Run `cubake setup`." if shutil.which("apt-get") else "")
    out.print("This machine can build.")


def setup(*, for_tests: bool = False) -> None:
    """For the tests an engine is wanted but not required: those that need one skip."""
    try:
        _supply(for_tests)
    except MachineError as error:
        if not for_tests or not survey(for_tests=True)[-1].met:
            raise
        warn(f"{error}\nTests that need what is missing will skip.")


def _supply(for_tests: bool) -> None:
    if not (unmet := _report(survey(for_tests=for_tests))):
        return
    if not shutil.which("apt-get"):
        raise _not_ready(unmet, "")
    wanted = [package for need in unmet for package in need.packages]
    afterwards = [command for need in unmet for command in need.commands]
    commands = [*([_UPDATE, _install(wanted)] if wanted else []), *afterwards]
    as_root = _way_to_root()
    if commands and as_root is None:
        lines = "\n".join(f"  {process.shell_line(command)}" for command in commands)
        raise _not_ready(unmet, f"Run these as root, then try again:\n{lines}")

    def run(command: Command) -> None:
        out.print(f"$ {process.shell_line([*(as_root or ()), *command])}", style="bold")
        if code := process.attach([*(as_root or ()), *command]):
            warn(f"That command ended with code {code}.")

    if wanted:
        run(_UPDATE)
        run(_install(wanted))  # Chosen anew: only now does apt know what there is.
    for command in afterwards:
        run(command)
    if unmet := _report(survey(for_tests=for_tests)):
        raise _not_ready(unmet, "The output above shows what went wrong.")


def _report(needs: list[Need]) -> list[Need]:
    if note := system_note():
        out.print(note)
    for need in needs:
        out.print(
            "ok       " if need.met else "missing  ", style="green" if need.met else "red", end=""
        )
        out.print(f"{need.name}: {need.state}")
    return [need for need in needs if not need.met]


def _not_ready(unmet: list[Need], fix: str) -> MachineError:
    lines = [fix or system_note(), *(need.advice for need in unmet)]
    return MachineError(
        f"This machine cannot build yet. It lacks: {', '.join(need.name for need in unmet)}.",
        fix="\n".join(filter(None, lines)),
    )


def _install(wanted: list[str]) -> Command:
    chosen = []
    for alternatives in wanted:
        *first, fallback = alternatives.split("|")
        chosen.append(next(filter(_apt_has, first), fallback))
    return (*_INSTALL, *_INSTALL_FLAGS, *filter(None, chosen))


def _apt_has(package: str) -> bool:
    policy = process.run(["apt-cache", "policy", package], env={"LC_ALL": "C"}).stdout
    return bool(re.match(rf"{re.escape(package)}:\n.*\n  Candidate: \d", policy))


def _way_to_root() -> Command | None:
    if os.geteuid() == 0:
        return ()
    if not shutil.which("sudo"):
        return None
    # -v asks for the password, which takes a terminal.
    allowed = not process.run(["sudo", "-n", "true"]).code
    return (
        ("sudo",)
        if allowed or (sys.stdin.isatty() and not process.attach(["sudo", "-v"]))
        else None
    )
