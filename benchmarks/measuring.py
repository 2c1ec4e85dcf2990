"""What the benchmarks share: the cost of one command, goals and tables."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# They use the tests' toolkits and stand-ins.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

_TIME_LIMIT = "3h"
_BYTE_CODE = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest process."""
    output: str
    machine_megabytes: float
    """The most that the whole machine's memory in use grew. It counts the engine's share."""


def cubake(*words: object) -> list[object]:
    return [sys.executable, "-m", "cubake", *words]


def measure(
    command: Sequence[object], env: Mapping[str, object] = {}, *, codes: Sequence[int] = (0,)
) -> Cost:
    # An installed package has its byte code, whatever this shell says. So run anything once first.
    settings = {"PYTHONPYCACHEPREFIX": _BYTE_CODE.name, "PYTHONDONTWRITEBYTECODE": ""}
    settings |= {name: str(value) for name, value in env.items()}
    in_use, ended = [_megabytes_in_use()], threading.Event()

    def sample() -> None:
        while not ended.wait(0.05):
            in_use.append(_megabytes_in_use())

    threading.Thread(target=sample, daemon=True).start()
    start = time.perf_counter()
    child = subprocess.Popen(
        ["timeout", _TIME_LIMIT, *map(str, command)],
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = child.stdout.read().decode(errors="replace")
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in codes or "error: cubake did not expect" in output:
        sys.exit(f"{output[-3000:]}\n{command} ended with {child.returncode}.")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(seconds, cpu, usage.ru_maxrss * 1024 / 1e6, output, max(in_use) - in_use[0])


def _megabytes_in_use() -> float:
    """Leaves out the files that the kernel caches."""
    sizes = re.findall(r"^(?:AnonPages|Shmem): +(\d+)", Path("/proc/meminfo").read_text(), re.M)
    return sum(map(int, sizes)) * 1024 / 1e6


def machine_cpu_seconds() -> float:
    """Since boot. Unlike a command's own CPU time, it counts what the engine does for it."""
    user, nice, system, _idle, _iowait, irq, softirq = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, irq, softirq))) / os.sysconf("SC_CLK_TCK")


def goal(outcome: str, met: bool) -> bool:
    load = os.getloadavg()[0]
    print(f"  {'met' if met else 'MISSED'}: {outcome} (load average {load:.1f})\n", flush=True)
    return met


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [head, ["---"] * len(head), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()
