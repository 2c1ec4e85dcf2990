"""Runs inside a build stage, on the builder's own Python, with the standard library alone.

compile BYTES_PER_JOB COMMAND...      runs the command with as many jobs as memory allows
patch                                 applies the files in patches/, in order
keep NOTE PATTERN FOLDER [...]        copies results to out/, stripped and stamped
"""

import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

STAGE = Path("/stage")
JOB_LIMIT = Path("/run/secrets/jobs")
OPTIONAL = "optional:"
"""The prefix of a pattern that is allowed to match nothing."""
_MIN_RESERVE = 256_000_000
_PACKAGE_NOTE_TYPE = 0xCAFE1A7E


def stop(what: str, fix: str) -> NoReturn:
    """Ends the stage. cubake finds these two lines in the log, and shows them as the error."""
    sys.exit(f"cubake-stop: {what}\ncubake-fix: {fix}")


def _numbers(path: Path) -> list[int]:
    words = path.read_text().split() if path.exists() else []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _table(path: Path) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines()) if path.exists() else ()
    return {row[0].rstrip(":"): int(row[1]) for row in rows}


def _cgroups(root: Path) -> Iterator[Path]:
    """Lists our cgroup (v2) and all visible ones above it, since any of them may set a limit."""
    top, own = root / "sys/fs/cgroup", root / "proc/self/cgroup"
    lines = own.read_text().splitlines() if own.exists() else []
    path = Path(next((line[4:] for line in lines if line.startswith("0::/")), ""))
    return (top / part for part in (path, *path.parents))


def available_memory(root: Path) -> int:
    room = [_table(root / "proc/meminfo")["MemAvailable"] * 1024]
    # The page cache counts as used in a cgroup, but gives way; anonymous memory does not.
    old = _table(root / "sys/fs/cgroup/memory/memory.stat")
    if "hierarchical_memory_limit" in old:
        room.append(old["hierarchical_memory_limit"] - old.get("total_rss", 0))
    for group in _cgroups(root):
        used = _table(group / "memory.stat").get("anon", 0)
        room += [limit - used for limit in _numbers(group / "memory.max")]
    return min(room)


def available_cores(root: Path, cores: int) -> int:
    old = root / "sys/fs/cgroup/cpu"
    quotas = [_numbers(group / "cpu.max") for group in _cgroups(root)]
    quotas.append(_numbers(old / "cpu.cfs_quota_us") + _numbers(old / "cpu.cfs_period_us"))
    return min([cores, *(-(-quota[0] // quota[1]) for quota in quotas if len(quota) == 2)])


def count_jobs(cores: int, memory: int, per_job: int, limit: int) -> int:
    usable = memory - max(_MIN_RESERVE, memory // 10)
    if usable < per_job:
        stop(
            f"One compile job needs {per_job / 1e9:.1f} GB and a reserve, and the builder has "
            f"{memory / 1e9:.1f} GB of memory available.",
            "Close other programs, or give Docker more memory.",
        )
    return min(cores, usable // per_job, limit or cores)


def compile_with_jobs(per_job: int, command: list[str]) -> None:
    cores = available_cores(Path("/"), len(os.sched_getaffinity(0)))
    memory, limit = available_memory(Path("/")), sum(_numbers(JOB_LIMIT))
    jobs = count_jobs(cores, memory, per_job, limit)
    print(
        f"cubake-jobs: {jobs} job(s): {cores} core(s), {memory / 1e9:.1f} GB available, "
        f"{per_job / 1e9:.1f} GB a job" + (f", --jobs {limit}" if limit else ""),
        flush=True,
    )
    os.environ.update(
        CUBAKE_JOBS=str(jobs), CMAKE_BUILD_PARALLEL_LEVEL=str(jobs), MAKEFLAGS=f"-j{jobs}"
    )
    os.execvp(command[0], command)


def apply_patches() -> None:
    for patch in sorted(STAGE.glob("patches/*/*")):
        command = ["patch", "-p1", "--forward", "--batch", "--fuzz=0", "--input", str(patch)]
        if subprocess.run(command, check=False).returncode:
            stop(
                f"The patch {patch.name} does not apply.",
                "Rebase it on the commit that is being built. The log names the hunks.",
            )


def keep(note: str, placements: list[str]) -> None:
    for pattern, folder in zip(placements[::2], placements[1::2], strict=True):
        matches = sorted(STAGE.glob(pattern.removeprefix(OPTIONAL)))
        if not matches and not pattern.startswith(OPTIONAL):
            stop(
                f"The build made no file that matches '{pattern}'.",
                "Correct `files.keep`. Its paths start with src/, build/, install/ or toolchain/.",
            )
        for match in matches:
            whole_folder = match.is_dir() and not match.is_symlink()
            for path in sorted(match.rglob("*")) if whole_folder else [match]:
                copy = STAGE / "out" / folder / path.relative_to(match.parent)
                if os.path.lexists(copy) or (path.is_dir() and not path.is_symlink()):
                    continue
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy, follow_symlinks=False)
                if _linked_here(path):
                    _strip_and_stamp(copy, note)


def _linked_here(path: Path) -> bool:
    """A file from the sources or the toolchain still has the fixed time, and is left as it is."""
    if path.is_symlink() or path.stat().st_mtime == int(os.environ["SOURCE_DATE_EPOCH"]):
        return False
    with path.open("rb") as file:
        head = file.read(20)
    program_or_library, for_gpu = head[16:18] in (b"\2\0", b"\3\0"), head[18:20] == b"\xbe\0"
    return head.startswith(b"\x7fELF") and program_or_library and not for_gpu


def _strip_and_stamp(binary: Path, note: str) -> None:
    """Adds the package note of systemd's ELF metadata convention, which scanners read."""
    payload = note.encode() + bytes(4 - len(note.encode()) % 4)
    section = STAGE / "package.note"
    section.write_bytes(
        struct.pack("<III4s", 4, len(payload), _PACKAGE_NOTE_TYPE, b"FDO") + payload
    )
    options = ["--strip-unneeded", "--remove-section=.note.package"]
    options += [f"--add-section=.note.package={section}"]
    if subprocess.run([os.environ["OBJCOPY"], *options, binary], check=False).returncode:
        stop(
            f"{binary.name} is not a binary for the board's CPU.",
            "Have the build use $CC and $CXX, or leave the file out of `files.keep`.",
        )


if __name__ == "__main__":
    action, *rest = sys.argv[1:]
    if action == "compile":
        compile_with_jobs(int(rest[0]), rest[1:])
    elif action == "patch":
        apply_patches()
    else:
        keep(rest[0], rest[1:])
