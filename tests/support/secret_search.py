"""Looks for marked secrets in files, however deeply they are packed."""

import base64
import gzip
import io
import tarfile
import zipfile


def places_of(marks, name, content):
    """Yields (mark, where) for each mark in `content`, in the clear or in base64."""
    for where, data in _unpacked(name, content):
        for mark in marks:
            if any(form in data for form in _forms(mark)):
                yield mark, where


def _forms(mark):
    yield mark.encode()
    # In a login, the mark may start at any of the three places of a base64 group.
    for shift in range(3):
        yield base64.b64encode(bytes(shift) + mark.encode())[4:-4]


def _unpacked(name, content):
    if content.startswith(b"\x1f\x8b"):
        yield from _unpacked(f"{name}!gunzip", gzip.decompress(content))
        return
    yield name, content
    if content.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from _unpacked(f"{name}!{member}", archive.read(member))
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from _unpacked(f"{name}!{member.name}", archive.extractfile(member).read())
