"""Compresses files of the store with gzip, which Docker 20.10 and the board's Python read."""

import gzip
import zlib
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cubake.errors import FailedError
from cubake.files.archives.parallel_gzip import write_gzip
from cubake.onboard.basics import copy_hashing
from cubake.store import Store, fingerprint
from cubake.terminal import for_threads

# One file keeps only a few cores busy, because its sha256 is worked out in order.
_FILES_AT_ONCE = 4


def gzip_key(sha256: str) -> str:
    return fingerprint("gzip in blocks", sha256)


def compressed(store: Store, sha256: str) -> Path:
    """Gives the compressed file in the store. It has just been hashed, so its name is right."""

    def make(result: Path) -> str:
        if store.has(sha256):
            with store.blob(sha256).open("rb") as plain, result.open("wb") as file:
                hashes = write_gzip(plain, file)
            if hashes.plain == sha256:
                return hashes.packed
        store.verify([sha256])
        raise FailedError("A file in the cache changed while it was read.", fix="Try again.")

    return store.blob(store.derive(gzip_key(sha256), make, verify=True, hashes=True))


def compressed_all(
    store: Store, hashes: Collection[str], also_verify: Collection[str] = ()
) -> dict[str, Path]:
    """Compresses several files at once. Those of `also_verify` are hashed, if that does not."""
    new = {sha256 for sha256 in hashes if not store.recall(gzip_key(sha256))}
    try:
        store.verify(set(also_verify) - new)
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            packed = pool.map(for_threads(lambda sha256: compressed(store, sha256)), hashes)
            return dict(zip(hashes, packed, strict=True))
    except FailedError:
        store.verify({*hashes, *also_verify})  # So that one build mends all that is damaged.
        raise


def decompressed(store: Store, packed: Path, expected: str | None) -> str | None:
    """Gives the sha256 of the content, now in the store. None if it is damaged or unexpected."""
    if expected and store.has_intact(expected):
        return expected
    name = f"unpack-{packed.name}"
    with store.lock(name, "unpacking the same file"), store.scratch(name) as scratch:
        try:
            with gzip.open(packed) as content, (scratch / "plain").open("wb") as plain:
                found = copy_hashing(content, plain)  # type: ignore[arg-type]
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return None
        if expected and found != expected:
            return None
        return store.adopt(scratch / "plain", found)
