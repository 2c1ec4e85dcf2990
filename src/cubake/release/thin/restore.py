"""Makes the layers that a thin release leaves out, and refuses any result with another digest."""

import hashlib
import os
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from cubake import progress
from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import CubakeError, FailedError
from cubake.files import tree as trees
from cubake.files.compress import compressed_all
from cubake.files.tree import File, FileTree, Folder
from cubake.files.unpacking import Unpacker
from cubake.inventory.release import manifest_of
from cubake.lock import DEBIAN_LOCK, DebianLock, read_lock
from cubake.onboard.archives import damage_in
from cubake.onboard.manifest import ReleaseLayer, kept_file, layer_file, left_out, plan_file
from cubake.release.thin.plan import BytecodePython, RemakePlan, UnpackedFile
from cubake.release.thin.splitting import download_tree, layer_hashes
from cubake.remote.download import MissingDownloadError
from cubake.sources import Fetcher, PackageSet, conda, missing_from
from cubake.spec.catalog import shipped_root
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.spec.reading.model import DEBIAN_ARCH
from cubake.stage.buildkit import as_arch
from cubake.stage.native_python import NativePython
from cubake.store import Store
from cubake.terminal import for_threads
from cubake.text import printable
from cubake.workspace import Workspace

_LAYERS_AT_ONCE = 4


def restore_layers(folder: Path, workspace: Workspace) -> None:
    """Puts each left-out layer into the store, under its sha256. The folder must be intact."""
    store = workspace.store
    pending = [
        (layer, RemakePlan.read(folder / plan_file(layer)))
        for layer in left_out(manifest_of(folder))
        if not store.has_intact(layer["sha256"])
    ]
    if not pending:
        return
    downloads = {locked.sha256: locked for _, plan in pending for locked in plan.downloads}
    store.discard_damaged(downloads)
    sizes = [locked.size for locked in missing_from(store, downloads.values())]
    sizes += [layer["size"] for layer, _ in pending]
    store.require_space(sum(sizes), "Making the left-out layers")
    fetcher = Fetcher(workspace)
    try:
        fetcher.fetch(downloads.values())
    except CubakeError as error:
        error.fix = (
            "The thin release needs exactly that file, and nothing was loaded. In mirrors.yaml, "
            "name an index, mirror or folder that has it; or ask the publisher for a full release."
        )
        raise
    wanted = {plan.python for _, plan in pending}
    pythons = {python: native_python(python, fetcher) if python else None for python in wanted}

    def remake(layer: ReleaseLayer, plan: RemakePlan) -> None:
        with shown.running(printable(f"Making {layer['recipe']} again")):
            _remake(folder, layer, plan, pythons[plan.python], store)

    at_once = min(os.cpu_count() or 1, _LAYERS_AT_ONCE)
    with progress.activities() as shown, ThreadPoolExecutor(at_once) as pool:
        list(pool.map(for_threads(remake), *zip(*pending, strict=True)))


def fill(folder: Path, workspace: Workspace) -> None:
    """Puts the left-out layers into the folder too, for `docker load` and the board's script.

    No file of the release changes, so its signature still holds.
    """
    paths = {layer["sha256"]: folder / layer_file(layer) for layer in left_out(manifest_of(folder))}
    lacking = [
        sha256 for sha256, path in paths.items() if not path.is_file() or damage_in(path, sha256)
    ]
    beside = folder.resolve().parent
    remove_dead_drafts(beside)
    if not lacking:
        return
    restore_layers(folder, workspace)
    with draft_in(beside) as draft:
        for sha256, packed in compressed_all(workspace.store, lacking).items():
            paths[sha256].parent.mkdir(exist_ok=True)
            shutil.move(shutil.copyfile(packed, draft / sha256), paths[sha256])


def native_python(wanted: BytecodePython, fetcher: Fetcher) -> NativePython:
    """Takes the packages from cubake's own lock or their archives, and never from the release."""
    arch, store = as_arch(platform.machine()), fetcher.store
    package_set = PackageSet(wanted.suite, DEBIAN_ARCH[arch], wanted.packages)
    packages = read_lock(DebianLock, shipped_root() / DEBIAN_LOCK).sets.get(package_set.name, ())
    store.discard_damaged(package.sha256 for package in packages)
    try:
        fetcher.fetch(packages)
    except MissingDownloadError:
        packages = ()  # Debian has replaced one. Its updates keep the version of Python.
    if not packages:
        packages = fetcher.apt.resolve(package_set)
        fetcher.fetch(packages)
    python = NativePython(store, wanted.version, {arch: packages}, {})
    if not wanted.conda:
        return python
    interpreter = conda.resolve_all([f"python=={wanted.conda}"], arch, fetcher.mirrors, store)
    fetcher.fetch(interpreter)
    return replace(python, conda={arch: tuple(interpreter)})


def _remake(
    folder: Path, layer: ReleaseLayer, plan: RemakePlan, python: NativePython | None, store: Store
) -> None:
    name = f"remake-{layer['sha256']}"
    with (
        store.lock(name, "making the same layer"),
        store.scratch(name) as scratch,
        Unpacker(scratch) as unpacker,
    ):
        if store.has(layer["sha256"]):
            return
        tree = _tree_of(plan, folder / kept_file(layer), python, unpacker, store)
        if _write_in_order(tree, scratch / "layer") != layer["sha256"]:
            raise FailedError(
                printable(
                    f"The layer {layer['recipe']} did not come out with the digest that the "
                    f"release states: {_first_difference(tree, plan, layer['recipe'])}."
                ),
                where=str(folder),
                fix="It was discarded, and nothing was loaded. Use the version of cubake that the "
                "release's provenance names, or ask the publisher for a full release.",
            )
        store.adopt(scratch / "layer", layer["sha256"])


def _tree_of(
    plan: RemakePlan, kept: Path, python: NativePython | None, unpacker: Unpacker, store: Store
) -> FileTree:
    """A member that cannot be found is left out, which the layer's digest then shows."""
    contents: dict[int, FileTree] = {}
    available = unpacker.read(kept, kept.name)
    for path, origin in plan.members.items():
        if origin == "folder":
            available[path] = Folder()
        elif isinstance(origin, UnpackedFile):
            download = plan.downloads[origin.download]
            if origin.member and origin.download not in contents:
                contents[origin.download] = download_tree(download, unpacker, store)
            file = (
                contents[origin.download].get(origin.member)
                if origin.member
                else File.at(store.blob(download.sha256))
            )
            if isinstance(file, File):
                available[path] = replace(file, mode=origin.mode, owner=origin.owner or (0, 0))
    if python:
        # Every source is compiled, even where its .pyc is kept, so the batches are the build's.
        inside = trees.inside(PREFIX, available)
        compiled = python.with_bytecode(inside, PREFIX, [PYTHON_FOLDER], unpacker)
        available = trees.under(PREFIX, compiled) | available
    return {path: available[path] for path in plan.members if path in available}


def _write_in_order(tree: FileTree, result: Path) -> str:
    """Returns the tar's sha256."""
    digest = hashlib.sha256()
    with result.open("wb") as file:
        for chunk in trees.tar_stream(tree):
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def _first_difference(tree: FileTree, plan: RemakePlan, recipe: str) -> str:
    _, hashes = layer_hashes(tree, recipe) or (None, {})
    for path, origin in plan.members.items():
        entry = tree.get(path)
        if entry is None or (
            isinstance(entry, File) and path in hashes and hashes[path] != entry.sha256()
        ):
            state = "is missing" if entry is None else "differs"
            if isinstance(origin, UnpackedFile):
                return f"{path}, from {plan.downloads[origin.download].file}, {state}"
            return f"{path} {state}"
    return "its files are right, but their order or modes are not"
