"""Gives access to the bytes of a file or archive member without holding them all in memory."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol, cast

CHUNK = 1 << 20
HEAD = 4096
_KEPT_IN_MEMORY = 4 << 20
_LONGEST_MATCH = 256


class DamageError(Exception):
    """The bytes are not what their format allows. The message completes "It is damaged: ..."."""


class UnsupportedError(DamageError):
    """The archive may be intact, but it uses a feature that we cannot read, such as a password."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_fully(stream: Readable, size: int) -> bytes:
    parts = []
    while size and (part := stream.read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


class ChunkStream:
    """Presents chunks, such as those of a response, as a `Readable`."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def read(self, size: int, /) -> bytes:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        data, self._rest = self._rest[:size], self._rest[size:]
        return bytes(data)


@dataclass(frozen=True)
class Window:
    """A range of bytes in an open file. It is not mapped, since that would count as our memory."""

    file: IO[bytes]
    start: int
    size: int

    @classmethod
    def of_file(cls, file: IO[bytes]) -> "Window":
        return cls(file, 0, file.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int, what: str) -> "Window":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise DamageError(f"{what} is cut off")
        return Window(self.file, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        """Read `size` bytes, or fewer if the window ends first."""
        if not 0 <= offset < self.size:
            return b""
        self.file.seek(self.start + offset)
        return self.file.read(min(size, self.size - offset))

    def exactly(self, offset: int, size: int, what: str) -> bytes:
        data = self.read(offset, size)
        if len(data) != size:
            raise DamageError(f"{what} is cut off")
        return data

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], WindowReader(self))

    def chunks(self) -> Iterator[bytes]:
        return (self.read(offset, CHUNK) for offset in range(0, self.size, CHUNK))

    def overlapping_chunks(self, overlap: int = _LONGEST_MATCH) -> Iterator[bytes]:
        """Yield chunks that overlap, so that a search finds a short string across a boundary."""
        return (self.read(at, CHUNK + overlap) for at in range(0, self.size, CHUNK))

    def find(self, needle: bytes, start: int = 0) -> int:
        step = 1 << 16
        for offset in range(start, self.size, step):
            if (found := self.read(offset, step + len(needle)).find(needle)) >= 0:
                return offset + found
        return -1


class WindowReader(io.RawIOBase):
    """Presents a window as a file with a position of its own. Closing it leaves the file open."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._position = 0

    def read(self, size: int = -1, /) -> bytes:
        data = self._window.read(self._position, self._window.size if size < 0 else size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max(0, offset + (0, self._position, self._window.size)[whence])
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class Stored:
    """Content that is stored uncompressed in a file, so any part of it can be read at any time."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self.head = window.read(0, HEAD)

    def chunks(self) -> Iterator[bytes]:
        return self._window.chunks()

    def window(self) -> Window:
        return self._window

    @cached_property
    def sha256(self) -> str:
        return digest_of(self._window.chunks())


class Spool:
    """A temporary file that is reused for each large member of an archive."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None

    def empty_file(self) -> IO[bytes]:
        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        self._file.seek(0)
        self._file.truncate()
        return self._file

    def close(self) -> None:
        if self._file:
            self._file.close()


class Streamed:
    """Content that can be read only once. If you need `window()`, call it before `sha256`."""

    def __init__(self, stream: Readable, size: int, spool: Spool) -> None:
        self._stream, self._size, self._spool = stream, size, spool
        self._head: bytes | None = None
        self._digest = ""
        self._window: Window | None = None

    @property
    def head(self) -> bytes:
        if self._head is None:
            self._head = self._stream.read(HEAD)
        return self._head

    def chunks(self) -> Iterator[bytes]:
        """Yield the content and keep nothing. Use this in place of `window()` and `sha256`."""
        yield self.head
        while chunk := self._stream.read(CHUNK):
            yield chunk

    def window(self) -> Window:
        if self._window is None:
            file = io.BytesIO() if self._size <= _KEPT_IN_MEMORY else self._spool.empty_file()
            digest = hashlib.sha256()
            for chunk in self.chunks():
                digest.update(chunk)
                file.write(chunk)
            self._window, self._digest = Window.of_file(file), digest.hexdigest()
        return self._window

    @property
    def sha256(self) -> str:
        self._digest = self._digest or digest_of(self.chunks())
        return self._digest


Content = Stored | Streamed


def digest_of(chunks: Iterator[bytes], algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
