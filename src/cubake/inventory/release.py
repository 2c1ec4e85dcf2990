"""Makes the inventory of a release from the files in its folder, without the project or a build."""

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
from cubake.onboard.manifest import ReleaseManifest, boards_of
from cubake.store import Store, sha256_of
from cubake.terminal import warn


def read_release(folder: Path, manifest: ReleaseManifest, store: Store) -> Inventory:
    """Read the release's image. If it has none, read its bundle, or else its wheel or zip."""
    name, board = manifest["image"], manifest["board"]["name"]
    further = tuple(other["name"] for other in boards_of(manifest)[1:])
    if not manifest["layers"]:
        file = min(packed_outputs(folder), default=folder / "wheels")
        return replace(
            read_archive(file, file.name, store, ""), board=board, further_boards=further
        )
    if absent := {
        layer["recipe"] for layer in manifest["layers"] if layer["taken"] or not layer["file"]
    }:
        warn(
            f"The release leaves out files of {', '.join(sorted(absent))}; they are not seen here."
        )
    layers = tuple(
        _layer(folder, layer["file"], store) if layer["file"] else ScannedLayer((), layer["sha256"])
        for layer in manifest["layers"]
    )
    if "image" not in manifest["outputs"]:
        # A release's version is the build's, and then a hash that also covers the SBOM.
        version = manifest["version"].rpartition("-")[0]
        return Inventory(
            name, "archive", layers, board=board, further_boards=further, version=version
        )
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
