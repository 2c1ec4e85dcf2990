"""Finds and stops all the processes of a service, with or without systemd.

The main process of a service holds a POSIX record lock on a file in its version's folder. The lock
survives exec and ends with the process, and the kernel tells who holds it, so it cannot go stale as
a PID file can. Children do not inherit the lock. They are recognised by the open lock file or by a
variable, which they do inherit, and by their parent and their session.
"""

import fcntl
import os
import signal
import stat
import struct
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..basics import MACHINE, Refusal

LOCKS = "running"
"""The folder in each installed version that has a lock file for each service."""
MARKER = "CUBAKE_SERVICE"
_FLOCK = struct.Struct("hhqqi4x")
_SECONDS_TO_STOP = 30


class _Status(NamedTuple):
    parent: int
    session: int
    start_time: int
    """Tells a process from a later one that has the same PID."""


def lock_holder(lock: Path) -> int | None:
    with lock.open() as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    kind, *_, pid = _FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else int(pid)


def marker_of(lock: Path) -> str:
    """Give the variable's value. The inode is in it because a container may have the same path."""
    status = lock.stat()
    return f"{status.st_dev}:{status.st_ino}:{lock}"


def processes_of(*locks: Path) -> list[int]:
    """List the services' processes, including those that outlived their main process."""
    return sorted(_members(locks, {})) if locks else []


def stop_processes(locks: Collection[Path]) -> None:
    """Send SIGTERM to the services' processes, and SIGKILL to those that are slow to end."""
    start = time.monotonic()
    members: dict[int, _Status] = {}
    signalled: dict[int, int] = {}
    while locks and (members := _members(locks, members)):
        waited = time.monotonic() - start
        if waited > 2 * _SECONDS_TO_STOP:
            raise Refusal(
                f"Process {min(members)} of a service did not end, even after SIGKILL.",
                "It may be stuck in a driver. Restart the board, and run `restore`.",
                MACHINE,
            )
        late = waited > _SECONDS_TO_STOP
        stopping = {pid for pid in members if signalled.get(pid) == members[pid].start_time}
        for pid, status in members.items():
            # What a process starts after SIGTERM is its clean-up, which may run while it lives.
            if status.parent in stopping:
                stopping.add(pid)
            if late or pid not in stopping:
                signalled[pid] = status.start_time
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
        time.sleep(0.02)


def _members(locks: Collection[Path], earlier: dict[int, _Status]) -> dict[int, _Status]:
    """Find the services' processes, oldest first. Those in `earlier` count until they end."""
    table = _process_table()
    holders = {lock_holder(lock) for lock in locks}
    markers = {os.fsencode(f"{MARKER}={marker_of(lock)}") for lock in locks}
    pids = {
        pid
        for pid, status in table.items()
        if pid in holders
        or (pid in earlier and earlier[pid].start_time == status.start_time)
        or _has_inherited(pid, locks, markers)
    }
    # A session has the number of the process that began it. So a service that was started from a
    # terminal does not take that terminal's session with it.
    while more := {pid for pid, status in table.items() if pids & set(status[:2])} - pids:
        pids |= more
    return {pid: table[pid] for pid in sorted(pids, key=lambda pid: (table[pid].start_time, pid))}


def _process_table() -> dict[int, _Status]:
    """List the living processes, but for this one: a service may itself run an upgrade."""
    table = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            # A zombie's files stay open for as long as it has other threads.
            if fields[0] not in (b"Z", b"X") or int(fields[17]) > 1:
                table[int(folder.name)] = _Status(int(fields[1]), int(fields[3]), int(fields[19]))
    table.pop(os.getpid(), None)
    return table


def _has_inherited(pid: int, locks: Collection[Path], markers: set[bytes]) -> bool:
    with suppress(OSError):
        if markers.intersection(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
            return True
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                target = descriptor.readlink()
                # `status` opens the lock file too, but only for reading.
                if target in locks and descriptor.lstat().st_mode & stat.S_IWUSR:
                    return descriptor.samefile(target)
    return False
