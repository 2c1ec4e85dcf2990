"""Composes the `docker run` lines that start an image on a board."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Protocol

from cubake.text import printable


class RunArguments(Protocol):
    """A recipe's `example`, or its copy in a hub's index."""

    @property
    def docker_flags(self) -> Sequence[str]: ...

    @property
    def command(self) -> Sequence[str]: ...


def run_lines(image: str, gpu_flags: Sequence[str], examples: Iterable[RunArguments]) -> list[str]:
    """Gives a line for each example. With no example, it gives one that starts a shell."""
    endings = [(*example.docker_flags, image, *example.command) for example in examples]
    return [
        # Control characters are spelt out, so that a word cannot end the line or a code block.
        shlex.join(map(printable, ["docker", "run", "--rm", *gpu_flags, *ending]))
        for ending in endings or [("-it", image)]
    ]
