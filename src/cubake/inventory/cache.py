"""Caches the record of each layer or archive that was read, under the sha256 of its file."""

import functools
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cubake.files.archives.content import HEAD, Content, Streamed, Window
from cubake.files.archives.tar import Tar, is_compressed
from cubake.inventory import sha512
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import scan
from cubake.store import Store, fingerprint, write_whole

FORMAT = 8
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


def stored_layer(store: Store, sha256: str, file_hashes: Mapping[str, str] = {}) -> ScannedLayer:
    """Return the record of a plain tar in the store, and read the tar if there is none yet."""
    if known := recall(store, sha256):
        return known
    with store.blob(sha256).open("rb") as file:
        window = Window.of_file(file)
        members = Tar(window, store.folder("scratch")).members()
        entries = scan(members, file.name, known=file_hashes)
        layer = remember(store, sha256, ScannedLayer(entries, sha256))
        _footprint(store, window).touch()
    return layer


def tar_layer(
    store: Store, content: Content, where: str, *, in_image: bool
) -> tuple[str, ScannedLayer]:
    """Return the sha256 of a plain or compressed tar's file, and the tar's record.

    Looking in the cache needs the hash, and hashing first would read a new tar twice. So a plain
    tar is hashed first only if one with the same size and first bytes was read before.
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
    variant = ".with-sha512" if sha512.is_wanted() else ""
    return store.root / "inventories" / str(FORMAT) / f"{sha256}{variant}.json"
