"""Reads an image in one pass from a `docker save` archive, an OCI layout or skopeo's `dir:`."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from typing import TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from cubake.errors import InputError
from cubake.files.archives.content import Content, DamageError
from cubake.files.archives.members import Member, inside
from cubake.files.archives.tar import may_be_tar
from cubake.inventory import cache, limits
from cubake.inventory.image_config import Document, ImageConfig
from cubake.inventory.members import within_limits
from cubake.inventory.model import Inventory
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import damage_as_error
from cubake.store import Store
from cubake.text import printable

_BLOB = re.compile(r"blobs/sha256/([0-9a-f]{64})")
_SKOPEO_BLOB = re.compile(r"([0-9a-f]{64})(\.manifest\.json)?")
_TELLTALE = re.compile(rf"oci-layout|{_BLOB.pattern}|[0-9a-f]{{64}}(/layer\.tar|\.json)")
T = TypeVar("T")
_Image = tuple[str, tuple[str, ...]]
"""An image, as the path of its config and the paths of its layers."""


class _Saved(Document):
    config: str = Field(alias="Config")
    layers: tuple[str, ...] = Field((), alias="Layers")


class _Descriptor(Document):
    digest: str

    @property
    def path(self) -> str:
        return f"blobs/{self.digest.replace(':', '/')}"


class _IndexOrManifest(Document):
    manifests: tuple[_Descriptor, ...] = ()
    config: _Descriptor | None = None
    layers: tuple[_Descriptor, ...] = ()


def is_telltale(path: str) -> bool:
    """Whether only an image archive would have a member of this name."""
    return _TELLTALE.fullmatch(path) is not None


def lists_images(layer: ScannedLayer) -> bool:
    """Whether a tar that was read as plain files turns out to be an image archive."""
    listing = next((entry.text for entry in layer.entries if entry.path == "manifest.json"), None)
    is_docker = re.match(r'\s*\[.*"Layers"', listing or "", re.DOTALL)
    return bool(is_docker) or any(entry.path == "oci-layout" for entry in layer.entries)


def read_image_archive(
    members: Iterator[Member], target: str, store: Store, architecture: str = ""
) -> Inventory:
    """`architecture`, as Docker names it, chooses among the platforms of one archive."""
    with damage_as_error(target):
        parts = _Parts(members, target, store)
        images = _runnable_images(parts)
        config_path, layer_paths = _choose(images, target, architecture)
        limits.enforce(len(layer_paths), limits.LAYERS, "The number of layers", target)
        document = parts.document(config_path)
        config = ImageConfig.parse(document)
        layers = tuple(parts.layer(path) for path in layer_paths)
        if config.rootfs.diff_ids != tuple(f"sha256:{layer.digest}" for layer in layers):
            raise DamageError("its layers do not have the digests that its config lists")
    count = sum(len(layer.entries) for layer in layers)
    limits.enforce(count, limits.ENTRIES, "The number of entries", target)
    digest = hashlib.sha256(document).hexdigest()
    return Inventory(target, "image", layers, config, digest, tuple(images.values()))


class _Parts:
    """Holds the layers and JSON documents of an image archive.

    `docker save` writes its manifest last, so every member is read before its role is known.
    """

    def __init__(self, members: Iterator[Member], target: str, store: Store) -> None:
        self.documents: dict[str, bytes] = {}
        self._layers: dict[str, ScannedLayer] = {}
        self._links: dict[str, str] = {}
        self._target = target
        size = 0
        for member in within_limits(members, target):
            path = _layout_path(member.path)
            if member.kind == "link":
                folder = posixpath.dirname(member.path)
                self._links[path] = inside(posixpath.join(folder, member.link))
            elif member.kind == "hard-link":
                self._links[path] = member.link
            elif member.content:
                sha256 = self._keep(path, member.content, store)
                if (named := _BLOB.fullmatch(path)) and named[1] != sha256:
                    raise DamageError(f"{member.path} does not have the digest in its name")
                size += len(self.documents.get(path, b""))
                limits.enforce(size, limits.ALL_TEXT_BYTES, "The size of all metadata", target)

    def document(self, path: str) -> bytes:
        return self._find(self.documents, path)

    def layer(self, path: str) -> ScannedLayer:
        return self._find(self._layers, path)

    def parse(self, shape: type[T], path: str) -> T:
        try:
            return TypeAdapter(shape).validate_json(self.document(path))
        except ValidationError:
            raise DamageError(f"{path} is not valid") from None

    def images(self) -> Iterator[_Image]:
        is_layout = "index.json" in self.documents and "oci-layout" in self.documents
        # Docker's manifest.json is a list of images. skopeo's is an OCI manifest or index.
        if not is_layout and self.document("manifest.json").lstrip().startswith(b"["):
            for saved in self.parse(list[_Saved], "manifest.json"):
                yield saved.config, saved.layers
            return
        level, depth = ["index.json" if is_layout else "manifest.json"], 0
        while level:
            depth += 1
            limits.enforce(depth, limits.INDEX_DEPTH, "The nesting of indexes", self._target)
            listings = [self.parse(_IndexOrManifest, path) for path in level]
            for listing in listings:
                if listing.config:
                    yield listing.config.path, tuple(layer.path for layer in listing.layers)
            # An index may name platforms that were never pulled.
            named = {child.path for listing in listings for child in listing.manifests}
            level = sorted(named & self.documents.keys())

    def _keep(self, path: str, content: Content, store: Store) -> str:
        if may_be_tar(content.head):
            where = f"{self._target}: {path}"
            sha256, self._layers[path] = cache.tar_layer(store, content, where, in_image=True)
            return sha256
        if (window := content.window()).size <= limits.TEXT_BYTES:
            self.documents[path] = window.read(0, window.size)
        return content.sha256

    def _find(self, among: dict[str, T], path: str) -> T:
        real = _layout_path(inside(path))
        for _ in range(limits.LINK_HOPS):
            real = _layout_path(self._links.get(real, real))
        if real not in among:
            raise DamageError(f"{path} is missing from the image archive, or unreadable")
        return among[real]


def _layout_path(path: str) -> str:
    """skopeo keeps its blobs at the top. Give each the path that it would have in an OCI layout."""
    blob = _SKOPEO_BLOB.fullmatch(path)
    return f"blobs/sha256/{blob[1]}" if blob else path


def _runnable_images(parts: _Parts) -> dict[_Image, str]:
    """Map each image to its architecture. Attestations, whose is "unknown", are left out."""
    found = {
        image: ImageConfig.parse(parts.document(image[0])).architecture for image in parts.images()
    }
    return {image: arch for image, arch in found.items() if arch != "unknown"}


def _choose(images: dict[_Image, str], target: str, architecture: str) -> _Image:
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
