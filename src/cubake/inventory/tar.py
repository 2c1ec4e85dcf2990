"""The members of a tar, plain or compressed, in one pass.

`tarfile` takes a cut or corrupt header for the end of the archive, so we check the end ourselves.
"""

import gzip
import hashlib
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, cast

import zstandard

from cubake.inventory import limits
from cubake.inventory.content import (
    CHUNK,
    Content,
    DamageError,
    Readable,
    Spool,
    Stored,
    Streamed,
    Window,
    WindowReader,
)
from cubake.inventory.members import Member, as_text, inside

_GZIP, _XZ, _ZSTD = b"\x1f\x8b", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"
_BLOCK = tarfile.BLOCKSIZE
_LONGEST_HEADER = 4 * CHUNK
_LONGEST_PADDING = 64 * CHUNK
# What `zstd --long=31` needs.
_ZSTD_WINDOW = 1 << 31
_STREAM_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zstandard.ZstdError)


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP, _XZ, _ZSTD))


def may_be_tar(head: bytes) -> bool:
    return is_compressed(head) or head[257:262] == b"ustar" or head[:1024] == bytes(1024)


class Tar:
    def __init__(
        self,
        source: Window | Readable,
        scratch: Path,
        *,
        may_lack_end: bool = False,
        hashed: bool = False,
    ) -> None:
        """`may_lack_end` is for layers, which have a digest: some tools write no end marker."""
        if isinstance(source, Window) and is_compressed(source.read(0, 8)):
            source = _decompressed(source)
        self._window = source if isinstance(source, Window) else None
        self._input = _Forward(source, hashed)
        self._scratch = scratch
        self._may_lack_end = may_lack_end

    @property
    def sha256(self) -> str:
        """Of the plain tar, if it is `hashed` and has been read."""
        return self._input.digest.hexdigest() if self._input.digest else ""

    def members(self) -> Iterator[Member]:
        with closing(Spool(self._scratch)) as spool:
            try:
                archive = tarfile.TarFile(fileobj=cast(IO[bytes], self._input), encoding="utf-8")
                while info := archive.next():
                    # tarfile would keep every header.
                    archive.members.clear()  # type: ignore[attr-defined]
                    yield self._member(archive, info, spool)
            except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
                raise DamageError(f"it is not a whole tar archive ({error})") from None
        self._check_end()

    def _member(self, archive: tarfile.TarFile, info: tarfile.TarInfo, spool: Spool) -> Member:
        path, mode = inside(info.name), info.mode & 0o7777
        if info.isdir():
            return Member(path, "folder", mode=mode)
        if info.issym():
            return Member(path, "link", link=as_text(info.linkname))
        if info.islnk():
            return Member(path, "hard-link", link=inside(info.linkname))
        if not info.isreg():
            return Member(path, "device")
        if info.size < 0:
            raise DamageError(f"{path} has a negative size")
        content: Content | None
        if info.size > limits.FILE_BYTES:
            content = None
        elif self._window and not info.issparse():
            content = Stored(self._window.part(info.offset_data, info.size, path))
        else:
            content = Streamed(_MemberStream(archive, info), info.size, spool)
        return Member(path, "file", info.size, mode, content=content)

    def _check_end(self) -> None:
        if self._input.last_block == b"" and self._may_lack_end:
            return
        if self._input.last_block != bytes(_BLOCK):
            raise DamageError("it breaks off before the end of the archive")
        # Reading on also makes a decompressor check its checksum.
        padding = 0
        while chunk := self._input.read(CHUNK):
            padding += len(chunk)
            if chunk.strip(b"\0") or padding > _LONGEST_PADDING:
                raise DamageError("there is data after the end of the archive")


def _decompressed(window: Window) -> Readable:
    head, raw = window.read(0, 8), cast(IO[bytes], WindowReader(window))
    if head.startswith(_GZIP):
        return gzip.GzipFile(fileobj=raw, mode="rb")
    if head.startswith(_XZ):
        return lzma.LZMAFile(raw)
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    return decompressor.stream_reader(raw, read_across_frames=True, closefd=False)


class _MemberStream:
    def __init__(self, archive: tarfile.TarFile, info: tarfile.TarInfo) -> None:
        self._name = as_text(info.name)
        self._file = cast(IO[bytes], archive.extractfile(info))

    def read(self, size: int, /) -> bytes:
        try:
            return self._file.read(size)
        except tarfile.TarError:
            raise DamageError(f"{self._name} is cut off") from None


class _Forward:
    """The file that `tarfile` sees. It cannot be made to go back, or to read a huge header."""

    def __init__(self, source: Window | Readable, hashed: bool) -> None:
        self._source = source
        self._position = 0
        self.digest = hashlib.sha256() if hashed else None
        self.last_block = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise DamageError("a header has an impossible size")
        if isinstance(self._source, Window):
            data = self._source.read(self._position, size)
        else:
            data = _read_fully(self._source, size)
        if self.digest:
            self.digest.update(data)
        self._position += len(data)
        self.last_block = data[:_BLOCK]
        return data

    def seek(self, position: int) -> int:
        if position < self._position:
            raise DamageError("a header points backwards")
        if isinstance(self._source, Window) and not self.digest:
            self._position = position
        while self._position < position and self.read(min(CHUNK, position - self._position)):
            pass
        return self._position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


def _read_fully(stream: Readable, size: int) -> bytes:
    parts = []
    try:
        while size and (part := stream.read(size)):
            parts.append(part)
            size -= len(part)
    except _STREAM_ERRORS as error:
        raise DamageError(f"it does not decompress ({error})") from None
    return b"".join(parts)
