"""Shows and prunes what cubake has stored. It removes only files with names that cubake gives."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from cubake import engine
from cubake.command_results import CacheResult
from cubake.errors import MachineError
from cubake.image import engine_cache
from cubake.layers import BuiltImage, record_path
from cubake.sources import oci
from cubake.store import FOLDERS, FolderRole, Store
from cubake.terminal import human_size, out, warn
from cubake.workspace import Workspace

if TYPE_CHECKING:
    from docker import DockerClient

_HASH = re.compile(r"[0-9a-f]{64}")
_LARGEST_BASE_RECORD = 1_000_000
_BUILDS = "Layers of the last builds"
_INPUTS = "Downloads that a lock names"
_OTHER = "Other layers and downloads"
_RECORDS = "Records and package lists"
_LEFT = "Logs, leftovers"


@dataclass(frozen=True)
class _Item:
    kind: str
    path: Path
    size: int
    needed: bool


def show(workspace: Workspace) -> CacheResult:
    items = list(_items(workspace))
    out.print(f"In {workspace.store.root}", style="bold")
    for kind in (_BUILDS, _INPUTS, _OTHER, _RECORDS, _LEFT):
        _row(sum(item.size for item in items if item.kind == kind), kind)
    images, stages = None, None
    with ExitStack() as stack:
        if client := _engine(stack):
            out.print("In Docker, where images share layers", style="bold")
            images = {}
            for image in engine_cache.loaded_images(client):
                _row(image.size, image.reference if image.is_current else "An earlier build")
                images[image.reference] = image.size
            stages = sum(engine_cache.build_cache(client).values())
            _row(stages, "Stages and the compiler cache")
    unused = sum(item.size for item in items if not item.needed)
    freed = human_size(unused)
    out.print(f"`cubake cache prune` frees {freed} of the store. With --all, it frees all.")
    size = sum(item.size for item in items)
    return CacheResult(workspace.store.root, size, unused, images, stages)


def prune(workspace: Workspace, *, everything: bool, dry_run: bool) -> None:
    workspace.store.in_use(alone=not dry_run)
    going = [item for item in _items(workspace) if everything or not item.needed]
    verb = "Would remove" if dry_run else "Removed"
    for item in () if dry_run else going:
        if item.path.is_dir() and not item.path.is_symlink():
            shutil.rmtree(item.path)
        else:
            item.path.unlink(missing_ok=True)
    out.print(f"{verb} {human_size(sum(item.size for item in going))} from {workspace.store.root}")
    with ExitStack() as stack:
        if not (client := _engine(stack)):
            return
        for image in engine_cache.loaded_images(client):
            if everything or not image.is_current:
                gone = dry_run or engine_cache.remove_image(client, image)
                out.print(f"{verb if gone else 'Docker still needs'} the image {image.reference}")
        if everything:
            records = engine_cache.build_cache(client)
            sizes = (
                n if dry_run else engine_cache.remove_record(client, r) for r, n in records.items()
            )
            out.print(f"{verb} {human_size(sum(sizes))} of stages and the compiler cache")


def _items(workspace: Workspace) -> Iterator[_Item]:
    """Lists records before the layers that they name, so that an interrupted prune is safe."""
    store = workspace.store
    records = dict(_builds(store))
    orphans = {path for path, built in records.items() if _is_orphan(path, built, store)}
    builds = [built for path, built in records.items() if path not in orphans]
    layers = {blob for built in builds for blob in built.blobs}
    inputs = _locked(workspace, builds) | _foreign_bases(store)
    kept = layers | inputs
    for path in _children(store, "records"):
        yield _Item(_RECORDS, path, _size(path), path not in orphans)
    for path in _children(store, "by key"):
        yield _Item(_RECORDS, path, _size(path), store.recall(path.name) in kept)
    for path in _children(store, "leftovers"):
        yield _Item(_LEFT, path, _size(path), False)
    for path in _children(store, "blobs"):
        if _HASH.fullmatch(path.name):
            kind = _BUILDS if path.name in layers else _INPUTS if path.name in inputs else _OTHER
            # A pulled release's folder shares its layers, and the next pull builds on them.
            shared = path.lstat().st_nlink > 1
            yield _Item(kind, path, _size(path), path.name in kept or shared)


def _builds(store: Store) -> Iterator[tuple[Path, BuiltImage]]:
    for record in store.root.glob("images/*.json"):
        try:
            yield record, BuiltImage.model_validate_json(record.read_bytes())
        except ValidationError:
            warn(f"{record} cannot be read, so the layers of that build count as unused.")


def _is_orphan(record: Path, built: BuiltImage, store: Store) -> bool:
    """Whether it is the record of a project whose folder has gone."""
    is_last = record == record_path(store, built.name)
    return not is_last and bool(built.origin and not Path(built.origin.project).is_dir())


def _locked(workspace: Workspace, builds: list[BuiltImage]) -> set[str]:
    files = [path for root in workspace.catalog.roots for path in root.glob("images/**/*lock.yaml")]
    files += [
        path for folder in _folders(workspace.store, "records") for path in folder.rglob("*.yaml")
    ]
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in files]
    texts += [text for built in builds for text in built.locks.values()]
    return {sha256 for text in texts for sha256 in _HASH.findall(text)}


def _foreign_bases(store: Store) -> set[str]:
    """A lock names a base by its digest, and the store keeps a small record of its layers."""
    found: set[str] = set()
    recalled = filter(None, (store.recall(key.name) for key in _children(store, "by key")))
    for blob in map(store.blob, recalled):
        if blob.stat().st_size < _LARGEST_BASE_RECORD:
            with suppress(ValidationError):
                found |= {blob.name, *oci.BaseImage.model_validate_json(blob.read_bytes()).layers}
    return found


def _folders(store: Store, role: FolderRole) -> list[Path]:
    return [store.root / name for name, declared in FOLDERS.items() if declared == role]


def _children(store: Store, role: FolderRole) -> list[Path]:
    return [path for folder in _folders(store, role) for path in sorted(folder.glob("*"))]


def _size(path: Path) -> int:
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in inside if path.is_dir() and not path.is_symlink() else [path]:
        with suppress(FileNotFoundError):  # A running build may remove its files.
            total += file.lstat().st_size
    return total


def _engine(stack: ExitStack) -> "DockerClient | None":
    try:
        return stack.enter_context(closing(engine.connect()))
    except MachineError as error:
        warn(f"{error.what} What is in Docker is left out.")
        return None


def _row(size: int, label: str) -> None:
    out.print(f"  {human_size(size):>9}  {label}")
