"""Reports code for another processor or another OS."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.board import Board
from cubake.text import listed

NAME = "cpu-arch"


def check(subject: AuditSubject) -> Iterator[Finding]:
    inventory, board = subject.inventory, subject.board
    arch, system = board.cpu.arch, board.os.family.title()
    fix = f"Take the {system} {arch} ({board.debian_arch}) build, or use {board.triplet}-gcc."
    strays = [pair for pair in inventory.binaries if _is_stray(subject, *pair)]
    for entry, binary in strays:
        message = f"It is built for {binary.machine}, and the CPU of {board.name} is {arch}."
        yield Finding(NAME, "error", entry.path, message, fix)
    said = any(not inventory.is_inherited(entry.path) for entry, _ in strays)
    if not said and (platform := _foreign_platform(subject)):
        message = f"It is made for {platform}, and {board.name} runs {system} on {arch}."
        yield Finding(NAME, "error", ".", message, fix)


def _is_stray(subject: AuditSubject, entry: FileRecord, binary: Binary) -> bool:
    # Python's installers carry a launcher for each kind of Windows.
    launcher = binary.for_windows and binary.kind == "program" and subject.is_packaged(entry.path)
    return binary.machine not in ("", subject.board.cpu.arch) and not launcher


def _foreign_platform(subject: AuditSubject) -> str:
    inventory, board = subject.inventory, subject.board
    if config := inventory.config:
        fits = config.architecture in ("", board.debian_arch)
        fits = fits and (config.os or "linux") == board.os.family
        return "" if fits else f"{config.os}/{config.architecture}"
    if inventory.form == "wheel":
        wheels = [package for package in inventory.distributions if "/" not in package.folder]
        platforms = {tag.rpartition("-")[2] for wheel in wheels for tag in wheel.tags}
        return "" if any(_fits(name, board) for name in platforms) else listed(sorted(platforms))
    has_own = any(binary.machine for _, binary in inventory.binaries)
    if not has_own and any(not subject.is_packaged(path) for path in subject.for_other_os):
        return "Linux" if board.is_windows else "Windows"
    return ""


def _fits(platform: str, board: Board) -> bool:
    if board.is_windows:
        return platform in ("any", f"win_{board.debian_arch}")
    # sbsa is NVIDIA's word for aarch64 servers.
    platform = platform.replace("sbsa", "aarch64")
    return platform == "any" or ("linux" in platform and board.cpu.arch in platform)
