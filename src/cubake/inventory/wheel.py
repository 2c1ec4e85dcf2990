"""The members of a wheel, or of any other zip."""

import lzma
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from cubake.archives.content import DamageError, Spool, Streamed
from cubake.archives.members import Member, inside
from cubake.inventory import limits

_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    OverflowError,
    # An unknown compression method, or a password.
    RuntimeError,
    # A seek to before the start of the file.
    OSError,
)


def zip_members(file: IO[bytes], scratch: Path, where: str) -> Iterator[Member]:
    with _as_damage():
        archive = zipfile.ZipFile(file)
    with archive, closing(Spool(scratch)) as spool:
        unpacked = sum(info.file_size for info in archive.infolist())
        limits.enforce(unpacked, limits.ARCHIVE_BYTES, "The unpacked size", where)
        for info in archive.infolist():
            path, mode = inside(info.filename), info.external_attr >> 16
            with _as_damage():
                stream = archive.open(info)
            with stream:
                checked = _Checked(stream)
                if info.filename.endswith("/"):
                    yield Member(path, "folder", mode=stat.S_IMODE(mode))
                elif stat.S_ISLNK(mode):
                    link = checked.read(limits.PATH_LENGTH + 1).decode(errors="backslashreplace")
                    yield Member(path, "link", link=link)
                else:
                    content = Streamed(checked, info.file_size, spool)
                    yield Member(path, "file", info.file_size, stat.S_IMODE(mode), content=content)


class _Checked:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int, /) -> bytes:
        with _as_damage():
            return self._stream.read(size)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise DamageError(f"it is not a whole zip archive ({error})") from None
