"""Works out one container's flags, from what its image needs and what its owner chose.

`run`, `deploy --start`, `pull` and the Compose files all start from here. The image may be a
stranger's, so no flag is taken from it as it stands.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from cubake.errors import InputError
from cubake.onboard.containers.flags import read_flags, values_of
from cubake.onboard.docker_cli import NAME_LABEL, bind_mount
from cubake.spec.catalog import Catalog
from cubake.spec.docker_run import CACHE_VARIABLE, MODEL_CACHE, ContainerNeeds
from cubake.spec.recipe import Example
from cubake.text import listed, printable

LOOPBACK = "127.0.0.1"
_PORT = re.compile(r"(\d{1,5})(?:/tcp|(/udp))?")
_MODEL_FOLDER = re.compile(r"/path/to/models?:(/[\w./-]+)")
_PLAIN_FOLDER = re.compile(r"(/[\w.-]+)+/?", re.ASCII)
_SIZE = re.compile(r"\d+[kmg]")
# Docker's own 64 MB are too few for PyTorch's loaders and for NCCL.
_SHARED_MEMORY = "1g"
# Docker's usual driver never rotates a log, which then fills the disk.
_SERVICE_FLAGS = ("--init", "--log-driver", "local")


@dataclass(frozen=True)
class OwnersChoices:
    command: Sequence[str] = ()
    listen: str | None = LOOPBACK
    """None publishes no port."""
    models: Path | None = None
    """An absolute path on the machine that runs the container."""
    flags: Sequence[str] = ()
    limits_ports: bool = False
    """Whether the owner asked for less than all addresses, in so many words."""

    @classmethod
    def read(
        cls,
        command: Sequence[str],
        *,
        listen: str | None,
        no_ports: bool,
        models: Path | None,
        docker: Sequence[str],
    ) -> "OwnersChoices":
        """Each text of `docker` is split as a shell would split it."""
        flags = [word for text in docker for word in split_words("--docker", text)]
        # Docker would take such a word as the image's name, and try to pull it.
        if stray := values_of(flags, ""):
            raise InputError(
                f"--docker {stray[0]!r} is no flag.", fix="Give the command by itself."
            )
        address = None if no_ports else _address(listen or LOOPBACK)
        limits_ports = no_ports or (bool(listen) and address not in ("0.0.0.0", "[::]"))
        return cls(command, address, models, flags, limits_ports)


@dataclass(frozen=True)
class Launch:
    reference: str
    settings: Mapping[str, Any]
    """The image's, as under `config` in its config."""
    needs: ContainerNeeds
    choices: OwnersChoices

    @classmethod
    def of(cls, reference: str, settings: Mapping[str, Any], choices: OwnersChoices) -> "Launch":
        needs = ContainerNeeds.in_labels(settings.get("Labels") or {}, reference)
        return cls(reference, settings, needs or ContainerNeeds(), choices)

    @property
    def name(self) -> str:
        return str((self.settings.get("Labels") or {}).get(NAME_LABEL, ""))

    @property
    def starts_a_shell(self) -> bool:
        command = self.choices.command or self.settings.get("Cmd") or ()
        if not command:
            return not self.settings.get("Entrypoint")
        return len(command) == 1 and Path(command[0]).name in ("bash", "sh")

    @property
    def has_hosts_network(self) -> bool:
        return [self.needs.network, *values_of(self.choices.flags, "--network")][-1] == "host"

    def flags(self, board_flags: Sequence[str]) -> list[str]:
        choices, needs = self.choices, self.needs
        stated = filter(_SIZE.fullmatch, _values(needs.examples, "--shm-size"))
        flags = [*board_flags, "--shm-size", needs.shm_size or [_SHARED_MEMORY, *stated][-1]]
        if choices.limits_ports and needs.network == "host" and self.has_hosts_network:
            raise InputError(
                f"{self.reference} uses the host's network, where --listen and --no-ports close "
                "nothing.",
                fix='Add --docker "--network bridge", or have its program listen on that address.',
            )
        if choices.listen and not self.has_hosts_network:
            for port, protocol in self.ports:
                flags += ["-p", f"{choices.listen}:{port}:{port}{protocol}"]
        if choices.models:
            mounts = map(_MODEL_FOLDER.fullmatch, _values(needs.examples, "--volume"))
            targets = dict.fromkeys(mount[1] for mount in mounts if mount) or ["/models"]
            flags += [bind_mount(choices.models, target) for target in targets]
        flags += needs.host_flags(choices.flags)
        return [*flags, *self._volume_flags([*flags, *choices.flags]), *choices.flags]

    def service_flags(self, board_flags: Sequence[str]) -> list[str]:
        """For a container that stays up. Its name and restart policy are the starter's."""
        return [*_SERVICE_FLAGS, *self.flags(board_flags)]

    @property
    def ports(self) -> list[tuple[str, str]]:
        """A recipe's port is left alone for another program, which can run beside the server."""
        command = self.choices.command
        program = Path(command[0]).name if command else ""
        served = [
            example
            for example in self.needs.examples
            if not program or program in re.findall(r"[\w.+-]+", " ".join(example.command))
        ]
        written = [*(self.settings.get("ExposedPorts") or ())]
        written += [value.rpartition(":")[2] for value in _values(served, "--publish")]
        ports = filter(None, map(_PORT.fullmatch, written))
        return list(dict.fromkeys((port[1], port[2] or "") for port in ports))

    def ungranted(self, catalog: Catalog) -> list[str]:
        """The flags for parts of the machine that the image asks for, and its owner has not named.

        The owner names them as flags, or in the image.yaml of that name in the project.
        """
        name = re.sub(r":[\w.-]+$", "", self.reference).removeprefix("cubake/")
        named = list(self.choices.flags)
        if not self.needs.host_flags(named):
            return []
        if self.reference.startswith("cubake/") and name in catalog.files("image"):
            own = catalog.image(name).container
            named += ContainerNeeds(devices=own.devices, network=own.network).host_flags()
        return self.needs.host_flags(named)

    def require_granted(self, catalog: Catalog) -> None:
        if flags := self.ungranted(catalog):
            parts = [
                one.value if one.name == "--device" else "its network" for one in read_flags(flags)
            ]
            raise InputError(
                printable(f"{self.reference} asks for more of the machine: {listed(parts)}."),
                fix=f'If you trust it with that, add --docker "{shlex.join(flags)}".',
            )

    def confined(self) -> "Launch":
        """Without the parts of the machine that the image asks for."""
        needs = self.needs.model_copy(update={"devices": (), "network": "bridge"})
        return replace(self, needs=needs)

    def _volume_flags(self, given: Sequence[str]) -> list[str]:
        """A base's own VOLUME gets a name too, or each new container would find it empty."""
        needs = self.needs
        inherited = {
            "base--" + re.sub(r"[\W_]+", "_", path).strip("_"): path.rstrip("/")
            for path in self.settings.get("Volumes") or ()
            if _PLAIN_FOLDER.fullmatch(path)
        }
        needs = needs.model_copy(update={"volumes": inherited | needs.volumes})
        if any(entry.startswith(f"{CACHE_VARIABLE}=") for entry in self.settings.get("Env") or ()):
            state = tuple(name for name in needs.state if name != MODEL_CACHE)
            needs = needs.model_copy(update={"state": state})
        users = [self.settings.get("User") or "", *values_of(given, "--user")]
        return needs.volume_flags(self.reference, users[-1], given)


def split_words(option: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{option} {text!r} cannot be read: {error}.", fix="Correct it.") from None


def _values(examples: Sequence[Example], name: str) -> list[str]:
    return [value for example in examples for value in values_of(example.docker_flags, name)]


def _address(text: str) -> str:
    try:
        address = ip_address(text)
    except ValueError:
        raise InputError(
            f"--listen cannot be {text!r}.", fix="Give an IP address. 0.0.0.0 means every address."
        ) from None
    return f"[{address}]" if address.version == 6 else str(address)
