"""Decides whether this machine can run a board's GPU checks, and gives a container the GPU."""

import shutil
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

from cubake import process
from cubake.errors import InputError
from cubake.onboard.machine import matches
from cubake.spec.board import Board


def why_no_gpu(board: Board, engine_arch: str, root: Path = Path("/")) -> str | None:
    if engine_arch != board.cpu.arch:
        return f"needs the GPU of {board.name}, and this machine is {engine_arch}"
    found = _compute_capabilities()
    if found and board.compute_capability not in found:
        return f"needs a GPU of {board.compute_capability}, and this one is {', '.join(found)}"
    # DRIVE Thor has no nvidia-smi to ask.
    if not found and not matches((marker.model_dump() for marker in board.recognise), root):
        return "this machine has no NVIDIA GPU"
    return None


def container_options(board: Board) -> dict[str, Any]:
    """Translates the board's `docker run` flags into arguments of Docker's SDK."""
    options: dict[str, Any] = {}
    words = iter(part for flag in board.docker_run for part in _split(flag))
    for flag in words:
        if flag == "--privileged":
            options["privileged"] = True
        elif flag == "--runtime":
            options["runtime"] = next(words, "")
        elif flag == "--gpus" and next(words, "") == "all":
            options["device_requests"] = [DeviceRequest(count=-1, capabilities=[["gpu"]])]
        elif flag == "--device":
            options.setdefault("devices", []).append(next(words, ""))
        else:
            raise InputError(
                f"Checks cannot pass {flag} from the docker_run of {board.name}.",
                fix="Use --runtime NAME, --gpus all, --device PATH or --privileged.",
            )
    return options


def _split(flag: str) -> list[str]:
    return flag.split("=", 1) if flag.startswith("--") else [flag]


def _compute_capabilities() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    result = process.run(query, timeout=60)
    return [word for word in result.stdout.split() if word[0].isdigit()] if not result.code else []
