"""Makes the inventory of a release from the files in its folder, without the project or a build."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files.archives.content import Stored, Window
from cubake.inventory import cache, texts
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_archive
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import damage_as_error
from cubake.onboard.basics import Refusal
from cubake.onboard.manifest import (
    ReleaseLayer,
    ReleaseManifest,
    boards_of,
    kept_file,
    layer_file,
    read_manifest,
)
from cubake.store import Store, sha256_of
from cubake.terminal import warn
from cubake.text import printable


def manifest_of(folder: Path) -> ReleaseManifest:
    """Read the manifest with the reader of the board's script."""
    try:
        return read_manifest(folder)
    except Refusal as refusal:
        raise InputError(str(refusal)) from None


def require_release_of(name: str, folder: Path) -> None:
    released = manifest_of(folder)["image"]
    if released != name:
        raise InputError(
            f"This is a release of {released!a}.",
            where=str(folder),
            fix=f"Name a release of {name}.",
        )


def read_release(folder: Path, store: Store) -> Inventory:
    """Read the release's image. If it has none, read its bundle, or else its wheel or zip.

    The layers that a thin release leaves out must be in its folder or in the store.
    """
    layers = manifest_of(folder)["layers"]
    if absent := {layer["recipe"] for layer in layers if layer["taken"] or not layer_file(layer)}:
        warn(
            f"The release leaves out files of {', '.join(sorted(absent))}; they are not seen here."
        )
    return _read(folder, store, lambda layer: _whole_layer(folder, layer, store))


def read_shipped(folder: Path, store: Store) -> Inventory:
    """Read only what the release itself passes on, which for a thin one is not the whole image."""
    return _read(folder, store, lambda layer: read_kept(folder, kept_file(layer), store))


def read_kept(folder: Path, name: str, store: Store) -> ScannedLayer:
    """A manifest and links alone are no part of the software that they describe."""
    kept = _layer(folder, name, store)
    files = (entry.path for entry in kept.entries if entry.kind == "file")
    return ScannedLayer((), kept.digest) if all(map(texts.MANIFEST.fullmatch, files)) else kept


def _read(
    folder: Path, store: Store, read_left_out: Callable[[ReleaseLayer], ScannedLayer]
) -> Inventory:
    manifest = manifest_of(folder)
    return replace(_content(folder, manifest, store, read_left_out), release=manifest["version"])


def _content(
    folder: Path,
    manifest: ReleaseManifest,
    store: Store,
    read_left_out: Callable[[ReleaseLayer], ScannedLayer],
) -> Inventory:
    name, board = manifest["image"], manifest["board"]["name"]
    further = tuple(other["name"] for other in boards_of(manifest)[1:])
    if not manifest["layers"]:
        file = min(packed_outputs(folder), default=folder / "wheels")
        return replace(read_archive(file, file.name, store), board=board, further_boards=further)

    def read(layer: ReleaseLayer) -> ScannedLayer:
        if layer["file"]:
            return _layer(folder, layer["file"], store)
        return read_left_out(layer) if layer.get("left_out") else ScannedLayer((), layer["sha256"])

    layers = tuple(map(read, manifest["layers"]))
    if "image" not in manifest["outputs"]:
        # A release's version is the build's, and then a hash that also covers the SBOM.
        version = manifest["version"].rpartition("-")[0]
        return Inventory(
            name, "archive", layers, board=board, further_boards=further, version=version
        )
    config = ImageConfig.of((folder / "config.json").read_text(encoding="utf-8"), str(folder))
    return Inventory(name, "image", layers, config, sha256_of(folder / "config.json"), board=board)


def packed_outputs(folder: Path) -> list[Path]:
    return sorted([*folder.glob("wheels/*.whl"), *folder.glob("*.zip")])


def is_partial(layer: ReleaseLayer) -> bool:
    """Whether the release leaves out the layer, or some of its files."""
    return not layer["file"] or bool(layer["taken"])


def layer_at_hand(folder: Path, layer: ReleaseLayer, store: Store) -> ScannedLayer | None:
    """Read a layer that the release does not hold whole, if it is filled in or in the store."""
    sha256 = layer["sha256"]
    if layer.get("left_out") and (folder / layer_file(layer)).is_file():
        return _layer(folder, layer_file(layer), store)
    if known := cache.recall(store, sha256):
        return known
    if store.has_intact(sha256):
        return cache.stored_layer(store, sha256)
    return None


def _whole_layer(folder: Path, layer: ReleaseLayer, store: Store) -> ScannedLayer:
    if found := layer_at_hand(folder, layer, store):
        return found
    raise InputError(
        printable(f"This release is thin, and leaves out {layer['recipe']}."),
        where=str(folder),
        fix="Run `cubake fill` on it first. Its SBOM and audit.json describe the whole image.",
    )


def _layer(folder: Path, name: str, store: Store) -> ScannedLayer:
    if name.startswith("/") or ".." in name.split("/") or not (folder / name).is_file():
        raise InputError(f"It lacks {name!a}.", where=str(folder), fix="Run `cubake verify` on it.")
    with (folder / name).open("rb") as file, damage_as_error(str(folder / name)):
        return cache.tar_layer(store, Stored(Window.of_file(file)), name, in_image=True)[1]
