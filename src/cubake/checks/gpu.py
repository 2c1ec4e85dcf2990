"""Decides whether this machine can run a board's GPU checks, and gives a container the GPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

from cubake.errors import InputError
from cubake.onboard import machine
from cubake.spec.board import Board


def why_no_gpu(board: Board, engine_arch: str, root: Path = Path("/")) -> str | None:
    return board_here([board], engine_arch, root)[1] or None


def board_here(
    boards: Sequence[Board], engine_arch: str, root: Path = Path("/")
) -> tuple[Board | None, str]:
    """Gives the board whose GPU this machine has, or else the reason why there is none."""
    facts = [board.model_dump(mode="json") for board in boards]
    found, why_not = machine.board_here(facts, engine_arch, root)
    return (boards[facts.index(dict(found))] if found else None), why_not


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
