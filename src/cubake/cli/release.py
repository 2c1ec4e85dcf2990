"""Defines the commands `release`, `verify`, `fill`, `publish` and `pull`."""

from pathlib import Path
from typing import Annotated

import typer

from cubake.cli.arguments import (
    AsJson,
    ImageArgument,
    Public,
    VerifyingKey,
    names_of,
    or_only_image,
    workspace,
)

_PLACES = "hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO"
ReleaseFolder = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="DIR",
        file_okay=False,
        help="The folder to write. By default, dist/IMAGE/VERSION.",
    ),
]


def release(
    image: ImageArgument = None,
    output: ReleaseFolder = None,
    key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Sign with this cosign private key.")
    ] = None,
    without_compat: Annotated[
        bool,
        typer.Option(
            "--without-compat", help="Leave out the compat driver; the board downloads it."
        ),
    ] = False,
    thin: Annotated[
        bool,
        typer.Option(
            "--thin", help="Leave out the layers that `pull` can make from public downloads."
        ),
    ] = False,
    as_json: AsJson = False,
) -> object:
    """Write a built and checked image as one folder, with its evidence.

    $ cubake release my-app --key cosign.key
    """
    from cubake import api, terminal

    return api.release(
        or_only_image(image),
        output=output,
        key=key,
        without_compat=without_compat,
        thin=thin,
        run_checks=False,
        progress=terminal.show,
    )


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A release or a wheel index.")],
    key: VerifyingKey = None,
    as_json: AsJson = False,
) -> object:
    """Check a release's files against its checksums and its signature.

    $ cubake verify my-release --key cosign.pub
    """
    from cubake.commands.release import verify

    return verify(folder, key)


def fill(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A thin release's folder.")],
) -> None:
    """Make the layers that a thin release leaves out.

    $ cubake fill my-release
    """
    from cubake.commands.release import fill

    fill(workspace(), folder)


def publish(
    image: Annotated[
        str,
        typer.Argument(
            metavar="IMAGE",
            help="A name from `cubake list`, or the folder that `wheel -r` wrote.",
            autocompletion=names_of("image"),
        ),
    ],
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DESTINATION", help=f"{_PLACES}. By default, `publish.to` of image.yaml."
        ),
    ] = None,
    release: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The release to send. By default, the last build's, in dist/IMAGE.",
        ),
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Sign a wheel index with this cosign private key."),
    ] = None,
    public: Public = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List files, sizes and findings; send nothing.")
    ] = False,
    require_sign_off: Annotated[
        bool,
        typer.Option(
            "--require-sign-off", help="Send only what reviews/IMAGE/sign-off.yaml approves."
        ),
    ] = False,
    sign_off: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Require this sign-off.")
    ] = None,
    sign_off_key: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Require a sign-off that this cosign public key verifies. By default, "
            "`review.trusted_keys` of cubake.yaml.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> object:
    """Upload a release or a wheel index to a hub or a registry.

    $ cubake publish my-app --to hf:acme/my-app
    """
    from cubake.commands.publish import publish

    return publish(
        workspace(),
        image,
        to=to or (),
        release=release,
        key=key,
        public=public,
        dry_run=dry_run,
        require_sign_off=require_sign_off,
        sign_off=sign_off,
        sign_off_keys=sign_off_key or (),
    )


def pull(
    source: Annotated[str, typer.Argument(metavar="REPOSITORY", help=f"{_PLACES}.")],
    board: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The board to pull for. By default, this machine.",
            autocompletion=names_of("board"),
        ),
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The image to pull, if the repository holds several."),
    ] = None,
    version: Annotated[
        str | None,
        typer.Option(
            "--version", metavar="VERSION", help="The version to pull. By default, the newest."
        ),
    ] = None,
    key: VerifyingKey = None,
    output: ReleaseFolder = None,
    no_load: Annotated[
        bool, typer.Option("--no-load", help="Do not load the image into Docker.")
    ] = False,
    as_json: AsJson = False,
) -> object:
    """Download a release for this board, verify it, and load its image.

    $ cubake pull hf:acme/my-app
    """
    from cubake.commands.publish import pull

    return pull(
        workspace(),
        source,
        board=board,
        image=image,
        version=version,
        key=key,
        output=output,
        load=not no_load,
    )
