"""Defines the command `cache`."""

from typing import Annotated

import typer

from cubake.cli.arguments import ImageArgument, workspace
from cubake.cli.commands.build import Builder


def register(app: typer.Typer) -> None:
    cache = typer.Typer(help="Show or prune what cubake has stored, or fill a shared cache.")
    cache.callback(invoke_without_command=True)(_show_by_default)
    cache.command()(show)
    cache.command()(prune)
    cache.command()(push)
    app.add_typer(cache, name="cache")


def _show_by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        show()


def show() -> None:
    """List what is in the cache folder and in Docker, and how much of it is unused."""
    from cubake.image import pruning as cache

    cache.show(workspace())


def prune(
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also remove builds, downloads, images and the compiler cache."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be removed.")
    ] = False,
) -> None:
    """Remove the files that neither an image's last build nor a lock needs."""
    from cubake.image import pruning as cache

    cache.prune(workspace(), everything=everything, dry_run=dry_run)


def push(
    image: ImageArgument,
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PLACE",
            help="A folder, hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO. By default, the "
            "first of `layer_cache.places` in cubake.yaml.",
        ),
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="A cosign private key to sign with. A folder needs none.")
    ] = None,
    compiler_cache: Annotated[
        bool,
        typer.Option("--compiler-cache", help="Also send the image's part of the compiler cache."),
    ] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Create a missing hub repository as public.")
    ] = False,
    builder: Builder = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="At most this many compile jobs.")
    ] = None,
) -> None:
    """Send the costly layers of an image's last build to a shared cache."""
    from cubake.commands.publish import cache_push
    from cubake.image.cache_push import PushOptions

    options = PushOptions(to or (), key, compiler_cache, public, builder, jobs)
    cache_push(workspace(), image, options)
