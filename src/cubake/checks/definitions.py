"""Hashes the definitions of an image's checks, so that results can be bound to them."""

from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack
from cubake.store import fingerprint, sha256_of


def check_hashes(catalog: Catalog, stack: Stack) -> dict[str, str]:
    """Hashes each check's settings and the files that it is given. The keys are RECIPE/CHECK."""
    hashes: dict[str, str] = {}
    for component in (stack.base, *stack.layers):
        for check in component.recipe.checks:
            name = f"{component.name}/{check.name}"
            files = [sha256_of(catalog.beside(component.file, file)) for file in check.files]
            # Two checks of a recipe may share a name.
            hashes[name] = fingerprint(hashes.get(name), check.model_dump(mode="json"), files)
    return hashes
