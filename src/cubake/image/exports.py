"""Reads a build's outputs, and writes those that are single files: wheels and the Windows zip."""

import posixpath
import shutil
import time
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from cubake.drafts import draft_in
from cubake.errors import FailedError, InputError
from cubake.files.tree import EPOCH, File, FileTree, Link, inside, select
from cubake.files.unpacking import Unpacker
from cubake.inventory import cache
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_archive
from cubake.layers import BuiltImage
from cubake.spec.manifest import PREFIX, Record
from cubake.spec.wheel import WHEEL_FOLDER
from cubake.store import Store, fingerprint, sha256_of, write_whole

_RECORD = ".cubake-exports.json"


class _Exported(Record):
    """Which of a folder's files are cubake's to replace."""

    format: Literal[1] = 1
    sha256: tuple[str, ...] = ()


def export_files(
    built: BuiltImage, store: Store, folder: Path, beside: Mapping[str, bytes] = {}
) -> list[Path]:
    """`beside` are further files by name. They are written with the wheels, and not returned."""
    if "zip" in built.outputs:
        return _write({f"{built.name}-{built.version}.zip": File.at(zip_of(built, store))}, folder)
    if "wheel" not in built.outputs:
        return []
    with Unpacker(store.folder("scratch")) as unpacker:
        tree = _merged(built, store, unpacker)
        wheels = {
            posixpath.basename(path): wheel
            for path, _ in select(tree, f"{WHEEL_FOLDER}/*.whl")
            if isinstance(wheel := tree[path], File)
        }
        if not wheels:
            raise FailedError(
                f"{built.name} has the output `wheel`, and no layer keeps one in {WHEEL_FOLDER}.",
                fix="Have a recipe keep it there; for onnxruntime, set the option keep_wheel.",
            )
        _write(wheels | {name: File.of(content) for name, content in beside.items()}, folder)
    return [folder / name for name in wheels]


def zip_of(built: BuiltImage, store: Store) -> Path:
    """Zips the layers' files into the store. Equal layers give equal bytes."""

    def make(result: Path) -> None:
        with Unpacker(store.folder("scratch")) as unpacker, zipfile.ZipFile(result, "w") as archive:
            tree = _merged(built, store, unpacker)
            for path in sorted(tree):
                if file := _file_behind(tree, path):
                    member = zipfile.ZipInfo(path, time.gmtime(EPOCH)[:6])
                    member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, file.size
                    member.external_attr = file.mode << 16
                    with file.open() as content, archive.open(member, "w") as packed:
                        shutil.copyfileobj(content, packed)

    key = fingerprint("zip", [layer.sha256 for layer in built.layers])
    return store.blob(store.derive(key, make, verify=True))


def _merged(built: BuiltImage, store: Store, unpacker: Unpacker) -> FileTree:
    tree: FileTree = {}
    for layer in (layer for layer in built.layers if layer.role == "layer"):
        tree |= inside(PREFIX, unpacker.read(store.verified(layer.sha256), "layer.tar"))
    return tree


def _file_behind(tree: FileTree, path: str) -> File | None:
    """Windows unpacks no links, so a link to a file becomes a copy of it."""
    seen = set()
    while isinstance(entry := tree.get(path), Link) and path not in seen:
        seen.add(path)
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.target))
    return entry if isinstance(entry, File) else None


def _write(files: Mapping[str, File], folder: Path) -> list[Path]:
    """Replaces only files whose bytes an earlier build wrote here."""
    ours = {*_exported_to(folder), *(file.sha256() for file in files.values())}
    paths = [folder / name for name in files]
    for path in filter(Path.exists, paths):
        if not path.is_file() or sha256_of(path) not in ours:
            raise InputError(
                "The build would replace this file, and has no record of writing it.",
                where=str(path),
                fix="Move it away or remove it, and build again. The layers are kept.",
            )
    # The record goes first, so that it covers the files wherever a run is stopped.
    write_whole(folder / _RECORD, _Exported(sha256=tuple(sorted(ours))).model_dump_json())
    for path, file in zip(paths, files.values(), strict=True):
        with draft_in(folder) as draft:
            with file.open() as content, (draft / path.name).open("wb") as copy:
                shutil.copyfileobj(content, copy)
            (draft / path.name).replace(path)
    return paths


def _exported_to(folder: Path) -> tuple[str, ...]:
    try:
        return _Exported.model_validate_json((folder / _RECORD).read_bytes()).sha256
    except (FileNotFoundError, ValidationError):
        return ()


def read_built(built: BuiltImage, store: Store, output: str = "") -> Inventory:
    """Read a build's image, or its bundle if `output` asks for that or it has no image."""
    is_only_bundle = "bundle" in built.outputs and "image" not in built.outputs
    if "zip" in built.outputs:
        inventory = read_archive(zip_of(built, store), built.name, store)
    elif output == "bundle" or (not output and is_only_bundle):
        bundled = (layer.sha256 for layer in built.layers if layer.role == "layer")
        layers = tuple(cache.stored_layer(store, layer) for layer in bundled)
        inventory = Inventory(built.name, "archive", layers)
    else:
        layers = tuple(cache.stored_layer(store, layer.sha256) for layer in built.layers)
        config = ImageConfig.of(built.config, built.name)
        return Inventory(built.name, "image", layers, config, built.digest)
    further = built.further_boards
    return replace(inventory, board=built.board, further_boards=further, version=built.version)
