"""Runs a build's steps, and skips those whose layer is already in the store."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cubake import process, progress
from cubake.errors import MachineError
from cubake.inventory.cache import stored_layer
from cubake.layers.record import BuiltLayer, recall_origin, remember_origin
from cubake.layers.step import OnOutput, Step
from cubake.layers.writing import hashes_beside
from cubake.sources import missing_from
from cubake.spec.manifest import Input
from cubake.store import Store, fingerprint, is_abandoned
from cubake.terminal import for_threads

# NVIDIA's wheels unpack to about one and a half times their size.
UNPACKED_PER_BYTE = 2
# More threads would only wait for the GIL, and for the engine.
_MOST_UNPACKERS = 3


def is_pending(step: Step, store: Store) -> bool:
    origin = recall_origin(store, step.key)  # If that is damaged, the store forgets the layer.
    layer = store.recall(step.key)
    is_stale = bool(step.rests_on) and not origin and store.recall(_made_on(step, store)) != layer
    return step.again or not layer or is_stale


def _made_on(step: Step, store: Store) -> str:
    """A second key of the layer, which holds the bytes that it rests on."""
    return fingerprint("made on", step.key, list(map(store.recall, step.rests_on)))


def require_no_network(pending: Iterable[Step]) -> None:
    for step in pending:
        if step.uses_network:
            raise MachineError(
                f"{step.name} has `network: true`, and its layer is not in the cache.",
                where=str(step.layer.file),
                fix="Build it once without --offline. `cubake fetch` runs no step.",
            )


def prepare(steps: list[Step], store: Store) -> list[Step]:
    """Returns the steps that must run, with their local sources copied into the store."""
    pending = [step for step in steps if is_pending(step, store)]
    for source in (source for step in pending for source in step.local):
        source.stored(store)
    store.discard_damaged(_download_sizes(pending))
    return pending


def space_needed(pending: list[Step], store: Store) -> int:
    sizes = _download_sizes(pending)
    to_download = sum(size for sha256, size in sizes.items() if not store.has(sha256))
    return to_download + UNPACKED_PER_BYTE * sum(sizes.values())


def before_any_stage(step: Step) -> Step:
    """Gives the step with only the downloads that cannot wait until the stages have started.

    Debian's cannot, because a package that has gone changes the plan.
    """
    if step.is_system or step.action == "compile":
        return step
    return replace(step, downloads=tuple(file for file in step.downloads if file.kind == "debian"))


def make_layers(
    steps: list[Step],
    store: Store,
    compiles_at_once: int,
    fetch: Callable[[Iterable[Input]], object],
    *,
    scan: bool,
    on_stacked: Callable[[str], object] = lambda sha256: None,
) -> list[BuiltLayer]:
    """Makes the system's layers, the compiles and the other layers side by side.

    With no `compiles_at_once`, the compiles take their turn among the others, in the caller's
    thread alone. It first gives `fetch` the downloads of those others, while the stages run.
    With `scan`, each new layer is read for the audit at once, while others are still being made.
    The steps that rest on others come last, one after another.
    `on_stacked` gets each layer from the bottom up, as soon as it and all below it are there.
    """
    made: dict[int, str] = {}
    unstacked, stacking = deque(steps), threading.Lock()

    def finish(step: Step, sha256: str) -> None:
        with stacking:
            made[id(step)] = sha256
            while unstacked and id(unstacked[0]) in made:
                on_stacked(made[id(unstacked.popleft())])

    def make(step: Step) -> None:
        if not is_pending(step, store) and (sha256 := store.recall(step.key)):
            return finish(step, sha256)
        with shown.running(f"{step.name}: {step.action}") as on_output:
            sha256, file_hashes = _run(step, store, on_output)
            finish(step, sha256)
            if scan:
                stored_layer(store, sha256, file_hashes)

    others: deque[Step] = deque()
    system: deque[Step] = deque()
    compiles: deque[Step] = deque()
    last = [step for step in steps if step.rests_on]
    for step in (step for step in steps if not step.rests_on):
        is_beside = compiles_at_once and step.action == "compile"
        (system if step.is_system else compiles if is_beside else others).append(step)
    if compiles_at_once > 1:  # The longest goes first, so that the short ones end within its time.
        compiles = deque(sorted(compiles, key=lambda step: -step.build.cpu_minutes))
    ours = (step for step in (*others, *last) if is_pending(step, store))
    wanted = [file for step in ours for file in step.downloads]
    unpackers = min(os.cpu_count() or 1, _MOST_UNPACKERS) if compiles_at_once else 1
    queues = [*[others] * unpackers, system, *[compiles] * compiles_at_once]
    with progress.activities() as shown:
        _work_through(queues, make, lambda: fetch(wanted))
        for step in last:
            make(step)
    for step in steps:
        if step.check_beside:
            step.check_beside(steps)
    return [_record(step, made[id(step)], store) for step in steps]


def _work_through(
    queues: list[deque[Step]], make: Callable[[Step], None], first: Callable[[], object]
) -> None:
    """Gives each queue a thread, and the first this one. The first failure stops them all.

    No step of the first queue starts before `first` has returned.
    """
    may_start = threading.Event()
    failures: list[BaseException] = []
    working = set(range(len(queues)))

    def stop_the_rest() -> None:
        while failures and working:
            may_start.set()
            process.stop_streams()
            time.sleep(0.2)

    def work(number: int) -> None:
        try:
            if not number:
                first()
                may_start.set()
            elif queues[number] is queues[0]:
                may_start.wait()
            while not failures and (step := _next(queues[number])):
                make(step)
        except BaseException as error:
            failures.append(error)
        working.discard(number)
        stop_the_rest()

    def work_beside(number: int) -> None:
        is_abandoned.set(lambda: bool(failures))
        work(number)

    with ThreadPoolExecutor(len(queues)) as pool:
        beside = [pool.submit(for_threads(work_beside), n) for n in range(1, len(queues))]
        work(0)
        try:
            wait(beside)
        except BaseException as error:
            failures.append(error)
            stop_the_rest()
    if failures:
        # Ctrl-C reaches the programs too, and one of them may be the first to fail.
        raise next((stop for stop in failures if not isinstance(stop, Exception)), failures[0])


def _next(queue: deque[Step]) -> Step | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


def _run(step: Step, store: Store, on_output: OnOutput) -> tuple[str, dict[str, str]]:
    """Gives the layer's sha256, and those of its files that were hashed as they were written."""
    file_hashes: dict[str, str] = {}

    def make(result: Path) -> None:
        step.make(result, on_output)
        file_hashes.update(hashes_beside(result))
        remember_origin(store, step.key, step.origin)

    if not (step.again or step.rests_on):
        return store.derive(step.key, make), file_hashes
    # The layer that the store has is kept until the new one is whole.
    with store.lock(step.key, "the same step"), store.scratch(step.key) as scratch:
        if not is_pending(step, store):  # Another build has made it meanwhile.
            return str(store.recall(step.key)), file_hashes
        make(scratch / "result")
        sha256 = store.adopt(scratch / "result")
        store.remember(step.key, sha256)
        if step.rests_on:
            store.remember(_made_on(step, store), sha256)
    return sha256, file_hashes


def _download_sizes(steps: list[Step]) -> dict[str, int]:
    return {download.sha256: download.size for step in steps for download in step.downloads}


def _record(step: Step, sha256: str, store: Store) -> BuiltLayer:
    origin = recall_origin(store, step.key)
    if origin and origin.made_from and missing_from(store, step.source_downloads):
        made_from = origin.made_from  # Only a release needs the source.
    else:
        made_from = {name: blob.name for name, blob in step.made_from().items()}
    return BuiltLayer(
        recipe=step.layer.name,
        sha256=sha256,
        size=store.blob(sha256).stat().st_size,
        role=step.role,
        made_from=made_from,
        from_cache=origin,
        is_reproducible=step.is_reproducible,
    )
