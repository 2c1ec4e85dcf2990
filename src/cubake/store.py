"""Keeps files on disk under their sha256, and remembers which was made from which inputs.

A file appears under its final name whole or not at all, so a reader needs no lock.
"""

import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import platformdirs

from cubake.drafts import draft_in
from cubake.errors import DISK_FULL_FIX, FailedError, MachineError
from cubake.terminal import err, for_threads, human_size, warn
from cubake.text import printable

STORE_FORMAT = 1
FolderRole = Literal["blobs", "records", "by key", "leftovers", "locks"]
FOLDERS: dict[str, FolderRole] = {
    "blobs": "blobs",
    "locks": "locks",
    "images": "records",
    "checks": "records",
    "inventories": "records",
    "apt": "records",
    "conda": "records",
    "local-locks": "records",
    "wheels": "records",
    "placeholders": "records",
    "written": "records",
    "loaded": "records",
    "keys": "by key",
    "from-cache": "by key",
    "answers": "leftovers",
    "logs": "leftovers",
    "partial": "leftovers",
    "scratch": "leftovers",
    "stamps": "leftovers",
    "memos": "leftovers",
}
"""Every folder of the store; `Store.folder` refuses another. `cache prune` goes by this.

It keeps records, and the downloads that any lock among them names. It keeps a file that is named
by a key while it keeps that key's blob, and removes all leftovers.
"""
_held: dict[Path, IO[str]] = {}
_locked_here: set[Path] = set()
is_abandoned: ContextVar[Callable[[], bool]] = ContextVar("is_abandoned", default=lambda: False)
"""Tells a thread, which Ctrl-C does not reach, to give up its work or its wait for a lock."""


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_of_json(document: object) -> str:
    """The sha256 of a document as canonical JSON: sorted keys, no spaces, ASCII only."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def fingerprint(*parts: object) -> str:
    """The sha256 of JSON-like data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that an interrupted run leaves the old content."""
    with draft_in(path.parent) as draft:
        (draft / path.name).write_bytes(content.encode() if isinstance(content, str) else content)
        (draft / path.name).replace(path)


def this_run() -> str:
    """Describes this process to another. Its arguments are left out, as they may hold a secret."""
    return printable(f"process {os.getpid()} in {Path.cwd()}")


def _holder(note: Path) -> str:
    with suppress(OSError):
        return f"another cubake run ({note.read_text(encoding='utf-8', errors='replace')})"
    return "another cubake run"


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def default(cls) -> "Store":
        return cls.at(Path(os.environ.get("CUBAKE_CACHE") or platformdirs.user_cache_dir("cubake")))

    @classmethod
    def at(cls, cache: Path) -> "Store":
        return cls(cache.absolute() / f"v{STORE_FORMAT}")

    def in_use(self, *, alone: bool = False) -> "Store":
        """Marks the store as used until this process ends. Many may use it, or one `alone`."""
        if self.root not in _held:
            while _held:
                _held.popitem()[1].close()
            if marker := self._open_marker():
                _held[self.root] = marker
        self._lock_marker(_held.get(self.root), alone=alone)
        return self

    @contextmanager
    def held(self) -> Iterator[None]:
        """Marks the store as used for the length of the block, so that nobody prunes it."""
        # A second lock would wait for the first, if this process holds the store alone.
        marker = None if self.root in _held else self._open_marker()
        with marker or nullcontext():
            self._lock_marker(marker, alone=False)
            yield

    def _open_marker(self) -> IO[str] | None:
        # A store that cannot be written to cannot be pruned either.
        with suppress(OSError):
            return (self.folder("locks") / "users").open("a+")
        return None

    def _lock_marker(self, marker: IO[str] | None, *, alone: bool) -> None:
        if marker and sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except BlockingIOError:
                raise MachineError(
                    "Another cubake run is using the store.",
                    where=str(self.root),
                    fix="Run the command again when it has ended.",
                ) from None
            except OSError:
                pass  # Some network file systems have no such locks.

    def folder(self, name: str, *below: str) -> Path:
        if name not in FOLDERS:
            raise ValueError(f"The store has no folder '{name}'. Declare it in `store.FOLDERS`.")
        path = self.root.joinpath(name, *below)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def blob(self, sha256: str) -> Path:
        return self.root / "blobs" / sha256

    def has(self, sha256: str) -> bool:
        return self.blob(sha256).is_file()

    def discard_if_damaged(self, sha256: str) -> bool:
        """Hashes the file, if it is here, and removes it unless it matches its name."""
        if not self.has(sha256) or sha256_of(self.blob(sha256)) == sha256:
            return False
        self.blob(sha256).unlink(missing_ok=True)
        warn(f"{self.blob(sha256)} in the store was damaged, and has been removed.")
        return True

    def has_intact(self, sha256: str) -> bool:
        return not self.discard_if_damaged(sha256) and self.has(sha256)

    def discard_damaged(self, hashes: Iterable[str]) -> None:
        """Does as `discard_if_damaged` for several files, side by side."""
        # Imported here, because a build with nothing changed would only wait for it.
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            list(pool.map(for_threads(self.discard_if_damaged), dict.fromkeys(hashes)))

    def verified(self, sha256: str) -> Path:
        """Hashes a built file that is about to leave the store, and gives its path."""
        self.verify([sha256])
        return self.blob(sha256)

    def verify(self, hashes: Iterable[str]) -> None:
        """Removes all that are damaged before it fails, so that one build mends them all."""
        self.discard_damaged(wanted := list(hashes))
        if lost := [sha256 for sha256 in wanted if not self.has(sha256)]:
            raise FailedError(
                "A file of this build in the store is damaged or missing.",
                where=str(self.blob(lost[0])),
                fix="Run `cubake build` for the image, which makes that file again.",
            )

    def adopt(self, file: Path, sha256: str | None = None) -> str:
        """Move a finished file in from one of the store's own folders."""
        sha256 = sha256 or sha256_of(file)
        with file.open("rb") as content:
            os.fsync(content.fileno())
        file.chmod(0o444)
        file.replace(self.folder("blobs") / sha256)
        return sha256

    def recall(self, key: str) -> str | None:
        """Gives the sha256 of what `derive` made for this key, if it is still here."""
        note = self.root / "keys" / key
        sha256 = note.read_text(errors="replace") if note.is_file() else ""
        return sha256 if re.fullmatch("[0-9a-f]{64}", sha256) and self.has(sha256) else None

    def remember(self, key: str, sha256: str) -> None:
        write_whole(self.root / "keys" / key, sha256)

    def forget(self, key: str) -> None:
        (self.root / "keys" / key).unlink(missing_ok=True)

    def derive(
        self,
        key: str,
        make: Callable[[Path], object],
        *,
        verify: bool = False,
        hashes: bool = False,
    ) -> str:
        """Stores the file that `make` writes, and gives its sha256. Each key is made only once.

        With `verify`, a file that is already here is hashed, and made again if it is damaged.
        With `hashes`, `make` returns the sha256 of what it wrote, which is then not read again.
        """
        if (sha256 := self.recall(key)) and (not verify or self.has_intact(sha256)):
            return sha256
        with self.lock(key, "the same step"):
            if sha256 := self.recall(key):
                return sha256
            with self.scratch(key) as scratch:
                returned = make(scratch / "result")
                sha256 = self.adopt(scratch / "result", str(returned) if hashes else None)
            self.remember(key, sha256)
            return sha256

    @contextmanager
    def scratch(self, locked_name: str | None = None) -> Iterator[Path]:
        """Provides an empty folder on the store's disk, and removes it afterwards.

        A caller that holds a lock may pass its name, and gets the same path each time.
        """
        if not locked_name:
            with draft_in(self.folder("scratch")) as path:
                path.chmod(0o700)
                yield path
            return
        path = self.folder("scratch") / locked_name
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    @contextmanager
    def lock(self, name: str, purpose: str) -> Iterator[None]:
        from filelock import FileLock, Timeout  # slow to import, and most commands only read

        path = self.folder("locks") / name
        note = path.with_name(f"{name}.holder")
        lock = FileLock(path, thread_local=False)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            if path not in _locked_here:
                err.print(f"Waiting for {_holder(note)} to finish {purpose}...")
            while not lock.is_locked:
                if is_abandoned.get()():
                    raise InterruptedError from None
                with suppress(Timeout):
                    lock.acquire(timeout=0.5)
        _locked_here.add(path)
        try:
            with suppress(OSError):
                note.write_text(this_run(), encoding="utf-8")
            yield
        finally:
            with suppress(OSError):
                note.unlink()
            _locked_here.discard(path)
            lock.release()

    def require_space(self, size: int, purpose: str) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(self.root).free
        if free < size:
            raise MachineError(
                f"{purpose} needs {human_size(size)}, and {human_size(free)} is free.",
                where=str(self.root),
                fix=DISK_FULL_FIX,
            )
