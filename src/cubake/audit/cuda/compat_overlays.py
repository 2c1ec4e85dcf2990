"""Predicts which compat driver of our layers the launcher puts first on LD_LIBRARY_PATH."""

from dataclasses import dataclass

from cubake.audit.cuda.driver import SONAME, CudaDriver, driver_in_file, stock_driver
from cubake.inventory.model import Inventory
from cubake.spec.board import Board

VARIABLE = "CUBAKE_COMPAT"
SETTINGS = ("auto", "on", "off")


@dataclass(frozen=True)
class CompatOverlay:
    folder: str
    driver: CudaDriver | None
    """None if the folder has no libcuda."""
    setting: str
    chosen: bool


def overlays(inventory: Inventory, board: Board) -> list[CompatOverlay]:
    setting, found = _setting(inventory, board), []
    for placed in inventory.manifests:
        if placed.manifest.compat_driver:
            folder = placed.path(placed.manifest.compat_driver)
            entry = inventory.tree.resolve(f"{folder}/{SONAME}")
            driver = driver_in_file(entry, board) if entry else None
            chosen = setting == "on" or (setting == "auto" and _may_be_newer(driver, board))
            found.append(CompatOverlay(folder, driver, setting, chosen))
    return found


def _setting(inventory: Inventory, board: Board) -> str:
    if inventory.config:
        return inventory.config.environment.get(VARIABLE) or "auto"
    return "on" if board.compat.use == "required" else "auto"


def _may_be_newer(driver: CudaDriver | None, board: Board) -> bool:
    if not driver or driver.kind != "compat":
        return False
    return not driver.cuda or driver.cuda > stock_driver(board).cuda
