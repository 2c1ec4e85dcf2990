"""Describes how a check is run and judged, for whatever carries it out.

That is testcontainers in `cubake.checks.runner`, the `docker` program in `image_checks`, or a
plain process in `local_checks`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..basics import write
from .carried import CarriedCheck

CHECK_LABEL = "io.cubake.check"
LINES_SHOWN = 15
TIMED_OUT, NO_SUCH_PROGRAM, KILLED = 124, 127, 137

_GRACE_SECONDS = 30
# Emulate every instruction, but with a cheap cipher for pointer authentication.
_QEMU_CPU = "max,pauth-impdef=on"
_ARM_CPU = """processor\t: {}
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd0c
CPU revision\t: 0

"""


class CheckFile(NamedTuple):
    name: str
    content: bytes
    mode: int


@dataclass(frozen=True)
class CheckContainer:
    """One command in a container of its own, with no network, entrypoint or health check.

    The container removes itself even if its runner is killed. It has an init process, because a
    crashed PID 1 hangs under QEMU.
    """

    run: Sequence[str] = ("true",)
    seconds: int = 120
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Files and folders of this machine, by their path in the container. They are read-only."""
    gpu_flags: Sequence[str] = ()
    """As `docker run` takes them."""
    user: str = ""
    folder: str = ""
    """Empty means the image's own, as does an empty `user`."""
    files: Sequence[CheckFile] = ()
    """They are copied into `folder`."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def for_check(
        self, check: CarriedCheck, wrappers: Sequence[str], files: Sequence[CheckFile]
    ) -> "CheckContainer":
        """Keeps the variables and mounts, and the GPU if the check needs it."""
        return replace(
            self,
            run=[*wrappers, *check["run"]],
            seconds=check["timeout"],
            gpu_flags=self.gpu_flags if check["gpu"] else (),
            user="0" if check["as_root"] else "",
            folder=check["folder"],
            files=files,
            labels={CHECK_LABEL: check["name"]},
        )

    @property
    def command(self) -> list[str]:
        return ["timeout", "-k", "5", str(self.seconds), *self.run]

    @property
    def lifetime(self) -> int:
        """The seconds after which `command` has ended, one way or another."""
        return self.seconds + _GRACE_SECONDS


def qemu_choices(arch: str, cores: int, folder: Path) -> list[CheckContainer]:
    """Gives containers that try out QEMU's settings, the best first. It writes into `folder`."""
    if arch != "aarch64":
        return [CheckContainer()]
    write(folder / "cpuinfo", arm_cpuinfo(cores).encode(), 0o644)
    mounts = {"/proc/cpuinfo": folder / "cpuinfo"}
    # No board has Arm's matrix extension, and with QEMU 7.2's, NumPy's matrix products are wrong.
    # A QEMU that is too old to have the extension refuses the switch for it.
    cpus = (f"{_QEMU_CPU},sme=off", _QEMU_CPU)
    return [CheckContainer(env={"QEMU_CPU": cpu}, mounts=mounts) for cpu in cpus]


def arm_cpuinfo(cores: int) -> str:
    """Under an older QEMU a program reads the host's file, and onnxruntime crashes on x86's."""
    return "".join(map(_ARM_CPU.format, range(cores)))


def gpu_obstacle(check: Mapping[str, Any], board: str, why_no_gpu: str = "") -> str:
    """Says why a check cannot have the GPU. `board` is the one whose GPU works here, or empty."""
    if not board:
        return why_no_gpu or "no usable GPU"
    boards = check.get("boards")
    return f"it is for {' and '.join(boards)}" if boards and board not in boards else ""


def judge(
    check: Mapping[str, Any], code: int, output: str
) -> tuple[Literal["passed", "failed"], str]:
    """Gives the status, with the last line of the output or with what went wrong."""
    lines = output.strip().splitlines()
    if code in (TIMED_OUT, KILLED):
        problem = f"It was killed, or did not finish within {check['timeout']} seconds."
    elif code:
        problem = f"It ended with code {code}."
    elif not re.search(check["expect"], output, re.MULTILINE):
        problem = f"Its output does not match {check['expect']}"
    else:
        return "passed", lines[-1] if lines else ""
    return "failed", "\n".join([problem, *lines[-LINES_SHOWN:]])
