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
