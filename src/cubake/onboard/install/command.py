"""Installs a cubake release on this board, tests it, and rolls it back."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from .. import machine
from ..basics import BAD_INPUT, FAILED, Refusal, refusal_for
from ..checks import receipts
from ..home import Home, Install
from . import lifecycle, services
from .accept import accept

_COMMANDS = {
    "install": "Verify this release, unpack it, and switch to it if its services become healthy",
    "rollback": "Switch to the previous version, or to the hand-made units that were replaced",
    "restore": "Write the units again and start the services, for example after a power cut",
    "status": "Show the versions and the services' health",
    "prune": "Remove old versions, except the previous one and any with files of yours in it",
    "accept": "Test the GPU and the services, and write the results to a receipt",
    "probe": "Print a board file that describes this machine",
    "run": "Run one service in the foreground, as its unit and run script do",
}


def main() -> None:
    arguments = _parser().parse_args()
    try:
        sys.exit(0 if _run_command(arguments, Path(sys.argv[0]).resolve().parent) else FAILED)
    except (Refusal, OSError) as error:
        refusal = error if isinstance(error, Refusal) else refusal_for(error)
        print(f"error: {refusal}", file=sys.stderr)
        sys.exit(refusal.code)
    except KeyboardInterrupt:
        sys.exit(130)


def parse_install_request(flags: list[str], home: Home, release: Path) -> lifecycle.InstallRequest:
    return _install_request(_parser().parse_args(["install", *flags]), home, release)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    parsers = {name: commands.add_parser(name, help=text) for name, text in _COMMANDS.items()}
    for name in parsers.keys() - {"probe"}:
        parsers[name].add_argument(
            "--home",
            type=Path,
            default=os.environ.get("CUBAKE_HOME"),
            help="the folder for installed versions; it must survive a power cut and not be noexec",
        )
    add = parsers["install"].add_argument
    add("--models", type=Path, help="the folder of models (default: as before, or HOME/models)")
    add(
        "--units",
        type=Path,
        help="the folder for units (default: as before, or /etc/systemd/system if systemd runs)",
    )
    add("--no-systemd", action="store_true", help="start the services directly, without systemd")
    add(
        "--replace",
        action="append",
        default=[],
        metavar="UNIT",
        help="stop and remove this unit of yours; `rollback hand-made` puts it back",
    )
    add("--compat", type=Path, help="NVIDIA's compat package, if the release leaves it out")
    add("--any-board", action="store_true", help="install even if this looks like another board")
    parsers["rollback"].add_argument(
        "version", nargs="?", help="a version that `status` lists (default: the previous one)"
    )
    parsers["accept"].add_argument(
        "-o", "--output", type=Path, help="the receipt's file (default: a new one in HOME/receipts)"
    )
    parsers["accept"].add_argument(
        "--allow-no-gpu", action="store_true", help=receipts.ALLOW_NO_GPU_HELP
    )
    parsers["run"].add_argument("service", help="the service's name")
    return parser


def _run_command(arguments: argparse.Namespace, here: Path) -> bool:
    """Run the command. `here` is the script's folder: a release, a home, or a version in one."""
    if arguments.command == "probe":
        print(machine.board_file(), end="")
        return True
    installed = here.parent.name == "versions"
    home = _home(arguments.home, here.parents[1] if installed else here)
    if arguments.command == "status":
        return lifecycle.status(home)
    if arguments.command == "accept":
        receipt = accept(home, arguments.output)
        return receipts.judge_for_exit(receipt, allow_no_gpu=arguments.allow_no_gpu)
    if arguments.command == "install":
        lifecycle.install(home, _install_request(arguments, home, here))
    elif arguments.command == "rollback":
        lifecycle.rollback(home, arguments.version)
    elif arguments.command == "run":
        services.run(
            home, Install.at(here) if installed else home.require_current(), arguments.service
        )
    else:
        {"restore": lifecycle.restore, "prune": lifecycle.prune}[arguments.command](home)
    return True


def _home(given: Path | None, around: Path) -> Home:
    if not given and not (around / "versions").is_dir():
        raise Refusal(
            "The script does not know where to keep releases on this board.",
            "Give --home a folder that survives a power cut and is not mounted noexec.",
            BAD_INPUT,
        )
    return Home.at(given or around)


def _install_request(
    arguments: argparse.Namespace, home: Home, release: Path
) -> lifecycle.InstallRequest:
    settings = home.settings()
    if arguments.no_systemd:
        settings = replace(
            settings, systemd=False, units="" if settings.systemd else settings.units
        )
    if arguments.models:
        settings = replace(settings, models=str(arguments.models.resolve()))
    if arguments.units:
        settings = replace(settings, units=str(arguments.units.resolve()))
    return lifecycle.InstallRequest(
        release, settings, arguments.replace, arguments.compat, arguments.any_board
    )
