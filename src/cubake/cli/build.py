"""Defines the commands `lock`, `outdated`, `fetch`, `render`, `build` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cubake.cli.arguments import (
    AsJson,
    Builder,
    ImageArgument,
    ImageOrReference,
    Jobs,
    LayerCaches,
    NoLayerCache,
    Offline,
    Shell,
    Watch,
    cache_places,
    catalog,
    or_only_image,
    require_one_result,
    store,
    workspace,
)

if TYPE_CHECKING:
    from cubake.image.build import ImageBuild
    from cubake.results import BuildResult

Locked = Annotated[bool, typer.Option("--locked", help="Fail if the lock would have to change.")]
Sources = Annotated[
    list[str] | None,
    typer.Option(
        "--source", metavar="RECIPE=PATH", help="Build RECIPE from this local archive or folder."
    ),
]


def lock(
    image: ImageArgument = None,
    update: Annotated[
        bool, typer.Option("--update", help="Take the newest versions that the recipes allow.")
    ] = False,
    fix: Annotated[
        bool, typer.Option("--fix", help="First write the known fixes into image.yaml.")
    ] = False,
) -> None:
    """Pin every input of an image by its hash, in lock.yaml.

    $ cubake lock my-app --update
    """
    image = or_only_image(image)
    if fix:
        from cubake.image.fixes import fix_image

        fix_image(workspace(), image, update=update)
    _image_build(image).lock(update=update)
    print(f"The lock of {image} is current.")


def outdated(image: ImageArgument = None, as_json: AsJson = False) -> object:
    """List the locked inputs that have newer versions.

    $ cubake outdated my-app
    """
    from cubake.commands.outdated import outdated

    return outdated(workspace(), or_only_image(image))


def fetch(
    image: ImageArgument = None,
    locked: Locked = False,
    builder: Builder = None,
    source: Sources = None,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
) -> None:
    """Download everything that `build --offline` needs.

    $ cubake fetch my-app
    """
    from cubake.layers import CacheOptions

    image = or_only_image(image)
    caches = CacheOptions(cache_places(layer_cache, no_layer_cache))
    _image_build(
        image, locked=locked, builder=builder, sources=source or (), layer_cache=caches
    ).fetch()
    print(f"The store has every input of {image}.")


def render(
    image: ImageArgument = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if the Dockerfile is stale.")
    ] = False,
) -> None:
    """Write an image's Dockerfile, for you to read.

    $ cubake render my-app
    """
    from cubake.stage.dockerfile import write_dockerfile

    image = or_only_image(image)
    build = _image_build(image)
    write_dockerfile(build.workspace.catalog, build.stack, check=check)
    print(f"The Dockerfile of {image} is current.")


def build(
    image: ImageArgument = None,
    jobs: Jobs = None,
    locked: Locked = False,
    offline: Offline = False,
    builder: Builder = None,
    source: Sources = None,
    cache_from: Annotated[
        list[str] | None, typer.Option(metavar="CACHE", help="Read this BuildKit cache.")
    ] = None,
    cache_to: Annotated[
        list[str] | None, typer.Option(metavar="CACHE", help="Write this BuildKit cache.")
    ] = None,
    shell: Shell = False,
    layer_cache: LayerCaches = None,
    no_layer_cache: NoLayerCache = False,
    strict_cache: Annotated[
        bool,
        typer.Option(
            "--strict-cache", help="Fail on a bad entry of a shared cache; do not compile."
        ),
    ] = False,
    verify_cache: Annotated[
        bool,
        typer.Option(
            "--verify-cache", help="Build what a shared cache has, and compare the bytes."
        ),
    ] = False,
    watch: Watch = False,
    as_json: AsJson = False,
) -> object:
    """Lock, build and audit an image, and tag it cubake/IMAGE.

    $ cubake build thor-onnx
    """
    from cubake.image.unchanged import build_unless_unchanged

    require_one_result(watch, as_json)
    name = or_only_image(image)

    def run() -> "BuildResult":
        from cubake import api, terminal
        from cubake.sources import parse_replacement

        return api.build(
            name,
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

    if watch:
        from cubake.image import watching

        watching.watch(catalog(), name, run)
    if builder or source or verify_cache:
        return run()
    options = [locked, offline, layer_cache, no_layer_cache, strict_cache]
    return build_unless_unchanged(name, options, Path.cwd(), store(), run)


def check(
    image: ImageOrReference = None,
    only: Annotated[
        str | None,
        typer.Argument(metavar="CHECK", help="Run only this check: NAME or RECIPE/NAME."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also run the checks whose pass is remembered.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="For an image in Docker, write the receipt here."
        ),
    ] = None,
    as_json: AsJson = False,
) -> object:
    """Run an image's checks in its containers.

    $ cubake check my-app
    $ cubake check my-app imports
    """
    from cubake import api, terminal

    name = or_only_image(image)
    return api.check(name, only=only, again=again, output=output, progress=terminal.show)


def _image_build(image: str, **options: Any) -> "ImageBuild":
    from cubake.image.build import ImageBuild

    return ImageBuild(workspace(), image, **options)
