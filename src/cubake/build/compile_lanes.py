"""Decides how many compile stages may run at once, and keeps other runs' compiles out meanwhile."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate, count
from pathlib import Path
from typing import TYPE_CHECKING

from cubake.build import in_stage
from cubake.store import Store

if TYPE_CHECKING:
    from docker import DockerClient

# Twice the share that a stage keeps in reserve, for the layers that are unpacked meanwhile.
_USABLE_SHARE = 0.8


def stages_at_once(memory_per_job: Iterable[int], cores: int, memory: int) -> int:
    """Each stage starts up to a job for each core, so any that run together must fit like that."""
    together = accumulate(cores * size for size in sorted(memory_per_job, reverse=True))
    return max(1, min(cores, sum(size <= memory * _USABLE_SHARE for size in together)))


def engine_capacity(client: "DockerClient") -> tuple[int, int]:
    """Gives its cores and memory. The engine tells only its total, and not what is in use."""
    info = client.info()
    here = [in_stage.available_memory(Path("/"))] if Path("/proc/meminfo").exists() else []
    return int(info["NCPU"]), min([int(info["MemTotal"]), *here])


class CompileLanes:
    """The compiles of one run share the store's lock, which is held while any of them runs."""

    def __init__(self) -> None:
        self._mutex, self._store_lock = threading.Lock(), ExitStack()
        self._in_use: set[str] = set()

    @contextmanager
    def lane(self, store: Store) -> Iterator[str]:
        """Gives a name that no other running compile has."""
        with self._mutex:
            if not self._in_use:
                self._store_lock.enter_context(store.lock("compile", "a compile stage"))
            names = (f"compile-{number}" if number else "compile" for number in count())
            self._in_use.add(name := next(name for name in names if name not in self._in_use))
        try:
            yield name
        finally:
            with self._mutex:
                self._in_use.remove(name)
                if not self._in_use:
                    self._store_lock.close()
