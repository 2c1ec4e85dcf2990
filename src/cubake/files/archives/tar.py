"""Reads the members of a plain or compressed tar in one pass.

`tarfile` treats a cut or corrupt header as the end of the archive, so we check the end ourselves.
"""

import hashlib
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, cast

from cubake.files.archives import compression
from cubake.files.archives.content import (
    CHUNK,
    Content,
    DamageError,
    Readable,
    Spool,
    Stored,
    Streamed,
    Window,
    read_fully,
)
from cubake.files.archives.members import Member, MemberKind, as_text

_BLOCK = tarfile.BLOCKSIZE
_LONGEST_HEADER = 4 * CHUNK
_LONGEST_PADDING = 64 * CHUNK


def has_header(head: bytes) -> bool:
    """Whether the bytes start with a tar header. The v7 format has a checksum but no magic word."""
    try:
        tarfile.TarInfo.frombuf(head[:_BLOCK], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def is_compressed(head: bytes) -> bool:
    # A plain tar starts with a member's name, which could look like a compression's magic bytes.
    return compression.has_magic(head) and not has_header(head)


def may_be_tar(head: bytes) -> bool:
    """Whether the file should be read as a tar. It may turn out to be damaged, or empty."""
    is_plain = head[257:262] == b"ustar" or head[:1024] == bytes(1024) or has_header(head)
    return is_plain or compression.has_magic(head)


def holds_tar(window: Window) -> bool:
    """Whether the content starts with a valid tar header, after decompression if it needs any."""
    head = window.read(0, _BLOCK)
    try:
        return has_header(compression.reader(window).read(_BLOCK) if is_compressed(head) else head)
    except DamageError:
        return False


class Tar:
    """A tar that is read from start to end. Damage raises `DamageError`.

    `may_lack_end` accepts a tar without an end marker, as some tools write them. Set it only when
    something else, such as a layer's digest, shows that the tar is complete.
    """

    def __init__(
        self,
        source: Window | Readable,
        scratch: Path,
        *,
        may_lack_end: bool = False,
        hashed: bool = False,
    ) -> None:
        if isinstance(source, Window) and is_compressed(source.read(0, _BLOCK)):
            source = compression.reader(source)
        self._window = source if isinstance(source, Window) else None
        self._input = _Forward(source, hashed)
        self._scratch = scratch
        self._may_lack_end = may_lack_end
        self.lacks_end = False

    @property
    def sha256(self) -> str:
        """The digest of the uncompressed tar. It needs `hashed`, and all members to be read."""
        return self._input.digest.hexdigest() if self._input.digest else ""

    def members(self) -> Iterator[Member]:
        name, end = "", 0
        with closing(Spool(self._scratch)) as spool:
            try:
                archive = tarfile.TarFile(fileobj=cast(IO[bytes], self._input), encoding="utf-8")
                while info := archive.next():
                    # tarfile keeps every header otherwise, which fills memory on large archives.
                    archive.members.clear()  # type: ignore[attr-defined]
                    name, end = info.name, archive.offset
                    yield self._member(archive, info, spool)
            except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
                if self._input.has_ended_before(end):
                    raise DamageError(f"{as_text(name)} is cut off") from None
                raise DamageError(f"it is not a whole tar archive ({error})") from None
        self._check_end()

    def _member(self, archive: tarfile.TarFile, info: tarfile.TarInfo, spool: Spool) -> Member:
        mode, owner = info.mode & 0o7777, (info.uid, info.gid)
        if info.isdir():
            return Member.named(info.name, "folder", mode=mode, owner=owner)
        if info.issym() or info.islnk():
            kind: MemberKind = "link" if info.issym() else "hard-link"
            return Member.named(info.name, kind, target=info.linkname)
        if not info.isreg():
            return Member.named(info.name, "device")
        if info.size < 0:
            raise DamageError(f"{as_text(info.name)} has a negative size")
        content: Content
        if (
            self._window
            and not info.issparse()
            and info.offset_data + info.size <= self._window.size
        ):
            content = Stored(self._window.part(info.offset_data, info.size, info.name))
        else:
            # A member that is cut off comes here too, and is reported when somebody reads it.
            content = Streamed(_MemberStream(archive, info), info.size, spool)
        return Member.named(info.name, "file", info.size, mode, owner=owner, content=content)

    def _check_end(self) -> None:
        self.lacks_end = self._input.last_block == b""
        if self.lacks_end and self._may_lack_end:
            return
        if self._input.last_block != bytes(_BLOCK):
            raise DamageError("it breaks off before the end of the archive")
        # Reading to the end also makes a decompressor verify its checksum.
        padding = 0
        while chunk := self._input.read(CHUNK):
            padding += len(chunk)
            if chunk.strip(b"\0") or padding > _LONGEST_PADDING:
                raise DamageError("there is data after the end of the archive")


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
    """The file object that we give to `tarfile`. It refuses backward seeks and huge headers."""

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
            data = read_fully(self._source, size)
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

    def has_ended_before(self, position: int) -> bool:
        size = self._source.size if isinstance(self._source, Window) else self._position
        return size < position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True
