"""`cubake audit`."""

from typing import Annotated

import typer

from cubake.cli.arguments import catalog, names_of, store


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
    from cubake.errors import FailedError
    from cubake.pipeline.audit import audit_target

    folders = library_path or ()
    if not audit_target(
        target, board or (), catalog(), store(), library_path=folders, as_json=as_json
    ):
        raise typer.Exit(FailedError.exit_code)
