"""Runs the `cubake` command. Only here does a failure become text and an exit code.

A command imports what it needs when it runs, which keeps `cubake --help` quick.
"""

import atexit
import contextlib
import gc
import io
import signal
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from cubake import proxies
from cubake.cli import audit, build, deploy, machine, project, release, review, wheel
from cubake.cli.endings import failure_of
from cubake.cli.parser import CommandGroup, CubakeCommand, GlobalFlags, note_flag, usage_error
from cubake.errors import InputError

_Commands = dict[str, Callable[..., object]]
_JOBS: dict[str, _Commands] = {
    "Start": {
        "new": project.new,
        "list": project.list_all,
        "show": project.show,
        "setup": machine.setup,
        "doctor": machine.doctor,
    },
    "Build": {
        "build": build.build,
        "check": build.check,
        "run": deploy.run,
        "wheel": wheel.wheel,
        "lock": build.lock,
        "outdated": build.outdated,
        "fetch": build.fetch,
        "render": build.render,
        "cache": machine.cache,
    },
    "Inspect": {
        "audit": audit.audit,
        "sbom": review.sbom,
        "diff": review.diff,
        "review": review.review,
        "sign-off": review.sign_off,
        "conclude": review.conclude,
        "vex": review.vex,
        "sources": review.sources,
    },
    "Ship": {
        "deploy": deploy.deploy,
        "release": release.release,
        "verify": release.verify,
        "publish": release.publish,
        "pull": release.pull,
        "fill": release.fill,
    },
}
"""The commands under the user's jobs, in the order of `cubake --help`."""
_SUBCOMMANDS: dict[str, _Commands] = {
    "new": {"image": project.new_image, "recipe": project.new_recipe},
    "cache": {
        "show": machine.cache_show,
        "prune": machine.cache_prune,
        "push": machine.cache_push,
    },
}
_INTERRUPTED = 130
"""The exit code that Typer gives after Ctrl-C."""


def make_app(words: Collection[str] = ()) -> Any:
    """Gives the parser of a command line with these words, or with none, of any command line.

    Typer is slow to read a function's options, so a command that is not named keeps only its help.
    """
    app = typer.Typer(
        cls=CommandGroup,
        callback=_cubake,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for job, commands in _JOBS.items():
        for name, function in commands.items():
            if words and name not in words:
                app.command(name, help=function.__doc__, rich_help_panel=job)(lambda: None)
            elif name in _SUBCOMMANDS:
                group = typer.Typer(cls=CommandGroup, callback=function)
                for word, subcommand in _SUBCOMMANDS[name].items():
                    group.command(word, cls=CubakeCommand)(subcommand)
                app.add_typer(group, name=name, rich_help_panel=job)
            else:
                app.command(name, cls=CubakeCommand, rich_help_panel=job)(function)
    parser: Any = typer.main.get_command(app)
    # Typer puts the groups last.
    parser.commands = {name: parser.commands[name] for job in _JOBS.values() for name in job}
    return parser


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Imports and inventories make many lasting objects, which Python would scan over and over.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    proxies.spell_out_socks()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that lacks a letter.
    # Stopping a job then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    flags = GlobalFlags()
    try:
        parser = make_app(arguments)
        exit_code = parser(arguments, prog_name="cubake", standalone_mode=False, obj=flags)
    except Exception as error:
        from cubake.cli.output import print_failure
        from cubake.terminal import print_error

        if flags.debug:
            raise
        failure = (
            usage_error(error) if isinstance(error, typer.TyperException) else failure_of(error)
        )
        own_words = arguments[: arguments.index("--")] if "--" in arguments else arguments
        if "--json" in own_words and not flags.has_started:
            print_failure(failure, warnings=[])
        print_error(failure)
        exit_code = failure.exit_code
    if exit_code == _INTERRUPTED:
        print("\nStopped. Run the command again to go on; nothing is lost.", file=sys.stderr)
    sys.exit(exit_code)


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"cubake {version('cubake')}")
        raise typer.Exit


def _enter(context: typer.Context, folder: Path | None) -> None:
    if folder is None:
        return
    if not folder.is_dir():
        raise InputError("There is no such folder.", where=str(folder), fix="Check the path of -C.")
    context.with_resource(contextlib.chdir(folder))


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, callback=note_flag, expose_value=False, is_eager=True)


def _cubake(
    folder: Annotated[
        Path | None,
        typer.Option(
            "-C", metavar="DIR", callback=_enter, help="Run as if started in DIR. Put it first."
        ),
    ] = None,
    quiet: Annotated[
        bool, _flag("--quiet", "-q", help="Print only results, warnings and errors.")
    ] = False,
    verbose: Annotated[
        bool,
        _flag(
            "--verbose",
            "-v",
            help="Also print the programs that are run, the logs of stages, every finding of "
            "`audit`, and the resolver's own words.",
        ),
    ] = False,
    debug: Annotated[bool, _flag("--debug", help="Show a traceback on failure.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print cubake's version.")
    ] = False,
) -> None:
    """Build audited CUDA images, bundles and wheels for NVIDIA's Arm boards.

    $ cubake new image my-app --source app --board thor
    $ cubake build
    $ cubake deploy --to ssh://thor.local --start
    """
