"""Runs the `cubake` command. Only here does a failure become text and an exit code.

A command imports what it needs when it runs, which keeps `cubake --help` quick.
"""

import gc
import io
import signal
import sys
from collections.abc import Callable
from itertools import takewhile
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from cubake import proxies
from cubake.cli import audit, build, deploy, machine, project, release, review, wheel
from cubake.errors import CubakeError, InputError, as_cubake_error

_Commands = dict[str, Callable[..., None]]
_COMMANDS: _Commands = {
    "audit": audit.audit,
    "list": project.list_all,
    "show": project.show,
    "lock": build.lock,
    "outdated": build.outdated,
    "fetch": build.fetch,
    "render": build.render,
    "build": build.build,
    "check": build.check,
    "sbom": review.sbom,
    "diff": review.diff,
    "deploy": deploy.deploy,
    "setup": machine.setup,
    "doctor": machine.doctor,
    "publish": release.publish,
    "pull": release.pull,
    "release": release.release,
    "verify": release.verify,
    "fill": release.fill,
    "review": review.review,
    "sign-off": review.sign_off,
    "conclude": review.conclude,
    "vex": review.vex,
    "sources": review.sources,
    "run": deploy.run,
    "wheel": wheel.wheel,
}
"""In the order of `cubake --help`."""
_CACHE_COMMANDS: _Commands = {
    "show": machine.cache_show,
    "prune": machine.cache_prune,
    "push": machine.cache_push,
}
_INTERRUPTED = 130
"""The exit code that Typer gives after Ctrl-C."""


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Audited CUDA images and bundles for NVIDIA's Arm boards.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_common_options)
    _add_commands(app, _COMMANDS)
    cache = typer.Typer(help="Show or prune what cubake has stored, or fill a shared cache.")
    cache.callback(invoke_without_command=True)(machine.show_by_default)
    _add_commands(cache, _CACHE_COMMANDS)
    app.add_typer(cache, name="cache")
    new = typer.Typer(help="Write a starter recipe or image.", no_args_is_help=True)
    _add_commands(new, {"recipe": project.new_recipe, "image": project.new_image})
    app.add_typer(new, name="new")
    return app


def _add_commands(app: typer.Typer, commands: _Commands) -> None:
    for name, function in commands.items():
        app.command(name, cls=_Command)(function)


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one. Typer would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        options = [option for option in given if isinstance(option, TyperOption)]
        for option in options:
            takes_one = not (option.multiple or option.is_flag or option.count)
            if takes_one and options.count(option) > 1 and not ctx.resilient_parsing:
                raise InputError(
                    f"{option.opts[0]} is given more than once, and takes one value.",
                    fix="Give it once, or run the command for each value.",
                )
        return super().parse_args(ctx, args)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Imports and inventories make many lasting objects, which Python would scan over and over.
    gc.set_threshold(100_000)
    proxies.spell_out_socks()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that lacks a letter.
    # Stopping a job then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # What follows `--` is a container's command.
    own = list(takewhile(lambda word: word != "--", arguments))
    try:
        words = [word for word in own if word != "--debug"] + arguments[len(own) :]
        make_app()(words, prog_name="cubake")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("\nStopped. Run the command again to go on; nothing is lost.", file=sys.stderr)
        raise
    except Exception as error:
        if "--debug" in own:
            raise
        failure = as_cubake_error(error) or CubakeError(
            f"cubake did not expect this: {type(error).__name__}: {error}",
            fix="Run the command again with --debug, and report the traceback.",
        )
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_code)


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"cubake {version('cubake')}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback on failure.")] = False,
) -> None:
    """Both options act before any command. `main` takes --debug from anywhere on the line."""
