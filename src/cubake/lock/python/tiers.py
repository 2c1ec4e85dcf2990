"""Decides whether an image's wheels are divided among layers by their size.

One more small package then leaves the large ones alone: in the store, the audit, the engine and on
the way to a board. They cannot be copied from the last layer instead, because the bytes of a .pyc
depend on the files that were compiled before it.
"""

from cubake.lock.lockfile import ImageLock
from cubake.lock.requirements import BOARD
from cubake.spec.stack import Stack

_TIERS = {"large": 2_000_000, "medium": 200_000}
_WORTH_DIVIDING = 10_000_000


def with_tiers(stack: Stack, lock: ImageLock, old: ImageLock) -> ImageLock:
    """Wheels that have not changed stay as they were divided, and so keep their layers' keys."""
    tiers: dict[str, object] = {}
    for layer in stack.requirements:
        wheels, before = (one.inputs.get(layer, {}).get(BOARD, ()) for one in (lock, old))
        if layer in old.tiers:
            tiers[layer] = old.tiers[layer]
        elif wheels != before and sum(wheel.size for wheel in wheels) >= _WORTH_DIVIDING:
            tiers[layer] = _TIERS
    return lock.model_copy(update={"tiers": tiers})
