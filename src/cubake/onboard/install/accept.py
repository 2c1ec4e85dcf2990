"""Tests the active release on this board, and writes the results to a receipt."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path

from .. import machine
from ..basics import sha256_of
from ..checks import receipts
from ..checks.checking import gpu_obstacle
from ..checks.local_checks import run_without_engine
from ..checks.receipts import CheckEntry, Receipt, Results, gpu_result, judged, not_run, result_of
from ..home import Home, Install
from ..manifest import FOR_THE_BOARD, MANIFEST, RECEIPTS, GpuCheck, Service, boards_of
from . import services
from .owner_files import keep_copy_of
from .processes import LOCKS, processes_of


def accept(home: Home, output: Path | None) -> Receipt:
    install = home.require_current()
    manifest, complaints_before = install.manifest, machine.kernel_complaints()
    results = Results(gpu_result(machine.gpu_facts(install), boards_of(manifest)))
    for check in manifest["gpu_checks"]:
        obstacle = gpu_obstacle(check, results.board)
        outcome = not_run(obstacle) if obstacle else _run_check(install, check)
        results.note(f"{check['recipe']}/{check['name']}", outcome)
    for name, service in install.services.items():
        health = _check_health(home, install, name, service)
        results.note(f"{name}/health", health)
        healthy = health["status"] == "passed"
        outcome = _check_request(service) if healthy else not_run("not healthy")
        results.note(f"{name}/request", outcome)
    results.note("kernel-log", _check_kernel_log(complaints_before, machine.kernel_complaints()))

    receipt = results.receipt(manifest["image"], manifest["digest"], "release")
    receipt["release"] = install.prefix.name
    receipt["manifest_sha256"] = sha256_of(install.prefix / MANIFEST)
    path = output or home.root / RECEIPTS / receipts.file_name(receipt)
    if path.is_file() and receipts.holds_something_else(path):
        keep_copy_of(home, path)
    receipts.save(receipt, path)
    print(f"Acceptance: {receipt['verdict']}. The receipt is {path}")
    return receipt


def _run_check(install: Install, check: GpuCheck) -> CheckEntry:
    folder = install.prefix / FOR_THE_BOARD / "checks" / check["recipe"]
    folder = folder if folder.exists() else Path("/")
    return judged(check, *run_without_engine(install, check, folder, install.environment()))


def _check_health(home: Home, install: Install, name: str, service: Service) -> CheckEntry:
    process = services.process_of(home, name)
    if not process or not services.is_healthy(home, name, service):
        return result_of(False, f"no healthy answer on port {service['port']}")
    if process.version != install.prefix.name:
        return result_of(False, f"it runs from {process.version}")
    # The main process may be a script, with the server as its child.
    maps = ""
    try:
        for pid in processes_of(install.prefix / LOCKS / name) or [process.pid]:
            with suppress(FileNotFoundError, ProcessLookupError):
                maps += Path(f"/proc/{pid}/maps").read_text(errors="replace")
    except PermissionError:
        return result_of(True, "healthy; run as the service's user to see which libcuda it loaded")
    mapped = re.search(r"/.*/libcuda\.so.*", maps)
    libcuda = mapped[0] if mapped else None
    return result_of(True, f"healthy, with {libcuda or 'no libcuda'}", libcuda=libcuda)


def _check_request(service: Service) -> CheckEntry:
    """Send a real request, because a server that reports good health can still fail on a prompt."""
    if not (request := service["request"]):
        return not_run("its recipe gives no request")
    start = time.monotonic()
    try:
        answer = json.loads(services.ask(service, request["path"], request["body"].encode(), 600))
        for key in request["tokens_per_second"].split("."):
            answer = answer[key]
        speed = float(answer)
    except (OSError, ValueError, KeyError, TypeError) as error:
        return result_of(False, f"no usable answer: {error!r}")
    seconds = round(time.monotonic() - start, 2)
    detail = f"{speed:.1f} tokens a second"
    return result_of(speed > 0, detail, tokens_per_second=round(speed, 1), seconds=seconds)


def _check_kernel_log(before: list[str] | None, after: list[str] | None) -> CheckEntry:
    if before is None or after is None:
        return not_run("dmesg cannot be read by this user")
    new = [line for line in after if line not in before]
    detail = f"{len(new)} Xid or out-of-memory lines now, and {len(before)} from before"
    return result_of(not new, detail, new=new[-50:], earlier=before[-50:])
