"""Fills in release.json from a build and its project."""

from cubake.layers.record import BuiltImage
from cubake.onboard.manifest import FORMAT, THIN_FORMAT, ReleaseLayer, ReleaseManifest, Service
from cubake.release import board_content
from cubake.spec.stack import Stack


def unsealed_manifest(
    built: BuiltImage, stack: Stack, layers: list[ReleaseLayer], services: dict[str, Service]
) -> ReleaseManifest:
    """The files' hashes are still missing. `folder.sealed` adds them."""
    recipes = [layer.recipe for layer in stack.layers]
    boards = [board.model_dump(mode="json") for board in stack.boards]
    manifest = ReleaseManifest(
        format=THIN_FORMAT if any(layer.get("left_out") for layer in layers) else FORMAT,
        image=built.name,
        version=built.version,
        digest=built.digest,
        outputs=list(built.outputs),
        board=boards[0],
        layers=layers,
        env={name: value for recipe in recipes for name, value in recipe.env.items()},
        wrappers=[word for recipe in recipes for word in recipe.entrypoint],
        services=services,
        models=board_content.models_of(stack, services),
        gpu_checks=board_content.gpu_checks_of(stack),
        files={},
    )
    if len(boards) > 1:
        manifest["boards"] = boards
    return manifest
