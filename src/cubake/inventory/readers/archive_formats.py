"""Makes the inventory of a tar, a zip or a Debian package."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cubake.files.archives import ar, limits
from cubake.files.archives.content import CHUNK, Stored, Window
from cubake.files.archives.members import Member
from cubake.files.archives.tar import Tar
from cubake.files.archives.zip import Zip, conda_members, is_conda
from cubake.files.saved_image import is_telltale
from cubake.inventory import cache
from cubake.inventory.members import members_in
from cubake.inventory.model import Form, Inventory
from cubake.inventory.packages import dpkg
from cubake.inventory.readers.image_archive import lists_images, read_image_archive
from cubake.inventory.readers.recognise import sole_image_folder
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import scan
from cubake.store import Store

_MEMBERS_TO_PEEK = 4


def read_tar(content: Stored, target: str, store: Store, architecture: str) -> Inventory:
    window, scratch = content.window(), store.folder("scratch")
    folder = ""
    if not _starts_like_an_image(Tar(window, scratch), target):
        sha256, layer = cache.tar_layer(store, content, target, in_image=False)
        inventory = Inventory(target, "archive", (layer,), digest=sha256)
        found = "" if lists_images(layer) else sole_image_folder(inventory)
        if found is None:
            # conda's older format is a plain .tar.bz2.
            is_package = any(package.prefix is None for package in inventory.conda_packages)
            return replace(inventory, form="package") if is_package else inventory
        folder = found
    members = members_in(folder, Tar(window, scratch).members())
    return read_image_archive(members, target, store, architecture)


def _starts_like_an_image(tar: Tar, target: str) -> bool:
    for member in islice(limits.applied_to(tar.members(), target), _MEMBERS_TO_PEEK):
        if is_telltale(member.path):
            return True
        if member.size > CHUNK:
            break  # Looking past a large member would mean decompressing it twice.
    return False


def read_zip(content: Stored, target: str, store: Store, architecture: str) -> Inventory:
    scratch = store.folder("scratch")
    archive = Zip(content.window().file, scratch)
    if is_conda(archive):
        layer = _scanned(content, conda_members(archive, scratch), target, store)
        return Inventory(target, "package", (layer,), digest=content.sha256)
    limits.enforce(archive.unpacked_size, limits.ARCHIVE_BYTES, "The unpacked size", target)
    layer = _scanned(content, archive.members(), target, store)
    tops = {entry.path.partition("/")[0] for entry in layer.entries}
    form: Form = "wheel" if any(top.endswith(".dist-info") for top in tops) else "archive"
    inventory = Inventory(target, form, (layer,), digest=content.sha256)
    if (folder := sole_image_folder(inventory)) is None:
        return inventory
    return read_image_archive(members_in(folder, archive.members()), target, store, architecture)


def read_deb(content: Stored, target: str, store: Store) -> Inventory:
    layer = _scanned(
        content, _deb_members(content.window(), store.folder("scratch")), target, store
    )
    return Inventory(target, "package", (layer,), digest=content.sha256)


def _deb_members(package: Window, scratch: Path) -> Iterator[Member]:
    for member in Tar(ar.deb_tar(package, "control"), scratch).members():
        if member.path == "control":
            yield replace(member, path=dpkg.CONTROL_FILE)
    yield from Tar(ar.deb_tar(package, "data"), scratch).members()


def _scanned(content: Stored, members: Iterator[Member], target: str, store: Store) -> ScannedLayer:
    """Return the archive's record. `members` is read only if the cache does not have it."""
    sha256 = content.sha256
    known = cache.recall(store, sha256)
    return known or cache.remember(store, sha256, ScannedLayer(scan(members, target), sha256))
