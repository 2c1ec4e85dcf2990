"""The inventory of what comes packed: a wheel, a tar, an image archive or one of our builds."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from cubake.archives.content import CHUNK, Stored, Window
from cubake.archives.tar import Tar, may_be_tar
from cubake.build.exports import zip_of
from cubake.build.record import BuiltImage
from cubake.errors import InputError
from cubake.inventory import cache
from cubake.inventory.image_archive import is_telltale, lists_images, read_image_archive
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.members import within_limits
from cubake.inventory.model import Form, Inventory
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import damage_as_error, scan
from cubake.inventory.wheel import zip_members
from cubake.store import Store

_MEMBERS_TO_PEEK = 4


def read_built(built: BuiltImage, store: Store, output: str = "") -> Inventory:
    """An image that was built here, or its bundle if `output` says so or there is only that."""
    if "zip" in built.outputs:
        return replace(read_archive(zip_of(built, store), built.name, store, ""), board=built.board)
    if output == "bundle" or (
        not output and "image" not in built.outputs and "bundle" in built.outputs
    ):
        bundled = (
            cache.stored_layer(store, one.sha256) for one in built.layers if one.role == "layer"
        )
        return Inventory(built.name, "archive", tuple(bundled), board=built.board)
    layers = tuple(cache.stored_layer(store, layer.sha256) for layer in built.layers)
    with damage_as_error(built.name):
        config = ImageConfig.parse(built.config)
    return Inventory(built.name, "image", layers, config, built.digest)


def read_archive(path: Path, target: str, store: Store, architecture: str) -> Inventory:
    with path.open("rb") as file, damage_as_error(target):
        content = Stored(Window.of_file(file))
        if may_be_tar(content.head):
            return _read_tar(content, target, store, architecture)
        if content.head.startswith(b"PK"):
            return _read_zip(content, target, store)
    raise InputError(
        "It is neither a binary nor an archive that cubake can read."
        if content.head
        else "The file is empty.",
        where=target,
        fix="Name a program, a library, GPU code, a wheel, a zip, a tar or a folder.",
    )


def _read_tar(content: Stored, target: str, store: Store, architecture: str) -> Inventory:
    window, scratch = content.window(), store.folder("scratch")
    if not _starts_like_an_image(Tar(window, scratch), target):
        sha256, layer = cache.tar_layer(store, content, target, in_image=False)
        if not lists_images(layer):
            return Inventory(target, "archive", (layer,), digest=sha256)
    return read_image_archive(Tar(window, scratch).members(), target, store, architecture)


def _starts_like_an_image(tar: Tar, target: str) -> bool:
    for member in islice(within_limits(tar.members(), target), _MEMBERS_TO_PEEK):
        if is_telltale(member.path):
            return True
        if member.size > CHUNK:
            break  # To look past it, we would have to decompress it twice.
    return False


def _read_zip(content: Stored, target: str, store: Store) -> Inventory:
    layer = cache.recall(store, content.sha256)
    if layer is None:
        members = zip_members(content.window().file, store.folder("scratch"), target)
        layer = cache.remember(
            store, content.sha256, ScannedLayer(scan(members, target), content.sha256)
        )
    tops = {entry.path.partition("/")[0] for entry in layer.entries}
    form: Form = "wheel" if any(top.endswith(".dist-info") for top in tops) else "archive"
    return Inventory(target, form, (layer,), digest=content.sha256)
