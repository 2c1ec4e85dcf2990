"""Serves the requests of `cubake deploy` on the board, which sends this package along with them."""

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..basics import Refusal, refusal_for
from ..checks.receipts import is_good_enough
from ..home import Home
from .bundle_delivery import BundleDelivery
from .channel import Channel, SenderGoneError
from .image_delivery import ImageDelivery
from .received import ReceivedLayers, require_space
from .survey import survey

DEFAULT_HOME = "~/.local/share/cubake"


class Agent:
    """Each method but `close` is a request. They come in the order in which they stand here."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._files: dict[str, Path] = {}
        """The layers that are at hand, by the sha256 of their tar."""

    def probe(self, boards: list[dict[str, Any]]) -> dict[str, Any]:
        return survey(boards)

    def begin(self, home: str, output: str, image: str, details: dict[str, Any]) -> list[str]:
        """Refuse what cannot work here, and name the layers that must be sent."""
        root = Home.at(Path(home or os.environ.get("CUBAKE_HOME") or DEFAULT_HOME).expanduser())
        self._image, self._received = image, ReceivedLayers(root)
        kind = ImageDelivery if output == "image" else BundleDelivery
        self._delivery = kind(root, self._received.scratch, **details)
        self._received.keep(image, self._delivery.layers)
        needed = self._delivery.needed_layers()
        self._files = {sha256: path for sha256 in needed if (path := self._received.find(sha256))}
        if isinstance(self._delivery, ImageDelivery):
            self._files |= self._delivery.copy_from_engine(set(needed) - self._files.keys())
        return [sha256 for sha256 in needed if sha256 not in self._files]

    def reserve(self, sizes: dict[str, int]) -> dict[str, int]:
        """See that there is room for these files, and say how much of each is here already."""
        offsets = {name: self._received.bytes_received(name) for name in sizes}
        to_come = sum(max(0, sizes[name] - offsets[name]) for name in sizes)
        file_sizes = {sha256: path.stat().st_size for sha256, path in self._files.items()}
        file_sizes |= {name.partition(".")[0]: size for name, size in sizes.items()}
        require_space({self._received.folder: to_come} | self._delivery.space_needed(file_sizes))
        return offsets

    def receive(self, name: str, size: int) -> bool:
        """Take the last `size` bytes of a file, and say whether the whole of it is intact."""
        if path := self._received.append(name, self._channel.content(size)):
            self._files[name.partition(".")[0]] = path
        return bool(path)

    def activate(self, allow_no_gpu: bool) -> Mapping[str, Any] | None:
        """Switch to the new version if it passes its checks. Return their receipt."""
        receipt = self._delivery.activate(self._files, allow_no_gpu=allow_no_gpu)
        if is_good_enough(receipt, allow_no_gpu=allow_no_gpu):
            self._received.keep_only(self._image, self._delivery.layers)
        return receipt

    def close(self) -> None:
        if hasattr(self, "_received"):
            self._received.clear_scratch()


def serve() -> None:
    channel = Channel(os.dup(0), os.dup(1))
    # The programs that we start must neither read the requests nor write into the replies.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = channel
    signal.signal(signal.SIGHUP, lambda *_: None)  # Unlike SIG_IGN, this is not inherited.
    agent = Agent(channel)
    try:
        channel.reply(done=None)
        while True:
            request = channel.request()
            channel.reply(done=getattr(agent, request.pop("do"))(**request))
    except (Refusal, OSError) as error:
        refusal = error if isinstance(error, Refusal) else refusal_for(error)
        channel.reply(refused=str(refusal), code=refusal.code)
    except SenderGoneError:
        pass
    finally:
        agent.close()
