"""Stacks layers into an image: writes its config, and loads it into the engine."""

import json
import tarfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING

from cubake import engine
from cubake.build.built import BuiltImage, BuiltLayer
from cubake.build.tree import EPOCH, File, tar_header
from cubake.errors import MachineError
from cubake.spec.manifest import PREFIX
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint

if TYPE_CHECKING:
    from docker import DockerClient

CONTENT_LABEL = "io.cubake.content"
"""Stands for the layers and settings. Engines differ in what they make an image's ID from."""

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ENVIRONMENT = {
    "PATH": f"/{PREFIX}/bin:{_SYSTEM_PATH}",
    # ld.so.cache is the base's, and cannot know the layers above it.
    "LD_LIBRARY_PATH": f"/{PREFIX}/lib",
    "NVIDIA_VISIBLE_DEVICES": "all",
    "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
}


def assemble(stack: Stack, layers: Sequence[BuiltLayer]) -> BuiltImage:
    image, recipes = stack.image, [one.recipe for one in (stack.base, *stack.layers)]
    created = datetime.fromtimestamp(EPOCH, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    env = _ENVIRONMENT | {name: value for one in recipes for name, value in one.env.items()}
    licenses = sorted(
        {f"({one.license})" if " " in one.license else one.license for one in recipes}
    )
    labels = {
        "org.opencontainers.image.title": image.name,
        "org.opencontainers.image.description": image.description,
        "org.opencontainers.image.version": image.version,
        "org.opencontainers.image.licenses": " AND ".join(licenses),
        "io.cubake.image": image.name,
        "io.cubake.board": stack.board.name,
    }
    diff_ids = [f"sha256:{layer.sha256}" for layer in layers]
    settings = {"Env": [f"{name}={value}" for name, value in env.items()], "Cmd": ["bash"]}
    labels[CONTENT_LABEL] = fingerprint(settings, labels, diff_ids)
    config = {
        "architecture": stack.board.debian_arch,
        "os": "linux",
        "created": created,
        "config": settings | {"Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": diff_ids},
        "history": [{"created": created, "created_by": f"cubake: {one.recipe}"} for one in layers],
    }
    return BuiltImage(
        name=image.name,
        version=image.version,
        board=stack.board.name,
        config=json.dumps(config, sort_keys=True, separators=(",", ":")),
        layers=tuple(layers),
    )


def loaded_id(client: "DockerClient", built: BuiltImage) -> str | None:
    """The engine's ID of the image, if its tag stands for this very build."""
    found, config = engine.inspect_image(client, built.tag), json.loads(built.config)
    if not found or found["RootFS"].get("Layers") != config["rootfs"]["diff_ids"]:
        return None
    label = (found["Config"].get("Labels") or {}).get(CONTENT_LABEL)
    return str(found["Id"]) if label == config["config"]["Labels"][CONTENT_LABEL] else None


def ensure_loaded(client: "DockerClient", built: BuiltImage, store: Store) -> str:
    """The engine's ID of the tagged image. Only layers that it lacks are sent, if it allows."""
    if image_id := loaded_id(client, built):
        return image_id
    for known in dict.fromkeys([_layers_in_engine(client, built), 0]):
        complaint = _send(client, _archive(built, store, known))
        if not complaint and (image_id := loaded_id(client, built)):
            return image_id
    raise MachineError(
        f"The engine did not load {built.tag}: {complaint or 'it holds other layers'}.",
        fix="Check the free space of Docker's data folder with `docker system df`.",
    )


def _layers_in_engine(client: "DockerClient", built: BuiltImage) -> int:
    if engine.uses_containerd_store(client):
        return 0
    wanted = [f"sha256:{layer.sha256}" for layer in built.layers]
    ours = client.images.list(filters={"label": CONTENT_LABEL}, all=True)
    stacks = (image.attrs["RootFS"].get("Layers", []) for image in ours)
    return max((sum(takewhile(bool, map(eq, wanted, stack))) for stack in stacks), default=0)


def _send(client: "DockerClient", archive: Iterator[bytes]) -> str:
    from docker.errors import APIError

    try:
        events = client.api.load_image(archive)  # type: ignore[no-untyped-call]
        return "".join(event.get("error", "") for event in events)
    except APIError as error:
        return str(error.explanation)


def _archive(built: BuiltImage, store: Store, skip: int) -> Iterator[bytes]:
    """The format of `docker save`, streamed."""
    index = {
        "Config": f"{built.digest}.json",
        "RepoTags": [f"{built.tag}:latest"],
        "Layers": [f"{layer.sha256}.tar" for layer in built.layers],
    }
    members = {
        "manifest.json": File.of(json.dumps([index]).encode()),
        f"{built.digest}.json": File.of(built.config.encode()),
    }
    for layer in built.layers[skip:]:
        members[f"{layer.sha256}.tar"] = File.at(store.blob(layer.sha256))
    for name, file in members.items():
        yield tar_header(name, file)
        with file.open() as content:
            while chunk := content.read(1 << 20):
                yield chunk
        yield bytes(-file.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
