"""Reads a release for its review: what its folder ships, and all that a board will run of it.

A release lists the files of each layer that it does not hold, so that a review needs no download.
"""

import gzip
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from cubake.errors import InputError
from cubake.inventory.binary.symbols import only_exports
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_archive, read_path
from cubake.inventory.records import FileRecord, ScannedLayer
from cubake.inventory.release import is_partial, layer_at_hand, manifest_of, packed_outputs
from cubake.onboard.manifest import ReleaseLayer
from cubake.release.folder import EXTRA_FOLDER
from cubake.release.thin.restore import restore_layers
from cubake.review import LicenseVerdict
from cubake.spec.policies.license_policy import Policy
from cubake.store import Store
from cubake.text import listed, printable
from cubake.workspace import Workspace

UNSEEN_FIX = "Make the release again, or build the image here so that the cache has those layers."


def thin_notes(layers: Sequence[ReleaseLayer], verdicts: Iterable[LicenseVerdict]) -> list[str]:
    """Says what a thin release leaves out, and what it holds of NVIDIA's."""
    recipes = [layer["recipe"] for layer in layers if layer.get("left_out")]
    if not recipes:
        return []
    nvidia_files = [file for verdict in verdicts for file in verdict.nvidia_files]
    files = sorted({file.path for file in nvidia_files if file.file})
    linked = sorted({file.path for file in nvidia_files if not file.file})
    holds = (
        f"It still holds NVIDIA's {listed(files, 3)}." if files else "It holds no file of NVIDIA's."
    )
    if linked:
        holds += f" Code of NVIDIA's is linked into {listed(linked, 3)}."
    return [
        printable(
            f"The release is thin: the downloaded files of {listed(recipes)} are left out. The "
            "policy and the scan cover them; the rules on passing files on do not, since whoever "
            "pulls it fetches them under their own licences."
        ),
        printable(holds),
    ]


def further_parts(folder: Path, store: Store) -> list[Inventory]:
    """What `read_release` leaves out: the wheels after the first, and the extra files.

    If the release has layers, its wheels are in them too and must not be counted twice.
    """
    packed = [] if manifest_of(folder)["layers"] else packed_outputs(folder)[1:]
    parts = [read_archive(file, file.name, store) for file in packed]
    if (folder / EXTRA_FOLDER).is_dir():
        parts.append(read_path(folder / EXTRA_FOLDER, store, target=EXTRA_FOLDER))
    return parts


@dataclass(frozen=True)
class _Listing:
    format: Literal[1]
    layer: ScannedLayer


def listings(layers: Sequence[ReleaseLayer], image: Inventory, policy: Policy) -> dict[str, bytes]:
    by_digest = {layer.digest: layer for layer in image.layers}
    files = {}
    for index, layer in enumerate(layers):
        if is_partial(layer):
            entries = tuple(
                _for_review(entry, policy) for entry in by_digest[layer["sha256"]].entries
            )
            listing = _Listing(1, ScannedLayer(entries, layer["sha256"]))
            text = TypeAdapter(_Listing).dump_json(listing, exclude_defaults=True)
            files[_listing_file(index)] = gzip.compress(text, mtime=0)
    return files


def read_whole(
    folder: Path, shipped: Inventory, workspace: Workspace
) -> tuple[Inventory, list[str]]:
    """Also names the layers that could not be read: a foreign base's, if they are not listed."""
    listed = manifest_of(folder)["layers"]
    if not any(map(is_partial, listed)):
        return shipped, []
    layers, unseen = [], []
    for index, (layer, held) in enumerate(zip(listed, shipped.layers, strict=True)):
        whole = _whole_layer(folder, layer, index, workspace) if is_partial(layer) else held
        layers.append(whole or held)
        # A layer that lacks only its compat driver still names that in its manifest.
        if not whole and not layer["file"]:
            unseen.append(layer["recipe"])
    return replace(shipped, layers=tuple(layers)), list(dict.fromkeys(unseen))


def _whole_layer(
    folder: Path, layer: ReleaseLayer, index: int, workspace: Workspace
) -> ScannedLayer | None:
    if not re.fullmatch("[0-9a-f]{64}", layer["sha256"]):
        raise InputError(
            "The release has a layer without a sha256.", where=str(folder), fix="Do not use it."
        )
    found = layer_at_hand(folder, layer, workspace.store) or _read_listing(
        folder, index, layer["sha256"]
    )
    if found or not layer.get("left_out"):
        return found
    restore_layers(folder, workspace)
    return layer_at_hand(folder, layer, workspace.store)


def _listing_file(index: int) -> str:
    return f"inventory/layer-{index + 1}.json.gz"


def _for_review(entry: FileRecord, policy: Policy) -> FileRecord:
    """Drops the bulk, which only the audit reads."""
    binary = entry.binary
    if binary:
        binary = replace(binary, symbols=only_exports(binary.symbols, policy.software.symbols))
    return replace(entry, binary=binary, python=None)


def _read_listing(folder: Path, index: int, sha256: str) -> ScannedLayer | None:
    try:
        text = gzip.decompress((folder / _listing_file(index)).read_bytes())
        layer = TypeAdapter(_Listing).validate_json(text).layer
    except (OSError, EOFError, zlib.error, ValidationError):
        return None
    return layer if layer.digest == sha256 else None
