"""Finds the files that our layers load, in an image on a foreign base."""

from collections.abc import Iterator, Sequence

from cubake.audit.cuda.suites import InstalledSuite
from cubake.audit.loading.loader import LoadedObject, LoadedProcess, Loader
from cubake.inventory.model import Inventory


def loaded_by_ours(
    inventory: Inventory, loader: Loader, suites: Sequence[InstalledSuite]
) -> set[str]:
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
