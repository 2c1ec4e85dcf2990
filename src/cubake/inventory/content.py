"""A member's bytes, without holding a large file in memory."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Protocol

CHUNK = 1 << 20
HEAD = 4096
_KEPT_IN_MEMORY = 4 << 20
_LONGEST_MATCH = 256


class DamageError(Exception):
    """The bytes are not what their format allows. The message completes "It is damaged: ..."."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class Window:
    """A range of an open file. Reads are copies: mapped pages would count as our memory."""

    file: IO[bytes]
    start: int
    size: int

    @classmethod
    def of_bytes(cls, data: bytes) -> "Window":
        return cls(io.BytesIO(data), 0, len(data))

    @classmethod
    def of_file(cls, file: IO[bytes]) -> "Window":
        return cls(file, 0, file.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int, what: str) -> "Window":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise DamageError(f"{what} is cut off")
        return Window(self.file, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end."""
        if not 0 <= offset < self.size:
            return b""
        self.file.seek(self.start + offset)
        return self.file.read(min(size, self.size - offset))

    def exactly(self, offset: int, size: int, what: str) -> bytes:
        data = self.read(offset, size)
        if len(data) != size:
            raise DamageError(f"{what} is cut off")
        return data

    def chunks(self) -> Iterator[bytes]:
        return (self.read(offset, CHUNK) for offset in range(0, self.size, CHUNK))

    def overlapping_chunks(self) -> Iterator[bytes]:
        """Chunks in which any short string of the range lies whole at least once."""
        return (self.read(at, CHUNK + _LONGEST_MATCH) for at in range(0, self.size, CHUNK))

    def find(self, needle: bytes, start: int = 0) -> int:
        step = 1 << 16
        for offset in range(start, self.size, step):
            if (found := self.read(offset, step + len(needle)).find(needle)) >= 0:
                return offset + found
        return -1


class WindowReader:
    """A window as a stream, for decompressors."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._position = 0

    def read(self, size: int, /) -> bytes:
        data = self._window.read(self._position, size)
        self._position += len(data)
        return data


class Stored:
    """Content that lies in a file as it is."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self.head = window.read(0, HEAD)

    def window(self) -> Window:
        return self._window

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self._window.chunks():
            digest.update(chunk)
        return digest.hexdigest()


class Spool:
    """One nameless temporary file, which each member of an archive uses in turn."""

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
    """Content that passes once. Whoever wants the window asks for it before the hash."""

    def __init__(self, stream: Readable, size: int, spool: Spool) -> None:
        self._stream, self._size, self._spool = stream, size, spool
        self.head = stream.read(HEAD)
        self._digest = hashlib.sha256(self.head)
        self._window: Window | None = None

    def window(self) -> Window:
        if self._window is None:
            file = io.BytesIO() if self._size <= _KEPT_IN_MEMORY else self._spool.empty_file()
            file.write(self.head)
            while chunk := self._stream.read(CHUNK):
                self._digest.update(chunk)
                file.write(chunk)
            self._window = Window.of_file(file)
        return self._window

    @cached_property
    def sha256(self) -> str:
        while chunk := self._stream.read(CHUNK):
            self._digest.update(chunk)
        return self._digest.hexdigest()


Content = Stored | Streamed
