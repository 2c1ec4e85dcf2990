"""Decides how many compile stages may run at once, within a run and beside those of other runs."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, count
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING

from cubake import engine
from cubake.stage import in_stage
from cubake.store import Store, is_abandoned, this_run, write_whole
from cubake.terminal import err
from cubake.text import counted, listed

if TYPE_CHECKING:
    from docker import DockerClient
    from filelock import BaseFileLock

# Twice the share that a stage keeps in reserve, for the layers that are unpacked meanwhile.
_USABLE_SHARE = 0.8


def stages_at_once(memory_per_job: Iterable[int], cores: int, memory: int) -> int:
    """Any stages that run together must fit with all the jobs that each would start alone."""
    needs = (size * _jobs_alone(cores, memory, size) for size in memory_per_job)
    together = accumulate(sorted(needs, reverse=True))
    return max(1, min(cores, sum(size <= memory * _USABLE_SHARE for size in together)))


def _jobs_alone(cores: int, memory: int, memory_per_job: int, limit: int = 0) -> int:
    try:
        return in_stage.count_jobs(cores, memory, memory_per_job, limit)
    except SystemExit:  # If not even one fits, the stage itself says so.
        return 1


def engine_capacity(client: "DockerClient") -> tuple[int, int]:
    """Gives its cores and memory. The engine tells only its total, and not what is in use."""
    info = client.info()
    here = [in_stage.available_memory(Path("/"))] if Path("/proc/meminfo").exists() else []
    return int(info["NCPU"]), min([int(info["MemTotal"]), *here])


@dataclass(frozen=True)
class Demand:
    """What a compile takes of the machine. On another builder that is not known, and all are 0."""

    title: str = "a stage"
    jobs: int = 0
    memory_per_job: int = 0
    memory: int = 0
    """What was available when it started."""
    run: str = ""

    @classmethod
    def on_engine(cls, stage: str, memory_per_job: int, limit: int | None) -> "Demand":
        with closing(engine.connect()) as client:
            cores, memory = engine_capacity(client)
        jobs = _jobs_alone(cores, memory, memory_per_job, limit or 0)
        return cls(stage, jobs, memory_per_job, memory)


def jobs_beside(demand: Demand, running: list[Demand]) -> int:
    """Gives the jobs that fit beside the running compiles, or 0 if it should wait.

    A compile keeps its number of jobs to its end, so it does not start with under half of them.
    """
    everyone = [demand, *running]
    if not all(one.jobs for one in everyone):
        return 0
    # What is available now lacks some of what the others have been promised.
    whole = max(one.memory for one in everyone) * _USABLE_SHARE
    promised = sum(one.jobs * one.memory_per_job for one in running)
    spare = min(whole - promised, demand.memory * _USABLE_SHARE)
    jobs = min(demand.jobs, int(spare // demand.memory_per_job))
    return jobs if 2 * jobs >= demand.jobs else 0


@dataclass(frozen=True)
class Lane:
    name: str
    """No other running compile has it."""
    jobs: int | None
    """The limit that other runs' compiles impose."""


class CompileLanes:
    """Each running compile holds a lock in the store, and beside it a note of its demand."""

    def __init__(self) -> None:
        self._run = uuid.uuid4().hex

    @contextmanager
    def lane(self, store: Store, measure: Callable[[], Demand] = Demand) -> Iterator[Lane]:
        lane, lock = self._wait_for_room(store, measure)
        try:
            yield lane
        finally:
            lock.release()

    def _wait_for_room(
        self, store: Store, measure: Callable[[], Demand]
    ) -> tuple[Lane, "BaseFileLock"]:
        folder, awaited = store.folder("locks"), ""
        while True:
            demand = measure()
            with store.lock("lanes", "choosing a lane"):
                running = _running(folder)
                others = listed(one.title for one in running if one.run != self._run)
                # The run has already made sure that its own compiles fit together.
                if not others:
                    return self._take(folder, demand, None)
                if jobs := jobs_beside(demand, running):
                    err.print(f"  {demand.title} gets {counted(jobs, 'job')} beside {others}")
                    return self._take(folder, replace(demand, jobs=jobs), jobs)
            if others != awaited:
                awaited = others
                err.print(f"Waiting for memory: another cubake run is compiling {others}...")
            if is_abandoned.get()():
                raise InterruptedError
            sleep(1)

    def _take(self, folder: Path, demand: Demand, limit: int | None) -> tuple[Lane, "BaseFileLock"]:
        for number in count():
            name = f"compile-{number}" if number else "compile"
            if lock := _if_free(folder / name):
                break
        assert lock
        note = replace(demand, title=f"{demand.title} ({this_run()})", run=self._run)
        write_whole(folder / f"{name}.json", json.dumps(asdict(note)))
        return Lane(name, limit), lock


def _running(folder: Path) -> list[Demand]:
    """A note whose lock is free is from a compile that has ended, or was killed."""
    running = []
    for note in sorted(folder.glob("compile*.json")):
        if lock := _if_free(note.with_suffix("")):
            note.unlink()
            lock.release()
        else:
            running.append(Demand(**json.loads(note.read_bytes())))
    return running


def _if_free(path: Path) -> "BaseFileLock | None":
    from filelock import FileLock, Timeout  # It is slow to import.

    lock = FileLock(path, thread_local=False)
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock if lock.is_locked else None
