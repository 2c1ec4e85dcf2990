"""Works out which libcuda would load, its CUDA version, and the GPU that it reports."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from cubake.audit.cuda import cuda_releases
from cubake.audit.loading.loader import LoadedProcess, Loader
from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.board import Board
from cubake.text import VersionTuple, as_version, dotted

SONAME = "libcuda.so.1"
# auditwheel puts a hash in the name of a library that it copies.
LIBCUDA = re.compile(r"libcuda(-[0-9a-f]{8})?\.so(\.[\d.]+)?")
_BRANCH = re.compile(r"\.so\.(\d{3})\.\d")
_TOOLKIT_FOLDER = re.compile(r"cuda-(\d\d)\.(\d)/compat")
# A real driver is tens of megabytes; a stub has only the names of the functions.
_SMALLEST_DRIVER = 1 << 20
COMPAT_VARIABLE = "CUBAKE_COMPAT"
COMPAT_SETTINGS = ("auto", "on", "off")


@dataclass(frozen=True)
class CudaDriver:
    kind: Literal["stock", "compat", "stub"]
    cuda: VersionTuple
    """Empty for a compat driver that does not say."""
    capability: VersionTuple
    """What the GPU reports under it."""
    path: str = ""
    exact_cubins: bool = False
    """Whether it refuses the cubins of older GPUs of the same generation."""

    @property
    def sm(self) -> str:
        return "sm_{}{}".format(*self.capability)

    @property
    def description(self) -> str:
        release = f"CUDA {dotted(self.cuda)} " if self.cuda else ""
        return f"{release}compat driver" if self.kind == "compat" else f"{release}driver"


def stock_driver(board: Board) -> CudaDriver:
    cuda, capability = as_version(board.driver.cuda)[:2], as_version(board.compute_capability)
    return CudaDriver("stock", cuda, capability, exact_cubins=_needs_exact_cubins(board, cuda))


def _needs_exact_cubins(board: Board, cuda: VersionTuple) -> bool:
    return cuda < as_version(board.exact_cubins_before or "")


def driver_in_file(entry: FileRecord, board: Board) -> CudaDriver:
    """A stub gets the stock driver's facts, so that it causes one finding and no more."""
    stock, binary = stock_driver(board), entry.binary
    branch = _BRANCH.search(entry.name)
    declared = binary.cuda.driver_cuda if binary else ()
    hollow = "stubs" in entry.folder.split("/") or (not branch and entry.size < _SMALLEST_DRIVER)
    if not binary or binary.kind != "library" or (hollow and not declared):
        return replace(stock, kind="stub", path=entry.path)
    folder = _TOOLKIT_FOLDER.search(entry.path)
    cuda = (
        declared
        or (cuda_releases.cuda_of_driver(int(branch[1])) if branch else ())
        or (tuple(map(int, folder.groups())) if folder else ())
    )
    capability = as_version(board.compat.compute_capability or board.compute_capability)
    exact_cubins = _needs_exact_cubins(board, cuda or stock.cuda)
    return CudaDriver("compat", cuda, capability, entry.path, exact_cubins)


def driver_that_loads(
    loader: Loader, board: Board, process: LoadedProcess | None = None
) -> CudaDriver:
    """Decide between the board's driver and one in the target."""
    entry = _libcuda(loader, process)
    return driver_in_file(entry, board) if entry else stock_driver(board)


def _libcuda(loader: Loader, process: LoadedProcess | None) -> FileRecord | None:
    if process is None:
        return loader.find(SONAME).entry
    for need in process.needs:
        if LIBCUDA.fullmatch(need.name):
            return need.found.entry
    # Otherwise the CUDA runtime opens it, by the search path of the file that it is in.
    for loaded in process.objects:
        if loaded.binary.cuda.static_runtime or loaded.binary.soname.startswith("libcudart"):
            return loader.find(SONAME, loaded).entry
    has_gpu_code = (loaded for loaded in process.objects if loaded.binary.fat_binaries)
    return loader.find(SONAME, next(has_gpu_code, None)).entry


@dataclass(frozen=True)
class CompatOverlay:
    folder: str
    driver: CudaDriver | None
    """None if the folder has no libcuda."""
    setting: str
    chosen: bool


def compat_overlays(inventory: Inventory, board: Board) -> list[CompatOverlay]:
    """Predicts which compat driver of our layers the launcher puts first on LD_LIBRARY_PATH."""
    setting, found = _compat_setting(inventory, board), []
    for placed in inventory.manifests:
        if placed.manifest.compat_driver:
            folder = placed.path(placed.manifest.compat_driver)
            entry = inventory.tree.resolve(f"{folder}/{SONAME}")
            driver = driver_in_file(entry, board) if entry else None
            chosen = setting == "on" or (setting == "auto" and _may_be_newer(driver, board))
            found.append(CompatOverlay(folder, driver, setting, chosen))
    return found


def _compat_setting(inventory: Inventory, board: Board) -> str:
    if inventory.config:
        return inventory.config.environment.get(COMPAT_VARIABLE) or "auto"
    return "on" if board.compat.use == "required" else "auto"


def _may_be_newer(driver: CudaDriver | None, board: Board) -> bool:
    if not driver or driver.kind != "compat":
        return False
    return not driver.cuda or driver.cuda > stock_driver(board).cuda
