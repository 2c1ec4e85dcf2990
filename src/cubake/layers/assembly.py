"""Stacks layers into an image: writes its config, and loads it into the engine."""

import json
import re
import shutil
import socket
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from cubake import engine
from cubake.errors import MachineError
from cubake.files.tree import EPOCH, File, tar_header
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.onboard.docker_cli import CONTENT_LABEL, NAME_LABEL
from cubake.onboard.image_loading import image_folder
from cubake.spec.container import Container
from cubake.spec.manifest import BOARD_LABEL, FURTHER_BOARDS_LABEL, INHERITED_LABEL, PREFIX
from cubake.spec.own_layers import UNKNOWN
from cubake.spec.stack import Stack
from cubake.spec.variables import SEARCH_PATHS, SYSTEM_PATH, applied
from cubake.store import Store, fingerprint
from cubake.terminal import human_size

if TYPE_CHECKING:
    from docker import DockerClient

_SECOND = 10**9
_REQUIRE = "NVIDIA_REQUIRE_"
_FOR_NVIDIAS_RUNTIME = {
    "NVIDIA_VISIBLE_DEVICES": "all",
    "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
}


def assemble(stack: Stack, layers: Sequence[BuiltLayer], base_config: str = "{}") -> BuiltImage:
    """`base_config` is the config of a foreign base, whose layers have the role `inherited`."""
    base, image = json.loads(base_config), stack.image
    created = datetime.fromtimestamp(EPOCH, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ours = [layer for layer in layers if layer.role != "inherited"]
    diff_ids = [f"sha256:{layer.sha256}" for layer in layers]
    settings = _settings(stack, base.get("config") or {})
    labels = _labels(stack, len(layers) - len(ours)) | image.container.labels
    inherited = dict(settings.get("Labels") or {})
    inherited.pop(FURTHER_BOARDS_LABEL, None)  # A foreign base may be another image of cubake's.
    settings["Labels"] = inherited | labels
    settings["Labels"][CONTENT_LABEL] = fingerprint(settings, diff_ids)
    history = [{"created": created, "created_by": f"cubake: {layer.recipe}"} for layer in ours]
    config = {
        "architecture": stack.board.debian_arch,
        "os": "linux",
        "created": created,
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": diff_ids},
        "history": [*base.get("history", ()), *history],
    }
    return BuiltImage(
        name=image.name,
        version=image.version,
        board=stack.board.name,
        further_boards=image.board_names[1:],
        config=json.dumps(config, sort_keys=True, separators=(",", ":")),
        layers=tuple(layers),
        outputs=image.outputs,
    )


def _settings(stack: Stack, inherited: dict[str, Any]) -> dict[str, Any]:
    recipes = [component.recipe for component in (stack.base, *stack.layers)]
    env = _FOR_NVIDIAS_RUNTIME | {
        name: value for recipe in recipes for name, value in recipe.env.items()
    }
    if stack.base.recipe.image:
        # Nothing of ours may shadow the base's programs, libraries or settings. What we compile
        # finds its libraries by its own RUNPATH.
        env |= dict(entry.partition("=")[::2] for entry in inherited.get("Env") or ())
        env["PATH"] = f"{env.get('PATH', SYSTEM_PATH)}:/{PREFIX}/bin"
    else:
        # ld.so.cache is written in the base, so it lists no library of the layers above.
        env = SEARCH_PATHS | env
    # A compat driver changes which host drivers can run the image. So what its recipe asks of the
    # host replaces what the base and the other layers ask, in whichever order they are stacked.
    for recipe in recipes:
        if recipe.claims.compat_driver:
            env |= {name: recipe.env[name] for name in recipe.env if name.startswith(_REQUIRE)}
    env = applied(stack.image.container.env, env, stack.image.name)
    settings = (inherited or {"Cmd": ["bash"]}) | _running(stack.image.container, inherited)
    settings = settings | {"Env": [f"{name}={value}" for name, value in env.items()]}
    if wrappers := [word for recipe in recipes for word in recipe.entrypoint]:
        settings["Entrypoint"] = [*wrappers, *(inherited.get("Entrypoint") or ())]
    return settings


def _running(container: Container, inherited: dict[str, Any]) -> dict[str, Any]:
    ports: dict[str, object] = {
        port: {} for port in (*(inherited.get("ExposedPorts") or ()), *container.ports)
    }
    settings: dict[str, Any] = {
        "Cmd": list(container.command or ()),
        "WorkingDir": container.workdir,
        "User": container.user,
        "ExposedPorts": ports,
    }
    if check := container.healthcheck:
        settings["Healthcheck"] = {
            "Test": ["CMD", *check.run],
            "Interval": check.interval * _SECOND,
            "Timeout": check.timeout * _SECOND,
            "StartPeriod": check.start_period * _SECOND,
            "Retries": check.retries,
        }
    return {name: value for name, value in settings.items() if value}


def _labels(stack: Stack, inherited_layers: int) -> dict[str, str]:
    components = (stack.base, *stack.layers)
    stated = (part for part in components if not part.content or part.recipe.license != UNKNOWN)
    licenses = {component.recipe.license for component in stated}
    labels = {
        "org.opencontainers.image.title": stack.image.name,
        "org.opencontainers.image.description": stack.image.description,
        "org.opencontainers.image.version": stack.image.version,
        "org.opencontainers.image.licenses": " AND ".join(
            sorted(f"({name})" if " " in name else name for name in licenses)
        ),
        NAME_LABEL: stack.image.name,
        BOARD_LABEL: stack.board.name,
    }
    if further := stack.image.board_names[1:]:
        labels[FURTHER_BOARDS_LABEL] = ",".join(further)
    if foreign := stack.base.recipe.image:
        labels["org.opencontainers.image.base.name"] = foreign.reference
        labels[INHERITED_LABEL] = str(inherited_layers)
    return labels


def loaded_id(client: "DockerClient", built: BuiltImage) -> str | None:
    """Gives the engine's ID of the image, if its tag points to exactly this build."""
    found, config = engine.inspect_image(client, built.tag), json.loads(built.config)
    if not found or found["RootFS"].get("Layers") != config["rootfs"]["diff_ids"]:
        return None
    theirs, ours = (
        (settings.get("Labels") or {}) for settings in (found["Config"], config["config"])
    )
    return str(found["Id"]) if theirs.get(CONTENT_LABEL) == ours.get(CONTENT_LABEL) else None


def ensure_loaded(client: "DockerClient", built: BuiltImage, store: Store) -> str:
    """Loads the image and gives its ID. If the engine allows, only missing layers are sent."""
    if image_id := loaded_id(client, built):
        return image_id
    wanted, stacks = [layer.sha256 for layer in built.layers], _stacks_in_engine(client)
    shared = max((sum(takewhile(bool, map(eq, wanted, stack))) for stack in stacks), default=0)
    on_containerd = engine.uses_containerd_store(client)
    if on_containerd:
        # That store keeps a new layer's tar beside its files.
        held = {sha256 for stack in stacks for sha256 in stack}
        new = [layer for layer in built.layers if layer.sha256 not in held]
        needed = sum(layer.size for layer in (*new, *built.layers[shared:]))
        _require_room(client.info(), built.tag, needed)
    for known in dict.fromkeys([0 if on_containerd else shared, 0]):
        sent = wanted[known:]
        # The classic image store refuses a layer with another hash, which saves us a pass.
        if on_containerd or not all(map(store.has, sent)):
            store.verify(sent)
        complaint = _load(client, built, _archive(built, store, known))
        if not complaint and (image_id := loaded_id(client, built)):
            return image_id
        store.verify(sent)
    raise MachineError(
        f"The engine did not load {built.tag}: {complaint or 'it holds other layers'}.",
        fix="Check the free space of Docker's data folder, and with the containerd image store "
        "that of /var/lib/containerd. `docker system df` shows what fills it.",
    )


def _stacks_in_engine(client: "DockerClient") -> list[list[str]]:
    images = (engine.inspect_image(client, image["Id"]) for image in client.api.images())
    stacks = (image["RootFS"].get("Layers", []) for image in images if image)
    return [[digest.removeprefix("sha256:") for digest in stack] for stack in stacks]


def _require_room(info: dict[str, Any], tag: str, needed: int) -> None:
    """On a disk that has run full, containerd cannot even remove what filled it."""
    folder = image_folder(info) if info.get("Name") == socket.gethostname() else None
    if folder and needed > (free := shutil.disk_usage(folder).free):
        raise MachineError(
            f"Loading {tag} needs {human_size(needed)} on the disk of {folder}, which has "
            f"{human_size(free)} free.",
            fix="Free some space there. `docker system df` shows what fills it.",
        )


def _load(client: "DockerClient", built: BuiltImage, archive: Iterator[bytes]) -> str:
    """Gives the engine's complaint, if any. The tag moves only to an image that can start."""
    from docker.errors import APIError

    on_containerd = engine.uses_containerd_store(client)
    replaced = engine.inspect_image(client, built.tag)
    try:
        events = list(client.api.load_image(archive))  # type: ignore[no-untyped-call]
        said = "".join(event.get("stream", "") for event in events)
        loaded = re.search(r"Loaded image.*(sha256:[0-9a-f]{64})", said)
        if not loaded:
            return "".join(event.get("error", "") for event in events) or said.strip()
        try:
            if on_containerd:
                _unpack(client, loaded[1], built)
            client.api.tag(loaded[1], built.tag, "latest")
        finally:
            _remove_if_untagged(client, loaded[1])
    except APIError as error:
        return str(error.explanation)
    if replaced and on_containerd:  # That store would hold its layers twice, packed and unpacked.
        _remove_if_untagged(client, replaced["Id"])
    return ""


def _unpack(client: "DockerClient", image_id: str, built: BuiltImage) -> None:
    """Making a container unpacks the image, or fails with the reason.

    With the containerd store, Docker 28 reports a load as done even if it could not unpack it, as
    on a full disk, and it does not try for another CPU.
    """
    platform = f"linux/{json.loads(built.config)['architecture']}"
    made = client.api.create_container(
        image_id, entrypoint=["true"], network_disabled=True, platform=platform
    )
    client.api.remove_container(made["Id"], v=True)


def _remove_if_untagged(client: "DockerClient", image_id: str) -> None:
    from docker.errors import APIError

    found = engine.inspect_image(client, image_id) or {}
    names = [*(found.get("RepoTags") or ()), *(found.get("RepoDigests") or ())]
    if all(name.startswith("moby-dangling@") for name in names):
        with suppress(APIError):  # A container uses it, or the disk is too full even for this.
            client.api.remove_image(image_id)


def _archive(built: BuiltImage, store: Store, skip: int) -> Iterator[bytes]:
    """Streams the image as `docker save` would, without a tag and its first `skip` layers."""
    index = {
        "Config": f"{built.digest}.json",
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
