"""Defines the commands `list` and `show`."""

from typing import Annotated

import typer

from cubake.cli.arguments import catalog, names_of, workspace


def register(app: typer.Typer) -> None:
    app.command("list")(list_all)
    app.command()(show)


def list_all() -> None:
    """List the images, boards and recipes."""
    from cubake.commands import browse

    browse.print_all(catalog())


def show(
    name: Annotated[
        str,
        typer.Argument(
            help="An image, board or recipe. If several share the name, write board/thor.",
            autocompletion=names_of("image", "board", "recipe"),
        ),
    ],
    board: Annotated[
        str | None,
        typer.Option(
            "--board", help="The board to resolve a recipe for.", autocompletion=names_of("board")
        ),
    ] = None,
    keys: Annotated[
        bool,
        typer.Option("--keys", help="Print the cache key of each of an image's layers, as JSON."),
    ] = False,
) -> None:
    """Print one image, board or recipe, resolved, as YAML."""
    if keys:
        from cubake.image.identity import keys_json

        print(keys_json(workspace(), name.removeprefix("image/")))
    else:
        from cubake.commands import browse

        print(browse.describe(catalog(), name, board), end="")
