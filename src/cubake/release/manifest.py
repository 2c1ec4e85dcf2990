"""Fills in release.json from a build and its project."""

from cubake.build.record import BuiltImage
from cubake.onboard.manifest import FORMAT, Layer, Manifest, Service
from cubake.release import for_board
from cubake.spec.stack import Stack


def unsealed_manifest(
    built: BuiltImage, stack: Stack, layers: list[Layer], services: dict[str, Service]
) -> Manifest:
    """The files' hashes are still missing. `folder.sealed` adds them."""
    recipes = [layer.recipe for layer in stack.layers]
    return Manifest(
        format=FORMAT,
        image=built.name,
        version=built.version,
        digest=built.digest,
        outputs=list(built.outputs),
        board=stack.board.model_dump(mode="json"),
        layers=layers,
        env={name: value for recipe in recipes for name, value in recipe.env.items()},
        wrappers=[word for recipe in recipes for word in recipe.entrypoint],
        services=services,
        models=for_board.models_of(stack, services),
        gpu_checks=for_board.gpu_checks_of(stack),
        files={},
    )
