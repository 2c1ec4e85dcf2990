"""Provides a folder in which to write what must appear whole, and clears those of killed runs.

A run holds a lock on a file in its draft, which the system releases however the run ends.
"""

import hashlib
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX = ".draft-cubake_"
_NAME = re.compile(rf"{re.escape(_PREFIX)}(?P<machine>[0-9a-f]{{8}})_[0-9a-f]{{12}}")
_THIS_MACHINE = hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:8]
_DAY = 24 * 3600


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Gives an empty folder inside `folder`. The caller moves it, or its files, into place."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_dead_drafts(folder)
    lock = None
    while not lock:  # Until it is locked, another run may take it for a dead one.
        draft = folder / f"{_PREFIX}{_THIS_MACHINE}_{os.urandom(6).hex()}"
        # Not mkdtemp, whose mode would keep the other users of a shared folder out.
        draft.mkdir()
        lock = _claim(draft, without_locks=True)
    try:
        (draft / "new").mkdir()
        yield draft / "new"
    finally:
        _remove(draft, lock)


def remove_dead_drafts(folder: Path) -> None:
    """Where a lock proves nothing, a draft counts as dead a day after it was begun.

    That is so on a file system without locks, and between machines, which may not share theirs.
    """
    names = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - A Path for each of the store's keys is slow.
    for found in filter(None, map(_NAME.fullmatch, names)):
        draft = folder / found[0]
        with suppress(OSError):  # It has just gone, or it is another user's.
            is_old = time.time() - draft.stat().st_mtime > _DAY
            if draft.is_symlink() or (found["machine"] != _THIS_MACHINE and not is_old):
                continue
            if lock := _claim(draft, without_locks=is_old):
                _remove(draft, lock)


def _claim(draft: Path, *, without_locks: bool) -> IO[bytes] | None:
    """Gives the locked file, or None if another run holds the draft or has removed it."""
    path = draft / "lock"
    try:
        lock = path.open("ab")
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        may_have_it = _try_to_lock(lock) or without_locks
        if may_have_it and os.path.samestat(os.fstat(lock.fileno()), path.stat()):
            return lock
    lock.close()
    return None


def _try_to_lock(file: IO[bytes]) -> bool:
    """Gives False if the file system has no locks. Raises BlockingIOError if the lock is held."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


def _remove(draft: Path, lock: IO[bytes]) -> None:
    with lock:
        shutil.rmtree(draft, ignore_errors=True)
    with suppress(OSError):  # NFS keeps a file that is open, and with it the folder.
        draft.rmdir()
