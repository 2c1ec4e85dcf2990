"""Defines the commands `lock`, `outdated`, `fetch`, `render`, `build` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cubake.cli.arguments import (
    Builder,
    ImageArgument,
    ImageOrReference,
    Jobs,
    LayerCaches,
    NoLayerCache,
    Offline,
    Shell,
    cache_places,
    store,
    workspace,
)

if TYPE_CHECKING:
    from cubake.image.build import ImageBuild
    from cubake.results import BuildResult

Locked = Annotated[
    bool, typer.Option("--locked", help="Fail rather than use anything that is not in the lock.")
]
Sources = Annotated[
    list[str] | None,
    typer.Option(
        "--source", metavar="RECIPE=PATH", help="Build RECIPE from this local archive or folder."
    ),
]
Verbose = Annotated[
    bool,
    typer.Option("--verbose", "-v", help="Show every held-back package, in the resolver's words."),
]
CacheOption = list[str] | None


def lock(
    image: ImageArgument,
    update: Annotated[
        bool, typer.Option("--update", help="Take the newest versions that the recipes allow.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="First write the known fixes into image.yaml.")
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Pin every input of an image by hash."""
    from cubake.terminal import verbosely

    with verbosely(verbose):
        if fix:
            from cubake.image.fixes import fix_image

            fix_image(workspace(), image, update=update)
        _image_build(image).lock(update=update)
    print(f"The lock of {image} is current.")


def outdated(image: ImageArgument) -> None:
    """List what has a newer version than the lock's, and what holds each back."""
    from cubake.lock import outdated_inputs
    from cubake.text import printable

    found = outdated_inputs(_image_build(image).locker)
    kinds = {kind: rows for kind, rows in found.items() if rows}
    for kind, rows in kinds.items():
        print(kind, *(f"  {printable(str(row))}" for row in rows), sep="\n")
    if not kinds:
        print(f"The packages of {image} are all at their newest versions.")


def fetch(
    image: ImageArgument,
    locked: Locked = False,
    builder: Builder = None,
    source: Sources = None,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
) -> None:
    """Download all that `build --offline` needs."""
    from cubake.layers import CacheOptions

    caches = CacheOptions(cache_places(layer_cache, no_layer_cache))
    _image_build(
        image, locked=locked, builder=builder, sources=source or (), layer_cache=caches
    ).fetch()
    print(f"The store has every input of {image}.")


def render(
    image: ImageArgument,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if it is stale.")
    ] = False,
) -> None:
    """Write an image's Dockerfile."""
    from cubake.stage.dockerfile import write_dockerfile

    build = _image_build(image)
    write_dockerfile(build.workspace.catalog, build.stack, check=check)
    print(f"The Dockerfile of {image} is current.")


def build(
    image: ImageArgument,
    jobs: Jobs = None,
    locked: Locked = False,
    offline: Offline = False,
    builder: Builder = None,
    source: Sources = None,
    cache_from: Annotated[CacheOption, typer.Option(help="A BuildKit cache to read.")] = None,
    cache_to: Annotated[CacheOption, typer.Option(help="A BuildKit cache to write.")] = None,
    shell: Shell = False,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
    strict_cache: Annotated[
        bool,
        typer.Option("--strict-cache", help="Fail on a bad cache entry, instead of compiling."),
    ] = False,
    verify_cache: Annotated[
        bool,
        typer.Option(
            "--verify-cache", help="Make the cached layers anyway, and compare the bytes."
        ),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Fetch, build and audit an image, and tag it cubake/IMAGE."""
    from cubake.image.unchanged import build_unless_unchanged

    def run() -> "BuildResult":
        from cubake import api, terminal
        from cubake.sources import parse_replacement

        with terminal.verbosely(verbose):
            return api.build(
                image,
                jobs=jobs,
                locked=locked,
                offline=offline,
                builder=builder,
                sources=dict(map(parse_replacement, source or ())),
                cache_from=cache_from or (),
                cache_to=cache_to or (),
                shell=shell,
                layer_cache=cache_places(layer_cache, no_layer_cache),
                strict_cache=strict_cache,
                verify_cache=verify_cache,
                progress=terminal.show,
            )

    if builder or source or verify_cache:
        run()
    else:
        options = [locked, offline, layer_cache, no_layer_cache, strict_cache]
        build_unless_unchanged(image, options, Path.cwd(), store(), run)


def check(
    image: ImageOrReference,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="With a reference, the receipt's file.")
    ] = None,
) -> None:
    """Run the checks of a built image, or those that an image in Docker carries."""
    from cubake import api, terminal

    api.check(image, output=output, progress=terminal.show)


def _image_build(image: str, **options: Any) -> "ImageBuild":
    from cubake.image.build import ImageBuild

    return ImageBuild(workspace(), image, **options)
