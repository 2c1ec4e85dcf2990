"""Defines the command `wheel`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import (
    Jobs,
    LayerCaches,
    NoLayerCache,
    Offline,
    Shell,
    cache_places,
    names_of,
)
from cubake.errors import InputError

Repeated = list[str] | None


def wheel(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A project's folder, an sdist, or pypi:NAME.")
    ],
    board: Annotated[
        list[str],
        typer.Option(
            "--board",
            help="The board. Repeat it for several of one CPU.",
            autocompletion=names_of("board"),
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the wheel, SBOM and lock.")
    ] = Path("dist"),
    python: Annotated[
        str | None, typer.Option(help="The board's Python, such as 3.12. Default: the base's.")
    ] = None,
    torch: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The torch to build against.")
    ] = None,
    requires: Annotated[
        Repeated,
        typer.Option("--with", metavar="REQUIREMENT", help="Add or replace a build requirement."),
    ] = None,
    env: Annotated[
        Repeated, typer.Option("--env", "-e", metavar="NAME=VALUE", help="A variable of the build.")
    ] = None,
    config_settings: Annotated[
        Repeated,
        typer.Option("--config-setting", "-C", metavar="KEY=VALUE", help="A back end's setting."),
    ] = None,
    patches: Annotated[
        Repeated, typer.Option("--patch", metavar="PATH", help="A patch, or a folder of them.")
    ] = None,
    apt: Annotated[
        Repeated, typer.Option(metavar="PACKAGE", help="A Debian package for the builder.")
    ] = None,
    cuda: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The CUDA 13 release to compile with.")
    ] = None,
    no_gpu_code: Annotated[
        bool, typer.Option("--no-gpu-code", help="Accept a wheel that has no GPU code.")
    ] = False,
    no_import: Annotated[
        bool, typer.Option("--no-import", help="Do not install and import the wheel.")
    ] = False,
    lock: Annotated[
        Path | None, typer.Option(help="Take every input from the lock of an earlier build.")
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Take the newest build requirements.")
    ] = False,
    offline: Offline = False,
    jobs: Jobs = None,
    memory_per_job: Annotated[
        str | None, typer.Option(metavar="SIZE", help="What one job needs. Default: 3GB.")
    ] = None,
    builder: Annotated[str | None, typer.Option(help="A buildx builder to compile on.")] = None,
    shell: Shell = False,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
) -> None:
    """Cross-build, audit and import one Python wheel for a board."""
    from cubake import api, terminal

    api.wheel(
        source,
        board=board,
        output=output,
        python=python,
        torch=torch,
        requires=requires or (),
        env={name: values[-1] for name, values in _pairs("--env", env).items()},
        config_settings={
            key: values if len(values) > 1 else values[0]
            for key, values in _pairs("-C", config_settings).items()
        },
        patches=patches or (),
        apt=apt or (),
        cuda=cuda,
        gpu_code=not no_gpu_code,
        run_import=not no_import,
        lock=lock,
        update=update,
        offline=offline,
        jobs=jobs,
        memory_per_job=memory_per_job,
        builder=builder,
        shell=shell,
        layer_cache=cache_places(layer_cache, no_layer_cache),
        progress=terminal.show,
    )


def _pairs(flag: str, words: Repeated) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for word in words or ():
        name, sign, value = word.partition("=")
        if not (name and sign):
            raise InputError(f"{flag} {word} gives no value.", fix=f"Write {flag} NAME=VALUE.")
        pairs.setdefault(name, []).append(value)
    return pairs
