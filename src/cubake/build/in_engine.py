"""What our builds left in the Docker engine, told apart from everybody else's."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from cubake.build.image import CONTENT_LABEL, NAME_LABEL
from cubake.sources.tree import EPOCH

if TYPE_CHECKING:
    from docker import DockerClient

_INSTALLS, _COMPILES = "/cubake/install-debian.sh", "/cubake/in_stage.py"


@dataclass(frozen=True)
class LoadedImage:
    reference: str
    """Our tag, or the ID of an earlier build that has lost it."""
    is_current: bool
    size: int


def loaded_images(client: "DockerClient") -> list[LoadedImage]:
    """One that the user has tagged anew is theirs."""
    found = []
    for image in client.images.list(filters={"label": CONTENT_LABEL}):
        # An image FROM ours inherits our labels, and has a time of its own.
        if datetime.fromisoformat(image.attrs["Created"]).timestamp() != EPOCH:
            continue
        tag = f"cubake/{image.labels.get(NAME_LABEL)}:latest"
        if tag in image.tags or not (image.tags or image.attrs.get("RepoDigests")):
            current = tag in image.tags
            found.append(
                LoadedImage(tag if current else str(image.id), current, image.attrs["Size"])
            )
    return found


def remove_image(client: "DockerClient", image: LoadedImage) -> bool:
    """False if a container or another image needs it."""
    from docker.errors import APIError

    with suppress(APIError):
        client.images.remove(image.reference)
        return True
    return False


def build_cache(client: "DockerClient") -> dict[str, int]:
    """The size of each record of BuildKit's that our stages made, children first."""
    records = {one["ID"]: one for one in client.df().get("BuildCache") or ()}
    lines = {name: _line_of(name, records) for name in records}

    def runs(name: str, program: str) -> bool:
        return program in records[name].get("Description", "")

    # A system that we install stands on scratch. What lies below a compile may be a foreign base.
    below = {one for name in records if runs(name, _INSTALLS) for one in lines[name]}
    ours = [
        name
        for name, line in lines.items()
        if name in below or any(runs(one, _INSTALLS) or runs(one, _COMPILES) for one in line)
    ]
    return {name: records[name]["Size"] for name in sorted(ours, key=lambda one: -len(lines[one]))}


def remove_record(client: "DockerClient", name: str) -> int:
    """The bytes that this freed. BuildKit keeps a record that is in use."""
    answer = client.api.prune_builds(filters=cast(Any, {"id": name}), all=True)
    return int(answer.get("SpaceReclaimed") or 0)


def _line_of(name: str, records: dict[str, Any]) -> list[str]:
    """The record and its ancestors."""
    line = [name]
    for one in line:
        parents = records[one].get("Parents") or records[one].get(" Parents")  # Docker 23 to 28
        line += [p for p in parents or [records[one].get("Parent")] if p in records]
    return line
