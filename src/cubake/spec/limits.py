"""States how many layers and packages an image can have, and refuses more."""

from cubake.errors import InputError
from cubake.spec.stack import Stack

MOST_LAYERS = 125
"""Docker's classic image store loads no more."""
MOST_PACKAGES = 5000
"""Of Python's, and of Debian's."""
_ADDED_LAYERS = 2  # The checks and the notice.


def require_few_layers(stack: Stack, inherited: int = 0) -> None:
    """`inherited` are a foreign base's. Only a locked stack has the layers of its large wheels."""
    if "image" not in stack.image.outputs:
        return
    linked = [layer for layer in stack.recipes if layer.recipe.image_links]
    links = 0 if stack.base.recipe.image else len(linked)
    base = inherited + 1
    count = base + len(stack.layers) + links + _ADDED_LAYERS
    if count > MOST_LAYERS:
        raise InputError(
            f"{stack.image.name} would have {count} layers, and the limit is {MOST_LAYERS}: {base} "
            f"for the base, {len(stack.layers) + links} on it, and {_ADDED_LAYERS} for the checks "
            "and the notice.",
            where=_file_of(stack),
            fix="Join recipes into one with several `sources`, bake fewer models, or take a base "
            "with fewer layers.",
        )


def require_few_packages(stack: Stack, count: int, kind: str) -> None:
    if count > MOST_PACKAGES:
        raise InputError(
            f"{stack.image.name} would have {count:,} {kind} packages, and the limit is "
            f"{MOST_PACKAGES:,}.",
            where=_file_of(stack),
            fix="Ask only for what the image uses, or split it into several images.",
        )


def _file_of(stack: Stack) -> str:
    return f"images/{stack.image.name}/image.yaml"
