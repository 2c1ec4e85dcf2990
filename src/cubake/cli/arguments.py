"""Defines the arguments that several commands share, and their completion in the shell."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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


ImageArgument = Annotated[
    str,
    typer.Argument(
        metavar="IMAGE", help="A name from `cubake list`.", autocompletion=names_of("image")
    ),
]
ImageOrReference = Annotated[
    str,
    typer.Argument(
        metavar="IMAGE",
        help="A name from `cubake list`, or an image in Docker such as cubake/thor.",
        autocompletion=names_of("image"),
    ),
]
Builder = Annotated[
    str | None, typer.Option("--builder", help="A buildx builder to run the stages on.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="At most this many compile jobs.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Use only files that are in the cache.")]
Public = Annotated[
    bool, typer.Option("--public", help="Create a missing hub repository as public.")
]
Shell = Annotated[
    bool, typer.Option("--shell", help="If a compile or a `run` step fails, open a shell there.")
]
LayerCaches = Annotated[
    list[str] | None,
    typer.Option(
        "--layer-cache",
        metavar="PLACE",
        help="Take layers from this shared cache: a folder, hf:, modelscope: or oci:. By default, "
        "from `layer_cache.places` of cubake.yaml.",
    ),
]
NoLayerCache = Annotated[
    bool, typer.Option("--no-layer-cache", help="Ignore `layer_cache.places` of cubake.yaml.")
]


def cache_places(named: list[str] | None, ignore_settings: bool) -> list[str] | None:
    return named or ([] if ignore_settings else None)
