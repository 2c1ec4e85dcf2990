"""Code for another processor, or another OS."""

from collections.abc import Iterator

from cubake.audit.findings import Finding
from cubake.audit.subject import Subject
from cubake.audit.words import listed

NAME = "cpu-arch"


def check(subject: Subject) -> Iterator[Finding]:
    inventory, board = subject.inventory, subject.board
    arch = board.cpu.arch
    fix = f"Take the Linux {arch} ({board.debian_arch}) build, or compile with {board.triplet}-gcc."
    strays = [pair for pair in inventory.binaries if pair[1].machine not in ("", arch)]
    for entry, binary in strays:
        message = f"It is built for {binary.machine}, and the CPU of {board.name} is {arch}."
        yield Finding(NAME, "error", entry.path, message, fix)
    said = any(not inventory.is_inherited(entry.path) for entry, _ in strays)
    if not said and (platform := _foreign_platform(subject)):
        message = f"It is made for {platform}, and {board.name} runs Linux on {arch}."
        yield Finding(NAME, "error", ".", message, fix)


def _foreign_platform(subject: Subject) -> str:
    inventory, board = subject.inventory, subject.board
    if config := inventory.config:
        fits = config.architecture in ("", board.debian_arch) and config.os in ("", "linux")
        return "" if fits else f"{config.os}/{config.architecture}"
    wheels = [package for package in inventory.distributions if "/" not in package.folder]
    platforms = {tag.rpartition("-")[2] for wheel in wheels for tag in wheel.tags}
    fits = any(name == "any" or ("linux" in name and board.cpu.arch in name) for name in platforms)
    return listed(sorted(platforms)) if inventory.form == "wheel" and not fits else ""
