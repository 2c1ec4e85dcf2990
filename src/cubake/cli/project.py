"""Defines the commands on a project's YAML files: `list`, `show` and `new`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import AsJson, CpuOnly, catalog, names_of, workspace

NameArgument = Annotated[
    str,
    typer.Argument(metavar="NAME", help="Its name, in lower-case letters, digits and hyphens."),
]


def list_all(as_json: AsJson = False) -> object:
    """List the images, boards and recipes.

    $ cubake list
    """
    from cubake.commands import browse

    found = browse.list_all(catalog())
    if not as_json:
        browse.print_list(found)
    return found


def show(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="An image, board or recipe. If several share the name, write board/thor.",
            autocompletion=names_of("image", "board", "recipe"),
        ),
    ],
    board: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The board to resolve a recipe for.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    keys: Annotated[
        bool,
        typer.Option("--keys", help="Print the key of each layer of an image, as JSON."),
    ] = False,
    as_json: AsJson = False,
) -> object:
    """Print an image, board or recipe as YAML, with everything filled in.

    $ cubake show llama-cpp --board gb10
    """
    if keys:
        from cubake.image.identity import layer_keys

        layers = layer_keys(workspace(), name.removeprefix("image/"))
        if not as_json:
            print(json.dumps(layers, indent=1, sort_keys=True))
        return {"layers": layers}
    from cubake.commands import browse

    found = browse.describe(catalog(), name, board)
    if not as_json:
        print(browse.as_yaml(catalog(), name, found), end="")
    return found


def new() -> None:
    """Write a starter image or recipe for your own project.

    $ cubake new image my-app --source app --board thor
    """


def new_recipe(
    name: NameArgument,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The project's folder. By default, NAME, where an example is written if the "
            "folder is missing.",
        ),
    ] = None,
    supplier: Annotated[
        str, typer.Option(metavar="NAME", help="Who makes the project, for the SBOM.")
    ] = "NOASSERTION",
    license: Annotated[
        str, typer.Option(metavar="SPDX", help="The project's licence.")
    ] = "NOASSERTION",
) -> None:
    """Write recipes/NAME.yaml for a CMake, make or plain nvcc project.

    $ cubake new recipe my-kernels --source kernels
    """
    from cubake.spec import starters

    starters.new_recipe(catalog(), name, source=source, supplier=supplier, license=license)


def new_image(
    name: NameArgument,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The image's board. By default, the board of --extends, or thor.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECIPE",
            help="A recipe to put in the image.",
            autocompletion=names_of("recipe"),
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Your app's folder, with a Python project or a requirements.txt."
        ),
    ] = None,
    extra: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An extra of your app."),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A dependency group of your app."),
    ] = None,
    cpu_only: CpuOnly = None,
    python: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Your app's Python. By default, one that fits."),
    ] = None,
    extends: Annotated[
        str | None,
        typer.Option(
            metavar="IMAGE",
            help="The image to build on. By default, your app's needs decide.",
            autocompletion=names_of("image"),
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/NAME",
            help="A Hugging Face model for the image's server to serve.",
        ),
    ] = None,
    no_resolve: Annotated[
        bool,
        typer.Option(
            "--no-resolve", help="Ask no package index, and so choose no recipes or fixes."
        ),
    ] = False,
) -> None:
    """Write images/NAME/image.yaml for a Python app, recipes or a model.

    $ cubake new image my-app --source app --board thor
    """
    from cubake.image.new import starter

    asked = starter.NewImage(
        name,
        board=board,
        layers=layer or (),
        source=source,
        extends=extends,
        extras=extra or (),
        groups=group or (),
        cpu_only=cpu_only or (),
        python=python,
        resolve=not no_resolve,
        model=model,
    )
    starter.new_image(workspace(), asked)
