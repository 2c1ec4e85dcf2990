"""Lets any number of files be read in any order, with only a few of them open at a time."""

import io
import threading
from collections.abc import Callable
from typing import IO, cast

from cubake.files.archives.content import Window

_Opener = Callable[[], IO[bytes]]
_OPEN_AT_ONCE = 4


class OpenFiles:
    """Closes the file that was read longest ago, and opens it again when it is next read."""

    def __init__(self) -> None:
        self._open: dict[_Opener, IO[bytes]] = {}
        self._mutex = threading.Lock()

    def open(self, opener: _Opener) -> IO[bytes]:
        """Gives a seekable file. What `opener` opens must stay in place until `close`."""
        with self._mutex:
            size = self._file(opener).seek(0, io.SEEK_END)
        return Window(cast(IO[bytes], _Reopened(self, opener)), 0, size).open()

    def read(self, opener: _Opener, offset: int, size: int) -> bytes:
        with self._mutex:
            file = self._file(opener)
            file.seek(offset)
            return file.read(size)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _file(self, opener: _Opener) -> IO[bytes]:
        file = self._open.pop(opener, None) or opener()
        if len(self._open) == _OPEN_AT_ONCE:
            self._open.pop(next(iter(self._open))).close()
        self._open[opener] = file
        return file


class _Reopened:
    """Has the two methods that a `Window` calls."""

    def __init__(self, files: OpenFiles, opener: _Opener) -> None:
        self._files, self._opener, self._position = files, opener, 0

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size: int) -> bytes:
        return self._files.read(self._opener, self._position, size)
