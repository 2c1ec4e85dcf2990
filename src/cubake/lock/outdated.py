"""Compares an image's locks with what the indexes have today."""

from collections.abc import Iterator

from packaging.version import Version

from cubake.lock.in_checkouts import requirements_in_checkouts
from cubake.lock.locked import LockedInputs, locking_layers
from cubake.lock.locker import Locker
from cubake.lock.python.board_wheels import BoardWheels
from cubake.lock.python.by_layer import python_files
from cubake.lock.requirements import board_platform, system_set, use_indexes_of
from cubake.sources import Fetcher, HeldBack
from cubake.spec.layer import component_of
from cubake.spec.stack import Stack, on_python
from cubake.stage.native_python import NativePython

_KEPT = "the lock keeps it; `cubake lock --update` takes it"


def outdated_inputs(locker: Locker) -> dict[str, list[HeldBack]]:
    """Gives, for each kind of input that ships, those of which there is a newer version."""
    locker = locker.on_its_base()
    stack, fetcher, locked = locker.stack, locker.fetcher, locker.existing()
    if locked.image.python:
        stack = on_python(locker.catalog, stack, locked.image.python)
    use_indexes_of(stack, fetcher)
    inputs = locked.image.inputs
    shipped = {file.name for layer in stack.layers for file in python_files(inputs.get(layer.name))}
    python = NativePython.of(stack, locked.debian, inputs, fetcher.store)
    files = {layer.name: locked.of(layer.name) for layer in stack.recipes}
    lines = requirements_in_checkouts(stack, files, fetcher)
    with fetcher.store.scratch() as scratch:
        wheels = BoardWheels(stack, fetcher, inputs, locker.buildkit, python, scratch, lines)
        held = wheels.choose().held_among(shipped) if shipped else []
    return {
        "Python packages": held,
        "Sources and models": list(_sources(stack, locked, fetcher)),
        "Debian packages": list(_debian(locker, locked)),
    }


def _sources(stack: Stack, locked: LockedInputs, fetcher: Fetcher) -> Iterator[HeldBack]:
    own = {layer.name: layer for layer in locking_layers(stack)}
    for layer in stack.layers:
        if layer.name in own:
            yield from (HeldBack(*row, _KEPT) for row in own[layer.name].newer(locked, fetcher))
        component = component_of(layer)
        sources = component.recipe.sources if component else ()
        for source in (source for source in sources if source.sdist):
            sdist, python = locked.file_of(layer.name, source), board_platform(stack).python
            newest = fetcher.index.newest_version(sdist.name, python) or sdist.version
            if Version(newest) > Version(sdist.version):
                is_allowed = fetcher.index.newest_version(str(source.sdist), python) == newest
                reason = _KEPT if is_allowed else f"the recipe {layer.name} asks for {source.sdist}"
                yield HeldBack(sdist.name, sdist.version, newest, reason)


def _debian(locker: Locker, locked: LockedInputs) -> Iterator[HeldBack]:
    stack = locker.stack
    if not (stack.base.recipe.debian or any(layer.debian_packages for layer in stack.own)):
        return
    system = system_set(stack, (stack.base, *stack.layers)[-1])
    newest = {package.name: package.version for package in locker.resolve_debian(system)}
    for package in locked.debian[system]:
        if newest.get(package.name, package.version) != package.version:
            yield HeldBack(package.name, package.version, newest[package.name], _KEPT)
