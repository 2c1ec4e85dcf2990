"""Installs a cubake release on this board, proves it, and takes it back."""

import argparse
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from . import machine, services, switch
from .accept import accept
from .basics import BAD_INPUT, FAILED, MACHINE, Refusal
from .home import Home, Install

_COMMANDS = {
    "install": "Verify this release, unpack it, and switch to it if its services get healthy",
    "rollback": "Switch to the previous version, or to the hand-made units that were replaced",
    "restore": "Put the units back and start the services, as after a power cut",
    "status": "Show the versions and the services' health",
    "prune": "Remove all versions but the current and the previous",
    "accept": "Try the GPU and the services, and write a receipt",
    "probe": "Print this machine as a board file",
    "run": "Become one service; its unit and run script call this",
}


def main() -> None:
    arguments = _parser().parse_args()
    try:
        sys.exit(0 if _carry_out(arguments, Path(sys.argv[0]).resolve().parent) else FAILED)
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        sys.exit(refusal.code)
    except OSError as error:
        fix = "Check the free space, that the folder is writable, and that you are root if need be."
        print(f"error: {error}\n{fix}", file=sys.stderr)
        sys.exit(MACHINE)
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    made = {name: commands.add_parser(name, help=text) for name, text in _COMMANDS.items()}
    for name in made.keys() - {"probe"}:
        made[name].add_argument(
            "--home",
            type=Path,
            default=os.environ.get("CUBAKE_HOME"),
            help="a folder that outlasts a power cut and may hold programs",
        )
    add = made["install"].add_argument
    add("--models", type=Path, help="the models' folder; at first HOME/models")
    add("--units", type=Path, help="the units' folder; at first /etc/systemd/system, with systemd")
    add("--no-systemd", action="store_true", help="start the services directly")
    add("--replace", action="append", default=[], metavar="UNIT", help="a unit of yours to retire")
    add("--compat", type=Path, help="NVIDIA's compat package, if the release leaves it out")
    add("--any-board", action="store_true", help="do not insist on the board's marker files")
    made["rollback"].add_argument("version", nargs="?", help="as `status` names it")
    made["accept"].add_argument("-o", "--output", type=Path, help="the receipt's file")
    made["run"].add_argument("service")
    return parser


def _carry_out(arguments: argparse.Namespace, here: Path) -> bool:
    """`here` is this script's folder: a release, a home, or a version in a home."""
    if arguments.command == "probe":
        print(machine.board_file(), end="")
        return True
    installed = here.parent.name == "versions"
    home = _home(arguments.home, here.parents[1] if installed else here)
    if arguments.command == "status":
        return switch.status(home)
    if arguments.command == "accept":
        return accept(home, arguments.output)
    if arguments.command == "install":
        switch.install(home, _request(arguments, home, here))
    elif arguments.command == "rollback":
        switch.rollback(home, arguments.version)
    elif arguments.command == "run":
        services.run(
            home, Install.at(here) if installed else home.require_current(), arguments.service
        )
    else:
        {"restore": switch.restore, "prune": switch.prune}[arguments.command](home)
    return True


def _home(given: Path | None, around: Path) -> Home:
    if not given and not (around / "versions").is_dir():
        raise Refusal(
            "Where should releases live on this board?",
            "Give --home a folder that outlasts a power cut and is not mounted noexec.",
            BAD_INPUT,
        )
    root = (given or around).resolve()
    # The loader splits its search path at : and ; and expands $; systemd refuses the others.
    if found := re.search(r"""[:;$"'\\\x00-\x1f]""", str(root)):
        raise Refusal(f"The home's path has {found[0]!r} in it.", "Choose another.", BAD_INPUT)
    return Home(root)


def _request(arguments: argparse.Namespace, home: Home, release: Path) -> switch.Request:
    settings = home.settings()
    if arguments.no_systemd:
        settings = replace(
            settings, systemd=False, units="" if settings.systemd else settings.units
        )
    if arguments.models:
        settings = replace(settings, models=str(arguments.models.resolve()))
    if arguments.units:
        settings = replace(settings, units=str(arguments.units.resolve()))
    return switch.Request(
        release, settings, arguments.replace, arguments.compat, arguments.any_board
    )
