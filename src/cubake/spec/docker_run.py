"""Composes the `docker run` lines that start an image on a board."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Protocol

from cubake.spec.manifest import PREFIX
from cubake.text import printable

STATE_FOLDER = "var"
"""The folder under the prefix that holds those of the recipes' `state`."""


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


def state_path(name: str) -> str:
    return f"/{PREFIX}/{STATE_FOLDER}/{name}"


def volume_flags(reference: str, user: str, state: Iterable[str]) -> list[str]:
    """Every version of an image shares its volumes. No other image does, since they hold code.

    Each user has its own, because it could not write into the folders that another made.
    """
    repository = re.sub(r"(:[\w.-]+)?(@.*)?$", "", reference.removeprefix("sha256:"))
    account = user.partition(":")[0]
    owner = "" if account in ("", "root", "0") else f"-{account}"
    flags = []
    for name in state:
        volume = re.sub(r"[^\w.-]", "_", f"{repository}-{name}{owner}", flags=re.ASCII)
        flags += ["-v", f"{volume}:{state_path(name)}"]
    return flags
