"""Reads wheels, Debian packages, other archives and local folders as trees."""

import bz2
import configparser
import functools
import gzip
import io
import lzma
import os
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import zstandard

from cubake.errors import InputError
from cubake.sources.folders import folder_tree as folder_tree  # moved
from cubake.sources.tree import File, Folder, Link, Tree, plain_mode
from cubake.spec.manifest import PYTHON_FOLDER

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": lambda raw: zstandard.ZstdDecompressor().stream_reader(
        raw, read_across_frames=True
    ),
}
_TAR_NAME = re.compile(r"\.(tar(\.(gz|xz|bz2|zst))?|tgz|txz)$")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    gzip.BadGzipFile,
    zstandard.ZstdError,
    EOFError,
    KeyError,
    ValueError,
)
_LAUNCHER = """#!/usr/bin/env python3
import pkgutil

raise SystemExit(pkgutil.resolve_name({!r})())
"""
_WHEEL_DATA = {"purelib": PYTHON_FOLDER, "platlib": PYTHON_FOLDER, "scripts": "bin", "data": "."}


class Archives(ExitStack):
    """Keeps open what its trees read from."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch = scratch

    def read(self, path: Path, name: str) -> Tree:
        """What is in the file, by the kind that `name` gives; anything else stays one file."""
        try:
            if path.is_dir():
                return folder_tree(path)
            if name.endswith(".whl"):
                return _installed(self._zip(path))
            if name.endswith(".zip"):
                return self._zip(path)
            if name.endswith(".conda"):
                parts = [one for inner, one in self._zip(path).items() if _TAR_NAME.search(inner)]
                trees = [
                    self._tar(io.BytesIO(one.read())) for one in parts if isinstance(one, File)
                ]
                return {inner: entry for tree in trees for inner, entry in tree.items()}
            if name.endswith(".deb"):
                return self._tar(_deb_data(path))
            if _TAR_NAME.search(name):
                return self._tar(self.enter_context(path.open("rb")))
        except _DAMAGE as error:
            raise InputError(
                f"{name} cannot be unpacked: {error}.", fix="Check that the source is intact."
            ) from None
        return {name: File.at(path)}

    def installed(self, wheel: File) -> Tree:
        """The files of a wheel that lies in another tree."""
        return _installed(self._zip(self.enter_context(wheel.open())))

    def _zip(self, source: Path | IO[bytes]) -> Tree:
        archive = self.enter_context(zipfile.ZipFile(source))
        tree: Tree = {}
        for info in archive.infolist():
            mode = info.external_attr >> 16
            if stat.S_ISLNK(mode):
                tree[_safe(info.filename)] = Link(archive.read(info).decode())
            elif not info.is_dir():
                opener = functools.partial(archive.open, info)
                tree[_safe(info.filename)] = File(info.file_size, opener, plain_mode(mode))
        return tree

    def _tar(self, raw: IO[bytes]) -> Tree:
        archive = self.enter_context(tarfile.TarFile(fileobj=self._seekable(raw)))
        tree: Tree = {}
        for info in archive:
            name, owner = _safe(info.name), (info.uid, info.gid)
            if info.issym():
                tree[name] = Link(info.linkname)
            elif info.islnk():
                tree[name] = tree[_safe(info.linkname)]
            elif info.isdir():
                tree[name] = Folder(info.mode & 0o7777, owner)
            elif info.isfile():
                opener = functools.partial(_member, archive, info)
                tree[name] = File(info.size, opener, info.mode & 0o7777, owner)
        tree.pop(".", None)
        return tree

    def _seekable(self, raw: IO[bytes]) -> IO[bytes]:
        """Trees are written in sorted order, which a compressed stream cannot give."""
        if not (content := decompressed(raw)):
            return raw
        plain = self.enter_context(tempfile.TemporaryFile(dir=self.scratch))  # noqa: SIM115
        shutil.copyfileobj(content, plain, 1 << 20)
        raw.close()
        plain.seek(0)
        return plain


def decompressed(raw: IO[bytes]) -> IO[bytes] | None:
    """The content of a compressed stream, or None if it is not compressed."""
    head = raw.read(6)
    raw.seek(0)
    readers = (reader for magic, reader in _DECOMPRESSORS.items() if head.startswith(magic))
    return next((reader(raw) for reader in readers), None)


def _member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    content = archive.extractfile(info)
    assert content
    return content


def _safe(name: str) -> str:
    path = posixpath.normpath(name.lstrip("/"))
    if path.split("/")[0] == "..":
        raise ValueError(f"the path {name!r} leaves the archive")
    return path


def _deb_data(path: Path) -> IO[bytes]:
    """A .deb is an ar archive: a 60-byte header, then the member, padded to an even size."""
    with path.open("rb") as deb:
        deb.seek(len(b"!<arch>\n"))
        while header := deb.read(60):
            size = int(header[48:58])
            if header.startswith(b"data.tar"):
                return io.BytesIO(deb.read(size))
            deb.seek(size + size % 2, os.SEEK_CUR)
    raise ValueError("it has no data.tar")


def _installed(wheel: Tree) -> Tree:
    """A wheel's files where an installer would put them, relative to the prefix."""
    tree: Tree = {}
    for path, entry in wheel.items():
        top, _, rest = path.partition("/")
        scheme, _, tail = rest.partition("/")
        if not top.endswith(".data"):
            tree[f"{PYTHON_FOLDER}/{path}"] = entry
        elif scheme == "scripts" and isinstance(entry, File):
            script = re.sub(rb"\A#!pythonw?\b", b"#!/usr/bin/env python3", entry.read())
            tree[f"bin/{tail}"] = File.of(script, 0o755)
        elif scheme in _WHEEL_DATA:
            tree[posixpath.normpath(f"{_WHEEL_DATA[scheme]}/{tail}")] = entry
        if top.endswith(".dist-info") and rest == "entry_points.txt" and isinstance(entry, File):
            tree |= _launchers(entry.read().decode())
    return tree


def _launchers(entry_points: str) -> Tree:
    class CaseSensitive(configparser.RawConfigParser):
        def optionxform(self, optionstr: str) -> str:
            return optionstr

    groups = CaseSensitive(delimiters=("=",), strict=False)
    groups.read_string(entry_points)
    if not groups.has_section("console_scripts"):
        return {}
    return {
        _safe(f"bin/{name}"): File.of(
            _LAUNCHER.format(target.partition("[")[0].replace(" ", "")).encode(), 0o755
        )
        for name, target in groups.items("console_scripts")
    }
