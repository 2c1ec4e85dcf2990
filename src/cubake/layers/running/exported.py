"""Reads a container's files from the engine's stream, and keeps only the content that is new.

The engine's own list of changes goes by times and sizes. All our files have one time, so it would
miss a file that is replaced by another of the same size.
"""

import io
import posixpath
import tarfile
from typing import IO

from cubake.errors import MachineError
from cubake.files.archives.content import CHUNK, Window
from cubake.files.tree import File, FileTree, Folder, Link, TreeEntry

_CAPABILITIES = "SCHILY.xattr.security.capability"
_BUFFER = 1 << 16


def read_exported(
    stream: IO[bytes], below: FileTree, spool: IO[bytes]
) -> tuple[FileTree, set[str]]:
    """Gives all files, and the paths of those that have capabilities, which no tree can hold.

    An unchanged file is the very entry of `below`. The content of the others lies in `spool`.
    """
    tree: FileTree = {}
    capable: set[str] = set()
    with tarfile.open(fileobj=stream, mode="r|", bufsize=_BUFFER, encoding="utf-8") as archive:
        for member in archive:
            path = posixpath.normpath(member.name)
            if member.isdir():
                tree[path] = Folder(member.mode & 0o7777, (member.uid, member.gid))
            elif member.issym():
                tree[path] = Link(member.linkname)
            elif member.islnk():
                tree[path] = tree[posixpath.normpath(member.linkname)]
            elif member.isfile() and (content := archive.extractfile(member)):
                tree[path] = _file(member, content, below.get(path), spool)
            if _CAPABILITIES in member.pax_headers:
                capable.add(path)
        # tarfile takes a stream that breaks off for its end, and the rest would count as deleted.
        assert archive.fileobj
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise MachineError(
                "The engine sent only a part of the container's files.",
                fix="`cubake doctor` checks the engine. Then run this again.",
            )
    tree.pop(".", None)
    return tree, capable


def _file(
    member: tarfile.TarInfo, content: IO[bytes], old: TreeEntry | None, spool: IO[bytes]
) -> File:
    start = spool.seek(0, io.SEEK_END)
    window = Window(spool, start, member.size)
    new = File(member.size, window.open, member.mode & 0o7777, (member.uid, member.gid))
    spool.writelines(iter(lambda: content.read(CHUNK), b""))
    if isinstance(old, File) and old.is_same(new):
        spool.truncate(start)
        return old
    return new
