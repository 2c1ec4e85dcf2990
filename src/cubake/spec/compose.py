"""Writes a container's `docker run` flags as a Compose file."""

import math
import re
from collections.abc import Sequence
from typing import Any

import yaml

from cubake.errors import InputError
from cubake.onboard.containers.flags import DockerFlag, mount_fields, read_flags
from cubake.onboard.containers.service import RESTART
from cubake.spec.launch import Launch
from cubake.spec.reading.model import NAME_PATTERN

_SWITCHES = {"--init": "init", "--privileged": "privileged", "--read-only": "read_only"}
_VALUES = {
    "--ipc": "ipc",
    "--memory": "mem_limit",
    "--name": "container_name",
    "--network": "network_mode",
    "--platform": "platform",
    "--restart": "restart",
    "--runtime": "runtime",
    "--shm-size": "shm_size",
    "--user": "user",
    "--workdir": "working_dir",
}
_LISTS = {
    "--cap-add": "cap_add",
    "--device": "devices",
    "--env-file": "env_file",
    "--group-add": "group_add",
    "--label": "labels",
    "--publish": "ports",
    "--tmpfs": "tmpfs",
    "--volume": "volumes",
}
_ALL_GPUS = {"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}


class _Value(str):
    """Text that Compose must neither fill variables into nor read as a number."""


class _Dumper(yaml.SafeDumper):
    def represent_value(self, text: _Value) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text.replace("$", "$$"), style='"')


_Dumper.add_representer(_Value, _Dumper.represent_value)


def compose_text(launch: Launch, board_flags: Sequence[str]) -> str:
    if not re.fullmatch(NAME_PATTERN, launch.name):
        raise InputError(
            f"{launch.reference} was not built by cubake, so its service has no name.",
            fix="Give --print in place of --compose, and write the file from that line.",
        )
    # The container has the name that `deploy --start` gives it, so the two cannot both run.
    service: dict[str, Any] = {
        "image": _Value(launch.reference),
        "pull_policy": "never",
        "container_name": _Value(launch.name),
        "restart": RESTART,
    }
    if launch.choices.command:
        service["command"] = list(map(_Value, launch.choices.command))
    if launch.starts_a_shell:
        service |= {"stdin_open": True, "tty": True}
    for flag in read_flags(launch.service_flags(board_flags)):
        _add(service, flag)
    # By default the folder names the project, and each release has another folder.
    document = {"name": _Value(launch.name.replace(".", "_")), "services": {launch.name: service}}
    mounts = (mount for mount in service.get("volumes", ()) if isinstance(mount, str))
    if named := [found[1] for mount in mounts if (found := re.match(r"(\w[\w.-]*):", mount))]:
        document["volumes"] = {name: {"name": _Value(name)} for name in named}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def _add(service: dict[str, Any], flag: DockerFlag) -> None:
    name, value = flag.name, _Value(flag.value)
    mount = mount_fields(value) if name == "--mount" else {}
    if name in _SWITCHES:
        service[_SWITCHES[name]] = value != "false"
    elif name in _VALUES:
        service[_VALUES[name]] = value
    elif name in _LISTS:
        entries = service.setdefault(_LISTS[name], [])
        entries += [] if value in entries else [value]
    elif name == "--env":
        variable, has_value, text = value.partition("=")
        service.setdefault("environment", {})[variable] = _Value(text) if has_value else None
    elif name == "--log-driver":
        service["logging"] = {"driver": value}
    elif (name, value) == ("--gpus", "all"):
        service["deploy"] = {"resources": {"reservations": {"devices": [_ALL_GPUS]}}}
    elif mount.get("type") == "bind" and mount.keys() - {"readonly"} == {
        "type",
        "source",
        "target",
    }:
        bind: dict[str, Any] = {key: _Value(mount[key]) for key in ("type", "source", "target")}
        # Otherwise Compose passes it on as -v, which takes no colon and makes a missing folder.
        bind["bind"] = {"create_host_path": False}
        bind |= {"read_only": True} if mount.get("readonly") in ("", "true", "1") else {}
        service.setdefault("volumes", []).append(bind)
    else:
        raise InputError(
            f"cubake cannot write {' '.join(flag.words)!r} in a Compose file.",
            fix="Leave it out, and add Compose's key for it to the file.",
        )
