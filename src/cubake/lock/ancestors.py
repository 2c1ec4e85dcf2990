"""Finds the locks of the images that an image extends, and the one that it may share."""

from pathlib import Path

from cubake.errors import InputError
from cubake.lock.lockfile import (
    ImageLock,
    image_lock_path,
    read_lock,
)
from cubake.lock.resolve import toolchain_questions
from cubake.lock.staleness import overrules, spec_hash
from cubake.sources import PackageIndex
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack, on_python
from cubake.spec.stack_loader import read_stack
from cubake.workspace import Workspace


def shared_lock(catalog: Catalog, stack: Stack) -> Path | None:
    """Finds the extended image's lock, if this image has none and asks for the same inputs."""
    locks = ancestors_locks(catalog, stack)
    if not locks or catalog.find(image_lock_path(stack.image.name)):
        return None
    is_users = is_in_project(catalog, catalog.file("image", stack.image.name))
    if is_users and not is_in_project(catalog, locks[0]):
        return None  # An upgrade of cubake must not change the inputs of a user's image.
    # Not the hash in the lock: an outdated lock is still shared, and is renewed for both.
    if not _ancestor_asking(catalog, stack, locks[0], spec_hash(stack)):
        return None
    return None if overrules(stack, read_lock(ImageLock, locks[0])) else locks[0]


def remember_toolchains(workspace: Workspace, stack: Stack, path: Path, lock: ImageLock) -> None:
    """An ancestor's lock that is current shows what its toolchains were chosen for."""
    ancestor = _ancestor_asking(workspace.catalog, stack, path, lock.spec)
    if not ancestor:
        return
    if lock.python:
        ancestor = on_python(workspace.catalog, ancestor, lock.python)
    index = PackageIndex(workspace.mirrors)
    for recipe, group, question in toolchain_questions(ancestor, index, workspace.store):
        if files := lock.inputs.get(recipe, {}).get(group.machine):
            question.remember(files)


def _ancestor_asking(catalog: Catalog, stack: Stack, lock: Path, spec: str) -> Stack | None:
    """Gives the image that this lock belongs to, if its requirements have that hash."""
    try:
        name, facts = lock.parent.name, stack.base.facts
        ancestor = read_stack(catalog, name, stack.replacements, stack.kinds, facts)
        return ancestor if spec_hash(ancestor) == spec else None
    except InputError:
        return None  # It need not be complete by itself.


def is_in_project(catalog: Catalog, path: Path) -> bool:
    return path.is_relative_to(catalog.project.resolve() / "images")


def ancestors_locks(catalog: Catalog, stack: Stack) -> list[Path]:
    """The locks of the images that this one extends, the nearest first."""
    tables = catalog.image_tables(stack.image.name)[:-1] if stack.image.extends else []
    paths = (catalog.find(image_lock_path(str(table["name"]))) for table in reversed(tables))
    return [path for path in paths if path]
