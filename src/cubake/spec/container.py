"""Defines the model of an image's `container` key, which says how the image runs."""

import posixpath
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt

from cubake.spec.reading.model import Model, Name, Variable, matching
from cubake.spec.recipe import OneLine

_OWN_LABELS = "io.cubake."


def _port(text: str) -> str:
    found = re.fullmatch(r"([0-9]{1,5})(/tcp|/udp)?", text)
    if not found or not 0 < int(found[1]) < 65536:
        raise ValueError("expected a port from 1 to 65535, such as 8000 or 5000/udp")
    return f"{int(found[1])}{found[2] or '/tcp'}"


def _label(name: str) -> str:
    if not re.fullmatch(r"\S+", name) or name.startswith(_OWN_LABELS):
        raise ValueError(f"expected a name with no space that does not start with {_OWN_LABELS}")
    return name


def _mount_point(text: str) -> str:
    path = posixpath.normpath("/" + text.lstrip("/"))
    is_plain = text.startswith("/") and text.isprintable() and ":" not in text
    if not is_plain or path.split("/")[1] in ("", "dev", "proc", "sys"):
        raise ValueError("expected a folder of the container, such as /data, with no colon in it")
    return path


def _volumes(volumes: object) -> object:
    if isinstance(volumes, list) or (isinstance(volumes, dict) and "/" in "".join(volumes)):
        raise ValueError(
            "expected named volumes, such as {data: /data}. A folder of the board is given at "
            'the start, as in `cubake run --docker "-v FOLDER:/data"`'
        )
    return volumes


def _one_for_each_folder(volumes: dict[str, str]) -> dict[str, str]:
    if len(set(volumes.values())) < len(volumes):
        raise ValueError("expected another folder for each volume")
    return volumes


Volumes = Annotated[
    dict[Name, Annotated[str, AfterValidator(_mount_point)]],
    BeforeValidator(_volumes),
    AfterValidator(_one_for_each_folder),
]
Device = Annotated[str, matching(r"/dev(/\w[\w.+@#=-]*)+", "a device, such as /dev/video0")]
MemorySize = Annotated[str, matching(r"(?i)[1-9][0-9]{0,5}[kmg]b?", "a size, such as 512m or 8g")]
Network = Literal["bridge", "host"]
_Command = Annotated[tuple[str, ...], Field(min_length=1)]
AbsolutePath = Annotated[str, matching(r"/[^\x00-\x1f]*", "a path that starts with /")]
User = Annotated[
    str, matching(r"[a-z_][a-z0-9_-]{0,31}|[0-9]{1,9}(:[0-9]{1,9})?", "a name, UID or UID:GID")
]


class Healthcheck(Model):
    run: _Command
    """A command that exits with 0 while the container is healthy."""
    interval: PositiveInt = 30
    """The seconds between two runs."""
    timeout: PositiveInt = 30
    start_period: NonNegativeInt = 0
    """For how many seconds after the start a failure is not counted."""
    retries: PositiveInt = 3


class Container(Model):
    command: _Command | None = None
    """What `docker run` starts. No shell reads it."""
    workdir: AbsolutePath | None = None
    user: User | None = None
    """Who runs it. A name that the image lacks is added, with a home folder."""
    ports: tuple[Annotated[str, AfterValidator(_port)], ...] = ()
    env: dict[Variable, OneLine] = {}
    """A value may refer to a variable that the image has so far, as in /app/bin:$PATH."""
    labels: dict[Annotated[str, AfterValidator(_label)], OneLine] = {}
    healthcheck: Healthcheck | None = None
    volumes: Volumes = {}
    """Folders that outlast the container and every update, each under a name."""
    devices: tuple[Device, ...] = ()
    """The board's devices that it needs, beside the GPU."""
    shm_size: MemorySize | None = None
    """The size of /dev/shm."""
    network: Network = "bridge"
    """With `host` it has the board's network, and no port is kept on loopback."""
