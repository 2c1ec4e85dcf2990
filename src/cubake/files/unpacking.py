"""Reads a source as a tree: a wheel, a Debian or conda package, another archive, or a folder."""

import functools
import io
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, cast

from cubake.errors import InputError
from cubake.files.archives import ar, tar
from cubake.files.archives.content import CHUNK, HEAD, DamageError, Stored, UnsupportedError, Window
from cubake.files.archives.members import Member, contained
from cubake.files.archives.zip import MAGIC as ZIP_MAGIC
from cubake.files.archives.zip import Zip, conda_members, is_conda
from cubake.files.folders.taking import folder_tree
from cubake.files.tree import File, FileTree, Folder, Link, plain_mode
from cubake.files.wheel_install import install_wheel
from cubake.terminal import warn
from cubake.text import printable

_COMPRESSION = r"gz|gzip|xz|lzma|bz|bz2|bzip2|zst|zstd"
_ARCHIVE_NAME = re.compile(
    rf"\.(tar([._-]({_COMPRESSION}))?|t(gz|xz|lz|bz|bz2|b2|z2|zst)|zip|whl|u?deb|ddeb|conda)$"
)
_UNSUPPORTED_NAME = re.compile(r"\.(tar\.(z|lz|lz4|lzo|br|7z)|taz|7z|rar)$")
# Names such as `download`, `v1.2.3` and `source.gz` leave open what is in the file.
_UNTELLING_NAME = re.compile(rf"^[^.]*$|\.(\d[^.]*|{_COMPRESSION})$")
_KEEP_PACKED = "To ship it as one file, put it in a folder and name the folder as the source."
_OPEN_AT_ONCE = 4
_Opener = Callable[[], IO[bytes]]


class Unpacker(ExitStack):
    """Reads sources as trees. Their files can be read until this context is left."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch = scratch
        self._files = self.enter_context(closing(_OpenFiles()))

    def read(self, path: Path, name: str) -> FileTree:
        """Return what is in the folder or archive at `path`, or else the file itself as `name`.

        `name` decides whether a file is unpacked, and messages use it. The content decides which
        format is read.
        """
        if path.is_dir():
            return folder_tree(path)
        if not _is_unpacked(path, name):
            return {name: File.at(path)}
        with _as_refusal(name):
            tree = self._unpack(Window.of_file(self._files.open(File.at(path).open)), name)
            return install_wheel(tree) if name.lower().endswith(".whl") else tree

    def installed(self, wheel: File, name: str = "The wheel") -> FileTree:
        """Return the installed files of a wheel that is itself a file in a tree."""
        with _as_refusal(name):
            with wheel.open() as stream:
                if stream.seekable():
                    content = self._files.open(wheel.open)
                else:
                    content = self._keep(iter(functools.partial(stream.read, CHUNK), b"")).open()
            return install_wheel(self._zip(Zip(content, self.scratch), name))

    def debian_control(self, path: Path, name: str) -> bytes:
        """Return the control file of the Debian package at `path`."""
        with _as_refusal(name), path.open("rb") as file:
            control = self._tar(ar.deb_tar(Window.of_file(file), "control"), name).get("control")
            return control.read() if isinstance(control, File) else b""

    def _unpack(self, window: Window, name: str) -> FileTree:
        head = window.read(0, HEAD)
        if ar.is_deb(head):
            return self._tar(ar.deb_tar(window, "data"), name)
        if tar.may_be_tar(head) and not head.startswith(ZIP_MAGIC):
            return self._tar(window, name)
        # A self-extracting zip starts with a program, so only its name tells what it is.
        if not head.startswith(ZIP_MAGIC) and not name.lower().endswith((".zip", ".whl")):
            raise DamageError("it is no tar, zip or Debian package" if head else "it is empty")
        archive = Zip(window.open(), self.scratch)
        if is_conda(archive) and not name.lower().endswith(".zip"):
            return self._tree(conda_members(archive, self.scratch), name)
        if name.lower().endswith(".conda"):
            raise DamageError("it does not hold the tars of a conda package")
        return self._zip(archive, name)

    def _tar(self, window: Window, name: str) -> FileTree:
        # Compressed data that is whole was not cut in transit, and some tools write no end marker.
        is_compressed = tar.is_compressed(window.read(0, HEAD))
        archive = tar.Tar(window, self.scratch, may_lack_end=is_compressed)
        tree = self._tree(archive.members(), name)
        if archive.lacks_end:
            warn(
                f"The tar in {name} has no end marker, so it may have been cut off before it was "
                "compressed. Check that no file is missing, or pack it again."
            )
        return tree

    def _tree(self, members: Iterator[Member], name: str) -> FileTree:
        tree: FileTree = {}
        for member in members:
            path = contained(member.raw_name)
            if member.kind == "link":
                tree[path] = Link(member.raw_link)
            elif member.kind == "hard-link":
                if (original := contained(member.raw_link)) not in tree:
                    raise DamageError(f"{member.path} is a hard link to the absent {member.link}")
                tree[path] = tree[original]
            elif member.kind == "folder":
                tree[path] = Folder(member.mode, member.owner)
            elif content := member.content:
                window = (
                    content.window()
                    if isinstance(content, Stored)
                    else self._keep(content.chunks())
                )
                tree[path] = File(member.size, window.open, member.mode, member.owner, name)
        tree.pop(".", None)
        return tree

    def _zip(self, archive: Zip, name: str) -> FileTree:
        """A member is decompressed only when it is read, so one that is dropped costs nothing."""
        tree: FileTree = {}
        for member in archive.members():
            path = contained(member.raw_name)
            if member.kind == "link":
                tree[path] = Link(member.raw_link)
            elif member.kind == "file":
                opener = functools.partial(_open_member, archive, member.raw_name, name)
                tree[path] = File(member.size, opener, plain_mode(member.mode), archive=name)
        return tree

    def _keep(self, chunks: Iterable[bytes]) -> Window:
        """Copy content to disk. Trees are written in sorted order, which a stream cannot give."""
        start = self._kept.seek(0, io.SEEK_END)
        self._kept.writelines(chunks)
        return Window(self._kept, start, self._kept.tell() - start)

    @functools.cached_property
    def _kept(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile(dir=self.scratch))


def _is_unpacked(path: Path, name: str) -> bool:
    """Decide by the name. Many files that are used whole, such as checkpoints, are zips inside."""
    lower_name = name.lower()
    if _ARCHIVE_NAME.search(lower_name):
        return True
    if suffix := _UNSUPPORTED_NAME.search(lower_name):
        raise InputError(
            f"{name} cannot be unpacked: cubake does not read {suffix[0]} archives.",
            fix=f"Pack it again as a .tar.gz or a .zip. {_KEEP_PACKED}",
        )
    with path.open("rb") as file:
        window = Window.of_file(file)
        head, holds_tar = window.read(0, HEAD), tar.holds_tar(window)
    if _UNTELLING_NAME.search(lower_name):
        return holds_tar or head.startswith(ZIP_MAGIC) or ar.is_deb(head)
    if holds_tar:
        warn(
            f"{name} is a tar archive, but its name does not say so, and it stays packed. To have "
            f"it unpacked, add .tar to its name. {_KEEP_PACKED}"
        )
    return False


def _open_member(archive: Zip, raw_name: str, archive_name: str) -> IO[bytes]:
    return cast(IO[bytes], _ZipMember(archive.open(raw_name), archive_name))


class _ZipMember(io.BufferedIOBase):
    """Reads a zip's member, whose damage shows only now, long after `Unpacker.read` returned."""

    def __init__(self, stream: IO[bytes], archive_name: str) -> None:
        self._stream, self._archive_name = stream, archive_name

    def read(self, size: int | None = -1, /) -> bytes:
        with _as_refusal(self._archive_name):
            return self._stream.read(-1 if size is None else size)

    def readable(self) -> bool:
        return True


@contextmanager
def _as_refusal(name: str) -> Iterator[None]:
    try:
        yield
    except DamageError as error:
        raise InputError(
            f"{name} cannot be unpacked: {printable(str(error))}.",
            fix="Unpack it with another tool, and pack it again as a .tar.gz or a plain .zip."
            if isinstance(error, UnsupportedError)
            else "Download, copy or pack it again.",
        ) from None


class _OpenFiles:
    """Keeps only a few of any number of files open, and opens one again when it is next read."""

    def __init__(self) -> None:
        self._open: dict[_Opener, IO[bytes]] = {}
        # Reading a wheel that lies in a tar reads that tar, in the same thread.
        self._mutex = threading.RLock()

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

    def __init__(self, files: _OpenFiles, opener: _Opener) -> None:
        self._files, self._opener, self._position = files, opener, 0

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size: int) -> bytes:
        return self._files.read(self._opener, self._position, size)
