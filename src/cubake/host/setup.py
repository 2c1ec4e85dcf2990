"""Reports what this machine lacks (`cubake doctor`), and installs it (`cubake setup`)."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from cubake import process
from cubake.errors import MachineError
from cubake.host.prerequisites import (
    Prerequisite,
    SetupCommand,
    survey,
    survey_for_containers,
    system_note,
)
from cubake.terminal import out, warn, without_credentials

_UPDATE = ("apt-get", "update", "-qq")
# --no-remove: apt must never take out another Docker to make room for its own.
_INSTALL = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "-qq")
_INSTALL_FLAGS = ("--no-install-recommends", "--no-remove")
_LOCAL_PROGRAMS = Path("/usr/local/bin")


def all_needs(gpu_flags: Sequence[str]) -> list[Prerequisite]:
    return [*survey(), *survey_for_containers(gpu_flags)]


def doctor(needs: list[Prerequisite]) -> None:
    """Print the state of each need, and raise an error if this machine cannot build."""
    unmet = _report(needs)
    can_help = shutil.which("apt-get") and any(need.packages or need.commands for need in unmet)
    _require(unmet, "Run `cubake setup`." if can_help else "")
    out.print("This machine can build.")


def setup(*, for_tests: bool = False, browser: bool = False) -> None:
    """Install and start what is missing. The tests need only their compilers, and skip the rest."""
    try:
        _supply(for_tests, browser)
    except MachineError as error:
        if not for_tests or not survey(for_tests=True)[-1].met:
            raise
        warn(f"{error}\nTests that need what is missing will skip.")


def _supply(for_tests: bool, browser: bool) -> None:
    unmet = _report(survey(for_tests=for_tests, browser=browser))
    packages = [package for need in unmet for package in need.packages]
    before = [command for need in unmet for command in need.preparations]
    afterwards = [command for need in unmet for command in need.commands]
    if not (packages or afterwards) or not shutil.which("apt-get"):
        return _require(unmet, "")
    if (as_root := _root_prefix()) is None:
        installing = [_UPDATE, _install_command(packages)] if packages else []
        commands = [*before, *installing, *afterwards]
        lines = "\n".join(f"  {process.shell_line(command)}" for command in commands)
        return _require(unmet, f"Run these as root, then try again:\n{lines}")
    for command in before:
        _run(*as_root, *command)
    if packages:
        _run(*as_root, *_UPDATE)
        # The alternatives are chosen after the update, when apt knows which packages exist.
        _run(*as_root, *_install_command(packages))
    for command in afterwards:
        _run(*as_root, *command)
    for need in unmet:
        if need.conda_program and not shutil.which(need.conda_program):
            _install_from_conda(need.conda_program, as_root)
    _require(
        _report(survey(for_tests=for_tests, browser=browser)),
        "The output above shows what went wrong.",
    )


def _run(*command: str) -> None:
    out.print(f"$ {process.shell_line(command)}", style="bold")
    if code := process.attach(command):
        warn(f"That command ended with code {code}.")


def _install_from_conda(name: str, as_root: SetupCommand) -> None:
    out.print(f"apt did not supply {name}. Downloading it from conda-forge.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            program = conda_program(name, Path(scratch))
        except MachineError as error:
            return warn(error.what)
        _run(*as_root, "install", "-D", str(program), str(_LOCAL_PROGRAMS / name))


def conda_program(name: str, folder: Path) -> Path:
    """Unpack conda-forge's package `name` under `folder`, and return its program `name`.

    rattler checks the package against the hash in conda-forge's index.
    """
    import asyncio

    from rattler import Gateway, VirtualPackage, install, solve

    async def unpack() -> None:
        gateway, machine = Gateway(cache_dir=folder / "index"), VirtualPackage.detect()
        records = await solve(["conda-forge"], [name], gateway=gateway, virtual_packages=machine)
        await install(records, folder / "prefix", cache_dir=folder / "cache", show_progress=False)

    try:
        asyncio.run(unpack())
    except Exception as error:  # rattler's errors share no base class.
        raise MachineError(
            f"{name} could not be downloaded from conda-forge: {without_credentials(str(error))}"
        ) from None
    return folder / "prefix/bin" / name


def _report(needs: list[Prerequisite]) -> list[Prerequisite]:
    """Print a line for each need, and return the unmet ones."""
    if note := system_note():
        out.print(note)
    for need in needs:
        lacking = ("limited", "yellow") if need.optional else ("missing", "red")
        word, color = ("ok", "green") if need.met else lacking
        out.print(Text.assemble((f"{word:<9}", color), f"{need.name}: {need.state}"))
    return [need for need in needs if not need.met]


def _require(unmet: list[Prerequisite], fix: str) -> None:
    """Warn of the unmet needs that are optional, and raise an error for the others."""
    for need in unmet:
        if need.optional:
            warn(f"{need.state} {need.advice}")
    if required := [need for need in unmet if not need.optional]:
        names = ", ".join(need.name for need in required)
        lines = [fix or system_note(), *(need.advice for need in required)]
        raise MachineError(
            f"This machine cannot build yet. It lacks: {names}.", fix="\n".join(filter(None, lines))
        )


def _install_command(packages: list[str]) -> SetupCommand:
    chosen = []
    for alternatives in packages:
        *first, fallback = alternatives.split("|")
        chosen.append(next(filter(_apt_has, first), fallback))
    return (*_INSTALL, *_INSTALL_FLAGS, *filter(None, chosen))


def _apt_has(package: str) -> bool:
    policy = process.run(["apt-cache", "policy", package], env={"LC_ALL": "C"}).stdout
    return bool(re.match(rf"{re.escape(package)}:\n.*\n  Candidate: \d", policy))


def _root_prefix() -> SetupCommand | None:
    """The words that make a command run as root, or None if this user cannot become root."""
    if os.geteuid() == 0:
        return ()
    if not shutil.which("sudo"):
        return None
    # -v asks for the password, which needs a terminal.
    allowed = not process.run(["sudo", "-n", "true"]).code
    return (
        ("sudo",)
        if allowed or (sys.stdin.isatty() and not process.attach(["sudo", "-v"]))
        else None
    )
