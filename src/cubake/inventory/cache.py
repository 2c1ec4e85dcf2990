"""Layers that were read before, by the sha256 of their file."""

import functools
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cubake.archives.content import HEAD, Content, Streamed, Window
from cubake.archives.tar import Tar, is_compressed
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import scan
from cubake.store import Store, fingerprint, write_whole

FORMAT = 2
"""Raise it when a record changes, or when the same bytes would give another record."""


def recall(store: Store, sha256: str) -> ScannedLayer | None:
    try:
        return _adapter().validate_json(_file(store, sha256).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def remember(store: Store, sha256: str, layer: ScannedLayer) -> ScannedLayer:
    record = _adapter().dump_json(layer, exclude_defaults=True)
    for key in {sha256, layer.digest}:
        write_whole(_file(store, key), record)
    return layer


def stored_layer(store: Store, sha256: str) -> ScannedLayer:
    """The record of a plain tar in the store, whose name is its digest."""
    if known := recall(store, sha256):
        return known
    with store.blob(sha256).open("rb") as file:
        window = Window.of_file(file)
        members = Tar(window, store.folder("scratch")).members()
        layer = remember(store, sha256, ScannedLayer(scan(members, file.name), sha256))
        _footprint(store, window).touch()
    return layer


def tar_layer(
    store: Store, content: Content, where: str, *, in_image: bool
) -> tuple[str, ScannedLayer]:
    """The sha256 of a tar's file, plain or compressed, and its record.

    Hashing first would read a new tar twice, and one larger than memory twice from the disk.
    So we hash first only if a tar of this size and start has been here before.
    """
    window = content.window()
    seen = _footprint(store, window)
    is_plain = not is_compressed(content.head)
    hash_first = seen.exists() or not is_plain or isinstance(content, Streamed)
    if hash_first and (known := recall(store, content.sha256)):
        return content.sha256, known
    tar = Tar(window, store.folder("scratch"), may_lack_end=in_image, hashed=True)
    layer = ScannedLayer(scan(tar.members(), where), tar.sha256)
    sha256 = layer.digest if is_plain else content.sha256
    remember(store, sha256, layer)
    seen.touch()
    return sha256, layer


@functools.cache
def _adapter() -> TypeAdapter[ScannedLayer]:
    return TypeAdapter(ScannedLayer)


def _footprint(store: Store, tar: Window) -> Path:
    return _file(store, fingerprint(tar.size, tar.read(0, HEAD).hex())).with_suffix(".seen")


def _file(store: Store, sha256: str) -> Path:
    return store.root / "inventories" / str(FORMAT) / f"{sha256}.json"
