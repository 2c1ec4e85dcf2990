"""Collects the results of tests on a board, and writes them as a receipt."""

import json
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal, TypedDict

from .. import machine
from ..basics import MACHINE, Refusal, write
from .checking import LINES_SHOWN, judge

FORMAT = 1
ALLOW_NO_GPU_HELP = "succeed although the GPU checks cannot run here"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE

CheckEntry = dict[str, Any]
"""One result: its `status` and `detail`, its `name` once it is noted, and any facts it found."""
Binding = Literal["engine", "release", "files"]


class _FirstFields(TypedDict):
    format: int
    release: str
    """Empty for an image, like `manifest_sha256`."""
    manifest_sha256: str
    time: str
    machine: dict[str, str]
    verdict: str
    """It is "passed" only if the GPU was used and nothing failed."""
    results: list[CheckEntry]


class Receipt(_FirstFields, total=False):
    """A receipt of cubake 0.1.0 lacks the fields below."""

    image: str
    digest: str
    """The sha256 of the image's config."""
    bound_by: Binding
    """What ties the results to `digest`: the engine that ran the image, or the installed release.
    With "files" nothing does, and they belong to `manifests`.
    """
    manifests: dict[str, str]
    """The sha256 of each layer's manifest, against which the files were verified."""
    board: str
    """Empty if the machine has the GPU of none of the image's boards."""
    gpu: str
    driver: dict[str, str]
    emulated: bool
    checks: dict[str, str]
    """The hash of each check's definition."""


def result_of(passed: bool, detail: str, **facts: object) -> CheckEntry:
    return {"status": "passed" if passed else "failed", "detail": detail, **facts}


def not_run(reason: str) -> CheckEntry:
    return {"status": "not run", "detail": reason}


def judged(check: Mapping[str, Any], code: int, output: str) -> CheckEntry:
    status, detail = judge(check, code, output)
    return result_of(status == "passed", detail, output=output.strip().splitlines()[-LINES_SHOWN:])


def gpu_result(found: Mapping[str, Any], boards: Sequence[Mapping[str, Any]]) -> CheckEntry:
    """Judges what the driver answered. If it passes, `board` names the board that has this GPU."""
    facts = dict(found)
    if error := facts.pop("error"):
        markers = (machine.matches(board["recognise"]) for board in boards)
        if not (machine.has_gpu_device() or any(markers)) and (error == _NO_DEVICE or not facts):
            return not_run("this machine has no NVIDIA GPU")
        return result_of(False, f"CUDA cannot start: error {error}", **facts)
    detail = "{name} ({compute_capability}), CUDA {cuda} from {libcuda}".format(**facts)
    facts["gpu"] = facts.pop("name")
    if board := machine.board_with_gpu(boards, [facts["compute_capability"]]):
        return result_of(True, detail, **facts, board=board["name"])
    return result_of(False, f"{detail}; not the GPU of {machine.names_of(boards)}", **facts)


def print_entry(entry: CheckEntry) -> None:
    line = f"{entry['status']:8}{entry['name']}: {entry['detail']}".replace("\n", "\n" + " " * 10)
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", line), flush=True)


class Results:
    def __init__(self, gpu: CheckEntry, report: Callable[[CheckEntry], None] = print_entry) -> None:
        self._gpu, self._report = gpu, report
        self._entries: list[CheckEntry] = []
        self.board: str = gpu.get("board", "")
        """The board whose GPU works here, if there is one."""
        self.note("gpu", gpu)

    def note(self, name: str, result: CheckEntry) -> None:
        self._entries.append({"name": name, **result})
        self._report(self._entries[-1])

    def receipt(self, image: str, digest: str, bound_by: Binding) -> Receipt:
        failed = any(entry["status"] == "failed" for entry in self._entries)
        return Receipt(
            format=FORMAT,
            release="",
            manifest_sha256="",
            image=image,
            digest=digest,
            bound_by=bound_by,
            time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            machine={"arch": platform.machine(), "kernel": platform.release()},
            board=self.board,
            gpu=self._gpu.get("gpu", ""),
            driver={"version": machine.driver_version(), "cuda": self._gpu.get("cuda", "")},
            emulated=False,
            verdict="failed" if failed else "passed" if self.board else "not run",
            results=self._entries,
        )


def is_good_enough(receipt: Mapping[str, Any] | None, *, allow_no_gpu: bool) -> bool:
    """Whether what was tested may be put to use. None is for an image that carries no checks."""
    if not allow_no_gpu:
        return bool(receipt and receipt["verdict"] == "passed")
    results = receipt["results"] if receipt else ()
    return all(entry["status"] != "failed" or entry["name"] == "gpu" for entry in results)


def judge_for_exit(receipt: Receipt, *, allow_no_gpu: bool) -> bool:
    """False if a check failed. It is a refusal if none did only because there was no GPU."""
    if receipt["verdict"] == "not run" and not allow_no_gpu:
        raise Refusal(
            f"The GPU checks cannot run: {receipt['results'][0]['detail']}.",
            "See that the GPU and its driver work for this user, or give --allow-no-gpu.",
            MACHINE,
        )
    return is_good_enough(receipt, allow_no_gpu=allow_no_gpu)


def file_name(receipt: Receipt) -> str:
    parts = receipt["release"] or f"{receipt['image']}-{receipt['digest'][:12]}".rstrip("-")
    time = datetime.fromisoformat(receipt["time"])
    return f"{re.sub(r'[^A-Za-z0-9_.+~-]', '_', parts)}-{time:%Y%m%dT%H%M%SZ}.json"


def as_text(receipt: Receipt) -> str:
    return json.dumps(receipt, indent=1) + "\n"


def save(receipt: Receipt, path: Path) -> None:
    write(path, as_text(receipt).encode())


def holds_something_else(path: Path) -> bool:
    """Whether a receipt that is written to `path` would destroy what is not an earlier one."""
    if not (path.is_file() and path.stat().st_size):
        return path.is_dir()
    try:
        return not {"manifest_sha256", "verdict"} <= json.loads(path.read_bytes()).keys()
    except (ValueError, AttributeError):
        return True
