"""Defines the command `new`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import catalog, names_of

NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="Lower-case letters, digits and -.")
]


def register(app: typer.Typer) -> None:
    new = typer.Typer(help="Write a starter recipe or image.", no_args_is_help=True)
    new.command()(recipe)
    new.command()(image)
    app.add_typer(new, name="new")


def recipe(
    name: NameArgument,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder of a CUDA project. By default it is NAME, which is created with a "
            "small example if it does not exist.",
        ),
    ] = None,
    supplier: Annotated[str, typer.Option(help="Who makes it, for the SBOM.")] = "NOASSERTION",
    license: Annotated[str, typer.Option(metavar="SPDX", help="Its licence.")] = "NOASSERTION",
) -> None:
    """Write recipes/NAME.yaml for a project that builds with CMake, make or plain nvcc."""
    from cubake.spec.starters import new_recipe

    new_recipe(catalog(), name, source=source, supplier=supplier, license=license)


def image(
    name: NameArgument,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The board that the image is for. The default is that of --extends, or thor.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECIPE",
            help="A recipe to put in the image; may be repeated.",
            autocompletion=names_of("recipe"),
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The folder of your app, with a requirements.txt or pyproject.toml."
        ),
    ] = None,
    extends: Annotated[
        str | None,
        typer.Option(
            metavar="IMAGE", help="The image to put your app on.", autocompletion=names_of("image")
        ),
    ] = None,
) -> None:
    """Write images/NAME/image.yaml, for recipes or for a Python app."""
    from cubake.spec.starters import new_image

    first, *further = (
        catalog().image(extends).board_names if extends and not board else [board or "thor"]
    )
    new_image(
        catalog(),
        name,
        board=first,
        layers=layer or (),
        source=source,
        extends=extends,
        further_boards=further,
    )
