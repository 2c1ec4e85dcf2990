"""Compresses files of the store with gzip, which Docker 20.10 and the board's Python read."""

import gzip
import hashlib
import os
import struct
import zlib
from collections import deque
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

from isal import isal_zlib

from cubake.errors import FailedError
from cubake.onboard.basics import copy_hashing
from cubake.store import Store, fingerprint
from cubake.terminal import for_threads

# One file keeps only a few cores busy, because its sha256 is worked out in order.
_FILES_AT_ONCE = 4
_BLOCK_SIZE, _HISTORY_SIZE, _STORED_SIZE = 1 << 20, 1 << 15, 256
_LEVEL = 2
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # It has no name, time or operating system.
_EMPTY_LAST_BLOCK = b"\x03\0"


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


class GzipHashes(NamedTuple):
    plain: str
    packed: str


def write_gzip(source: IO[bytes], result: IO[bytes]) -> GzipHashes:
    """Writes one gzip member on all cores. `source` must fill each read, as a buffered file does.

    Each block has the end of the one before as its history, so the number of cores changes no byte.
    """
    # Where it has no history, ISA-L's x86 code hashes a memory address, and its output then varies
    # from run to run. So the first bytes are stored as they are, and every block has a history.
    before = source.read(_STORED_SIZE)
    plain, packed = hashlib.sha256(before), hashlib.sha256()
    crc, size = isal_zlib.crc32(before), len(before)
    cores = os.cpu_count() or 1

    def write(data: bytes) -> None:
        packed.update(data)
        result.write(data)

    write(_HEADER + struct.pack("<BHH", 0, size, size ^ 0xFFFF) + before)
    with ThreadPoolExecutor(cores) as compressors, ThreadPoolExecutor(1) as writer:
        unwritten: deque[Future[None]] = deque()
        while block := source.read(_BLOCK_SIZE):
            deflated = compressors.submit(_deflate, block, before[-_HISTORY_SIZE:])
            unwritten.append(writer.submit(lambda done: write(done.result()), deflated))
            plain.update(block)
            crc, size, before = isal_zlib.crc32(block, crc), size + len(block), block
            if len(unwritten) > 2 * cores:
                unwritten.popleft().result()
        for pending in unwritten:
            pending.result()
    write(_EMPTY_LAST_BLOCK + struct.pack("<II", crc, size % 2**32))
    return GzipHashes(plain.hexdigest(), packed.hexdigest())


def _deflate(block: bytes, history: bytes) -> bytes:
    """The flush ends the data on a whole byte, so that the next block can follow it."""
    compressor = isal_zlib.compressobj(_LEVEL, wbits=-isal_zlib.MAX_WBITS, zdict=history)
    return compressor.compress(block) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
