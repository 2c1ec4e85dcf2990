"""Recognises gzip, xz, lzma, bzip2 and zstd streams, and decompresses them."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from typing import IO, cast

from cubake.files.archives.content import DamageError, Readable, Window, read_fully

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP = re.compile(rb"\x1f\x8b")
_XZ_OR_LZMA = re.compile(rb"\xfd7zXZ\0|\x5d\0\0")
_BZIP2 = re.compile(rb"BZh[1-9]")
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd")
# pzstd starts its files with such a frame, which holds no content.
_ZSTD_SKIPPABLE = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
# The window that `zstd --long=31` needs.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_INPUT_CHUNK = 1 << 16
_CUT_OFF = "the compressed data is cut off"
_Decompressor = lzma.LZMADecompressor | bz2.BZ2Decompressor | zstd.ZstdDecompressor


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
        stream = _JoinedStreams(window, lambda: zstd.ZstdDecompressor(options=_ZSTD_OPTIONS))
    return cast(IO[bytes], _Checked(stream))


def decompressed(raw: IO[bytes]) -> IO[bytes] | None:
    """Open the content of a compressed file, or return None if the file is not compressed."""
    window = Window.of_file(raw)
    head = window.read(0, 8)
    raw.seek(0)
    return reader(window) if has_magic(head) else None


def start_of_zstd(window: Window, size: int) -> bytes:
    """Up to `size` bytes of the first frame. Whatever follows them is not read."""
    decompressor, packed, data = zstd.ZstdDecompressor(), window.open(), b""
    try:
        while len(data) < size and not decompressor.eof and (chunk := packed.read(_INPUT_CHUNK)):
            data += decompressor.decompress(chunk, size - len(data))
    except zstd.ZstdError as error:
        raise DamageError(f"it does not decompress ({error})") from None
    return data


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
        except (zlib.error, lzma.LZMAError, zstd.ZstdError, OSError) as error:
            # gzip and bz2 report damage as an OSError without a number. A disk's errors have one.
            if isinstance(error, OSError) and error.errno:
                raise
            raise DamageError(f"it does not decompress ({error})") from None

    def readable(self) -> bool:
        return True


class _JoinedStreams:
    """Reads xz, bzip2 or zstd streams that follow each other, with or without zeros between them.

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
