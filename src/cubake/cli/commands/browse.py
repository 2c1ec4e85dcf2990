"""list and show."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command("list")(list_all)
    app.command()(show)


def list_all() -> None:
    """List the images, boards and recipes."""
    from cubake.pipeline import browse
    from cubake.spec.catalog import Catalog

    browse.print_all(Catalog(Path.cwd()))


def show(
    name: Annotated[
        str, typer.Argument(help="An image, board or recipe. board/thor picks one kind.")
    ],
    board: Annotated[
        str | None, typer.Option("--board", help="The board to resolve a recipe for.")
    ] = None,
) -> None:
    """Print one image, board or recipe, resolved, as YAML."""
    from cubake.pipeline import browse
    from cubake.spec.catalog import Catalog

    print(browse.describe(Catalog(Path.cwd()), name, board), end="")
