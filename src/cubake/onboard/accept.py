"""Tests the active release on this board, and writes the results to a receipt."""

import json
import platform
import re
import subprocess
import time
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from . import machine, services
from .backups import keep_copy_of
from .basics import sha256_of, write
from .home import Home, Install
from .manifest import FOR_THE_BOARD, MANIFEST, RECEIPTS, GpuCheck, Service
from .processes import LOCKS, processes_of

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE

AcceptResult = dict[str, Any]


def accept(home: Home, output: Path | None) -> bool:
    install, results = home.require_current(), []

    def note(name: str, result: AcceptResult) -> None:
        results.append({"name": name, **result})
        print(f"{result['status']:8}{name}: {result['detail']}", flush=True)

    complaints_before = machine.kernel_complaints()
    gpu = _check_gpu(install)
    note("gpu", gpu)
    for check in install.manifest["gpu_checks"]:
        outcome = (
            _run_check(install, check) if gpu["status"] == "passed" else _not_run("no usable GPU")
        )
        note(f"{check['recipe']}/{check['name']}", outcome)
    for name, service in install.services.items():
        health = _check_health(home, install, name, service)
        note(f"{name}/health", health)
        healthy = health["status"] == "passed"
        note(f"{name}/request", _check_request(service) if healthy else _not_run("not healthy"))
    note("kernel-log", _check_kernel_log(complaints_before, machine.kernel_complaints()))

    statuses = {result["status"] for result in results}
    verdict = "failed" if "failed" in statuses else "passed"
    if verdict == "passed" and gpu["status"] != "passed":
        verdict = "not run"
    now = datetime.now(timezone.utc)
    receipt = {
        "format": 1,
        "release": install.prefix.name,
        "manifest_sha256": sha256_of(install.prefix / MANIFEST),
        "time": now.isoformat(timespec="seconds"),
        "machine": {"arch": platform.machine(), "kernel": platform.release()},
        "verdict": verdict,
        "results": results,
    }
    path = output or home.root / RECEIPTS / f"{install.prefix.name}-{now:%Y%m%dT%H%M%SZ}.json"
    if path.is_file() and path.stat().st_size and not _is_receipt(path):
        keep_copy_of(home, path)
    write(path, json.dumps(receipt, indent=1).encode() + b"\n")
    print(f"Acceptance: {verdict}. The receipt is {path}")
    return verdict != "failed"


def _is_receipt(path: Path) -> bool:
    try:
        return {"manifest_sha256", "verdict"} <= set(json.loads(path.read_bytes()).keys())
    except (ValueError, AttributeError):
        return False


def _result(passed: bool, detail: str, **facts: object) -> AcceptResult:
    return {"status": "passed" if passed else "failed", "detail": detail, **facts}


def _not_run(reason: str) -> AcceptResult:
    return {"status": "not run", "detail": reason}


def _check_gpu(install: Install) -> AcceptResult:
    facts, board = machine.gpu_facts(install), install.manifest["board"]
    if error := facts.pop("error"):
        expected = machine.has_gpu_device() or machine.matches(board["recognise"])
        if not expected and (error == _NO_DEVICE or not facts):
            return _not_run("this machine has no NVIDIA GPU")
        return _result(False, f"CUDA cannot start: error {error}", **facts)
    known = (board["compute_capability"], board["compat"].get("compute_capability"))
    fits = facts["compute_capability"] in known
    detail = "{name} ({compute_capability}), CUDA {cuda} from {libcuda}".format(**facts)
    facts["gpu"] = facts.pop("name")
    return _result(fits, detail if fits else f"{detail}; not the GPU of {board['name']}", **facts)


def _run_check(install: Install, check: GpuCheck) -> AcceptResult:
    folder = install.prefix / FOR_THE_BOARD / "checks" / check["recipe"]
    try:
        done = subprocess.run(
            install.command(check["run"]),
            cwd=folder if folder.exists() else "/",
            env=install.environment() | {"PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=check["timeout"],
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return _result(False, str(error))
    passed = not done.returncode and bool(re.search(check["expect"], done.stdout, re.MULTILINE))
    lines = done.stdout.strip().splitlines()
    return _result(passed, lines[-1] if lines else f"code {done.returncode}", output=lines[-15:])


def _check_health(home: Home, install: Install, name: str, service: Service) -> AcceptResult:
    process = services.process_of(home, name)
    if not process or not services.is_healthy(home, name, service):
        return _result(False, f"no healthy answer on port {service['port']}")
    if process.version != install.prefix.name:
        return _result(False, f"it runs from {process.version}")
    # The main process may be a script, with the server as its child.
    maps = ""
    try:
        for pid in processes_of(install.prefix / LOCKS / name) or [process.pid]:
            with suppress(FileNotFoundError, ProcessLookupError):
                maps += Path(f"/proc/{pid}/maps").read_text(errors="replace")
    except PermissionError:
        return _result(True, "healthy; run as the service's user to see which libcuda it loaded")
    mapped = re.search(r"/.*/libcuda\.so.*", maps)
    libcuda = mapped[0] if mapped else None
    return _result(True, f"healthy, with {libcuda or 'no libcuda'}", libcuda=libcuda)


def _check_request(service: Service) -> AcceptResult:
    """Send a real request, because a server that reports good health can still fail on a prompt."""
    if not (request := service["request"]):
        return _not_run("its recipe gives no request")
    start = time.monotonic()
    try:
        answer = json.loads(services.ask(service, request["path"], request["body"].encode(), 600))
        for key in request["tokens_per_second"].split("."):
            answer = answer[key]
        speed = float(answer)
    except (OSError, ValueError, KeyError, TypeError) as error:
        return _result(False, f"no usable answer: {error!r}")
    seconds = round(time.monotonic() - start, 2)
    detail = f"{speed:.1f} tokens a second"
    return _result(speed > 0, detail, tokens_per_second=round(speed, 1), seconds=seconds)


def _check_kernel_log(before: list[str] | None, after: list[str] | None) -> AcceptResult:
    if before is None or after is None:
        return _not_run("dmesg cannot be read by this user")
    new = [line for line in after if line not in before]
    detail = f"{len(new)} Xid or out-of-memory lines now, and {len(before)} from before"
    return _result(not new, detail, new=new[-50:], earlier=before[-50:])
