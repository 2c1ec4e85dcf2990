"""Defines the command `deploy`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cubake.cli.arguments import ImageArgument, workspace


def register(app: typer.Typer) -> None:
    app.command()(deploy)


def deploy(
    image: ImageArgument,
    more_hosts: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ssh://HOST ...", help="The boards, as ssh://[USER@]HOST[:PORT]."),
    ] = None,
    release: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A release to send, in place of the last build."),
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="A cosign public key that must verify that release.")
    ] = None,
    output: Annotated[
        Literal["image", "bundle"] | None,
        typer.Option("--as", help="By default the image, or the bundle where there is no Docker."),
    ] = None,
    home: Annotated[
        str,
        typer.Option(
            metavar="DIR",
            help="cubake's folder on the board. By default, CUBAKE_HOME there, or "
            "~/.local/share/cubake.",
        ),
    ] = "",
    sudo: Annotated[
        bool, typer.Option("--sudo", help="Work as root there. sudo must need no password.")
    ] = False,
    ssh_config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="A config file, as for `ssh -F`."
        ),
    ] = None,
    models: Annotated[
        str, typer.Option(metavar="DIR", help="For a bundle: the board's folder of models.")
    ] = "",
    no_systemd: Annotated[
        bool, typer.Option("--no-systemd", help="For a bundle: start the services directly.")
    ] = False,
    replace: Annotated[
        list[str] | None,
        typer.Option(metavar="UNIT", help="For a bundle: stop and remove this unit of yours."),
    ] = None,
    compat: Annotated[
        str,
        typer.Option(metavar="FILE", help="For a bundle: NVIDIA's compat package, on the board."),
    ] = "",
    any_board: Annotated[
        bool,
        typer.Option("--any-board", help="For a bundle: install it although it is another board."),
    ] = False,
    allow_no_gpu: Annotated[
        bool,
        typer.Option("--allow-no-gpu", help="Accept a host on which the GPU checks cannot run."),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every finding of the audit.")
    ] = False,
) -> None:
    """Send an image or bundle to boards over SSH, run its GPU checks there, and keep receipts."""
    from cubake.commands.deploy import deploy
    from cubake.deploy.plan import DeployRequest

    values = [
        ("models", models),
        ("compat", compat),
        *(("replace", unit) for unit in replace or ()),
    ]
    flags = [f"--{flag}={value}" for flag, value in values if value]
    switches = {"--no-systemd": no_systemd, "--any-board": any_board}
    flags += [flag for flag, is_given in switches.items() if is_given]
    request = DeployRequest(
        to=[*(to or ()), *(more_hosts or ())],
        release=release,
        key=key,
        output=output,
        home=home,
        install_flags=flags,
        sudo=sudo,
        ssh_config=ssh_config,
        verbose=verbose,
        allow_no_gpu=allow_no_gpu,
    )
    deploy(workspace(), image, request)
