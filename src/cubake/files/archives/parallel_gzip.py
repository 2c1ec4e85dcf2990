"""Writes a gzip file on all cores, and hashes what goes in and what comes out in the same pass.

The input is cut into blocks of one size, and each is compressed with the end of the one before as
its history. So the number of cores changes no byte. The result is a single gzip member, which every
reader takes.
"""

import hashlib
import os
import struct
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, NamedTuple

from isal import isal_zlib

_BLOCK_SIZE, _HISTORY_SIZE, _STORED_SIZE = 1 << 20, 1 << 15, 256
_LEVEL = 2
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # It has no name, time or operating system.
_EMPTY_LAST_BLOCK = b"\x03\0"


class GzipHashes(NamedTuple):
    plain: str
    packed: str


def write_gzip(source: IO[bytes], result: IO[bytes]) -> GzipHashes:
    """`source` must fill each read, as a buffered file does."""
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
