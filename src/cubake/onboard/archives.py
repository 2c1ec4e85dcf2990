"""Reads a release's gzip files, and checks what they unpack to.

A file's checksum only shows that it was copied correctly. If it was already damaged when the
release was written, the checksum is that of the damaged bytes.
"""

import gzip
import hashlib
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

_END_MARKER_SIZE = 2 * tarfile.BLOCKSIZE


class DamagedArchiveError(Exception):
    """The message completes a sentence that begins with the file's name."""


class _HashingReader:
    def __init__(self, stream: gzip.GzipFile) -> None:
        self.stream = stream
        self.digest = hashlib.sha256()
        self.size = 0
        self.size_without_final_zeros = 0

    def read(self, size: int) -> bytes:
        chunk = self.stream.read(size)
        self.digest.update(chunk)
        if data_size := len(chunk.rstrip(b"\0")):
            self.size_without_final_zeros = self.size + data_size
        self.size += len(chunk)
        return chunk


@contextmanager
def _open_gzip(path: Path, sha256: str | None) -> Iterator[_HashingReader]:
    if not path.stat().st_size:  # The gzip module reads an empty file without an error.
        raise DamagedArchiveError("is empty")
    try:
        with gzip.open(path) as stream:
            reader = _HashingReader(stream)
            yield reader
            while reader.read(1 << 20):
                pass
    except EOFError:
        raise DamagedArchiveError("is cut short") from None
    except (gzip.BadGzipFile, zlib.error, tarfile.TarError) as error:
        raise DamagedArchiveError(f"cannot be unpacked ({error})") from None
    if sha256 and reader.digest.hexdigest() != sha256:
        raise DamagedArchiveError("does not unpack to the sha256 that the release states")


def damage_in(path: Path, sha256: str | None) -> str | None:
    """Say what is wrong with a gzip file. Without `sha256`, only gzip's own checksum is checked."""
    try:
        with _open_gzip(path, sha256):
            return None
    except DamagedArchiveError as error:
        return str(error)


@contextmanager
def open_layer(path: Path, sha256: str | None) -> Iterator[tarfile.TarFile]:
    """Open a layer for one pass over all its members, and check it when the block ends."""
    with (
        _open_gzip(path, sha256) as reader,
        tarfile.open(fileobj=cast(IO[bytes], reader), mode="r|", bufsize=1 << 16) as archive,
    ):
        yield archive
    # tarfile takes a cut or garbled header for the end of the archive, and raises nothing.
    end = archive.offset
    if reader.size < end + _END_MARKER_SIZE or reader.size_without_final_zeros > end:
        raise DamagedArchiveError("holds a tar archive that is cut short or garbled")
