"""Defines the commands that look after this machine: `setup`, `doctor` and `cache`."""

from typing import Annotated

import typer

from cubake.cli.arguments import AsJson, Builder, Jobs, Public, names_of, workspace


def cache() -> None:
    """Show or prune what cubake has stored, or fill a shared cache.

    $ cubake cache prune --dry-run
    """


def cache_show(as_json: AsJson = False) -> object:
    """Show how much space cubake takes, in the store and in Docker.

    $ cubake cache show
    """
    from cubake.image import pruning

    return pruning.show(workspace())


def cache_prune(
    everything: Annotated[
        bool,
        typer.Option("--all", help="Also remove builds, downloads, images and the compiler cache."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what would be removed.")
    ] = False,
) -> None:
    """Remove the stored files that no current build or lock needs.

    $ cubake cache prune
    """
    from cubake.image import pruning

    pruning.prune(workspace(), everything=everything, dry_run=dry_run)


def cache_push(
    image: Annotated[
        str,
        typer.Argument(
            metavar="IMAGE", help="A name from `cubake list`.", autocompletion=names_of("image")
        ),
    ],
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PLACE",
            help="A folder, hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO. By default, the "
            "first of `layer_cache.places` in cubake.yaml.",
        ),
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Sign with this cosign private key. A folder needs none."),
    ] = None,
    compiler_cache: Annotated[
        bool,
        typer.Option("--compiler-cache", help="Also send the image's part of the compiler cache."),
    ] = False,
    public: Public = False,
    builder: Builder = None,
    jobs: Jobs = None,
) -> None:
    """Send the costly layers of an image's last build to a shared cache.

    $ cubake cache push my-app --to /mnt/team/cubake
    """
    from cubake.commands import publish as steps
    from cubake.image.cache_push import PushOptions

    options = PushOptions(to or (), key, compiler_cache, public, builder, jobs)
    steps.cache_push(workspace(), image, options)


def setup(
    for_tests: Annotated[bool, typer.Option("--for-tests", hidden=True)] = False,
    for_slow_tests: Annotated[bool, typer.Option("--for-slow-tests", hidden=True)] = False,
) -> None:
    """Install and start what this machine lacks for a build.

    $ cubake setup
    """
    from cubake.host import setup

    # The hidden options add what cubake's own tests need, and a browser for the slow ones.
    setup.setup(for_tests=for_tests or for_slow_tests, browser=for_slow_tests)


def doctor(as_json: AsJson = False) -> object:
    """Report whether this machine can build images and run them.

    $ cubake doctor
    """
    from cubake.commands.doctor import doctor

    return doctor()
