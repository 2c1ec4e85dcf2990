"""Publishes a release to an OCI registry: the image, its SBOM, and the whole folder as an artifact.

The image and the artifact share the layers' blobs. The index is pushed last, so `pull` never sees
half a release.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from cubake.errors import MachineError
from cubake.inventory.readers.release_manifest import manifest_of
from cubake.onboard.manifest import ReleaseLayer
from cubake.publish.index import INDEX, HubIndex, IndexedFile, IndexEntry
from cubake.release.compress import compressed
from cubake.release.layers import DOCKER_CONFIG
from cubake.remote.repository import Publication, PublishResult, Remote
from cubake.remote.skopeo import Artifact, Blob, Skopeo
from cubake.store import Store
from cubake.terminal import err, warn

_INDEX_TAG = "cubake-index"
_SBOM = "sbom.image.cdx.json"
_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
_CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
_FILE_TYPE = "application/octet-stream"


class Registry(Remote):
    def __init__(self, name: str, store: Store) -> None:
        super().__init__(name, store)
        self._skopeo = Skopeo(self.repository, store)
        self._changed = False

    def publish(self, parcel: Publication) -> PublishResult:
        entry = parcel.entry
        files = {
            name: Blob(_FILE_TYPE, file.sha256, parcel.folder / name, name)
            for name, file in entry.files.items()
        }
        with self.store.scratch() as scratch:
            immutable = {_release_tag(entry): _artifact(scratch, "release", *files.values())}
            if image := self._image(parcel, files):
                # The tag at which cosign and other tools look for an image's SBOM.
                sbom = Blob(
                    "application/vnd.cyclonedx+json", files[_SBOM].sha256, files[_SBOM].source
                )
                immutable[entry.tag] = image
                attached = {f"sha256-{image.sha256}.sbom": _artifact(scratch, "sbom", sbom)}
            else:
                attached = {}
            existing = {tag: self._skopeo.manifest(tag) for tag in immutable}
            for tag, artifact in immutable.items():
                if existing[tag] not in (None, artifact.manifest):
                    raise self.taken(entry, f"the tag {tag}")
            for tag, artifact in (attached | immutable).items():
                self._push_if_changed(tag, artifact)
            known = self.index()
            if not known.releases:
                warn(f"{self.name}: the registry, not --public, decides who may see it.")
            index = known.including(entry)
            if entry.thin:
                warn(f"{self.name}: a thin release has no image there; `cubake pull` makes it.")
            images = [other for other in index.releases if _has_image(other)]
            if image and entry == [other for other in images if other.image == entry.image][-1]:
                self._push_if_changed(entry.image, image)
            if image and entry == images[-1]:
                self._push_if_changed("latest", image)
            listing = _blob(scratch, "application/json", index.as_bytes(), INDEX)
            self._push_if_changed(_INDEX_TAG, _artifact(scratch, "index", listing))
            tag = entry.tag if image else _release_tag(entry)
            return PublishResult(
                self._changed, f"{self.repository}:{tag}@sha256:{immutable[tag].sha256}"
            )

    def index(self) -> HubIndex:
        if not (blobs := self._skopeo.blobs(_INDEX_TAG)):
            return HubIndex()
        if not self.store.has(blobs[0]):
            self._skopeo.pull(_INDEX_TAG, {blobs[0]: INDEX}, blobs)
        return HubIndex.parse(self.store.blob(blobs[0]).read_bytes(), self.name)

    def fetch(self, entry: IndexEntry, files: Mapping[str, IndexedFile]) -> None:
        wanted = {
            file.sha256: name for name, file in files.items() if not self.store.has(file.sha256)
        }
        if wanted:
            self._skopeo.pull(
                _release_tag(entry), wanted, (file.sha256 for file in entry.files.values())
            )

    def _push_if_changed(self, tag: str, artifact: Artifact) -> None:
        if self._skopeo.manifest(tag) != artifact.manifest:
            err.print(f"{self.name}: pushing {tag}")
            self._changed = True
            self._skopeo.push(artifact, tag)

    def _image(self, parcel: Publication, files: Mapping[str, Blob]) -> Artifact | None:
        def blob(layer: ReleaseLayer) -> Blob:
            if layer["file"]:
                return Blob(_LAYER_TYPE, files[layer["file"]].sha256, files[layer["file"]].source)
            if not self.store.has(layer["sha256"]):
                raise MachineError(
                    "`docker pull` needs the foreign base's layers too, and the store lacks them.",
                    where=self.name,
                    fix=f"Run `cubake fetch {parcel.entry.image}`.",
                )
            packed = compressed(self.store, layer["sha256"])
            return Blob(_LAYER_TYPE, packed.name, packed)

        if not _has_image(parcel.entry):
            return None
        config = Blob(_CONFIG_TYPE, files[DOCKER_CONFIG].sha256, files[DOCKER_CONFIG].source)
        return Artifact(config, tuple(map(blob, manifest_of(parcel.folder)["layers"])))


def _has_image(entry: IndexEntry) -> bool:
    return "image" in entry.outputs and not entry.thin


def _release_tag(entry: IndexEntry) -> str:
    return f"{entry.tag}.release"


def _artifact(scratch: Path, kind: str, *files: Blob) -> Artifact:
    config = json.dumps({"kind": kind}).encode()
    return Artifact(_blob(scratch, f"application/vnd.cubake.{kind}.v1+json", config), files)


def _blob(scratch: Path, media_type: str, content: bytes, title: str = "") -> Blob:
    sha256 = hashlib.sha256(content).hexdigest()
    (scratch / sha256).write_bytes(content)
    return Blob(media_type, sha256, scratch / sha256, title)
