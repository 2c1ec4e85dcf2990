"""Sends the layers that a board lacks, each from the byte at which the last try stopped."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cubake.deploy.payload import PayloadLayer
from cubake.deploy.session import BoardSession
from cubake.errors import MachineError
from cubake.onboard.deploy.received import layer_file_name
from cubake.sources.fetch import transfer_bars
from cubake.terminal import err, for_threads, human_size
from cubake.text import printable

_CHUNK = 1 << 18


class LayerSender:
    """One for each host. It counts across connections."""

    def __init__(self) -> None:
        self.bytes_sent = 0

    def send(self, session: BoardSession, layers: Sequence[PayloadLayer]) -> None:
        if not all(layer.packed for layer in layers):
            err.print("  Compressing the layers")
        with ThreadPoolExecutor() as pool:
            packed = pool.map(for_threads(PayloadLayer.pack), layers)
            files = {
                layer_file_name(layer.sha256, sha256): (printable(layer.recipe), path)
                for layer, (path, sha256) in zip(layers, packed, strict=True)
            }
        sizes = {name: path.stat().st_size for name, (_, path) in files.items()}
        offsets = session.ask("reserve", sizes=sizes)
        for name, (title, path) in files.items():
            offset = min(max(0, int(offsets[name])), sizes[name])
            # What arrived before a power cut may be damaged. The board then drops the whole file.
            for start in (offset, 0):
                done = f", of which {human_size(start)} arrived before" if start else ""
                err.print(f"  Sending {title}: {human_size(sizes[name])}{done}")
                chunks = self._chunks(title, path, start)
                if session.ask("receive", chunks, name=name, size=sizes[name] - start):
                    break
            else:
                raise MachineError(
                    f"The layer {title} arrived twice with another sha256.",
                    fix="Nothing was changed. Check the disk and memory of both machines.",
                )

    def _chunks(self, title: str, path: Path, start: int) -> Iterator[bytes]:
        with transfer_bars() as bars, path.open("rb") as file:
            bar = bars.add_task(f"  {title[:24]}", total=path.stat().st_size, completed=start)
            file.seek(start)
            while chunk := file.read(_CHUNK):
                yield chunk
                self.bytes_sent += len(chunk)
                bars.advance(bar, len(chunk))
