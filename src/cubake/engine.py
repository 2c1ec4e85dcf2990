"""Connects to the Docker engine, loads images, and finds a `docker` that can drive BuildKit."""

import functools
import json
import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubake import process
from cubake.errors import MachineError
from cubake.onboard import docker_cli
from cubake.onboard.docker_cli import CONTENT_LABEL

if TYPE_CHECKING:
    from docker import DockerClient
    from requests import Response

# Loading or saving a large image can be silent for minutes.
_TIMEOUT_SECONDS = 1800
_FIRST_CLIENT_WITHOUT_BUILDKIT = 23
_FIRST_API_THAT_SAVES_BY_PLATFORM = (1, 48)

UPGRADE_FOR_OTHER_CPUS = (
    "Upgrade to Docker 28 or newer, or turn off `containerd-snapshotter` in Docker's daemon.json."
)


class LoadError(Exception):
    """The message is the engine's complaint."""


def connect() -> "DockerClient":
    """A client of the engine that the `docker` command would use."""
    import docker

    try:
        _follow_context()
        return docker.from_env(timeout=_TIMEOUT_SECONDS)
    except docker.errors.DockerException as error:
        if "Permission" in str(error):
            raise MachineError(
                "This user may not talk to the Docker engine.",
                fix="Run `sudo usermod -aG docker $USER`, then log in again or `newgrp docker`.",
            ) from None
        raise MachineError(
            "No Docker engine answers.", fix="Run `cubake setup` to install or start one."
        ) from None


def inspect_image(client: "DockerClient", reference: str) -> dict[str, Any] | None:
    from docker.errors import NotFound

    try:
        return client.images.get(reference).attrs
    except NotFound:
        return None


def api_get(
    client: "DockerClient", path: str, query: dict[str, str], *, stream: bool = False
) -> "Response":
    """A request to the engine's API, for the parameters that the SDK has no way to pass."""
    from docker.errors import APIError

    api = client.api
    url = f"{api.base_url}/v{api.api_version}{path}"
    response = api.get(url, params=query, stream=stream, timeout=api.timeout)
    if not response.ok:
        is_json = response.headers.get("Content-Type") == "application/json"
        message = response.json().get("message") if is_json else response.text
        raise APIError(f"GET {path} failed", response, message)
    return response


@functools.lru_cache(maxsize=4)
def info(client: "DockerClient") -> dict[str, Any]:
    """It is asked once, because the engine starts several programs to answer."""
    return dict(client.info())


def architecture(client: "DockerClient") -> str:
    """The engine's CPU, which under Docker Desktop or DOCKER_HOST need not be ours."""
    return str(info(client)["Architecture"])


def uses_containerd_store(client: "DockerClient") -> bool:
    return docker_cli.uses_containerd_store(info(client))


def saves_other_cpus(client: "DockerClient") -> bool:
    """Whether the engine can export an image that it pulled for a CPU other than its own."""
    api = tuple(map(int, client.api.api_version.split(".")))
    return api >= _FIRST_API_THAT_SAVES_BY_PLATFORM or not uses_containerd_store(client)


def loaded_id(client: "DockerClient", tag: str, config: str) -> str | None:
    """Gives the engine's ID of the image with this config, if the tag points to it."""
    found, wanted = inspect_image(client, tag), json.loads(config)
    if not found or found["RootFS"].get("Layers") != wanted["rootfs"]["diff_ids"]:
        return None
    theirs, ours = (
        (settings.get("Labels") or {}) for settings in (found["Config"], wanted["config"])
    )
    return str(found["Id"]) if theirs.get(CONTENT_LABEL) == ours.get(CONTENT_LABEL) else None


def layers_of(client: "DockerClient", reference: str) -> list[str]:
    """The sha256 of each layer's tar, from the bottom up. An image that is not there has none."""
    found = inspect_image(client, reference)
    digests = found["RootFS"].get("Layers", []) if found else []
    return [digest.removeprefix("sha256:") for digest in digests]


def load(client: "DockerClient", config: str, archive: Iterator[bytes]) -> str:
    """Loads the archive of one untagged image, and gives its ID once it can start."""
    from docker.errors import APIError

    try:
        events = list(client.api.load_image(archive))  # type: ignore[no-untyped-call]
        said = "".join(event.get("stream", "") for event in events)
        loaded = re.search(r"Loaded image.*(sha256:[0-9a-f]{64})", said)
        if not loaded:
            raise LoadError("".join(event.get("error", "") for event in events) or said.strip())
        if uses_containerd_store(client):
            _unpack(client, loaded[1], config)
    except APIError as error:
        raise LoadError(str(error.explanation)) from None
    return loaded[1]


def move_tag(client: "DockerClient", tag: str, image_id: str) -> None:
    from docker.errors import APIError

    # That store would hold the layers of the old image twice, packed and unpacked.
    replaced = inspect_image(client, tag) if uses_containerd_store(client) else None
    try:
        client.api.tag(image_id, tag, "latest")
    except APIError as error:
        remove_if_untagged(client, image_id)
        raise LoadError(str(error.explanation)) from None
    if replaced:
        remove_if_untagged(client, replaced["Id"])


def remove_if_untagged(client: "DockerClient", image_id: str) -> None:
    from docker.errors import APIError

    found = inspect_image(client, image_id) or {}
    names = [*(found.get("RepoTags") or ()), *(found.get("RepoDigests") or ())]
    if all(name.startswith("moby-dangling@") for name in names):
        with suppress(APIError):  # A container uses it, or the disk is too full even for this.
            client.api.remove_image(image_id)


def image_ids(client: "DockerClient") -> list[str]:
    return [image["Id"] for image in client.api.images()]


def image_folder(client: "DockerClient") -> Path | None:
    """Where the engine keeps its images, if that is on this machine."""
    is_here = info(client).get("Name") == socket.gethostname()
    return docker_cli.image_folder(info(client)) if is_here else None


def build_client() -> Path | None:
    """A `docker` program that can build with BuildKit: one with buildx, or one old enough."""
    programs = [Path(folder, "docker") for folder in os.get_exec_path()]
    for program in dict.fromkeys(path for path in programs if os.access(path, os.X_OK)):
        if process.run([program, "buildx", "version"], timeout=30).code == 0:
            return program
        version = re.match(r"Docker version (\d+)\.", process.run([program, "--version"]).stdout)
        if version and int(version[1]) < _FIRST_CLIENT_WITHOUT_BUILDKIT:
            return program
    return None


def is_snap(program: Path) -> bool:
    """Each program in /snap/bin is a link to `snap`, which runs the real one confined."""
    return program.resolve().name == "snap"


def require_readable(program: Path, cache: Path) -> None:
    """Raise an error if this `docker` is a snap that may not read files in the cache folder.

    What a snap may read depends on the kernel and on its connections, so the program is asked to
    load an empty file. That loads nothing, and the error names the file only if it did not open.
    """
    if not is_snap(program):
        return
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(prefix="snap-probe-", dir=cache) as empty:
        result = process.run([program, "load", "--input", empty.name], timeout=60)
    if Path(empty.name).name in result.stderr:
        raise MachineError(
            f"Docker was installed as a snap, which may not read cubake's store, {cache}.",
            fix="Put the store in a folder of your home that is not hidden: "
            "`export CUBAKE_CACHE=~/cubake-cache`. Or replace the snap with apt's docker.io.",
        )


@functools.cache
def _follow_context() -> None:
    # The SDK and testcontainers read DOCKER_HOST, but not the context that rootless Docker and
    # Docker Desktop select.
    from docker.context import ContextAPI

    context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    if context and context.name != "default" and context.Host:
        os.environ.setdefault("DOCKER_HOST", context.Host)


def _unpack(client: "DockerClient", image_id: str, config: str) -> None:
    """Making a container unpacks the image, or fails with the reason.

    With the containerd store, Docker 28 reports a load as done even if it could not unpack it, as
    on a full disk, and it does not try for another CPU.
    """
    platform = f"linux/{json.loads(config)['architecture']}"
    try:
        made = client.api.create_container(
            image_id, entrypoint=["true"], network_disabled=True, platform=platform
        )
    except BaseException:
        remove_if_untagged(client, image_id)
        raise
    client.api.remove_container(made["Id"], v=True)
