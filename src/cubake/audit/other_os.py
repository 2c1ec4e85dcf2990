"""Treats binaries for another OS as data, such as the Windows launchers in a Linux image."""

from dataclasses import replace

from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.board import Board


def set_aside(inventory: Inventory, board: Board) -> tuple[Inventory, tuple[str, ...]]:
    """Return the inventory with such binaries as plain files, and their paths."""

    def is_foreign(entry: FileRecord) -> bool:
        binary = entry.binary
        if not binary or not (binary.machine or binary.for_windows):
            return False
        return binary.for_windows != board.is_windows

    paths = tuple(
        entry.path for layer in inventory.layers for entry in layer.entries if is_foreign(entry)
    )
    if not paths:
        return inventory, ()
    layers = tuple(
        replace(
            layer,
            entries=tuple(
                replace(entry, binary=None) if is_foreign(entry) else entry
                for entry in layer.entries
            ),
        )
        for layer in inventory.layers
    )
    return replace(inventory, layers=layers), paths
