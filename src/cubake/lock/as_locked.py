"""Completes a stack with what only its lock knows: versions, licences and the wheels' sizes."""

from dataclasses import replace

from cubake.lock.locker import LockedInputs
from cubake.lock.requirements import BOARD
from cubake.spec.catalog import Catalog
from cubake.spec.own_layers import BakedModel, CompiledPackage, PythonRequirements, described
from cubake.spec.stack import Stack, StackComponent, following

WHEEL_LAYER = "wheel-"
"""How the name of a large wheel's own layer starts."""
_LARGE_WHEEL = 50_000_000
# An image can have about 125 layers.
_MOST_WHEEL_LAYERS = 24


def as_locked(catalog: Catalog, stack: Stack, pins: LockedInputs) -> tuple[Stack, LockedInputs]:
    wheels = (file for layer in stack.layers for file in pins.of(layer.name))
    stack = following(catalog, stack, {file.name: file.version for file in wheels})
    layers: list[StackComponent] = []
    inputs = dict(pins.image.inputs)
    for layer in stack.layers:
        files = pins.of(layer.name)
        if isinstance(layer.content, BakedModel):
            commit, license = files[0].version, pins.image.licenses[layer.name]
            purl = f"pkg:huggingface/{layer.content.repository}@{commit}"
            facts = {"version": commit, "commit": commit, "license": license, "purl": purl}
            layer = replace(layer, recipe=layer.recipe.model_copy(update=facts))
        elif isinstance(layer.content, CompiledPackage):
            version = {"version": files[0].version.rpartition("!")[2]}
            layer = replace(layer, recipe=layer.recipe.model_copy(update=version))
        elif isinstance(layer.content, PythonRequirements):
            # A large wheel gets its own layer, which another package then does not make again.
            by_size = sorted(files, key=lambda file: -file.size)[:_MOST_WHEEL_LAYERS]
            large = [file for file in by_size if file.size >= _LARGE_WHEEL]
            for wheel in large:
                name = WHEEL_LAYER + wheel.name
                recipe = described(name, f"The wheel of {wheel.name}")
                layers.append(replace(layer, recipe=recipe))
                inputs[name] = {BOARD: (wheel,)}
            rest = tuple(file for file in files if file not in large)
            inputs[layer.name] = inputs.get(layer.name, {}) | {BOARD: rest}
        layers.append(layer)
    lock = pins.image.model_copy(update={"inputs": inputs})
    return replace(stack, layers=tuple(layers)), replace(pins, image=lock)
