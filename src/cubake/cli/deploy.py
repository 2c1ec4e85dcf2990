"""Defines the commands that put an image to use: `deploy` and `run`."""

import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from cubake.cli.arguments import (
    AsJson,
    ImageArgument,
    ImageOrReference,
    VerifyingKey,
    Watch,
    names_of,
    or_only_image,
    require_one_result,
    workspace,
)
from cubake.cli.parser import AFTER_DASHES

_Listen = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Publish the ports here. By default, 127.0.0.1."),
]
_NoPorts = Annotated[bool, typer.Option("--no-ports", help="Publish none of the image's ports.")]
_DockerFlags = Annotated[
    list[str] | None,
    typer.Option(metavar="FLAGS", help='More flags for `docker run`, such as `"-e A=b"`.'),
]


def deploy(
    image: ImageArgument = None,
    more_hosts: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="ssh://HOST", help="The boards, each as ssh://[USER@]HOST[:PORT]."),
    ] = None,
    start: Annotated[
        bool,
        typer.Option(
            "--start", help="Replace the running container. If the new one is unhealthy, go back."
        ),
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Then follow the container's log.")
    ] = False,
    command: Annotated[
        str, typer.Option(metavar="WORDS", help="Start this in place of the image's command.")
    ] = "",
    listen: _Listen = None,
    no_ports: _NoPorts = False,
    docker: _DockerFlags = None,
    release: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Send this release in place of the last build."),
    ] = None,
    key: VerifyingKey = None,
    output: Annotated[
        Literal["image", "bundle"] | None,
        typer.Option(
            "--as",
            metavar="image|bundle",
            help="What to send. By default, the image if the board has Docker.",
        ),
    ] = None,
    home: Annotated[
        str,
        typer.Option(
            metavar="DIR",
            help="cubake's folder on the board. By default, the board's CUBAKE_HOME, or "
            "~/.local/share/cubake.",
        ),
    ] = "",
    sudo: Annotated[
        bool, typer.Option("--sudo", help="Work as root on the board; sudo must need no password.")
    ] = False,
    ssh_config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Use this file, as `ssh -F` does."
        ),
    ] = None,
    models: Annotated[str, typer.Option(metavar="DIR", help="The board's folder of models.")] = "",
    no_systemd: Annotated[
        bool, typer.Option("--no-systemd", help="Start a bundle's services without systemd.")
    ] = False,
    replace: Annotated[
        list[str] | None,
        typer.Option(
            metavar="UNIT", help="Stop and remove this systemd unit, which a bundle replaces."
        ),
    ] = None,
    compat: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="For a bundle, the board's copy of NVIDIA's compat package."
        ),
    ] = "",
    any_board: Annotated[
        bool,
        typer.Option("--any-board", help="Install a bundle that was built for another board."),
    ] = False,
    allow_no_gpu: Annotated[
        bool,
        typer.Option("--allow-no-gpu", help="Accept a host on which the GPU checks cannot run."),
    ] = False,
    watch: Watch = False,
    as_json: AsJson = False,
) -> object:
    """Send an image or a bundle to boards over SSH, and check it there.

    $ cubake deploy my-app --to ssh://thor.local --start
    """
    from cubake.commands.deploy import deploy
    from cubake.deploy.plan import DeployRequest
    from cubake.deploy.start import StartRequest
    from cubake.errors import InputError
    from cubake.spec.launch import OwnersChoices, split_words

    require_one_result(watch, as_json)
    hosts = [*(to or ()), *(more_hosts or ())]
    if image and image.startswith("ssh://"):
        # With no IMAGE, the parser takes the second host of --to for it.
        hosts.insert(len(to or ()), image)
        image = None
    choices = OwnersChoices.read(
        split_words("--command", command),
        listen=listen,
        no_ports=no_ports,
        models=Path(models) if models else None,
        docker=docker or (),
    )
    if not start and any((follow, command, listen, no_ports, docker)):
        raise InputError(
            "--follow, --command, --listen, --no-ports and --docker are for a container.",
            fix="Add --start.",
        )
    values = [
        ("models", models),
        ("compat", compat),
        *(("replace", unit) for unit in replace or ()),
    ]
    flags = [f"--{flag}={value}" for flag, value in values if value]
    switches = {"--no-systemd": no_systemd, "--any-board": any_board}
    flags += [flag for flag, is_given in switches.items() if is_given]
    request = DeployRequest(
        to=hosts,
        release=release,
        key=key,
        output=output,
        home=home,
        install_flags=flags,
        sudo=sudo,
        ssh_config=ssh_config,
        allow_no_gpu=allow_no_gpu,
        start=StartRequest(choices, follow) if start else None,
    )
    if watch:
        from cubake.commands.watch import watch_and_deploy

        watch_and_deploy(workspace(), or_only_image(image), request)
    return deploy(workspace(), or_only_image(image), request)


def run(
    context: typer.Context,
    image: ImageOrReference = None,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="What to run. By default, the image's command."),
    ] = None,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the `docker run` line, and run nothing.")
    ] = False,
    compose: Annotated[
        bool, typer.Option("--compose", help="Print a Compose file, and run nothing.")
    ] = False,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Treat this machine as that board.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    models: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            envvar="CUBAKE_MODELS",
            help="Mount this folder of models. By default, CUBAKE_MODELS.",
        ),
    ] = None,
    listen: _Listen = None,
    no_ports: _NoPorts = False,
    docker: _DockerFlags = None,
    watch: Watch = False,
) -> None:
    """Start a container of an image, with the flags that the board needs.

    $ cubake run my-app -- python3 train.py
    """
    from cubake import process
    from cubake.image.run import RunRequest, compose_file, run_line
    from cubake.spec.launch import OwnersChoices

    after_dashes = context.meta[AFTER_DASHES]
    if [image, *(command or ())] == after_dashes:
        # With no IMAGE, the parser takes the command's first word for it.
        image, command = None, after_dashes
    image = or_only_image(image)
    choices = OwnersChoices.read(
        command or (),
        listen=listen,
        no_ports=no_ports,
        models=models and models.resolve(),
        docker=docker or (),
    )
    terminal = os.isatty(0) and os.isatty(1)
    request = RunRequest(choices, board, terminal=terminal, only_print=only_print or compose)
    if watch:
        from cubake.commands.watch import watch_and_run

        # Closing the terminal then removes the container too, unless `nohup` says otherwise.
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        watch_and_run(workspace(), image, request)
    if compose:
        print(compose_file(image, request, workspace()), end="")
        return
    line = run_line(image, request, workspace())
    if only_print:
        print(shlex.join(line))
        return
    # Docker takes our place, and so gets the terminal and the signals, and gives the exit code.
    process.announce(line)
    sys.stderr.flush()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(line[0], line)
