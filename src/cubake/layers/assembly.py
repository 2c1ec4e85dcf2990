"""Stacks layers into an image, and writes its config."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from cubake.files.tree import EPOCH
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.onboard.docker_cli import CONTENT_LABEL, NAME_LABEL
from cubake.spec.board import Board
from cubake.spec.container import Container
from cubake.spec.docker_run import NEEDS_LABEL
from cubake.spec.manifest import (
    BOARD_LABEL,
    FURTHER_BOARDS_LABEL,
    INHERITED_LABEL,
    INTERPRETER,
    PREFIX,
)
from cubake.spec.recipe import UNKNOWN
from cubake.spec.stack import Stack
from cubake.spec.variables import SEARCH_PATHS, SYSTEM_PATH, applied
from cubake.store import Store, fingerprint

_CREATED = datetime.fromtimestamp(EPOCH, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
_SECOND = 10**9
_REQUIRE = "NVIDIA_REQUIRE_"
_FOR_NVIDIAS_RUNTIME = {
    "NVIDIA_VISIBLE_DEVICES": "all",
    "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
}


def assemble(stack: Stack, layers: Sequence[BuiltLayer], base_config: str = "{}") -> BuiltImage:
    """`base_config` is the config of a foreign base, whose layers have the role `inherited`."""
    base, image = json.loads(base_config), stack.image
    ours = [layer for layer in layers if layer.role != "inherited"]
    diff_ids = [f"sha256:{layer.sha256}" for layer in layers]
    settings = _settings(stack, base.get("config") or {})
    labels = _labels(stack, len(layers) - len(ours)) | image.container.labels
    inherited = dict(settings.get("Labels") or {})
    inherited.pop(FURTHER_BOARDS_LABEL, None)  # A foreign base may be another image of cubake's.
    settings["Labels"] = inherited | labels
    settings["Labels"][CONTENT_LABEL] = fingerprint(settings, diff_ids)
    history = [{"created": _CREATED, "created_by": f"cubake: {layer.recipe}"} for layer in ours]
    config = {
        "architecture": stack.board.debian_arch,
        "os": "linux",
        "created": _CREATED,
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


def bare_image(
    name: str, board: Board, layers: Sequence[str], store: Store, labels: Mapping[str, str] = {}
) -> BuiltImage:
    """Has only the layers: none of a base's volumes, entrypoint or health check."""
    config = {
        "architecture": board.debian_arch,
        "os": "linux",
        "created": _CREATED,
        "config": {"Labels": {NAME_LABEL: name, CONTENT_LABEL: fingerprint(layers), **labels}},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}" for layer in layers]},
    }
    built = (
        BuiltLayer(recipe=name, sha256=layer, size=store.blob(layer).stat().st_size)
        for layer in layers
    )
    return BuiltImage(
        name=name, version="1", board=board.name, config=json.dumps(config), layers=tuple(built)
    )


def _settings(stack: Stack, inherited: dict[str, Any]) -> dict[str, Any]:
    recipes = [component.recipe for component in (stack.base, *stack.recipes)]
    env = _FOR_NVIDIAS_RUNTIME | {
        name: value for recipe in recipes for name, value in recipe.env.items()
    }
    if stack.base.recipe.image:
        # Nothing of ours may shadow the base's programs, libraries or settings. What we compile
        # finds its libraries by its own RUNPATH.
        env |= dict(entry.partition("=")[::2] for entry in inherited.get("Env") or ())
        env["PATH"] = f"{env.get('PATH', SYSTEM_PATH)}:/{PREFIX}/bin"
        if folders := _library_folders(stack):
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [env.get("LD_LIBRARY_PATH"), *folders]))
    else:
        # ld.so.cache is written in the base, so it lists no library of the layers above.
        env = SEARCH_PATHS | env
    if stack.brings_python:
        env["PATH"] = f"/{PREFIX}/{INTERPRETER}/bin:{env['PATH']}"
        env.pop("PYTHONHOME", None)  # It names the standard library of the base's Python.
    # A compat driver changes which host drivers can run the image. So what its recipe asks of the
    # host replaces what the base and the other layers ask, in whichever order they are stacked.
    for recipe in recipes:
        if recipe.claims.compat_driver:
            env |= {name: recipe.env[name] for name in recipe.env if name.startswith(_REQUIRE)}
    env = applied(stack.image.container.env, env, f"images/{stack.image.name}/image.yaml")
    settings = (inherited or {"Cmd": ["bash"]}) | _running(stack.image.container, inherited)
    settings = settings | {"Env": [f"{name}={value}" for name, value in env.items()]}
    if wrappers := [word for recipe in recipes for word in recipe.entrypoint]:
        settings["Entrypoint"] = [*wrappers, *(inherited.get("Entrypoint") or ())]
    return settings


def _library_folders(stack: Stack) -> list[str]:
    """What recipes need searched on a foreign base, unless that would hide the base's own CUDA."""
    base, recipes = stack.base, [layer.recipe for layer in stack.recipes]
    if not (base.facts and recipes) or base.recipe.provides or any(map(base.provides, recipes)):
        return []
    return [f"/{PREFIX}/lib", *base.facts.cuda_wheel_folders]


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
    layers = (stack.base, *stack.layers)
    abouts = (stack.base.about, *(layer.about for layer in stack.own))
    unstated = {about.name for about in abouts if about.license == UNKNOWN}
    licenses = {layer.about.license for layer in layers if layer.name not in unstated}
    labels = {
        "org.opencontainers.image.title": stack.image.name,
        "org.opencontainers.image.description": stack.image.description,
        "org.opencontainers.image.version": stack.image.version,
        "org.opencontainers.image.licenses": " AND ".join(
            sorted(f"({name})" if " " in name else name for name in licenses)
        ),
        NAME_LABEL: stack.image.name,
        BOARD_LABEL: stack.board.name,
        NEEDS_LABEL: stack.needs.label,
    }
    if further := stack.image.board_names[1:]:
        labels[FURTHER_BOARDS_LABEL] = ",".join(further)
    if foreign := stack.base.recipe.image:
        labels["org.opencontainers.image.base.name"] = foreign.reference
        labels[INHERITED_LABEL] = str(inherited_layers)
    return labels
