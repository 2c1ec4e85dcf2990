"""Finds and removes the images and build cache that cubake's builds left in the Docker engine."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from cubake import engine
from cubake.files.tree import EPOCH
from cubake.onboard.docker_cli import CONTENT_LABEL, NAME_LABEL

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
    """The images that cubake loaded, except those to which the user has given another tag."""
    found = []
    for image in client.images.list(filters={"label": CONTENT_LABEL}):
        # An image FROM ours inherits our labels, and has a time of its own.
        if datetime.fromisoformat(image.attrs["Created"]).timestamp() != EPOCH:
            continue
        tag = f"cubake/{image.labels.get(NAME_LABEL)}:latest"
        is_current = tag in image.tags
        if is_current or not (image.tags or image.attrs.get("RepoDigests")):
            reference = tag if is_current else str(image.id)
            found.append(LoadedImage(reference, is_current, image.attrs["Size"]))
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
    records = {record["ID"]: record for record in _cache_records(client)}
    lines = {name: _line_of(name, records) for name in records}

    def runs(name: str, program: str) -> bool:
        return program in records[name].get("Description", "")

    # A system that we install stands on scratch. What lies below a compile may be a foreign base.
    below = {parent for name in records if runs(name, _INSTALLS) for parent in lines[name]}
    ours = [
        name
        for name, line in lines.items()
        if name in below or any(runs(step, _INSTALLS) or runs(step, _COMPILES) for step in line)
    ]
    ours.sort(key=lambda name: -len(lines[name]))
    return {name: records[name]["Size"] for name in ours}


def remove_record(client: "DockerClient", name: str) -> int:
    """The bytes that this freed. BuildKit keeps a record that is in use."""
    answer = client.api.prune_builds(filters=cast(Any, {"id": name}), all=True)
    return int(answer.get("SpaceReclaimed") or 0)


def _cache_records(client: "DockerClient") -> list[dict[str, Any]]:
    # From API 1.52 on, the records are under BuildCacheUsage, and are listed only on request.
    usage = engine.api_get(client, "/system/df", {"type": "build-cache", "verbose": "true"}).json()
    return (usage.get("BuildCacheUsage") or {}).get("Items") or usage.get("BuildCache") or []


def _line_of(name: str, records: dict[str, Any]) -> list[str]:
    """The record and its ancestors."""
    line = [name]
    for ancestor in line:
        record = records[ancestor]
        # Docker 23 to 28 spell the key with a leading space, and older ones name a single parent.
        parents = record.get("Parents") or record.get(" Parents") or [record.get("Parent")]
        line += [parent for parent in parents if parent in records]
    return line
