"""Defines the arguments that several commands share, and their completion in the shell."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cubake.errors import InputError
from cubake.text import counted

if TYPE_CHECKING:
    from cubake.spec.catalog import Catalog, CatalogKind
    from cubake.store import Store
    from cubake.workspace import Workspace


def names_of(*kinds: "CatalogKind") -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        names = {name for kind in kinds for name in catalog().files(kind)}
        return sorted(name for name in names if name.startswith(incomplete))

    return complete


def catalog() -> "Catalog":
    from cubake.spec.catalog import Catalog

    return Catalog(Path.cwd())


def store() -> "Store":
    """Marks the store as used until the command ends, so that `cache prune` leaves it alone."""
    from cubake.store import Store

    return Store.default().in_use()


def workspace() -> "Workspace":
    from cubake.workspace import Workspace

    return Workspace(catalog(), store())


def or_only_image(named: str | None, *, first_advice: str = "") -> str:
    """Gives the project's one image, if the user named none."""
    if named is not None:
        return named
    # Not through the catalog, whose import takes longer than a build that has nothing to do.
    own = sorted(path.parent.name for path in Path().glob("images/*/image.yaml"))
    if len(own) == 1:
        return own[0]
    if own:
        raise InputError(
            f"No image is named, and this project has {counted(len(own), 'image')}.",
            fix=f"Name one of them: {', '.join(own)}.",
        )
    go = f"{first_advice}\nOr go" if first_advice else "Go"
    raise InputError(
        "No image is named, and this folder has no images/NAME/image.yaml.",
        fix=f"{go} to your project, or write an image with `cubake new image`. Or name one that "
        f"comes with cubake: {', '.join(catalog().files('image'))}.",
    )


ImageArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="IMAGE",
        help="A name from `cubake list`. By default, the project's only image.",
        autocompletion=names_of("image"),
    ),
]
ImageOrReference = Annotated[
    str | None,
    typer.Argument(
        metavar="IMAGE",
        help="A name from `cubake list`, or an image in Docker such as cubake/thor. By default, "
        "the project's only image.",
        autocompletion=names_of("image"),
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
"""`CubakeCommand` acts on it, and prints what the command's function returns."""
Builder = Annotated[
    str | None, typer.Option(metavar="NAME", help="Run the stages on this buildx builder.")
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", min=1, help="Run at most N compile jobs at once."),
]
Offline = Annotated[
    bool, typer.Option("--offline", help="Download nothing; use what the store has.")
]
Public = Annotated[
    bool, typer.Option("--public", help="If the hub's repository is new, make it public.")
]
Shell = Annotated[
    bool, typer.Option("--shell", help="If a compile or a `run` step fails, open a shell there.")
]
LayerCaches = Annotated[
    list[str] | None,
    typer.Option(
        "--layer-cache",
        metavar="PLACE",
        help="Take layers from this shared cache: a folder, or an hf:, modelscope: or oci: "
        "repository. By default, `layer_cache.places` of cubake.yaml.",
    ),
]
NoLayerCache = Annotated[
    bool, typer.Option("--no-layer-cache", help="Ignore `layer_cache.places` of cubake.yaml.")
]
VerifyingKey = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Require a signature that this cosign public key verifies."),
]
Watch = Annotated[
    bool, typer.Option("--watch", help="Build, and do it all again whenever a source changes.")
]
CpuOnly = Annotated[
    list[str] | None,
    typer.Option(metavar="PACKAGE", help="Accept a CPU build of this GPU package."),
]


def require_one_result(watch: bool, as_json: bool) -> None:
    if watch and as_json:
        raise InputError("--watch never ends, so --json has no result.", fix="Leave one out.")


def cache_places(named: list[str] | None, ignore_settings: bool) -> list[str] | None:
    return named or ([] if ignore_settings else None)
