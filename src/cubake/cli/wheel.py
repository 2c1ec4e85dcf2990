"""Defines the command `wheel`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cubake.cli.arguments import (
    AsJson,
    Builder,
    Jobs,
    LayerCaches,
    NoLayerCache,
    Offline,
    Shell,
    cache_places,
    names_of,
)
from cubake.errors import CubakeError, InputError
from cubake.text import listed

Repeated = list[str] | None


def wheel(
    source: Annotated[
        str | None,
        typer.Argument(metavar="SOURCE", help="A project's folder, an sdist, or pypi:NAME."),
    ] = None,
    *,
    requirements: Annotated[
        Repeated,
        typer.Option(
            "--requirements",
            "-r",
            metavar="FILE",
            help="In place of SOURCE, build the wheels that these requirements lack, as an index.",
        ),
    ] = None,
    board: Annotated[
        list[str],
        typer.Option(
            "--board",
            metavar="NAME",
            help="The board. Several boards must share one CPU.",
            autocompletion=names_of("board"),
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder to write. By default, dist, or dist/index with -r.",
        ),
    ] = None,
    python: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="The Python to build for. By default, the base's."),
    ] = None,
    torch: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The torch to build against.")
    ] = None,
    requires: Annotated[
        Repeated,
        typer.Option("--with", metavar="REQUIREMENT", help="Add or replace a build requirement."),
    ] = None,
    env: Annotated[
        Repeated,
        typer.Option("--env", "-e", metavar="NAME=VALUE", help="Set a variable of the build."),
    ] = None,
    config_settings: Annotated[
        Repeated,
        typer.Option(
            "--config-setting",
            "-C",
            metavar="KEY=VALUE",
            help="Pass a setting to the build back end.",
        ),
    ] = None,
    patches: Annotated[
        Repeated,
        typer.Option("--patch", metavar="PATH", help="Apply this patch, or folder of patches."),
    ] = None,
    apt: Annotated[
        Repeated,
        typer.Option(metavar="PACKAGE", help="Install this Debian package for the compile."),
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
        Path | None,
        typer.Option(metavar="FILE", help="Take every input from the lock of an earlier build."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Take the newest build requirements.")
    ] = False,
    offline: Offline = False,
    jobs: Jobs = None,
    memory_per_job: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The memory that one job needs. By default, 3GB."),
    ] = None,
    builder: Builder = None,
    shell: Shell = False,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
    as_json: AsJson = False,
) -> object:
    """Cross-compile a Python wheel for a board, then audit and import it.

    $ cubake wheel pypi:causal-conv1d --board thor
    """
    from cubake import api, terminal

    options: dict[str, Any] = {
        "board": board,
        "python": python,
        "torch": torch,
        "requires": requires or (),
        "env": {name: values[-1] for name, values in _pairs("--env", env).items()},
        "config_settings": {
            key: values if len(values) > 1 else values[0]
            for key, values in _pairs("-C", config_settings).items()
        },
        "apt": apt or (),
        "cuda": cuda,
        "gpu_code": not no_gpu_code,
        "run_import": not no_import,
        "update": update,
        "jobs": jobs,
        "memory_per_job": memory_per_job,
        "builder": builder,
        "shell": shell,
        "layer_cache": cache_places(layer_cache, no_layer_cache),
        "progress": terminal.show,
    } | ({"output": output} if output else {})
    if source is not None and not requirements:
        return api.wheel(source, patches=patches or (), lock=lock, offline=offline, **options)
    if source is not None or not requirements:
        raise InputError("Name one thing to build.", fix="Give either a SOURCE, or -r FILE.")
    for flag, value in {"--patch": patches, "--lock": lock, "--offline": offline}.items():
        if value:
            raise InputError(f"{flag} is for one project, and not for -r.", fix="Leave it out.")
    index = api.wheel_index(requirements, **options)
    if failed := {f"{one.name} for {one.board}": one.error for one in index.wheels if one.error}:
        fix = "Fix that, and run the command again: it builds only what is missing."
        error = CubakeError(f"There is no wheel of {listed(failed)}.", fix=fix, result=index)
        error.exit_code = min(failure.exit_code for failure in failed.values())
        raise error
    return index


def _pairs(flag: str, words: Repeated) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for word in words or ():
        name, sign, value = word.partition("=")
        if not (name and sign):
            raise InputError(f"{flag} {word} gives no value.", fix=f"Write {flag} NAME=VALUE.")
        pairs.setdefault(name, []).append(value)
    return pairs
