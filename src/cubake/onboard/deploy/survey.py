"""Gathers the facts of this machine that `cubake deploy` audits against. It needs no GPU."""

import platform
from collections.abc import Mapping, Sequence
from typing import Any

from .. import machine
from ..image_loading import engine_state


def survey(boards: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """`board` names the one of `boards` that this machine is, if it is any."""
    facts, gpu = machine.system_facts(), machine.gpu_facts()
    facts["os"]["python"] = ".".join(platform.python_version_tuple()[:2])
    facts["cpu"]["sve"] = "sve" in machine.cpu_features()
    board = next((board for board in boards if machine.matches(board["recognise"])), None)
    if problem := gpu.pop("error"):
        problem = f"CUDA error {problem}" if isinstance(problem, int) else problem
    else:
        gpu |= {"driver": machine.driver_version(), "libraries": machine.driver_libraries()}
        board = machine.board_with_gpu(boards, [gpu["compute_capability"]])
    return facts | {
        "board": board["name"] if board else "",
        "gpu": None if problem else gpu,
        "gpu_problem": problem or "",
        "no_gpu": "" if board else _why_no_gpu(boards, gpu_answered=not problem),
        "engine": engine_state(),
    }


def _why_no_gpu(boards: Sequence[Mapping[str, Any]], *, gpu_answered: bool) -> str:
    """Empty unless that is certain: a container, or a bundle's compat driver, may reach a GPU."""
    if gpu_answered:
        return f"its GPU is not that of {machine.names_of(boards)}"
    if machine.has_gpu_device():
        return ""
    return machine.board_here(boards, platform.machine())[1]
