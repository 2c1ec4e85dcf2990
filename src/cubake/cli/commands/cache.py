"""Defines the command `cache`."""

from typing import Annotated

import typer

from cubake.cli.arguments import catalog, store


def register(app: typer.Typer) -> None:
    cache = typer.Typer(help="Show or prune what cubake has stored.")
    cache.callback(invoke_without_command=True)(_show_by_default)
    cache.command()(show)
    cache.command()(prune)
    app.add_typer(cache, name="cache")


def _show_by_default(context: typer.Context) -> None:
    if not context.invoked_subcommand:
        show()


def show() -> None:
    """List what is in the cache folder and in Docker, and how much of it is unused."""
    from cubake.build import cache

    cache.show(catalog(), store())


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
    from cubake.build import cache

    cache.prune(catalog(), store(), everything=everything, dry_run=dry_run)
