"""Reads the members of a zip or a `.conda` package, and decodes their names."""

import io
import lzma
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, cast

from isal import isal_zlib

from cubake.files.archives import compression
from cubake.files.archives.content import DamageError, Spool, Streamed, UnsupportedError
from cubake.files.archives.members import Member, as_text
from cubake.files.archives.tar import Tar

MAGIC = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")
"""How a zip starts: with a member, with the end record if it is empty, or as a split archive."""

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_CONDA_TAR = re.compile(r"(pkg|info)-[^/]*\.tar\.zst")
_LONGEST_LINK = 1 << 16
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    cast(type[Exception], isal_zlib.error),
    lzma.LZMAError,
    EOFError,
    ValueError,
    OverflowError,
    # A version or feature that zipfile does not know.
    RuntimeError,
    # A seek to before the start of the file, or corrupt bzip2 data.
    OSError,
)


class Zip:
    """A zip in a seekable file, which the caller keeps open. Damage raises `DamageError`."""

    def __init__(self, file: IO[bytes], scratch: Path) -> None:
        self._scratch = scratch
        with _as_damage():
            self._archive = zipfile.ZipFile(file)
            self._infos = [(_name_of(info), info) for info in self._archive.infolist()]
        self._by_name = dict(self._infos)
        # In a zip that is cut off, zipfile may find the index of another zip stored inside it.
        file.seek(0)
        first = min((info.header_offset for _, info in self._infos), default=0)
        if first and file.read(4) == MAGIC[0]:
            raise DamageError("it is cut off, or its index leaves out its first member")

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @property
    def unpacked_size(self) -> int:
        return sum(info.file_size for _, info in self._infos)

    def members(self) -> Iterator[Member]:
        with closing(Spool(self._scratch)) as spool:
            for name, info in self._infos:
                mode = info.external_attr >> 16
                with self._open(name, info) as stream:
                    if name.endswith("/") or (stat.S_ISDIR(mode) and not info.file_size):
                        yield Member.named(name, "folder", mode=stat.S_IMODE(mode))
                    elif stat.S_ISLNK(mode):
                        target = stream.read(_LONGEST_LINK).decode(errors="surrogateescape")
                        yield Member.named(name, "link", target=target)
                    else:
                        size, content = info.file_size, Streamed(stream, info.file_size, spool)
                        yield Member.named(name, "file", size, stat.S_IMODE(mode), content=content)

    def open(self, raw_name: str) -> IO[bytes]:
        """Open a member at any time. Its size and checksum are verified when its end is read."""
        return self._open(raw_name, self._by_name[raw_name])

    def _open(self, name: str, info: zipfile.ZipInfo) -> IO[bytes]:
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise UnsupportedError(f"{as_text(name)} is encrypted with a password")
        if info.compress_type not in _METHODS:
            method = zipfile.compressor_names.get(info.compress_type, info.compress_type)  # type: ignore[attr-defined]
            raise UnsupportedError(f"{as_text(name)} is compressed with the zip method {method}")
        with _as_damage():
            stream = self._archive.open(info)
        # ISA-L inflates twice as fast as zlib, and its CRC is ten times as fast. zipfile has no
        # setting for either.
        vars(stream)["_expected_crc"] = None
        if info.compress_type == zipfile.ZIP_DEFLATED:
            vars(stream)["_decompressor"] = isal_zlib.decompressobj(-zlib.MAX_WBITS)
        return cast(IO[bytes], _Checked(stream, name, info))


def _name_of(info: zipfile.ZipInfo) -> str:
    """Return the name with forward slashes, since some Windows tools write backslashes.

    For a name that is not marked as UTF-8 the format says code page 437, but tools write UTF-8 or
    the system's own code page. So a name that is not UTF-8 keeps its bytes.
    """
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:
        written = info.orig_filename.encode("cp437")
        written = (_unicode_field(written, info.extra) or written).partition(b"\0")[0]
        try:
            name = written.decode()
        except UnicodeDecodeError:
            # In Shift JIS, GBK and Big5, the byte of a backslash may be half of a character.
            return written.decode(errors="surrogateescape")
    return name.replace("\\", "/")


def _unicode_field(written: bytes, extra: bytes) -> bytes:
    while len(extra) >= 4:
        field, size = struct.unpack_from("<HH", extra)
        value, extra = extra[4 : 4 + size], extra[4 + size :]
        if field == _UNICODE_PATH_FIELD and value[:5] == struct.pack("<BI", 1, zlib.crc32(written)):
            return value[5:]
    return b""


class _Checked(io.BufferedIOBase):
    """Turns errors into `DamageError`, and checks the member's size and CRC."""

    def __init__(self, stream: IO[bytes], name: str, info: zipfile.ZipInfo) -> None:
        self._stream, self._name, self._left = stream, name, info.file_size
        self._crc, self._stated_crc = 0, info.CRC

    def read(self, size: int | None = -1, /) -> bytes:
        size = self._left + 1 if size is None or size < 0 else size
        with _as_damage():
            data = self._stream.read(size)
        self._left -= len(data)
        if len(data) < size and self._left:
            raise DamageError(f"{as_text(self._name)} is shorter than the zip's index says")
        self._crc = isal_zlib.crc32(data, self._crc)
        if not self._left and self._crc != self._stated_crc:
            raise DamageError(f"{as_text(self._name)} does not have the CRC in the zip's index")
        return data

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._stream.close()
        super().close()


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise DamageError(f"it is not a whole zip archive ({error})") from None


def is_conda(archive: Zip) -> bool:
    """Whether a zip is a `.conda` package, whose files lie in two tars inside it."""
    return any(name.startswith("pkg-") and _CONDA_TAR.fullmatch(name) for name in archive.names)


def conda_members(archive: Zip, scratch: Path) -> Iterator[Member]:
    """Yield the files of a `.conda` package, and its description under `info/`."""
    for member in archive.members():
        if member.content and _CONDA_TAR.fullmatch(member.path):
            yield from Tar(compression.reader(member.content.window()), scratch).members()
