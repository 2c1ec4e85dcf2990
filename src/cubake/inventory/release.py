"""The inventory of a release's folder, from its bytes alone."""

from dataclasses import replace
from pathlib import Path

from cubake.archives.content import Stored, Window
from cubake.errors import InputError
from cubake.inventory import cache
from cubake.inventory.archives import read_archive
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import damage_as_error
from cubake.onboard.manifest import Manifest
from cubake.store import Store, sha256_of
from cubake.terminal import warn


def read_release(folder: Path, manifest: Manifest, store: Store) -> Inventory:
    """Of its image, or else its bundle, or else its wheel or zip."""
    name, board = manifest["image"], manifest["board"]["name"]
    if not manifest["layers"]:
        file = min(packed_outputs(folder), default=folder / "wheels")
        return replace(read_archive(file, file.name, store, ""), board=board)
    if absent := {one["recipe"] for one in manifest["layers"] if one["taken"] or not one["file"]}:
        warn(
            f"The release leaves out files of {', '.join(sorted(absent))}; they are not seen here."
        )
    layers = tuple(
        _layer(folder, one["file"], store) if one["file"] else ScannedLayer((), one["sha256"])
        for one in manifest["layers"]
    )
    if "image" not in manifest["outputs"]:
        return Inventory(name, "archive", layers, board=board)
    with damage_as_error(str(folder)):
        config = ImageConfig.parse((folder / "config.json").read_text(encoding="utf-8"))
    return Inventory(name, "image", layers, config, sha256_of(folder / "config.json"), board=board)


def packed_outputs(folder: Path) -> list[Path]:
    return sorted([*folder.glob("wheels/*.whl"), *folder.glob("*.zip")])


def _layer(folder: Path, name: str, store: Store) -> ScannedLayer:
    if name.startswith("/") or ".." in name.split("/") or not (folder / name).is_file():
        raise InputError(f"It lacks {name!a}.", where=str(folder), fix="Run `cubake verify` on it.")
    with (folder / name).open("rb") as file, damage_as_error(str(folder / name)):
        return cache.tar_layer(store, Stored(Window.of_file(file)), name, in_image=True)[1]
