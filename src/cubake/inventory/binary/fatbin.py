"""Reads NVIDIA's fat binaries: containers of cubins and PTX, one for each source file.

Headers tell the targets. A payload is opened only if it is small enough to have no kernels, and
once per file for the toolkit's release.
"""

import re
import struct
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from cubake.files.archives.compression import start_of_zstd
from cubake.files.archives.content import DamageError, Window
from cubake.inventory.records import FatBinaries, GpuEntry
from cubake.text import VersionTuple

MAGIC = b"\x50\xed\x55\xba"
_HEADER = struct.Struct("<4sHHQ")
_START = MAGIC + struct.pack("<HH", 1, _HEADER.size)
# Kind, header size, payload size, packed size, ISA minor and major, SM, flags, unpacked size.
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_KINDS: dict[int, Literal["cubin", "ptx"]] = {1: "ptx", 2: "cubin"}
_LZ4, _ZSTD, _EXACT, _FAMILY = 0x2000, 0x8000, 0x100000, 0x200000
_SHORTEST_LZ4_MATCH = 4
_LARGEST_STUB = 16 << 10
_RELEASE_WITHIN = 256 << 10
_LONGEST_PADDING = 1 << 16
_SIGNS_OF_KERNELS = {"cubin": (b".text.",), "ptx": (b".entry", b".func")}
_RELEASE = re.compile(
    rb"Cuda compilation tools, release \d+\.\d+, V(\d{1,4})\.(\d{1,4})\.(\d{1,4})"
)


def toolkit_release(data: bytes) -> VersionTuple:
    found = _RELEASE.search(data)
    return tuple(map(int, found.groups())) if found else ()


@dataclass(frozen=True)
class _Piece:
    entry: GpuEntry
    payload: Window
    flags: int
    unpacked_size: int

    def start(self, size: int) -> bytes:
        if self.flags & _ZSTD:
            try:
                return start_of_zstd(self.payload, size)
            except DamageError:
                raise DamageError("its GPU code does not decompress") from None
        if self.flags & _LZ4:
            return unpack_lz4(self.payload.read(0, 2 * size), size)
        return self.payload.read(0, size)

    def has_kernels(self) -> bool:
        if self.entry.kind == "other" or self.unpacked_size > _LARGEST_STUB:
            return True
        code = self.start(_LARGEST_STUB)
        if self.entry.kind == "cubin" and not code.startswith(b"\x7fELF"):
            raise DamageError("a cubin in it is not an ELF file")
        return any(sign in code for sign in _SIGNS_OF_KERNELS[self.entry.kind])


class GpuCode:
    """Collects the fat binaries of one file."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[tuple[GpuEntry, ...], bool, str]] = Counter()
        self._release: VersionTuple | None = None

    @property
    def groups(self) -> tuple[FatBinaries, ...]:
        return tuple(
            FatBinaries(entries, count, has_kernels, section)
            for (entries, has_kernels, section), count in self._counts.most_common()
        )

    @property
    def built_with(self) -> VersionTuple:
        return self._release or ()

    def add_packed(self, window: Window, section: str = "") -> None:
        """Read a range that holds nothing but fat binaries and padding."""
        at = 0
        while at < window.size:
            at = self._add(window, at, section)
            ahead = window.read(at, 64)
            if not ahead.strip(b"\0"):
                ahead = window.read(at, _LONGEST_PADDING)
            at += len(ahead) - len(ahead.lstrip(b"\0"))

    def add_scattered(self, window: Window, section: str) -> None:
        """Read the fat binaries that lie among other data, where a match may be chance."""
        at = 0
        while (at := window.find(_START, at)) >= 0:
            try:
                at = self._add(window, at, section)
            except DamageError:
                at += len(_START)

    def _add(self, window: Window, at: int, section: str) -> int:
        magic, _, header_size, size = _HEADER.unpack(
            window.exactly(at, _HEADER.size, "a fat binary")
        )
        if magic != MAGIC or header_size < _HEADER.size:
            raise DamageError("a fat binary has a corrupt header")
        pieces = _pieces(window.part(at + header_size, size, "a fat binary"))
        has_kernels = any(piece.has_kernels() for piece in pieces)
        cubin = next((piece for piece in pieces if piece.entry.kind == "cubin"), None)
        if cubin and self._release is None:
            self._release = toolkit_release(cubin.start(_RELEASE_WITHIN))
        self._counts[tuple(piece.entry for piece in pieces), has_kernels, section] += 1
        return int(at + header_size + size)


def _pieces(body: Window) -> list[_Piece]:
    pieces, at, what = [], 0, "an entry of a fat binary"
    while at < body.size:
        kind, header_size, size, packed_size, minor, major, sm, flags, unpacked_size = (
            _ENTRY.unpack(body.exactly(at, _ENTRY.size, what))
        )
        if header_size < _ENTRY.size or not kind or packed_size > size:
            raise DamageError(f"{what} has a corrupt header")
        payload = body.part(at + header_size, size, what)
        if flags & (_LZ4 | _ZSTD):
            payload = payload.part(0, packed_size, what)
        else:
            unpacked_size = size
        entry = GpuEntry(
            _KINDS.get(kind, "other"),
            sm,
            "a" if flags & _EXACT else "f" if flags & _FAMILY else "",
            (major, minor) if _KINDS.get(kind) == "ptx" else (),
        )
        pieces.append(_Piece(entry, payload, flags, unpacked_size))
        at += header_size + size
    return pieces


def unpack_lz4(block: bytes, limit: int) -> bytes:
    """The first `limit` bytes of a block. nvcc uses LZ4 before CUDA 13, and later on request."""
    output = bytearray()
    at = 0
    try:
        while at < len(block) and len(output) < limit:
            token = block[at]
            literals, at = _lz4_length(block, at + 1, token >> 4)
            output += block[at : at + literals]
            at += literals
            if at >= len(block):
                break
            distance = block[at] | block[at + 1] << 8
            length, at = _lz4_length(block, at + 2, token & 15)
            if not 0 < distance <= len(output):
                raise IndexError
            length = min(length + _SHORTEST_LZ4_MATCH, limit)
            start = len(output) - distance
            output += (output[start : start + length] * (length // distance + 1))[:length]
    except IndexError:
        raise DamageError("its GPU code does not decompress") from None
    return bytes(output[:limit])


def _lz4_length(block: bytes, at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more:
        length += block[at]
        more = block[at] == 255
        at += 1
    return length, at
