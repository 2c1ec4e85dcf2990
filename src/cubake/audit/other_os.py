"""A binary for another OS is only data: pip carries Windows launchers into every Linux image."""

from dataclasses import replace

from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.board import Board


def set_aside(inventory: Inventory, board: Board) -> tuple[Inventory, tuple[str, ...]]:
    """The inventory with such binaries as plain files, and their paths."""

    def is_foreign(entry: FileRecord) -> bool:
        binary = entry.binary
        if not binary or not (binary.machine or binary.for_windows):
            return False
        return binary.for_windows != board.is_windows

    paths = tuple(
        one.path for layer in inventory.layers for one in layer.entries if is_foreign(one)
    )
    if not paths:
        return inventory, ()
    layers = tuple(
        replace(
            layer,
            entries=tuple(
                replace(one, binary=None) if is_foreign(one) else one for one in layer.entries
            ),
        )
        for layer in inventory.layers
    )
    return replace(inventory, layers=layers), paths
