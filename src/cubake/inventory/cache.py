"""Layers that were read before, by the sha256 of their file."""

import functools
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cubake.inventory.content import Window
from cubake.inventory.records import Layer
from cubake.inventory.scan import scan
from cubake.inventory.tar import Tar
from cubake.store import Store, write_whole

FORMAT = 1
"""Raise it when a record changes, or when the same bytes would give another record."""


def recall(store: Store, sha256: str) -> Layer | None:
    try:
        return _adapter().validate_json(_file(store, sha256).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def remember(store: Store, sha256: str, layer: Layer) -> Layer:
    record = _adapter().dump_json(layer, exclude_defaults=True)
    for key in {sha256, layer.digest}:
        write_whole(_file(store, key), record)
    return layer


def tar_layer(store: Store, window: Window, sha256: str, where: str, *, in_image: bool) -> Layer:
    """The record of a tar, plain or compressed, whose bytes have this hash."""
    if known := recall(store, sha256):
        return known
    tar = Tar(window, store.folder("scratch"), may_lack_end=in_image)
    entries = scan(tar.members(), where)
    return remember(store, sha256, Layer(entries, tar.streamed_sha256 or sha256))


@functools.cache
def _adapter() -> TypeAdapter[Layer]:
    return TypeAdapter(Layer)


def _file(store: Store, sha256: str) -> Path:
    return store.root / "inventories" / str(FORMAT) / f"{sha256}.json"
