"""Defines the command `audit`."""

from typing import Annotated

import typer

from cubake.cli.arguments import names_of


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    target: Annotated[
        str,
        typer.Argument(
            help="An image's name, a Docker image, an image archive, a tar, a wheel, a folder, "
            "one binary, or pypi:NAME==VERSION.",
            metavar="TARGET",
        ),
    ],
    board: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="May be repeated. By default an image's own board, or else a table of all.",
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
) -> None:
    """Tell from the binaries whether TARGET will run on a board's GPU."""
    from cubake import api, terminal
    from cubake.pipeline.audit import print_audit

    result = api.audit(
        target, boards=board or (), library_path=library_path or (), progress=terminal.show
    )
    print_audit(result, as_json=as_json)
    if not result.passed:
        raise typer.Exit(api.FailedError.exit_code)
