"""Connects to the Docker engine, and finds a `docker` program that can drive BuildKit."""

import functools
import os
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubake import process
from cubake.errors import MachineError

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


def architecture(client: "DockerClient") -> str:
    """The engine's CPU, which under Docker Desktop or DOCKER_HOST need not be ours."""
    return str(client.info()["Architecture"])


def uses_containerd_store(client: "DockerClient") -> bool:
    return "containerd.snapshotter" in str(client.info().get("DriverStatus"))


def saves_other_cpus(client: "DockerClient") -> bool:
    """Whether the engine can export an image that it pulled for a CPU other than its own."""
    api = tuple(map(int, client.api.api_version.split(".")))
    return api >= _FIRST_API_THAT_SAVES_BY_PLATFORM or not uses_containerd_store(client)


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
            f"Docker was installed as a snap, which may not read the cache folder {cache}.",
            fix="Put the cache in a folder of your home that is not hidden: "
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
