"""Gives the flags with which a container for another CPU works under QEMU."""

from pathlib import Path

from ..basics import MACHINE, Refusal, write
from ..docker_cli import EngineImage, bind_mount, docker
from .checking import QEMU_CPU, arm_cpuinfo


def qemu_flags(image: EngineImage, folder: Path, *, try_them: bool = True) -> list[str]:
    """A file is written into `folder`. Untried, the flags are those for QEMU 7.1 and newer."""
    choices: list[list[str]] = [[]]
    if image.arch == "aarch64":
        write(folder / "cpuinfo", arm_cpuinfo(image.engine["NCPU"]).encode(), 0o644)
        cpuinfo = bind_mount(folder / "cpuinfo", "/proc/cpuinfo") + ",readonly"
        choices = [[cpuinfo, f"--env=QEMU_CPU={QEMU_CPU}{sme}"] for sme in (",sme=off", "")]
    if not try_them:
        return choices[0]
    for flags in choices:
        with image.container(["--network=none", *flags], ["true"]) as name:
            done = docker("start", "--attach", name, merged=True)
        if not done.returncode:
            return flags
    reason = done.stdout.decode(errors="replace").strip()
    raise Refusal(
        f"This machine cannot run a container for {image.platform}: {reason!a}",
        "Run `cubake setup`, which installs QEMU, or use the image on its board.",
        MACHINE,
    )
