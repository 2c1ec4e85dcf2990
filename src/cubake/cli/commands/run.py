"""Defines the command `run`."""

import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import ImageOrReference, names_of, workspace

Words = list[str] | None


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    image: ImageOrReference,
    command: Annotated[
        Words, typer.Argument(metavar="[-- COMMAND]", help="By default, the image's own.")
    ] = None,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the `docker run` line, and run nothing.")
    ] = False,
    board: Annotated[
        str | None,
        typer.Option(help="Take this machine to be that board.", autocompletion=names_of("board")),
    ] = None,
    models: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="CUBAKE_MODELS", help="A folder of models to mount."),
    ] = None,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to publish the image's ports.")
    ] = "127.0.0.1",
    no_ports: Annotated[
        bool, typer.Option("--no-ports", help="Publish none of the image's ports.")
    ] = False,
    docker: Annotated[
        Words, typer.Option(metavar="FLAGS", help='More flags for Docker, as "-e A=b -p 80:8000".')
    ] = None,
) -> None:
    """Start a container of an image, with the flags that this board needs."""
    from cubake.image.run import RunRequest, run_line

    request = RunRequest(
        command or (),
        board=board,
        models=models,
        listen=None if no_ports else listen,
        flags=docker or (),
        terminal=os.isatty(0) and os.isatty(1),
        only_print=only_print,
    )
    line = run_line(image, request, workspace())
    if only_print:
        print(shlex.join(line))
        return
    # Docker takes our place, and so gets the terminal and the signals, and gives the exit code.
    sys.stderr.flush()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(line[0], line)
