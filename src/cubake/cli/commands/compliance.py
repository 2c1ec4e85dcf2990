"""Defines the commands `sbom` and `diff`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import names_of, workspace

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="An image's name, a Docker image, an image archive, a tar, a wheel, a folder "
        "or one binary.",
    ),
]
BoardName = Annotated[
    str | None,
    typer.Option(
        "--board",
        metavar="NAME",
        help="The board that TARGET is for. By default, the one that it was built for.",
        autocompletion=names_of("board"),
    ),
]


def register(app: typer.Typer) -> None:
    for command in (sbom, diff):
        app.command()(command)


def sbom(
    target: Target,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="The folder to write to. By default, sboms/IMAGE for an image's name, and "
            "otherwise the current folder.",
        ),
    ] = None,
    board: BoardName = None,
    format: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="cyclonedx; or spdx or bsi, to write SPDX 2.3 or the form of BSI TR-03183-2 "
            "as well. May be repeated.",
        ),
    ] = None,
    sha512: Annotated[
        bool,
        typer.Option("--sha512", help="Add each binary's SHA-512. It takes longer."),
    ] = False,
) -> None:
    """Write TARGET's CycloneDX SBOM and its NOTICE.md."""
    from cubake import api, terminal

    api.sbom(
        target,
        output=output,
        board=board,
        format=format or (),
        sha512=sha512,
        progress=terminal.show,
    )


def diff(
    old: Annotated[str, typer.Argument(metavar="A", help="A target, or a CycloneDX JSON file.")],
    new: Annotated[
        str, typer.Argument(metavar="B", help="A second target or file, to compare with A.")
    ],
) -> None:
    """Show the components, versions, licences, GPU targets and sizes that differ."""
    from cubake.commands.compliance import print_diff

    print_diff(old, new, workspace())
