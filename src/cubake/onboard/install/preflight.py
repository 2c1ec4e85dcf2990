"""Checks a release and the board before an install stops any service."""

import os
import platform
import shutil
from pathlib import Path

from .. import machine
from ..basics import BAD_INPUT, MACHINE, Refusal, sha256_of
from ..home import Home
from ..manifest import (
    ReleaseManifest,
    boards_of,
    damaged_archives,
    layer_file,
    problems_in,
    read_manifest,
    unfilled,
)
from . import services

_SPARE_BYTES = 1_000_000


def verified(release: Path) -> ReleaseManifest:
    if problems := problems_in(release, unpack=False):
        lines = "\n".join(f"  {problem}" for problem in problems)
        raise Refusal(
            f"The release is not intact:\n{lines}", "Nothing was changed. Copy the release again."
        )
    manifest = read_manifest(release)
    if "bundle" not in manifest["outputs"]:
        raise Refusal(
            f"{manifest['image']} was not released as a bundle.",
            "Load it into Docker, or add `bundle` to the image's `outputs`.",
            BAD_INPUT,
        )
    if lacking := [layer["recipe"] for layer in unfilled(release, manifest)]:
        raise Refusal(
            f"This release is thin, and leaves out {', '.join(lacking)}.",
            "Nothing was changed. Run `cubake fill` on its folder, here or on any other machine.",
            BAD_INPUT,
        )
    return manifest


def check_archives(release: Path, manifest: ReleaseManifest, *, unpacked: bool) -> None:
    """Check the compressed files, but for the layers that will be checked as they are unpacked."""
    layers = [] if unpacked else manifest["layers"]
    skip = [layer_file(layer) for layer in layers if layer["role"] == "layer"]
    if problems := damaged_archives(release, manifest, skip):
        raise damaged_release(problems)


def damaged_release(problems: list[str]) -> Refusal:
    lines = "\n".join(f"  {problem}" for problem in problems)
    return Refusal(
        f"The release was already damaged when its checksums were made:\n{lines}",
        "Nothing was changed. Copying it again will not help: it must be built and released again.",
    )


def check_board(manifest: ReleaseManifest, *, any_board: bool) -> None:
    boards = boards_of(manifest)
    arch = boards[0]["cpu"]["arch"]
    wanted = " or a ".join(board["description"] for board in boards)
    if platform.machine() != arch:
        raise Refusal(
            f"The release is for {arch}, and this machine is {platform.machine()}.",
            f"Install it on a {wanted}.",
            MACHINE,
        )
    signs = [board["recognise"] for board in boards]
    if all(signs) and not any_board and not any(map(machine.matches, signs)):
        files = ", ".join(dict.fromkeys(marker["file"] for markers in signs for marker in markers))
        raise Refusal(
            f"According to {files}, this machine is not a {wanted}.",
            "Use a release for this board, or give --any-board to install this one anyway.",
            MACHINE,
        )


def check_disk(home: Home, manifest: ReleaseManifest, *, unpacked: bool) -> None:
    if os.statvfs(home.root).f_flag & os.ST_NOEXEC:
        raise Refusal(
            f"{home.root} is mounted noexec, so nothing in it can run.",
            "Choose a --home on another file system.",
            MACHINE,
        )
    # A layer that takes files from a package needs room for that package too, while it unpacks.
    layers = [] if unpacked else [layer for layer in manifest["layers"] if layer["role"] == "layer"]
    needed = sum(layer["size"] * (2 if layer["taken"] else 1) for layer in layers) + _SPARE_BYTES
    if (free := shutil.disk_usage(home.root).free) < needed:
        raise Refusal(
            f"The install needs {needed / 1e6:.0f} MB, and {home.root} has {free / 1e6:.0f} MB.",
            "Free some space; `prune` removes old versions.",
            MACHINE,
        )


def check_models(manifest: ReleaseManifest, folder: Path, *, by_hash: bool = True) -> None:
    for name, model in manifest["models"].items():
        fix = f"Get it from {model['source']}, or name another folder with --models."
        if not (folder / name).is_file():
            raise Refusal(f"The model {folder / name} is missing.", fix, MACHINE)
        if by_hash and model["sha256"] and sha256_of(folder / name) != model["sha256"]:
            raise Refusal(f"The model {folder / name} has another sha256.", fix, MACHINE)


def check_huge_pages(manifest: ReleaseManifest) -> None:
    needed = sum(service["huge_pages"] for service in manifest["services"].values())
    if needed > (pool := machine.huge_page_pool()):
        raise Refusal(
            f"The services need {needed / 2**30:.1f} GiB of huge pages, and the pool has "
            f"{pool / 2**30:.1f}.",
            "Raise vm.nr_hugepages with sysctl. A power cut may have reset it.",
            MACHINE,
        )


def check_ports(home: Home, manifest: ReleaseManifest) -> None:
    # The install stops every service of this home, which frees their ports.
    running = services.with_processes(home)
    held_by_us = {
        service["port"]
        for install in home.installs()
        for name, service in install.services.items()
        if (install.prefix.name, name) in running
    }
    for name, service in manifest["services"].items():
        if service["port"] not in held_by_us:
            services.require_free_port(name, service)
