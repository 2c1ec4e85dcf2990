"""Refuses what a build could not finish, as soon as each fact is known."""

from pathlib import Path

from cubake.errors import InputError
from cubake.layers.assembly import assemble
from cubake.layers.foreign_base import ForeignBase
from cubake.lock.as_locked import as_locked
from cubake.lock.board_wheels import python_files
from cubake.lock.locker import LockedInputs
from cubake.lock.lockfile import ImageLock, image_lock_path, read_lock
from cubake.lock.requirements import own_lines
from cubake.spec.catalog import Catalog
from cubake.spec.limits import require_few_layers, require_few_packages
from cubake.spec.own_layers import AptPackages, PythonRequirements
from cubake.spec.stack import Stack


def check_written(stack: Stack) -> None:
    """Needs only the project's files."""
    require_few_layers(stack)
    python: set[str] = set()
    debian: set[str] = set()
    for content in (layer.content for layer in stack.layers):
        if isinstance(content, PythonRequirements):
            lines = (line for line in own_lines(content) if not line.is_constraint)
            python.update(filter(None, (line.name for line in lines)))
        elif isinstance(content, AptPackages):
            debian.update(content.names)
    require_few_packages(stack, len(python), "Python")
    require_few_packages(stack, len(debian), "Debian")
    if not stack.base.recipe.image:
        _check_variables(stack, "{}")


def check_locked(catalog: Catalog, stack: Stack, pins: LockedInputs) -> None:
    inputs = (pins.image.inputs.get(layer.name) for layer in stack.layers)
    python = {file.name for files in inputs for file in python_files(files)}
    require_few_packages(stack, len(python), "Python")
    require_few_packages(stack, max(map(len, pins.debian.values()), default=0), "Debian")
    require_few_layers(as_locked(catalog, stack, pins)[0])


def check_on_base(catalog: Catalog, pins: LockedInputs, base: ForeignBase) -> None:
    """Fetches the base, since only it tells its layers and variables."""
    require_few_layers(as_locked(catalog, base.stack, pins)[0], len(base.content.layers))
    _check_variables(base.stack, base.content.config)


def require_own_lock(project: Path, image: str) -> None:
    """An update replaces the lock without reading it. It may be damaged, but must be cubake's."""
    path = project / image_lock_path(image)
    if not path.is_file() or b"`cubake lock`" in path.read_bytes():
        return
    try:
        read_lock(ImageLock, path)
    except InputError:
        raise InputError(
            "cubake did not write this file, and would replace it with the image's lock.",
            where=str(path),
            fix="Move it away, or remove it.",
        ) from None


def _check_variables(stack: Stack, base_config: str) -> None:
    assemble(stack, (), base_config)
