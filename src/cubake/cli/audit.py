"""Defines the command `audit`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import names_of


def audit(
    target: Annotated[
        str | None,
        typer.Argument(
            help="An image's name, a Docker image, an image archive, a tar, a wheel, a folder, "
            "one binary, or pypi:NAME==VERSION.",
            metavar="TARGET",
        ),
    ] = None,
    board: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A board to audit for; may be repeated. By default, the board that an image "
            "was built for, or else all boards in a table.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    library_path: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FOLDER",
            help="A folder of the target that will be first on LD_LIBRARY_PATH. May be repeated.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    requirement: Annotated[
        list[Path] | None,
        typer.Option(
            "--requirement",
            "-r",
            metavar="FILE",
            help="Instead of TARGET: resolve this requirements file for the board, and audit its "
            "wheels as one installation. May be repeated.",
        ),
    ] = None,
    newest: Annotated[
        bool,
        typer.Option(
            "--newest",
            help="For pypi:NAME: find the newest release that runs on the board, and say why each "
            "newer one does not.",
        ),
    ] = False,
    python: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="The Python that -r or pypi:NAME is for. By default the board's.",
        ),
    ] = None,
    cpu_only: Annotated[
        list[str] | None,
        typer.Option(metavar="PACKAGE", help="For -r: a GPU package that may run on the CPU."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every finding, note and path.")
    ] = False,
) -> None:
    """Tell from the binaries whether TARGET will run on a board's GPU."""
    from cubake import api, terminal
    from cubake.commands.audit import print_audit

    result = api.audit(
        target,
        boards=board or (),
        requirements=requirement or (),
        newest=newest,
        python=python,
        cpu_only=cpu_only or (),
        library_path=library_path or (),
        progress=terminal.show,
    )
    print_audit(result, as_json=as_json, verbose=verbose)
    if not result.passed:
        raise typer.Exit(api.FailedError.exit_code)
