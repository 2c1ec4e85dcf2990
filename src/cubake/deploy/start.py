"""Works out the container that `deploy --start` starts, and tells how to reach and keep it."""

import json
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cubake.checks.in_engine import refusals_as_errors
from cubake.deploy.payload import Payload
from cubake.deploy.session import connected
from cubake.deploy.ssh import SshLogin
from cubake.errors import InputError
from cubake.onboard.checks.image_checks import gpu_flags
from cubake.onboard.containers.flags import published_ports, read_flags
from cubake.onboard.containers.service import ServiceNames, upkeep_lines
from cubake.spec.catalog import Catalog
from cubake.spec.launch import LOOPBACK, Launch, OwnersChoices
from cubake.terminal import mode, out, warn
from cubake.text import printable

_OUR_FLAGS = {"--name", "--restart", "--rm", "--detach", "-d"}


@dataclass(frozen=True)
class StartRequest:
    choices: OwnersChoices
    follow: bool

    def require_sound(self, hosts: int) -> None:
        if self.follow and hosts > 1:
            raise InputError(
                "--follow shows the log of one host.", fix="Name one host, or leave out --follow."
            )
        if ours := _OUR_FLAGS & {flag.name for flag in read_flags(self.choices.flags)}:
            raise InputError(
                f"--start cannot pass on {min(ours)}, because cubake manages the container.",
                fix="Take it out of --docker.",
            )

    def launch(self, payload: Payload, catalog: Catalog) -> Launch:
        launch = Launch.of(
            f"cubake/{payload.name}", json.loads(payload.config)["config"], self.choices
        )
        if launch.name != payload.name:
            raise InputError(
                printable(f"The image of {payload.name} calls itself {launch.name}."),
                fix="Do not use this release, and tell its publisher.",
            )
        if launch.starts_a_shell:
            raise InputError(
                f"{payload.name} has no command of its own, so there is nothing to keep running.",
                fix='Give it a `container.command`, or name one here: --command "PROGRAM ...".',
            )
        if self.choices.models and not self.choices.models.is_absolute():
            raise InputError("--models is a folder of the board.", fix="Give its whole path.")
        launch.require_granted(catalog)
        return launch


def require_trusted_boards(payload: Payload, catalog: Catalog) -> None:
    """A release may be a stranger's, and its boards' flags go to `docker run`."""
    for board in payload.boards:
        own = catalog.board(board.name) if board.name in catalog.files("board") else None
        with refusals_as_errors():
            is_ours = bool(own and own.docker_run == board.docker_run)
            gpu_flags(board.model_dump(mode="json"), trusted=is_ours)


def service_of(launch: Launch) -> dict[str, Any]:
    """The arguments of the board's `PendingStart.prepare`. The board adds its GPU's flags."""
    command = list(launch.choices.command)
    return {"name": launch.name, "flags": launch.service_flags([]), "command": command}


@dataclass(frozen=True)
class StartedService:
    launch: Launch
    login: SshLogin
    has_previous: bool

    def print_upkeep(self) -> None:
        name, login = self.launch.name, self.login
        out.print(f"\n{name} runs on {login.host}, also after a reboot.", style="bold")
        lines = [f"{'Address:':10} {address}" for address in self._addresses()]
        lines += ["On the board:"]
        lines += upkeep_lines(ServiceNames(name), has_previous=self.has_previous, sudo=login.sudo)
        out.print(*map(printable, lines), sep="\n")

    def _addresses(self) -> Iterator[str]:
        host = self.login.host
        if self.launch.has_hosts_network:
            yield from (f"{host.host}:{port}{protocol}" for port, protocol in self.launch.ports)
            return
        for port in published_ports(self.launch.flags([])):
            if port.address in ("0.0.0.0", "::"):
                yield str(port._replace(address=host.host.strip("[]")))
            elif port.address == LOOPBACK and port.protocol == "tcp":
                tunnel = ["ssh", "-NL", f"{port.port}:{port}", *host.login(self.login.config)]
                yield f"{port} on the board, and here while `{shlex.join(tunnel)}` runs"
            else:
                yield str(port)


def follow(started: Sequence[StartedService]) -> None:
    if not started:
        return warn("--follow is for an image. A bundle's services log to the board's journal.")
    out.print("\nThe container's log follows. Ctrl-C leaves the container running.")
    with mode(quiet=False), suppress(KeyboardInterrupt), connected(started[0].login) as session:
        session.ask("follow", name=started[0].launch.name)
