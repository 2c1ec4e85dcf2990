"""Says how each check of an image runs, and hashes it so that results can be bound to it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cubake.errors import InputError
from cubake.onboard.checks.carried import WORKING_FOLDER, CarriedCheck
from cubake.spec.catalog import Catalog
from cubake.spec.recipe import Check
from cubake.spec.stack import Stack
from cubake.store import fingerprint, sha256_of
from cubake.text import printable


def checks_of(catalog: Catalog, stack: Stack) -> Iterator[tuple[str, Check, list[Path]]]:
    """Gives each check of the image, with its recipe's name and its files."""
    for component in (stack.base, *stack.layers):
        for check in component.checks:
            paths = [catalog.beside(component.file, file) for file in check.files]
            for folder in filter(Path.is_dir, paths):
                raise InputError(
                    f"The check {component.name}/{check.name} takes files, and {folder} is a "
                    "folder.",
                    where=str(component.file),
                    fix="List each file.",
                )
            yield component.name, check, paths


def check_hashes(catalog: Catalog, stack: Stack) -> dict[str, str]:
    """Hashes each check's settings and the files that it is given. The keys are RECIPE/CHECK."""
    hashes: dict[str, str] = {}
    for recipe, check, paths in checks_of(catalog, stack):
        name, files = f"{recipe}/{check.name}", list(map(sha256_of, paths))
        # Two checks of a recipe may share a name.
        hashes[name] = fingerprint(hashes.get(name), check.model_dump(mode="json"), files)
    return hashes


def chosen_labels(labels: Sequence[str], only: str | None, image: str) -> list[str]:
    """`only` is RECIPE/CHECK, or CHECK for each recipe's check of that name. None means all."""
    chosen = [label for label in labels if only in (None, label, label.partition("/")[2])]
    if only is not None and not chosen:
        known = ", ".join(dict.fromkeys(labels))
        raise InputError(
            printable(f"{image} has no check named '{only}'."),
            fix=printable(f"Choose from: {known}." if known else "It has no checks at all."),
        )
    return chosen


def differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Names the checks that were added, removed or edited."""
    return sorted({name for name, _ in old.items() ^ new.items()})


def check_wrappers(stack: Stack) -> list[str]:
    """Checks go through no entrypoint, but they need the driver that the image would choose."""
    launchers = (layer.recipe for layer in stack.recipes if layer.recipe.claims.compat_driver)
    return [word for recipe in launchers for word in recipe.entrypoint]


def as_carried(stack: Stack, recipe: str, check: Check, files: Sequence[str] = ()) -> CarriedCheck:
    """A recipe's checks do not depend on how the image above it is run. The image's own do."""
    container = stack.image.container
    own = next((layer for layer in stack.own if layer.name == recipe), None)
    folder = container.workdir if own else None
    return CarriedCheck(
        recipe=recipe,
        name=check.name,
        run=list(check.run),
        expect=check.expect,
        timeout=check.timeout,
        gpu=check.gpu,
        boards=list(check.boards),
        files=list(files),
        folder=folder or WORKING_FOLDER,
        as_root=bool(container.user and not own),
        needs_image=bool(recipe == stack.base.name or folder or (own and own.role != "layer")),
    )
