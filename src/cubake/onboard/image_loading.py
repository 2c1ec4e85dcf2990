"""Moves layers into and out of the board's Docker engine, through the `docker` program."""

import gzip
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from .basics import MACHINE, Refusal, copy_hashing
from .docker_cli import docker, engine_info

_GZIP_MAGIC = b"\x1f\x8b"
_CONTAINERD = "run/containerd/containerd.sock"


def run_docker(*words: str) -> str:
    done = docker(*words)
    if done.returncode:
        raise _engine_refusal(words[0], done.stderr)
    return done.stdout.decode()


def engine_state() -> dict[str, Any]:
    """Say whether Docker is installed, and why its engine cannot be used if that is so."""
    try:
        engine_info()
    except Refusal as refusal:
        problem = str(refusal).splitlines()[0]
        return {"installed": bool(shutil.which("docker")), "problem": problem}
    return {"installed": True, "problem": ""}


def inspect_images(*references: str) -> list[dict[str, Any]]:
    """Describe those of the images that exist."""
    found = docker("image", "inspect", *references).stdout if references else b""
    return list(json.loads(found or b"[]"))


def uses_containerd_store(engine: Mapping[str, Any]) -> bool:
    return "containerd.snapshotter" in str(engine.get("DriverStatus"))


def image_folder(engine: Mapping[str, Any], root: Path = Path("/")) -> Path | None:
    """Find where the engine keeps its images, if that is on this machine.

    Docker does not say. It uses the system's containerd if one runs, and that ignores Docker's
    `data-root`. Otherwise it starts one of its own, in its data folder.
    """
    folder = engine.get("DockerRootDir", "")
    # Unlike Path.exists, os.access raises nothing for a folder that only root may enter.
    has_its_own = os.access(f"{folder}/containerd/daemon", os.F_OK)
    if uses_containerd_store(engine) and not has_its_own and os.access(root / _CONTAINERD, os.F_OK):
        folder = "/var/lib/containerd"
        with suppress(OSError):
            config = (root / "etc/containerd/config.toml").read_text(errors="replace")
            above_sections = re.split(r"(?m)^\s*\[", config)[0]
            if stated := re.search(r"""(?m)^\s*root\s*=\s*["']([^"']+)""", above_sections):
                folder = stated[1]
    return Path(folder) if os.access(folder, os.F_OK) else None


def load(tag: str, members: Mapping[str, Path]) -> None:
    """Stream a tar of these files, which names the image `tag`, into `docker load`."""
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            ["docker", "load", "--quiet"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            bufsize=0,
        ) as child,
    ):
        with (
            suppress(BrokenPipeError),
            tarfile.open(fileobj=child.stdin, mode="w|", bufsize=1 << 16) as archive,
        ):
            for name, path in members.items():
                archive.add(path, name)
        child.communicate()
        output.seek(0)
        said = output.read()
    # The containerd store keeps an image that it could not unpack, and Docker 28 even exits with 0.
    not_unpacked = re.search(rb"Error unpacking|failed to unpack", said)
    if not_unpacked:
        docker("rmi", tag)
    if not_unpacked or child.returncode:
        raise _engine_refusal("load", said)


def save_layers(image: str, sizes: Mapping[str, int], folder: Path) -> dict[str, Path]:
    """Copy layers out of an image. `sizes` gives the size of each one's tar, by its sha256.

    Engines name and compress the files of `docker save` in different ways, so a layer is known by
    its content. One that does not turn up, for whatever reason, is left out of the result.
    """
    found: dict[str, Path] = {}
    draft = folder / "saved"
    with subprocess.Popen(
        ["docker", "save", image], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        with (
            suppress(OSError, tarfile.TarError),
            tarfile.open(fileobj=child.stdout, mode="r|", bufsize=1 << 16) as archive,
        ):
            for member in archive:
                content = archive.extractfile(member) if member.isfile() else None
                head = content.read(2) if content else b""
                if not content or (head != _GZIP_MAGIC and member.size not in sizes.values()):
                    continue
                with draft.open("wb") as copy:
                    copy.write(head)
                    shutil.copyfileobj(content, copy, 1 << 20)
                if (sha256 := _plain_sha256(draft, is_packed=head == _GZIP_MAGIC)) in sizes:
                    found[sha256] = draft.replace(folder / sha256)
                if len(found) == len(sizes):
                    break
        child.kill()
    draft.unlink(missing_ok=True)
    return found


def _plain_sha256(path: Path, *, is_packed: bool) -> str:
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            return copy_hashing(cast(IO[bytes], file), None)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return ""


def _engine_refusal(command: str, output: bytes) -> Refusal:
    complaint = " ".join(output.decode(errors="replace").split())[-500:]
    return Refusal(
        f"`docker {command}` failed: {complaint}",
        "Check the engine, and the free space of its data folder. Then deploy again.",
        MACHINE,
    )
