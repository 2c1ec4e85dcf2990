"""Sends a board the layers that it lacks: as deltas where that is less, and otherwise whole."""

import base64
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cubake.deploy.delta.matching import EarlierTar, EarlierTars
from cubake.deploy.delta.writing import chunk_bits, write_delta
from cubake.deploy.payload import PayloadLayer
from cubake.deploy.session import BoardSession
from cubake.errors import MachineError
from cubake.files.compress import decompressed
from cubake.onboard.deploy import delta
from cubake.onboard.deploy.received import delta_file_name, layer_file_name
from cubake.progress import transfer_bars
from cubake.store import Store, fingerprint
from cubake.terminal import err, for_threads, human_size
from cubake.text import printable

_CHUNK = 1 << 18
_SMALLEST_FOR_A_DELTA = 32_000
_SHARE_WORTH_A_DELTA = 0.9


class _Transfer(NamedTuple):
    """A file, and the name that it gets on the board."""

    name: str
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size


class LayerSender:
    """One for each host. It counts across connections."""

    def __init__(self) -> None:
        self.bytes_sent = 0

    def send(self, session: BoardSession, layers: Sequence[PayloadLayer]) -> None:
        if not all(layer.packed for layer in layers):
            err.print("  Compressing the layers")
        with ThreadPoolExecutor() as pool:
            packed = pool.map(for_threads(PayloadLayer.pack), layers)
            wholes = {
                layer: _Transfer(layer_file_name(layer.sha256, sha256), path)
                for layer, (path, sha256) in zip(layers, packed, strict=True)
            }
        offsets = session.ask("reserve", sizes={file.name: file.size for file in wholes.values()})
        if not layers:
            return
        deltas = _Deltas(session, layers[0].store)
        for layer, whole in wholes.items():
            title, offset = printable(layer.recipe), int(offsets[whole.name])
            # A layer that was begun whole is one for which no delta would do.
            smaller = None if offset else deltas.in_place_of(whole, layer)
            if smaller and self._send_delta(session, title, smaller, whole):
                continue
            # What arrived before a power cut may be damaged. The board then drops the whole file.
            if not any(self._send(session, title, whole, start) for start in (offset, 0)):
                raise MachineError(
                    f"The layer {title} arrived twice with another sha256.",
                    fix="Nothing was changed. Check the disk and memory of both machines.",
                )

    def _send_delta(
        self, session: BoardSession, title: str, file: _Transfer, whole: _Transfer
    ) -> bool:
        note = f" in place of {human_size(whole.size)}"
        starts = dict.fromkeys([int(session.ask("arrived", name=file.name)), 0])
        if any(self._send(session, title, file, start, note) for start in starts):
            return True
        err.print(f"  The board could not make {title} from the version that it has")
        return False

    def _send(
        self, session: BoardSession, title: str, file: _Transfer, start: int, note: str = ""
    ) -> bool:
        """Says whether the board now has the layer."""
        start = min(max(0, start), file.size)
        done = f", of which {human_size(start)} arrived before" if start else ""
        err.print(f"  Sending {title}: {human_size(file.size)}{note}{done}")
        chunks = self._chunks(title, file, start)
        return bool(session.ask("receive", chunks, name=file.name, size=file.size - start))

    def _chunks(self, title: str, file: _Transfer, start: int) -> Iterator[bytes]:
        with transfer_bars() as bars, file.path.open("rb") as content:
            bar = bars.add_task(f"  {title[:24]}", total=file.size, completed=start)
            content.seek(start)
            while chunk := content.read(_CHUNK):
                yield chunk
                self.bytes_sent += len(chunk)
                bars.advance(bar, len(chunk))


class _Deltas:
    """Makes deltas against one board's earlier version.

    The store keeps each, so a resumed deploy goes on with the same file, and a fleet shares it.
    """

    def __init__(self, session: BoardSession, store: Store) -> None:
        self._session, self._store = session, store

    def in_place_of(self, whole: _Transfer, layer: PayloadLayer) -> _Transfer | None:
        if whole.size < _SMALLEST_FOR_A_DELTA or not self._names:
            return None
        store, key = self._store, fingerprint("delta", delta.FORMAT, layer.sha256, self._names)
        made = store.recall(key)
        if not (made and store.has_intact(made)):
            room = whole.size + (0 if store.has(layer.sha256) else layer.size)
            if shutil.disk_usage(store.folder("blobs")).free < 2 * room:
                return None
            earlier = self._earlier
            if not earlier or not decompressed(store, whole.path, layer.sha256):
                return None
            made = store.derive(key, lambda result: _write(layer, whole, earlier, result))
        file = _Transfer(delta_file_name(layer.sha256, made), store.blob(made))
        return file if file.size else None

    @cached_property
    def _names(self) -> list[str]:
        return list(map(str, self._session.ask("earlier_tars")))

    @cached_property
    def _earlier(self) -> EarlierTars | None:
        err.print("  Comparing with the version on the board")
        sizes = {name: int(self._session.ask("unpack_earlier", name=name)) for name in self._names}
        if not any(sizes.values()):
            return None
        bits = chunk_bits(sum(sizes.values()))
        tars = [self._tar(name, bits) if sizes[name] else EarlierTar(b"", None) for name in sizes]
        return EarlierTars(tars, bits)

    def _tar(self, name: str, bits: int) -> EarlierTar:
        store = self._store
        if name.isalnum() and store.has_intact(name):
            return EarlierTar(delta.chunk_list(store.blob(name), bits), store.blob(name))
        listed = self._session.ask("list_chunks", name=name, bits=bits)
        return EarlierTar(base64.b64decode(listed), None)


def _write(layer: PayloadLayer, whole: _Transfer, earlier: EarlierTars, result: Path) -> None:
    """A delta that saves too little is kept as an empty file, so that it is not made again."""
    with result.open("wb") as file:
        write_delta(layer.store.blob(layer.sha256), earlier, file)
        if file.tell() > _SHARE_WORTH_A_DELTA * whole.size:
            file.truncate(0)
