"""Defines the commands `release`, `verify` and `fill`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import ImageArgument, workspace


def register(app: typer.Typer) -> None:
    for command in (release, verify, fill):
        app.command()(command)


def release(
    image: ImageArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            file_okay=False,
            help="The folder to write. By default, dist/IMAGE/VERSION.",
        ),
    ] = None,
    key: Annotated[str | None, typer.Option(help="A cosign private key to sign with.")] = None,
    without_compat: Annotated[
        bool,
        typer.Option(
            "--without-compat", help="Leave out the compat driver; the board downloads it."
        ),
    ] = False,
    thin: Annotated[
        bool,
        typer.Option(
            "--thin", help="Leave out what public downloads give; `pull` makes those layers again."
        ),
    ] = False,
) -> None:
    """Write a built and checked image as one folder, with its evidence and checksums."""
    from cubake import api, terminal

    api.release(
        image,
        output=output,
        key=key,
        without_compat=without_compat,
        thin=thin,
        run_checks=False,
        progress=terminal.show,
    )


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A release's folder.")],
    key: Annotated[str | None, typer.Option(help="The publisher's cosign public key.")] = None,
) -> None:
    """Name each missing, changed or extra file of a release, and check its signature."""
    from cubake.commands.release import verify

    verify(folder, key)


def fill(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A thin release's folder.")],
) -> None:
    """Make the layers that a thin release leaves out, and put them into its folder."""
    from cubake.commands.release import fill

    fill(workspace(), folder)
