"""Gives the engine an image's bottom layers while the others are still being made and audited.

An engine keeps a layer only as part of an image, so each batch goes as an untagged image of all the
layers so far. Those images are removed when the build ends. Nothing depends on them: whatever fails
here, `ensure_loaded` sends what the engine still lacks, and reports the fault if it lasts.
"""

import os
import re
import shutil
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cubake import engine
from cubake.files.tree import END_OF_TAR
from cubake.layers import loading
from cubake.layers.assembly import bare_image
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.spec.stack import Stack
from cubake.store import Store, sha256_of

if TYPE_CHECKING:
    from docker import DockerClient

UNFINISHED_LABEL = "io.cubake.unfinished"
"""Marks an image of bottom layers. Its value is the build's host, process ID and start time."""
BATCH_BYTES = 64 << 20
"""Fewer bytes are not worth a load of their own."""
_LONGEST_BUILD_SECONDS = 24 * 3600


class EarlyLoad:
    """Leave it once the finished image is loaded, or the engine loses the layers again."""

    def __init__(self, stack: Stack, store: Store) -> None:
        self._name, self._board, self._store = stack.image.name, stack.board, store
        self._is_wanted = "image" in stack.image.outputs
        self._owner = f"{socket.gethostname()} {os.getpid()} {time.time()}"
        self._layers: list[str] = []
        self._batch_size = 0
        self._reserved = 0
        self._sent: list[BuiltLayer] = []
        self._sent_height = 0
        self._last_load: Future[None] | None = None
        self._is_over = threading.Event()
        # An engine unpacks nothing before it has the whole archive. So it is given one archive
        # while it unpacks the one before.
        self._senders = ThreadPoolExecutor(2)

    def __enter__(self) -> Self:
        self.client = engine.connect()
        return self

    def __exit__(self, *_: object) -> None:
        from docker.errors import DockerException

        self._is_over.set()
        self._senders.shutdown()
        with suppress(DockerException, OSError):  # The next build tries again.
            _remove_unfinished(self.client, self._owner)
        self.client.close()

    def reserve(self, size: int) -> None:
        """Leaves this much of the engine's disk to the build, whose store may be on it."""
        self._reserved = size

    def add(self, sha256: str) -> None:
        """Takes the next layer from the bottom."""
        from docker.errors import DockerException

        self._layers.append(sha256)
        self._batch_size += self._store.blob(sha256).stat().st_size
        if self._is_wanted and self._batch_size >= BATCH_BYTES:
            self._batch_size = 0
            with suppress(DockerException, OSError):
                self._start_load()

    def _start_load(self) -> None:
        labels = {UNFINISHED_LABEL: self._owner}
        image = bare_image(self._name, self._board, self._layers, self._store, labels)
        lacking = {layer.sha256 for layer in self._holdings.lacking(image)}
        layers = [layer for layer in image.layers[self._sent_height :] if layer.sha256 in lacking]
        if loading.size_of(layers) < BATCH_BYTES or not self._fits([*self._sent, *layers]):
            return
        self._sent += layers
        self._sent_height = len(image.layers)
        self._last_load = self._senders.submit(self._load, image, layers, self._last_load)
        loading.under_way.add(self._last_load)
        self._last_load.add_done_callback(loading.under_way.discard)

    def _fits(self, layers: Sequence[BuiltLayer]) -> bool:
        """The engine holds a layer's tar beside its files, for a while or for good."""
        return self._reserved + 2 * loading.size_of(layers) <= self._free_at_first

    def _load(
        self, image: BuiltImage, layers: Sequence[BuiltLayer], before: Future[None] | None
    ) -> None:
        archive = self._in_turn(loading.archive_of(image, layers, self._store), before)
        for layer in layers if self._holdings.on_containerd else ():
            # That store may take a damaged tar without a word.
            if self._is_over.is_set() or sha256_of(self._store.blob(layer.sha256)) != layer.sha256:
                raise InterruptedError
        with closing(engine.connect()) as client:
            # With a time limit, Python would wait for the GIL after each 200 kB that it sends.
            client.api.timeout = None  # type: ignore[assignment]
            self._holdings.remember(engine.load(client, image.config, archive), image)

    def _in_turn(self, archive: Iterator[bytes], before: Future[None] | None) -> Iterator[bytes]:
        """Ends the archive only when the engine has the layers below. An error cuts it off."""
        for chunk in archive:
            if before and (chunk is END_OF_TAR or before.done()):
                before.result()
            if self._is_over.is_set():
                raise InterruptedError
            yield chunk

    @cached_property
    def _holdings(self) -> loading.Holdings:
        return loading.Holdings(self.client, self._store, f"cubake/{self._name}")

    @cached_property
    def _free_at_first(self) -> float:
        folder = engine.image_folder(self.client)
        return shutil.disk_usage(folder).free if folder else float("inf")


def _remove_unfinished(client: "DockerClient", own: str) -> None:
    """Removes those of the build `own`, and those that a killed build has left."""
    for image in client.api.images(filters={"label": UNFINISHED_LABEL}):
        owner = image["Labels"][UNFINISHED_LABEL]
        if owner == own or _has_ended(owner):
            _remove_unpackers(client, image["Id"])
            engine.remove_if_untagged(client, image["Id"])


def _remove_unpackers(client: "DockerClient", image_id: str) -> None:
    """The containerd store is made to unpack an image by a container that never starts."""
    unstarted = {"ancestor": image_id, "status": "created"}
    for container in client.api.containers(all=True, filters=unstarted):
        if container["ImageID"] == image_id:  # The filter also finds those of images above it.
            client.api.remove_container(container["Id"], v=True)


def _has_ended(owner: str) -> bool:
    """Of a build on another machine, only the age tells."""
    found = re.fullmatch(r"(.*) (\d+) (\d+\.\d+)", owner)
    if not found:
        return False
    host, process, started = found.groups()
    is_gone = host == socket.gethostname() and not Path("/proc", process).exists()
    return is_gone or time.time() - float(started) > _LONGEST_BUILD_SECONDS
