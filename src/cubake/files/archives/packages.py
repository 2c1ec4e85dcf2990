"""Finds the tars inside Debian and conda packages."""

import re
from collections.abc import Iterator
from pathlib import Path

from cubake.files.archives import ar, compression
from cubake.files.archives.content import DamageError, Window
from cubake.files.archives.members import Member
from cubake.files.archives.tar import Tar
from cubake.files.archives.zip import Zip

_CONDA_TAR = re.compile(r"(pkg|info)-[^/]*\.tar\.zst")


def is_deb(head: bytes) -> bool:
    return head.startswith(ar.MAGIC + b"debian-binary")


def deb_tar(package: Window, part: str) -> Window:
    """Return the `data` or `control` tar of a Debian package, still compressed."""
    for name, content in ar.ar_members(package, "a part of the Debian package"):
        if name.startswith(f"{part}.tar"):
            return content
    raise DamageError(f"the Debian package has no {part}.tar")


def is_conda(archive: Zip) -> bool:
    """Whether a zip is a `.conda` package, whose files lie in two tars inside it."""
    return any(name.startswith("pkg-") and _CONDA_TAR.fullmatch(name) for name in archive.names)


def conda_members(archive: Zip, scratch: Path) -> Iterator[Member]:
    """Yield the files of a `.conda` package, and its description under `info/`."""
    for member in archive.members():
        if member.content and _CONDA_TAR.fullmatch(member.path):
            yield from Tar(compression.reader(member.content.window()), scratch).members()
