"""Describes what a deploy sends: an image or a bundle, from a build or from a release's folder."""

import base64
import glob
import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

from cubake.errors import FailedError, MachineError
from cubake.files.compress import compressed
from cubake.image.exports import read_built
from cubake.image.identity import ProjectBuild
from cubake.inventory import cache
from cubake.inventory.model import Inventory
from cubake.inventory.release import is_partial, manifest_of, read_release
from cubake.onboard.manifest import (
    FOR_THE_BOARD,
    MANIFEST,
    SCRIPT,
    ReleaseManifest,
    boards_of,
    unpacked_sha256,
)
from cubake.release.folder import AUDIT_FILE, DOCKER_CONFIG
from cubake.release.receipts import BoardReceipt
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.store import Store

DeployedOutput = Literal["image", "bundle"]
_WAIVED = re.compile(r"This error is waived.*? until (\d{4}-\d\d-\d\d): (.*)", re.DOTALL)


@dataclass(frozen=True)
class PayloadLayer:
    recipe: str
    sha256: str
    """Of the tar that is sent."""
    size: int
    store: Store
    packed: tuple[Path, str] | None = None
    """Its gzip file in a release's folder, and that file's sha256."""

    def pack(self) -> tuple[Path, str]:
        if self.packed:
            return self.packed
        if not self.store.has(self.sha256):
            raise MachineError(
                "The host needs the image's base, which neither the release nor the store holds.",
                fix="`docker pull` the base there, by the digest in the release's lock.yaml. Or "
                "get the release with `cubake pull`, which fetches the base too.",
            )
        path = compressed(self.store, self.sha256)
        return path, path.name


@dataclass(frozen=True)
class Payload:
    name: str
    output: DeployedOutput
    boards: Sequence[Board]
    layers: Sequence[PayloadLayer]
    inventory: Inventory
    config: str = ""
    """An image's config."""
    waivers: Sequence[Waiver] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The small files of a bundle's release."""
    lacks_files: bool = False
    """Whether the inventory misses a layer's files, as of a base that only the board has."""

    @classmethod
    def of_build(cls, build: ProjectBuild, store: Store) -> "Payload":
        """Its image. A bundle is always installed from a release."""
        built, stack = build.built, build.stack
        layers = [
            PayloadLayer(layer.recipe, layer.sha256, layer.size, store) for layer in built.layers
        ]
        inventory = read_built(built, store, "image")
        waivers = stack.image.waivers
        return cls(built.name, "image", stack.boards, layers, inventory, built.config, waivers)

    @classmethod
    def of_release(
        cls, folder: Path, output: DeployedOutput, store: Store, waivers: Sequence[Waiver] = ()
    ) -> "Payload":
        """The folder must be intact. A layer that it leaves out is taken from the store.

        `waivers` are added to those that it was released with.
        """
        manifest = manifest_of(folder)
        inventory = read_release(folder, store)
        layers, scans, lacks_files = [], [], False
        for layer, scan in zip(manifest["layers"], inventory.layers, strict=True):
            if output == "bundle" and layer["role"] != "layer":
                continue
            file, sha256 = layer["file"], layer["sha256"]
            packed = (folder / file, manifest["files"][file]) if file else None
            layers.append(
                PayloadLayer(layer["recipe"], unpacked_sha256(layer), layer["size"], store, packed)
            )
            is_stored = is_partial(layer) and store.has(sha256)
            lacks_files |= is_partial(layer) and not is_stored
            scans.append(cache.stored_layer(store, sha256) if is_stored else scan)
        inventory, config = replace(inventory, layers=tuple(scans)), ""
        files = _board_files(folder, manifest) if output == "bundle" else {}
        if output == "bundle":
            inventory = replace(inventory, form="archive", config=None)
        else:
            config = _config_of(folder, manifest)
        boards = [Board.model_validate(board) for board in boards_of(manifest)]
        waivers = (*waivers, *_waivers_in(folder))
        name = manifest["image"]
        return cls(name, output, boards, layers, inventory, config, waivers, files, lacks_files)

    def details(self, install_flags: Sequence[str]) -> dict[str, Any]:
        """The arguments of the board's `ImageDelivery` or `BundleDelivery`."""
        if self.output == "image":
            return {
                "tag": f"cubake/{self.name}",
                "config": self.config,
                "sizes": {layer.sha256: layer.size for layer in self.layers},
                "boards": [board.model_dump(mode="json") for board in self.boards],
            }
        packed = {name: zlib.compress(content) for name, content in self.files.items()}
        files = {name: base64.b64encode(content).decode() for name, content in packed.items()}
        return {"files": files, "flags": list(install_flags)}

    def is_shown_by(self, receipt: BoardReceipt) -> bool:
        if self.output == "image":
            return receipt.is_for(digest=hashlib.sha256(self.config.encode()).hexdigest())
        return receipt.is_for(manifest_sha256=hashlib.sha256(self.files[MANIFEST]).hexdigest())


def _board_files(folder: Path, manifest: ReleaseManifest) -> dict[str, bytes]:
    """They are read once, so that the last of many hosts gets what was verified."""
    names = [name for name in manifest["files"] if name.startswith(f"{FOR_THE_BOARD}/")]
    return {name: (folder / name).read_bytes() for name in (MANIFEST, SCRIPT, *names)}


def _waivers_in(folder: Path) -> Iterator[Waiver]:
    """A release keeps its waivers only as the findings that they covered."""
    for report in json.loads((folder / AUDIT_FILE).read_bytes()).values():
        for finding in report["findings"]:
            waived = _WAIVED.search(finding["message"])
            if not waived:
                continue
            expires, reason = date.fromisoformat(waived[1]), waived[2]
            for path in map(glob.escape, (finding["path"], *finding.get("other_paths", ()))):
                yield Waiver(rule=finding["rule"], path=path, reason=reason, expires=expires)


def _config_of(folder: Path, manifest: ReleaseManifest) -> str:
    config = (folder / DOCKER_CONFIG).read_bytes().decode()
    stated = [f"sha256:{layer['sha256']}" for layer in manifest["layers"]]
    is_named = manifest["files"][DOCKER_CONFIG] == manifest["digest"]
    if not is_named or json.loads(config)["rootfs"]["diff_ids"] != stated:
        raise FailedError(
            f"{DOCKER_CONFIG} does not belong to the image that {MANIFEST} describes.",
            where=str(folder),
            fix="Do not use this release, and tell its publisher.",
        )
    return config
