"""Makes the inventory of an image in a `docker save` archive, an OCI layout or skopeo's `dir:`."""

import hashlib
import re
from collections.abc import Iterator

from cubake.errors import InputError
from cubake.files.archives import limits
from cubake.files.archives.content import Content, DamageError
from cubake.files.archives.members import Member
from cubake.files.saved_image import ImagePaths, SavedImages
from cubake.inventory import cache
from cubake.inventory.image_config import ImageConfig
from cubake.inventory.model import Inventory
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import damage_as_error
from cubake.store import Store
from cubake.text import printable


def lists_images(layer: ScannedLayer) -> bool:
    """Whether a tar that was read as plain files turns out to be an image archive."""
    listing = next((entry.text for entry in layer.entries if entry.path == "manifest.json"), None)
    is_docker = re.match(r'\s*\[.*"Layers"', listing or "", re.DOTALL)
    return bool(is_docker) or any(entry.path == "oci-layout" for entry in layer.entries)


def read_image_archive(
    members: Iterator[Member], target: str, store: Store, architecture: str
) -> Inventory:
    """`architecture`, as Docker names it, chooses among the platforms of one archive."""

    def read_layer(path: str, content: Content) -> tuple[str, ScannedLayer]:
        return cache.tar_layer(store, content, f"{target}: {path}", in_image=True)

    with damage_as_error(target):
        saved = SavedImages(members, target, read_layer)
        images = _runnable_images(saved)
        config_path, layer_paths = _choose(images, target, architecture)
        limits.enforce(len(layer_paths), limits.LAYERS, "The number of layers", target)
        document = saved.document(config_path)
        config = ImageConfig.parse(document)
        layers = tuple(saved.layer(path) for path in layer_paths)
        if config.rootfs.diff_ids != tuple(f"sha256:{layer.digest}" for layer in layers):
            raise DamageError("its layers do not have the digests that its config lists")
    count = sum(len(layer.entries) for layer in layers)
    limits.enforce(count, limits.ENTRIES, "The number of entries", target)
    digest = hashlib.sha256(document).hexdigest()
    return Inventory(target, "image", layers, config, digest, tuple(images.values()))


def _runnable_images(saved: SavedImages[ScannedLayer]) -> dict[ImagePaths, str]:
    """Map each image to its architecture. Attestations, whose is "unknown", are left out."""
    configs = {image: ImageConfig.parse(saved.document(image.config)) for image in saved.images()}
    found = {image: config.architecture for image, config in configs.items()}
    return {image: arch for image, arch in found.items() if arch != "unknown"}


def _choose(images: dict[ImagePaths, str], target: str, architecture: str) -> ImagePaths:
    fitting = [image for image, arch in images.items() if arch == architecture] or list(images)
    if not fitting:
        raise DamageError("it lists no image")
    if len(fitting) > 1:
        architectures = printable(", ".join(sorted({images[image] for image in fitting})))
        raise InputError(
            f"It holds {len(fitting)} images, for {architectures}.",
            where=target,
            fix="Save one image alone. If their architectures differ, naming a board chooses one.",
        )
    return fitting[0]
