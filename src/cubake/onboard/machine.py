"""Reads facts about this machine: which board it is, its GPU, and its kernel log."""

import json
import mmap
import platform
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .basics import MACHINE, Refusal
from .home import Install

# This runs in a separate process, so that the compat launcher can wrap it, and so that a driver
# that crashes does not take the script with it.
_QUESTION = """
import ctypes, json
try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    raise SystemExit(str(error))
number, name = ctypes.c_int(), ctypes.create_string_buffer(256)
cuda.cuDriverGetVersion(ctypes.byref(number))
facts = {"cuda": "%d.%d" % (number.value // 1000, number.value % 1000 // 10)}
with open("/proc/self/maps") as maps:
    facts["libcuda"] = next(line[line.index("/"):-1] for line in maps if "/libcuda.so" in line)
facts["error"] = cuda.cuInit(0) or cuda.cuDeviceGetName(name, 256, 0)
if not facts["error"]:
    parts = []
    for attribute in (75, 76):  # the compute capability's major and minor
        cuda.cuDeviceGetAttribute(ctypes.byref(number), attribute, 0)
        parts.append(str(number.value))
    facts.update(name=name.value.decode(), compute_capability=".".join(parts))
print(json.dumps(facts))
"""
ASK_THE_DRIVER = ["-IS", "-c", _QUESTION]
"""The arguments for a Python."""
_DEVICES = ("nvidia0", "nvidiactl", "nvgpu", "nvmap")
_MARKERS = ("/etc/nv_tegra_release", "/etc/dgx-release", "/etc/nvidia/version-ubuntu-rootfs.txt")


def matches(markers: Iterable[Mapping[str, str]], root: Path = Path("/")) -> bool:
    """Whether each marker file exists and has its text. False if there are no markers."""
    files = [(root / marker["file"].lstrip("/"), marker["contains"].encode()) for marker in markers]
    return bool(files) and all(file.is_file() and text in file.read_bytes() for file, text in files)


def has_gpu_device() -> bool:
    return any(Path("/dev", name).exists() for name in _DEVICES)


def gpu_facts(install: Install | None = None) -> dict[str, Any]:
    """Query the driver as a program of `install` would. `error` is 0 if the GPU can be used."""
    command = [sys.executable, *ASK_THE_DRIVER]
    try:
        done = subprocess.run(
            install.command(command) if install else command,
            env=install.environment() if install else None,
            capture_output=True,
            text=True,
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        return {"error": "the driver did not answer"}
    return facts_in_answer(done.returncode, done.stdout, done.stderr)


def facts_in_answer(code: int, output: str, errors: str) -> dict[str, Any]:
    answers = [line for line in output.splitlines() if line.startswith('{"cuda":')]
    if code or not answers:
        return {"error": errors.strip()[-300:] or f"the driver crashed ({code})"}
    return dict(json.loads(answers[-1]))


def driver_version() -> str:
    """Give the version of the kernel's driver, or "" if it does not say."""
    with suppress(OSError):
        text = Path("/proc/driver/nvidia/version").read_text(errors="replace").partition("\n")[0]
        if found := re.search(r"\s(\d{3}\.\d+(\.\d+)?)\s", text):
            return found[1]
    return next(iter(_ask_nvidia_smi("driver_version")), "")


def board_here(
    boards: Sequence[Mapping[str, Any]], arch: str, root: Path = Path("/")
) -> tuple[Mapping[str, Any] | None, str]:
    """Give the board whose GPU this machine has, or else the reason why there is none."""
    if arch != boards[0]["cpu"]["arch"]:
        return None, f"needs the GPU of {names_of(boards)}, and this machine is {arch}"
    if found := _ask_nvidia_smi("compute_cap"):
        wanted = " or ".join(dict.fromkeys(board["compute_capability"] for board in boards))
        board = board_with_gpu(boards, found, root)
        why_not = f"needs a GPU of {wanted}, and this one is {', '.join(found)}"
        return board, "" if board else why_not
    # DRIVE Thor has no nvidia-smi to ask.
    board = next((board for board in boards if matches(board["recognise"], root)), None)
    return board, "" if board else "this machine has no NVIDIA GPU"


def board_with_gpu(
    boards: Sequence[Mapping[str, Any]], capabilities: Sequence[str], root: Path = Path("/")
) -> Mapping[str, Any] | None:
    """Of several boards with that GPU, take the one whose files this machine has."""
    fitting = [
        board
        for board in boards
        if {board["compute_capability"], board["compat"].get("compute_capability")}
        & set(capabilities)
    ]
    return max(fitting, key=lambda board: matches(board["recognise"], root), default=None)


def names_of(boards: Sequence[Mapping[str, Any]]) -> str:
    return " or ".join(board["name"] for board in boards)


def _ask_nvidia_smi(field: str) -> list[str]:
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    try:
        done = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [word for word in done.stdout.split() if word[0].isdigit()]


def huge_page_pool() -> int:
    """Give the whole pool in bytes, used pages too: the version being replaced may hold them."""
    numbers = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    return int(numbers.get("HugePages_Total", 0)) * int(numbers.get("Hugepagesize", 0)) * 1024


def kernel_complaints() -> list[str] | None:
    """Give the Xid and out-of-memory lines since boot, or None if the log cannot be read."""
    try:
        done = subprocess.run(["dmesg"], capture_output=True, text=True, errors="replace")
    except OSError:
        return None
    pattern = re.compile(r"\bXid\b|out of memory|oom-kill", re.IGNORECASE)
    return None if done.returncode else list(filter(pattern.search, done.stdout.splitlines()))


def board_file() -> str:
    gpu = gpu_facts()
    if gpu["error"]:
        raise Refusal(
            f"The GPU cannot be queried: {gpu['error']}.",
            "Run this on the board, as a user who may use the GPU.",
            MACHINE,
        )
    system = system_facts()
    board = {
        "description": f"{gpu['name']}, {system['os']['name']}",
        **system,
        "compute_capability": gpu["compute_capability"],
        "driver": {"cuda": gpu["cuda"], "libraries": driver_libraries()},
        "compat": {"use": "allowed"},
        "docker_run": ["--runtime", "nvidia"] if Path(_MARKERS[0]).exists() else ["--gpus", "all"],
        "recognise": [{"file": file} for file in _MARKERS if Path(file).exists()],
        "references": {
            "all": "read on the board; compat and docker_run are guesses, so check them"
        },
    }
    # JSON values are YAML too.
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in board.items())


def system_facts() -> dict[str, dict[str, Any]]:
    """Give `cpu` and `os` of a board's file. A version is None if there is no such library."""
    arch, name, versions = platform.machine(), "Linux", []
    with suppress(OSError):
        name = platform.freedesktop_os_release().get("PRETTY_NAME", name)
    with suppress(KeyError, OSError):
        content = Path(_loader_cache()["libstdc++.so.6"]).read_bytes()
        versions = [int(minor) for minor in re.findall(rb"GLIBCXX_3\.4\.(\d+)", content)]
    libc, libc_version = platform.libc_ver()
    return {
        "cpu": {"arch": arch, "march": _march(arch), "page_size": mmap.PAGESIZE},
        "os": {
            "name": name,
            "glibc": libc_version if libc == "glibc" else None,
            "glibcxx": f"3.4.{max(versions)}" if versions else None,
        },
    }


def driver_libraries() -> list[str]:
    driver_library = re.compile(r"lib(cuda\.|nvidia-|nvrm_|nvos\.|nvsci)")
    return sorted({"libcuda.so.1", *filter(driver_library.match, _loader_cache())})


def cpu_features() -> set[str]:
    """Give the features that every core has."""
    lines = re.findall(r"^(?:Features|flags)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return set.intersection(*(set(line.split()) for line in lines or [""]))


def _loader_cache() -> dict[str, str]:
    try:
        cache = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    except OSError:
        return {}
    return dict(reversed(re.findall(r"\t(\S+) \(.*\) => (.*)", cache)))


def _march(arch: str) -> str:
    on_every_core = cpu_features()
    if arch != "aarch64":
        return "x86-64-v3" if {"avx2", "fma", "bmi2", "movbe"} <= on_every_core else "x86-64"
    extras = {"asimdhp": "+fp16", "asimddp": "+dotprod", "i8mm": "+i8mm", "bf16": "+bf16"}
    found = "".join(extra for feature, extra in extras.items() if feature in on_every_core)
    return f"armv8.2-a{found}" if found else "armv8-a"
