"""Hands an image to the engine, with only those layers that the engine lacks."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING

from cubake import engine
from cubake.errors import MachineError
from cubake.files.saved_image import saved_image
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.onboard.loading import LayerBlob, LoadedBlobs
from cubake.store import Store, fingerprint
from cubake.terminal import human_size

if TYPE_CHECKING:
    from docker import DockerClient

# Sending this much is quicker than asking a well-used engine about each of its images.
_FEW_BYTES = 8 << 20

under_way: set["Future[None]"] = set()
"""The loads that other threads have begun. Waiting for them saves sending their layers twice."""


class Holdings:
    """Knows which layers an engine has. It asks the engine at most once."""

    def __init__(self, client: "DockerClient", store: Store, tag: str) -> None:
        self._client, self._store, self._tag = client, store, tag
        self.on_containerd = engine.uses_containerd_store(client)
        self._last_build = engine.layers_of(client, tag)

    def lacking(self, built: BuiltImage) -> list[BuiltLayer]:
        """The classic image store reuses stacks of layers, and the containerd store their tars."""
        if self.on_containerd:
            return [layer for layer in built.layers if layer.sha256 not in self._blobs]
        return self._to_unpack(built)

    def require_room(self, built: BuiltImage) -> None:
        """On a disk that has run full, containerd cannot even remove what filled it."""
        folder = engine.image_folder(self._client) if self.on_containerd else None
        if not folder:
            return
        held = {sha256 for stack in self._stacks_for(built) for sha256 in stack}
        new_tars = [layer for layer in built.layers if layer.sha256 not in held]
        needed = size_of(new_tars) + size_of(self._to_unpack(built))
        free = shutil.disk_usage(folder).free
        if needed > free:
            raise MachineError(
                f"Loading {self._tag} needs {human_size(needed)} on the disk of {folder}, which "
                f"has {human_size(free)} free.",
                fix="Free some space there. `docker system df` shows what fills it.",
            )

    def remember(self, image_id: str, built: BuiltImage) -> None:
        if self.on_containerd:
            self._notes.remember(image_id, {blob.sha256: blob for blob in _blobs_of(built)})

    def forget_removed(self) -> None:
        if self.on_containerd:
            self._notes.forget(but=engine.image_ids(self._client))

    def _to_unpack(self, built: BuiltImage) -> list[BuiltLayer]:
        rests = (_above(stack, built) for stack in self._stacks_for(built))
        return min(rests, key=len, default=list(built.layers))

    def _stacks_for(self, built: BuiltImage) -> list[list[str]]:
        is_close = self._last_build and size_of(_above(self._last_build, built)) < _FEW_BYTES
        return [self._last_build] if is_close else self._all_stacks

    @cached_property
    def _all_stacks(self) -> list[list[str]]:
        return [engine.layers_of(self._client, one) for one in engine.image_ids(self._client)]

    @cached_property
    def _blobs(self) -> dict[str, LayerBlob]:
        return self._notes.held_by(engine.image_ids(self._client))

    @cached_property
    def _notes(self) -> LoadedBlobs:
        engine_id = engine.info(self._client).get("ID")
        return LoadedBlobs(self._store.folder("loaded", fingerprint(engine_id)))


def ensure_loaded(client: "DockerClient", built: BuiltImage, store: Store) -> str:
    """Loads the image and gives its ID. The tag moves only to an image that can start."""
    if image_id := engine.loaded_id(client, built.tag, built.config):
        return image_id
    wait(under_way.copy())
    holdings = Holdings(client, store, built.tag)
    holdings.require_room(built)
    lacking, whole = holdings.lacking(built), list(built.layers)
    for layers in [whole] if lacking == whole else [lacking, whole]:
        sent = [layer.sha256 for layer in layers]
        # The classic image store refuses a layer with another hash, which saves us a pass.
        if holdings.on_containerd or not all(map(store.has, sent)):
            store.verify(sent)
        try:
            loaded = engine.load(client, built.config, archive_of(built, layers, store))
            engine.move_tag(client, built.tag, loaded)
            image_id = engine.loaded_id(client, built.tag, built.config)
            complaint = "it holds other layers"
        except engine.LoadError as error:
            complaint = str(error)
        if image_id:
            holdings.forget_removed()
            holdings.remember(image_id, built)
            return image_id
        store.verify(sent)
    raise MachineError(
        f"The engine did not load {built.tag}: {complaint}.",
        fix="Check the free space of Docker's data folder, and with the containerd image store "
        "that of /var/lib/containerd. `docker system df` shows what fills it.",
    )


def archive_of(built: BuiltImage, sent: Sequence[BuiltLayer], store: Store) -> Iterator[bytes]:
    return saved_image(built.config, _blobs_of(built), (store.blob(one.sha256) for one in sent))


def size_of(layers: Sequence[BuiltLayer]) -> int:
    return sum(layer.size for layer in layers)


def _blobs_of(built: BuiltImage) -> list[LayerBlob]:
    return [LayerBlob(layer.sha256, layer.size) for layer in built.layers]


def _above(stack: Sequence[str], built: BuiltImage) -> list[BuiltLayer]:
    """The image's layers from the first in which it differs from the stack."""
    same = map(eq, (layer.sha256 for layer in built.layers), stack)
    return list(built.layers[sum(takewhile(bool, same)) :])
