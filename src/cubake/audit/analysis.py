"""Works out, once, the facts about an inventory on a board that several rules need."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cubake.audit.cuda import driver
from cubake.audit.cuda.driver import LIBCUDA, CudaDriver
from cubake.audit.cuda.suites import InstalledSuite
from cubake.audit.loading import search_path
from cubake.audit.loading.loader import LoadedObject, LoadedProcess, Loader
from cubake.audit.loading.python_packages import (
    PythonPackages,
    python_of_folder,
    python_of_module,
    pythons_in,
)
from cubake.audit.loading.usage import Usage
from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.board import Board
from cubake.spec.knowledge import Knowledge
from cubake.spec.manifest import INTERPRETER, PREFIX, PYTHON_FOLDER
from cubake.text import VersionTuple, as_version

TargetRole = Literal["image", "bundle", "part"]
"""An image brings its own OS, a bundle runs on the board's, and a part expects other packages."""


@dataclass(frozen=True)
class AuditSubject:
    inventory: Inventory
    board: Board
    library_path: tuple[str, ...]
    """Folders of the target that its user will put first on LD_LIBRARY_PATH."""
    for_other_os: tuple[str, ...]
    """The paths of binaries that the inventory now holds as plain files."""
    knowledge: Knowledge
    cpu_only: frozenset[str] = frozenset()
    """The GPU packages whose CPU build is meant."""

    @cached_property
    def suites(self) -> list[InstalledSuite]:
        return [InstalledSuite.find(known, self.inventory) for known in self.knowledge.suites]

    @cached_property
    def role(self) -> TargetRole:
        inventory = self.inventory
        if inventory.form in ("wheel", "package", "binary"):
            return "part"
        if inventory.form == "image" or self._is_root_file_system():
            return "image"
        at_top = any("/" not in package.folder for package in inventory.distributions)
        return "part" if at_top and not inventory.manifests else "bundle"

    @cached_property
    def loader(self) -> Loader:
        assumed = (posixpath.dirname(self.assumed_compat.path),) if self.assumed_compat else ()
        return self._loader((*assumed, *self._declared_library_path))

    @cached_property
    def packages(self) -> PythonPackages:
        return PythonPackages(self.inventory)

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.inventory, self.loader, self.packages, self.knowledge)

    @cached_property
    def pythons(self) -> set[str]:
        """The versions of the target's own interpreters."""
        return pythons_in(self.inventory)

    @cached_property
    def glibc(self) -> VersionTuple:
        """The release that the target runs on: its own, or the board's. Empty if it is unknown."""
        found = self.loader.find("libc.so.6")
        if found.on_board:
            return as_version(self.board.os.glibc or "")
        versions = found.library.defines_versions if found.library else ()
        return max((as_version(name) for name in versions if "GLIBC_2." in name), default=())

    @cached_property
    def _brought_python(self) -> set[str]:
        """That of `python.version`. It imports our packages, though the base has one too."""
        program = f"{PREFIX}/{INTERPRETER}/bin/python"
        return {version for version in self.pythons if self.inventory.tree.entry(program + version)}

    def pythons_for(self, path: str) -> set[str]:
        """The versions of Python that could import this file. Empty where that is unknown."""
        if (of_folder := python_of_folder(path)) in self.pythons:
            return {of_folder}
        if path.startswith(f"{PREFIX}/{PYTHON_FOLDER}/") and self._brought_python:
            return self._brought_python
        if self.pythons:
            return self.pythons
        return {(self.board.os.python if self.role == "bundle" else "") or of_folder} - {""}

    def is_for_other_python(self, module: FileRecord) -> bool:
        built_for = python_of_module(module.name)
        pythons = self.pythons_for(module.path) if built_for else ()
        return bool(pythons) and built_for not in pythons

    @cached_property
    def overlays(self) -> list[driver.CompatOverlay]:
        return driver.compat_overlays(self.inventory, self.board)

    @cached_property
    def shipped_drivers(self) -> list[CudaDriver]:
        """Each libcuda.so.1 of the target, whether it would load or not."""
        tree = self.inventory.tree
        files = (tree.resolve(entry.path) for entry in tree if entry.name == driver.SONAME)
        drivers = (driver.driver_in_file(file, self.board) for file in files if file)
        return list(dict.fromkeys(drivers))

    @cached_property
    def assumed_compat(self) -> CudaDriver | None:
        """The compat driver of a bundle, if the board requires one and no search path has it."""
        if self.role != "bundle" or self.board.compat.use != "required":
            return None
        compat = [found for found in self.shipped_drivers if found.kind == "compat"]
        if not compat:
            return None
        unaided = self._loader(self._declared_library_path)
        users = [None, *unaided.processes]
        if any(driver.driver_that_loads(unaided, self.board, user).path for user in users):
            return None
        return compat[0]

    @cached_property
    def default_driver(self) -> CudaDriver:
        """The driver that a file with no search path of its own gets."""
        return driver.driver_that_loads(self.loader, self.board)

    @cached_property
    def drivers(self) -> dict[str, CudaDriver]:
        """The driver that each program and library gets, by its path."""
        drivers: dict[str, CudaDriver] = {}
        for process in self.loader.processes:
            if not LIBCUDA.fullmatch(process.root.entry.name):
                chosen = driver.driver_that_loads(self.loader, self.board, process)
                for loaded in process.objects:
                    drivers.setdefault(loaded.entry.path, chosen)
        return drivers

    def driver_for(self, path: str) -> CudaDriver:
        return self.drivers.get(path) or self.default_driver

    def is_compiled_by_recipe(self, path: str) -> bool:
        placed = self.inventory.manifest_of(path)
        return bool(placed and placed.manifest.compiled)

    def is_packaged(self, path: str) -> bool:
        """Whether it came in a Debian or Python package."""
        inventory = self.inventory
        return bool(inventory.debian_package_of(path) or inventory.distributions_of(path))

    def is_in_overlay(self, path: str) -> bool:
        return any(path.startswith(f"{overlay.folder}/") for overlay in self.overlays)

    def concerns_us(self, path: str) -> bool:
        """False for a foreign base's file that nothing of our layers loads."""
        return not self.inventory.is_inherited(path) or path in self._loaded_by_ours

    @cached_property
    def _loaded_by_ours(self) -> set[str]:
        ours = (
            cuda for path, cuda in self.drivers.items() if not self.inventory.is_inherited(path)
        )
        drivers = {cuda.path for cuda in (self.default_driver, *ours)}
        return _loaded_by_ours(self.inventory, self.loader, self.suites) | drivers

    def _loader(self, library_path: tuple[str, ...]) -> Loader:
        dormant = tuple(
            overlay.folder for overlay in self.overlays if overlay.folder not in library_path
        )
        return Loader(
            self.inventory,
            self.board,
            library_path,
            is_system=self.role == "image",
            dormant=dormant,
            knowledge=self.knowledge,
            preloaded=self.packages.preloaded,
        )

    @cached_property
    def _declared_library_path(self) -> tuple[str, ...]:
        config = self.inventory.config
        if config:
            written = re.split("[:;]", config.environment.get("LD_LIBRARY_PATH", ""))
            start = posixpath.join("/", config.config.working_folder)
            own = [posixpath.join(start, folder) for folder in written if any(written)]
        else:
            # An image of these layers would have the same folders in its config.
            own = [placed.path("lib") for placed in self.inventory.manifests]
        # The launcher also takes its folder off the path that it was given.
        own = [folder for folder in own if not self._is_overlay(folder)]
        chosen = [overlay.folder for overlay in self.overlays if overlay.chosen]
        folders = (*self.library_path, *chosen, *own)
        return tuple(dict.fromkeys(folder.strip("/") for folder in folders))

    def _is_overlay(self, folder: str) -> bool:
        entry = self.inventory.tree.resolve(folder)
        return entry is not None and any(entry.path == overlay.folder for overlay in self.overlays)

    def _is_root_file_system(self) -> bool:
        tree = self.inventory.tree
        folders = search_path.default_folders(self.board)
        has_libc = any(tree.resolve(f"{folder}/libc.so.6") for folder in folders)
        return bool(self.inventory.os_release) or (has_libc and tree.resolve("etc") is not None)


def _loaded_by_ours(
    inventory: Inventory, loader: Loader, suites: Sequence[InstalledSuite]
) -> set[str]:
    """The files that our layers load, in an image on a foreign base."""
    paths: set[str] = set()
    for process in (*loader.processes, *_opened(inventory, loader)):
        opened = process.root.parent is not None
        used = {
            loaded.entry.path
            for loaded in process.objects
            if opened or not inventory.is_inherited(loaded.entry.path)
        }
        # Needs are in the loader's order, so a user comes before what it brings in.
        for need in process.needs:
            if need.user.entry.path in used and need.found.entry:
                used.add(need.found.entry.path)
        paths |= used
    # One part of a suite opens the others itself.
    for parts in (parts for suite in suites for parts in suite.parts.values()):
        if any(entry.path in paths for entry, _ in parts):
            paths.update(entry.path for entry, _ in parts)
    return paths


def _opened(inventory: Inventory, loader: Loader) -> Iterator[LoadedProcess]:
    """What a recipe says that it opens at run time, with all that comes in with it."""
    for placed in inventory.manifests:
        manifest = placed.manifest
        paths = map(placed.path, manifest.gpu_code or manifest.files)
        for user in filter(None, map(loader.as_loaded, paths)):
            for name in manifest.opens:
                found = loader.find(name, user)
                if found.entry and found.library:
                    yield loader.load(LoadedObject(found.entry, found.library, found.folder, user))
