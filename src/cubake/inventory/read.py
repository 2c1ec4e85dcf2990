"""Makes the inventory of a path, whether that is a folder, a binary or an archive.

The archive readers are imported only when needed, because loading them takes longer than
auditing a single binary.
"""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files.archives import ar
from cubake.files.archives.content import HEAD, Stored, Window
from cubake.files.archives.members import as_text
from cubake.inventory.binary.read import is_binary
from cubake.inventory.members import file_member, folder_members, members_in
from cubake.inventory.model import Inventory
from cubake.inventory.readers.recognise import require_software, sole_image_folder
from cubake.inventory.records import FileRecord, ScannedLayer
from cubake.inventory.scan import damage_as_error, scan
from cubake.store import Store

__all__ = ["installed_together", "read_archive", "read_path", "require_software"]

_DATA_FOLDER = re.compile(r"[^/]+\.data/(?P<scheme>[^/]+)/(?P<path>.+)")
# Where `pip install --target` puts each part of a wheel's .data folder.
_SCHEMES = {"scripts": "bin", "headers": "include"}


def read_path(
    path: Path, store: Store, *, target: str = "", hashes: bool = True, architecture: str = ""
) -> Inventory:
    """Read a folder, a binary or an archive, which is called `target` in messages.

    Without `hashes`, the files of a folder and a lone binary get no sha256; an archive's always do.
    `architecture`, as Docker names it, chooses among the platforms of an image archive.
    """
    target = as_text(target or str(path))
    if (path / "oci-layout").is_file():
        return _read_image_folder(path, target, store, architecture)
    if path.is_dir():
        entries = scan(folder_members(path), target, hashes=hashes)
        inventory = Inventory(target, "folder", (ScannedLayer(entries),))
        if (folder := sole_image_folder(inventory)) is None:
            return inventory
        return _read_image_folder(path, target, store, architecture, folder)
    if not path.is_file():
        raise InputError(
            "It is neither a regular file nor a folder.",
            where=target,
            fix="Check the path. Save the content of a pipe to a file first.",
        )
    with path.open("rb") as file:
        head = file.read(HEAD)
    if is_binary(head):
        entries = scan(file_member(path, as_text(path.name)), target, hashes=hashes)
        return Inventory(target, "binary", (ScannedLayer(entries),), digest=entries[0].sha256)
    return read_archive(path, target, store, architecture)


def read_archive(path: Path, target: str, store: Store, architecture: str = "") -> Inventory:
    """Read a tar, zip, wheel, Debian or conda package, or saved image, known by its content."""
    from cubake.files.archives.tar import may_be_tar
    from cubake.inventory.readers import archive_formats

    with path.open("rb") as file, damage_as_error(target):
        content = Stored(Window.of_file(file))
        if ar.is_deb(content.head):
            return archive_formats.read_deb(content, target, store)
        if may_be_tar(content.head):
            return archive_formats.read_tar(content, target, store, architecture)
        if content.head.startswith(b"PK"):
            return archive_formats.read_zip(content, target, store, architecture)
    raise InputError(
        "It is neither a binary nor an archive that cubake can read."
        if content.head
        else "The file is empty.",
        where=target,
        fix="Name a program, a library, GPU code, a wheel, a .deb, a conda package, a zip, a tar "
        "or a folder.",
    )


def installed_together(target: str, wheels: Iterable[Inventory]) -> Inventory:
    """Nothing is unpacked: each wheel's record is cached, so a second set reads only new wheels."""
    layers = tuple(
        ScannedLayer(tuple(map(_installed, layer.entries)))
        for wheel in wheels
        for layer in wheel.layers
    )
    return Inventory(target, "folder", layers, is_resolved_set=True)


def _installed(file: FileRecord) -> FileRecord:
    if not (found := _DATA_FOLDER.fullmatch(file.path)):
        return file
    return replace(file, path=posixpath.join(_SCHEMES.get(found["scheme"], ""), found["path"]))


def _read_image_folder(
    root: Path, target: str, store: Store, architecture: str, folder: str = ""
) -> Inventory:
    from cubake.inventory.readers.image_archive import read_image_archive

    return read_image_archive(members_in(folder, folder_members(root)), target, store, architecture)
