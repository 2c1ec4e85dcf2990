"""Recognises gzip, xz, lzma, bzip2 and zstd streams, and decompresses them."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import IO, cast

import zstandard

from cubake.files.archives.content import DamageError, Readable, Window, read_fully

_GZIP = re.compile(rb"\x1f\x8b")
_XZ_OR_LZMA = re.compile(rb"\xfd7zXZ\0|\x5d\0\0")
_BZIP2 = re.compile(rb"BZh[1-9]")
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd")
# pzstd starts its files with such a frame, which holds no content.
_ZSTD_SKIPPABLE = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
# The window that `zstd --long=31` needs.
_ZSTD_WINDOW = 1 << 31
_INPUT_CHUNK = 1 << 16
_CUT_OFF = "the compressed data is cut off"
_Decompressor = lzma.LZMADecompressor | bz2.BZ2Decompressor


def has_magic(head: bytes) -> bool:
    """Whether the bytes start as one of the compressed formats does."""
    return any(magic.match(head) for magic in (_GZIP, _XZ_OR_LZMA, _BZIP2, _ZSTD, _ZSTD_SKIPPABLE))


def reader(window: Window) -> IO[bytes]:
    """Open compressed data. Reading raises `DamageError` if it is corrupt or cut off."""
    head = window.read(0, 8)
    stream: Readable
    if _GZIP.match(head):
        stream = gzip.GzipFile(fileobj=window.open(), mode="rb")
    elif _XZ_OR_LZMA.match(head):
        stream = _JoinedStreams(window, lzma.LZMADecompressor)
    elif _BZIP2.match(head):
        stream = _JoinedStreams(window, bz2.BZ2Decompressor)
    else:
        stream = _ZstdFrames(window)
    return cast(IO[bytes], _Checked(stream))


def decompressed(raw: IO[bytes]) -> IO[bytes] | None:
    """Open the content of a compressed file, or return None if the file is not compressed."""
    window = Window.of_file(raw)
    head = window.read(0, 8)
    raw.seek(0)
    return reader(window) if has_magic(head) else None


class _Checked(io.BufferedIOBase):
    """Fills each read, and turns every library's errors into `DamageError`."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(_INPUT_CHUNK), b""))
        try:
            return read_fully(self._stream, size)
        except EOFError:
            raise DamageError(_CUT_OFF) from None
        except (zlib.error, lzma.LZMAError, zstandard.ZstdError, OSError) as error:
            # gzip and bz2 report damage as an OSError without a number. A disk's errors have one.
            if isinstance(error, OSError) and error.errno:
                raise
            raise DamageError(f"it does not decompress ({error})") from None

    def readable(self) -> bool:
        return True


class _JoinedStreams:
    """Reads xz or bzip2 streams that follow each other, with or without zeros between them.

    The standard library's readers fail on xz's padding, and silently stop at a later stream
    whose start is corrupt.
    """

    def __init__(self, window: Window, new_decompressor: Callable[[], _Decompressor]) -> None:
        self._input = window.open()
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def read(self, size: int, /) -> bytes:
        while True:
            packed = b""
            if self._decompressor.eof:
                packed = self._decompressor.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._input.read(_INPUT_CHUNK)):
                        return b""
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._input.read(_INPUT_CHUNK)):
                raise EOFError
            if data := self._decompressor.decompress(packed, size):
                return data


class _ZstdFrames:
    """Reads zstd frames. The library does not notice a cut, so we check that each is whole."""

    def __init__(self, window: Window) -> None:
        self._window = window
        decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
        self._stream = decompressor.stream_reader(window.open(), read_across_frames=True)

    def read(self, size: int, /) -> bytes:
        data = self._stream.read(size)
        if not data:
            position = 0
            while position < self._window.size:
                position = self._end_of_frame(position)
            if position != self._window.size:
                raise EOFError
        return data

    def _end_of_frame(self, start: int) -> int:
        header = self._window.read(start, 18)
        if _ZSTD_SKIPPABLE.match(header):
            return start + 8 + int.from_bytes(header[4:8], "little")
        position, is_last = start + zstandard.frame_header_size(header), False
        while not is_last:
            # Three bytes hold a flag for the last block, the block's type, and its size.
            block = int.from_bytes(self._window.exactly(position, 3, "a zstd frame"), "little")
            is_last, repeats_a_byte = bool(block & 1), block >> 1 & 3 == 1
            position += 3 + (1 if repeats_a_byte else block >> 3)
        has_checksum = header[4] & 4
        return position + (4 if has_checksum else 0)
