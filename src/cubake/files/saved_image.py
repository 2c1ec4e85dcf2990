"""Reads and writes the archive of `docker save`. It also reads OCI layouts and skopeo's `dir:`."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from cubake.files.archives import limits
from cubake.files.archives.content import Content, DamageError
from cubake.files.archives.members import Member, inside
from cubake.files.archives.tar import may_be_tar
from cubake.files.tree import File, FileTree, tar_stream
from cubake.onboard.loading import DOCKER_INDEX, LayerBlob, blob_path, image_documents
from cubake.spec.manifest import Document

_BLOB = re.compile(r"blobs/sha256/([0-9a-f]{64})")
_SKOPEO_BLOB = re.compile(r"([0-9a-f]{64})(\.manifest\.json)?")
_TELLTALE = re.compile(rf"oci-layout|{_BLOB.pattern}|[0-9a-f]{{64}}(/layer\.tar|\.json)")
# Between two chunks the sender waits for the GIL, for 5 ms if another thread is busy.
_CHUNK = 4 << 20
T = TypeVar("T")
_Layer = TypeVar("_Layer")


class ImagePaths(NamedTuple):
    """Where an image's parts lie in its archive."""

    config: str
    layers: tuple[str, ...]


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


def saved_image(config: str, layers: Sequence[LayerBlob], files: Iterable[Path]) -> Iterator[bytes]:
    """Stream an untagged image with only these files of its layers, each named by its sha256."""
    documents = image_documents(config, layers)
    tree: FileTree = {path: File.of(content) for path, content in documents.items()}
    return tar_stream(tree | {blob_path(file.name): File.at(file) for file in files}, _CHUNK)


def is_telltale(path: str) -> bool:
    """Whether only an image archive would have a member of this name."""
    return _TELLTALE.fullmatch(path) is not None


class SavedImages(Generic[_Layer]):
    """Reads an image archive in one pass, and holds its layers and JSON documents.

    `docker save` writes its index last, so each tar goes to `read_layer` before its role is known.
    That returns the file's sha256, or None to leave it unchecked, and what to hold for the layer.
    """

    def __init__(
        self,
        members: Iterator[Member],
        target: str,
        read_layer: Callable[[str, Content], tuple[str | None, _Layer]],
    ) -> None:
        self._documents: dict[str, bytes] = {}
        self._layers: dict[str, _Layer] = {}
        self._links: dict[str, str] = {}
        self._target, self._read_layer = target, read_layer
        size = 0
        for member in limits.applied_to(members, target):
            path = _layout_path(member.path)
            if member.kind == "link":
                folder = posixpath.dirname(member.path)
                self._links[path] = inside(posixpath.join(folder, member.link))
            elif member.kind == "hard-link":
                self._links[path] = member.link
            elif member.content:
                sha256 = self._keep(path, member.content)
                named = _BLOB.fullmatch(path)
                if named and sha256 and named[1] != sha256:
                    raise DamageError(f"{member.path} does not have the digest in its name")
                size += len(self._documents.get(path, b""))
                limits.enforce(size, limits.ALL_TEXT_BYTES, "The size of all metadata", target)

    def document(self, path: str) -> bytes:
        return self._find(self._documents, path)

    def layer(self, path: str) -> _Layer:
        return self._find(self._layers, path)

    def docker_images(self) -> list[ImagePaths]:
        """Those that `docker load` would take."""
        listed = self._parse(list[_Saved], DOCKER_INDEX)
        return [ImagePaths(saved.config, saved.layers) for saved in listed]

    def images(self) -> Iterator[ImagePaths]:
        """Those of any format, for every platform."""
        is_layout = "index.json" in self._documents and "oci-layout" in self._documents
        # Docker's manifest.json is a list of images. skopeo's is an OCI manifest or index.
        if not is_layout and self.document(DOCKER_INDEX).lstrip().startswith(b"["):
            yield from self.docker_images()
            return
        level, depth = ["index.json" if is_layout else DOCKER_INDEX], 0
        while level:
            depth += 1
            limits.enforce(depth, limits.INDEX_DEPTH, "The nesting of indexes", self._target)
            listings = [self._parse(_IndexOrManifest, path) for path in level]
            for listing in listings:
                if listing.config:
                    layers = tuple(layer.path for layer in listing.layers)
                    yield ImagePaths(listing.config.path, layers)
            # An index may name platforms that were never pulled.
            named = {child.path for listing in listings for child in listing.manifests}
            level = sorted(named & self._documents.keys())

    def _parse(self, shape: type[T], path: str) -> T:
        try:
            return TypeAdapter(shape).validate_json(self.document(path))
        except ValidationError:
            raise DamageError(f"{path} is not valid") from None

    def _keep(self, path: str, content: Content) -> str | None:
        if may_be_tar(content.head):
            sha256, self._layers[path] = self._read_layer(path, content)
            return sha256
        window = content.window()
        if window.size <= limits.TEXT_BYTES:
            self._documents[path] = window.read(0, window.size)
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
