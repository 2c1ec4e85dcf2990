"""Tells whether a folder or archive holds software, an image's layout, or nothing that we know."""

import posixpath
import re

from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.text import counted, listed, printable

# `docker save`, podman and skopeo name the files beside an image's manifest.json after digests.
_NAMED_BY_DIGEST = re.compile(r"(?:(.*)/)?(?:sha256:)?[0-9a-f]{64}(?:\.json|\.manifest\.json)?")
_PACKED = re.compile(r"\.(whl|zip|conda|deb|rpm|7z|tar|t?(gz|xz|bz2|zst))$", re.IGNORECASE)


def holds_software(inventory: Inventory) -> bool:
    """Whether there is a binary, a package or one of our layers: something to judge or list."""
    return bool(
        any(entry.binary for layer in inventory.layers for entry in layer.entries)
        or inventory.distributions
        or inventory.debian_packages
        or inventory.manifests
        or inventory.conda_packages
    )


def sole_image_folder(inventory: Inventory) -> str | None:
    """Return the folder of an image's layout, if that is all the software there is.

    The root is "". An image that lies beside other software is only some of that software's files.
    """
    folders = _image_folders(inventory)
    return folders[0] if len(folders) == 1 and not holds_software(inventory) else None


def require_software(inventory: Inventory, *, may_be_empty: bool = False) -> Inventory:
    """Refuse a folder or archive in which nothing was recognised: a report would look clean."""
    if inventory.form not in ("folder", "archive") or holds_software(inventory):
        return inventory
    files = [entry.path for entry in inventory.tree if entry.kind == "file"]
    if may_be_empty and not files:
        return inventory
    packed = _image_folders(inventory) or list(filter(_PACKED.search, files))
    raise InputError(
        f"Nothing in it can be inspected. It has {counted(len(files), 'file')}, but no Linux or "
        "Windows binary, GPU code or installed package.",
        where=inventory.target,
        fix="cubake does not open the archives and images inside a target. Name each by itself: "
        f"{printable(listed(packed, most=5))}."
        if packed
        else "Check the path, and name what was built or installed rather than its source.",
    )


def _image_folders(inventory: Inventory) -> list[str]:
    paths = {entry.path for layer in inventory.layers for entry in layer.entries}
    with_blobs = {blob[1] or "" for blob in map(_NAMED_BY_DIGEST.fullmatch, paths) if blob}
    return sorted(
        {
            folder
            for folder, name in map(posixpath.split, paths)
            if name == "oci-layout" or (name == "manifest.json" and folder in with_blobs)
        }
    )
