"""Defines the command `audit`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import AsJson, CpuOnly, names_of, or_only_image
from cubake.cli.endings import FinishedJson, Unfavourable


def audit(
    target: Annotated[
        str | None,
        typer.Argument(
            help="An image's name, a Docker image, an image archive, a tar, a wheel, a folder, "
            "one binary, or pypi:NAME==VERSION. By default, the project's only image.",
            metavar="TARGET",
        ),
    ] = None,
    board: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The board to audit for. By default, the one that TARGET was built for, or else "
            "every board.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    library_path: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIR",
            help="A folder of TARGET that will be first on LD_LIBRARY_PATH.",
        ),
    ] = None,
    requirement: Annotated[
        list[Path] | None,
        typer.Option(
            "--requirement",
            "-r",
            metavar="FILE",
            help="In place of TARGET, resolve these requirements and audit their wheels together.",
        ),
    ] = None,
    newest: Annotated[
        bool,
        typer.Option(
            "--newest",
            help="For pypi:NAME, find the newest release that runs on the board.",
        ),
    ] = False,
    python: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="The Python for -r or pypi:NAME. By default, the board's.",
        ),
    ] = None,
    cpu_only: CpuOnly = None,
    as_json: AsJson = False,
) -> object:
    """Inspect binaries for faults that would stop them on a board.

    `--verbose` prints every finding.

    $ cubake audit pypi:xgboost --board thor --newest
    """
    from cubake import api, terminal
    from cubake.commands.audit import audit_json, print_audit

    advice = "Give a TARGET, or -r FILE. A TARGET may be a wheel, a folder or a Docker image."
    result = api.audit(
        target if requirement else or_only_image(target, first_advice=advice),
        boards=board or (),
        requirements=requirement or (),
        newest=newest,
        python=python,
        cpu_only=cpu_only or (),
        library_path=library_path or (),
        progress=terminal.show,
    )
    if not as_json:
        print_audit(result)
    document = FinishedJson(audit_json(result))
    if not result.passed:
        raise Unfavourable(document)
    return document
