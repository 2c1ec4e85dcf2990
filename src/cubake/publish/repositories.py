"""Lays out releases on a hub and in a registry, so that no interrupted run shows half of one."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import FailedError, InputError, MachineError
from cubake.files.compress import compressed
from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import ReleaseLayer
from cubake.publish.card import card_text
from cubake.publish.hub_front import HubFront
from cubake.publish.index import INDEX, HubIndex, IndexEntry
from cubake.release.folder import DOCKER_CONFIG
from cubake.remote.connect import connect
from cubake.remote.hub import Hub, HubState, Upload
from cubake.remote.registry import FILE_TYPE, Artifact, Blob, Registry
from cubake.remote.repository import RemoteFile, Repository
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.terminal import err, warn
from cubake.text import counted, printable

_INDEX_TAG = "cubake-index"
_SBOM = "sbom.image.cdx.json"
_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
_CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"


@dataclass(frozen=True)
class Publication:
    """A verified release, with what is needed to publish it."""

    folder: Path
    entry: IndexEntry
    catalog: Catalog
    public: bool


class ReleaseRepository(ABC):
    """The releases in one repository. A failed call is retried as a whole."""

    def __init__(self, repository: Repository) -> None:
        self.name, self.store = repository.name, repository.store
        self._retrying = repository.retrying
        self.changed = False

    def publish(self, publication: Publication) -> str:
        """Upload what is missing, and give the release's address. It is safe to interrupt."""
        return self._retrying(lambda: self._publish(publication))

    def index(self) -> HubIndex:
        """A repository that has no release is an error."""
        index = self._retrying(self._read_index)
        if not index.releases:
            raise InputError(
                "The repository has no release that cubake published.",
                where=self.name,
                fix="Check the name. If it is private, log in first.",
            )
        return index

    def fetch(self, entry: IndexEntry, files: Mapping[str, RemoteFile]) -> None:
        """Download these files of a release into the store."""
        self._retrying(lambda: self._fetch(entry, files))

    @abstractmethod
    def _publish(self, publication: Publication) -> str: ...

    @abstractmethod
    def _read_index(self) -> HubIndex: ...

    @abstractmethod
    def _fetch(self, entry: IndexEntry, files: Mapping[str, RemoteFile]) -> None: ...

    def _taken(self, entry: IndexEntry, what: str) -> FailedError:
        """The error for a version that is already published with other content."""
        return FailedError(
            f"{entry.title} is published already, and {what} differs.",
            where=self.name,
            fix="A published version never changes, not even by being signed. Raise `version` in "
            "image.yaml, then build and release again.",
        )


def open_repository(name: str, store: Store) -> ReleaseRepository:
    remote = connect(name, store)
    return _OnHub(remote) if isinstance(remote, Hub) else _InRegistry(remote)


class _OnHub(ReleaseRepository):
    """Large files go first, unseen. One commit adds the release, index and card; a tag is last."""

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._hub = hub
        self._front = HubFront(hub)

    def _publish(self, publication: Publication) -> str:
        hub, entry = self._hub, publication.entry
        hub.require_token()
        state = self._front.state_or_create(public=publication.public)
        release = [
            Upload(f"{entry.path}/{name}", publication.folder / name, file.sha256, file.size)
            for name, file in entry.files.items()
        ]
        if missing := self._missing(state, entry, release):
            err.print(f"{self.name}: adding {counted(len(missing), 'file')}")
            hub.stage(missing)
            # Look again: the upload may have taken hours, and ModelScope would accept a commit
            # that is based on an old revision.
            state = hub.require_state()
        listing = self._index_and_card(state, publication)
        changes = self._missing(state, entry, release)
        changes += [upload for upload in listing if not state.has(upload)]
        if changes:
            self.changed = True
            hub.commit(changes, f"Publish {entry.title}", state.revision)
            state = hub.require_state()
        fix = f"No tag was made. Delete {entry.path} on the hub, and publish again."
        hub.require_committed(state, [*release, *listing], fix)
        if entry.tag not in state.tags:
            self.changed = True
            hub.tag(entry.tag, state.revision)
            if entry.tag not in hub.require_state().tags:
                raise FailedError(
                    f"The hub did not keep the tag {entry.tag}.", where=self.name, fix="Try again."
                )
        return f"{hub.page}, tag {entry.tag}"

    def _read_index(self) -> HubIndex:
        return self._index(self._hub.require_state())

    def _fetch(self, entry: IndexEntry, files: Mapping[str, RemoteFile]) -> None:
        self._hub.download(entry.path, files)

    def _missing(self, state: HubState, entry: IndexEntry, release: list[Upload]) -> list[Upload]:
        ours = {upload.path: upload for upload in release}
        for path in sorted(state.files):
            if path.startswith(f"{entry.path}/") and not (path in ours and state.has(ours[path])):
                raise self._taken(entry, printable(path))
        return [upload for upload in release if upload.path not in state.files]

    def _index_and_card(self, state: HubState, publication: Publication) -> list[Upload]:
        """The new index, and the card unless that would overwrite somebody's own text."""
        index = self._index(state).including(publication.entry)
        text = card_text(publication.catalog, index, self.name, self._front.files_url)
        cards = self._front.card(state, text, index.card_sha256)
        index = index.model_copy(update={"card_sha256": cards[0].sha256 if cards else ""})
        return [Upload.of(INDEX, index.as_bytes()), *cards]

    def _index(self, state: HubState) -> HubIndex:
        if INDEX not in state.files:
            return HubIndex()
        return HubIndex.parse(self._hub.read(INDEX, state), self.name)


class _InRegistry(ReleaseRepository):
    """The image, its SBOM, and the whole folder as an artifact, which shares the image's blobs.

    The index is pushed last.
    """

    def __init__(self, registry: Registry) -> None:
        super().__init__(registry)
        self._registry = registry

    def _publish(self, publication: Publication) -> str:
        entry = publication.entry
        files = {
            name: Blob(FILE_TYPE, file.sha256, publication.folder / name, name)
            for name, file in entry.files.items()
        }
        with self.store.scratch() as scratch:
            immutable = {_release_tag(entry): _artifact(scratch, "release", *files.values())}
            attached = {}
            if image := self._image(publication, files):
                # The tag at which cosign and other tools look for an image's SBOM.
                sbom = Blob(
                    "application/vnd.cyclonedx+json", files[_SBOM].sha256, files[_SBOM].source
                )
                immutable[entry.tag] = image
                attached[f"sha256-{image.sha256}.sbom"] = _artifact(scratch, "sbom", sbom)
            existing = {tag: self._registry.manifest(tag) for tag in immutable}
            for tag, artifact in immutable.items():
                if existing[tag] not in (None, artifact.manifest):
                    raise self._taken(entry, f"the tag {tag}")
            for tag, artifact in (attached | immutable).items():
                self._push_if_changed(tag, artifact)
            self._push_index(entry, image, scratch)
            tag = entry.tag if image else _release_tag(entry)
            return f"{self._registry.path}:{tag}@sha256:{immutable[tag].sha256}"

    def _push_index(self, entry: IndexEntry, image: Artifact | None, scratch: Path) -> None:
        """Also moves the tags that name the newest image."""
        known = self._read_index()
        if not known.releases:
            warn(f"{self.name}: the registry, not --public, decides who may see it.")
        index = known.including(entry)
        if entry.thin:
            warn(f"{self.name}: a thin release has no image for `docker pull`; use `cubake pull`.")
        images = [other for other in index.releases if _has_image(other)]
        if image and entry == [other for other in images if other.image == entry.image][-1]:
            self._push_if_changed(entry.image, image)
        if image and entry == images[-1]:
            self._push_if_changed("latest", image)
        listing = Blob.written(scratch, "application/json", index.as_bytes(), INDEX)
        self._push_if_changed(_INDEX_TAG, _artifact(scratch, "index", listing))

    def _read_index(self) -> HubIndex:
        if not (blobs := self._registry.blobs(_INDEX_TAG)):
            return HubIndex()
        self._registry.pull(_INDEX_TAG, {blobs[0]: INDEX}, blobs)
        return HubIndex.parse(self.store.blob(blobs[0]).read_bytes(), self.name)

    def _fetch(self, entry: IndexEntry, files: Mapping[str, RemoteFile]) -> None:
        wanted = {file.sha256: name for name, file in files.items()}
        every = [file.sha256 for file in entry.files.values()]
        self._registry.pull(_release_tag(entry), wanted, every)

    def _push_if_changed(self, tag: str, artifact: Artifact) -> None:
        if self._registry.manifest(tag) != artifact.manifest:
            err.print(f"{self.name}: pushing {tag}")
            self.changed = True
            self._registry.push(artifact, tag)

    def _image(self, publication: Publication, files: Mapping[str, Blob]) -> Artifact | None:
        def blob(layer: ReleaseLayer) -> Blob:
            if layer["file"]:
                return Blob(_LAYER_TYPE, files[layer["file"]].sha256, files[layer["file"]].source)
            if not self.store.has(layer["sha256"]):
                raise MachineError(
                    "`docker pull` needs the foreign base's layers too, and the store lacks them.",
                    where=self.name,
                    fix=f"Run `cubake fetch {publication.entry.image}`.",
                )
            packed = compressed(self.store, layer["sha256"])
            return Blob(_LAYER_TYPE, packed.name, packed)

        if not _has_image(publication.entry):
            return None
        config = Blob(_CONFIG_TYPE, files[DOCKER_CONFIG].sha256, files[DOCKER_CONFIG].source)
        return Artifact(config, tuple(map(blob, manifest_of(publication.folder)["layers"])))


def _has_image(entry: IndexEntry) -> bool:
    return "image" in entry.outputs and not entry.thin


def _release_tag(entry: IndexEntry) -> str:
    return f"{entry.tag}.release"


def _artifact(scratch: Path, kind: str, *files: Blob) -> Artifact:
    config = json.dumps({"kind": kind}).encode()
    return Artifact(Blob.written(scratch, f"application/vnd.cubake.{kind}.v1+json", config), files)
