"""Lists each recipe's locked and local inputs."""

import posixpath
from pathlib import Path

from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.lock.locker import LockedInputs
from cubake.lock.requirements import source_set
from cubake.lock.resolve import LISTED
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER
from cubake.spec.reading.model import Arch
from cubake.spec.stack import Stack, StackComponent
from cubake.stage.inputs import PlacedInput


def inputs_of(
    catalog: Catalog, stack: Stack, pins: LockedInputs, component: StackComponent
) -> list[PlacedInput]:
    placed_inputs = [PlacedInput(file) for file in pins.of(component.name) if file.kind == "wheel"]
    local = component.replacement
    if local and not component.replaced_source:
        placed_inputs = _with_local_wheel(placed_inputs, local, component.name)
    for source in component.recipe.sources:
        place = source.subdir, source.to
        if local and source is component.replaced_source:
            wrapped = source.git or source.sdist or local.is_dir()
            placed_inputs.append(
                PlacedInput.at(local, *place, "stand-in" if wrapped else "archive")
            )
        elif source.path:
            placed_inputs.append(
                PlacedInput.at(catalog.beside(component.file, source.path), *place)
            )
        elif source.debian:
            placed_inputs += [
                PlacedInput(package, *place)
                for package in pins.debian[source_set(stack, source.debian)]
            ]
        elif not source.pypi:
            locked = pins.archive(component.name, source)
            placed_inputs.append(
                PlacedInput(locked, *place, form="wrapped" if source.sdist else "archive")
            )
        if source.lists:
            for listed in pins.of(component.name, LISTED):
                folder = f"{source.to}/{source.lists.to}/{posixpath.dirname(listed.file)}"
                placed_inputs.append(PlacedInput(listed, to=folder, form="packed"))
    return placed_inputs


def patches_of(catalog: Catalog, layer: StackComponent) -> list[PlacedInput]:
    """Each patch lands in a numbered folder, so that they are applied in the recipe's order."""
    files: list[Path] = []
    for name in layer.recipe.build.patches:
        path = catalog.beside(layer.file, name)
        found = [path] if path.is_file() else sorted([*path.glob("*.patch"), *path.glob("*.diff")])
        if not found:
            raise InputError(
                "The folder has no .patch or .diff file.", where=str(path), fix="Check the path."
            )
        files += found
    return [
        PlacedInput.at(file, to=f"{number:04}", form="packed") for number, file in enumerate(files)
    ]


def _with_local_wheel(wheels: list[PlacedInput], local: Path, recipe: str) -> list[PlacedInput]:
    name = canonicalize_name(local.name.partition("-")[0])
    others = [placed for placed in wheels if placed.input.name != name]
    if local.suffix != ".whl" or len(others) == len(wheels):
        raise InputError(
            f"{recipe} is made of wheels, and this is none of them.",
            where=str(local),
            fix=f"Give a wheel of one of: {', '.join(placed.input.name for placed in wheels)}.",
        )
    return [*others, PlacedInput.at(local)]


def toolchain_inputs(
    catalog: Catalog, stack: Stack, pins: LockedInputs, layer: StackComponent, builder: Arch
) -> list[PlacedInput]:
    toolchain = stack.toolchain_of(layer)
    own = inputs_of(catalog, stack, pins, toolchain)
    own += [
        PlacedInput(wheel, PYTHON_FOLDER, "builder") for wheel in pins.of(toolchain.name, builder)
    ]
    # The toolchain's own cudart matches its nvcc, so the layer's copy of it stays out.
    has_own = {placed.input.name for placed in own if placed.to == "."}
    linked = [file for name in layer.recipe.build.link_against for file in pins.of(name)]
    return own + [
        PlacedInput(file) for file in linked if file.kind == "wheel" and file.name not in has_own
    ]
