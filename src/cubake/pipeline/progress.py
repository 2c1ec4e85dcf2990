"""What a build shows: its plan first, then what it is doing."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from cubake.build.identity import reason_for
from cubake.build.record import BuiltImage
from cubake.build.steps import Step
from cubake.errors import CubakeError, InputError
from cubake.sources.fetch import missing_from
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack, load_stack
from cubake.store import Store
from cubake.terminal import err, human_size
from cubake.text import printable

_LONG_CPU_MINUTES = 10
_SECONDS_BETWEEN_LOG_LINES = 30


def print_plan(catalog: Catalog, stack: Stack, steps: list[Step], store: Store) -> None:
    err.print(f"Plan for {stack.image.name} ({stack.board.description})", style="bold")
    pending = [step for step in steps if not store.recall(step.key)]
    long = [step for step in pending if step.action == "compile" and _is_long(step)]
    previous = None
    with suppress(InputError):  # This build replaces a damaged record.
        previous = BuiltImage.read(store, stack.image.name, catalog.project)
    cores = os.cpu_count() or 1
    width = max(
        (len(f"{one.component.name} {one.component.recipe.version}") for one in steps), default=0
    )
    for step in steps:
        recipe = step.component.recipe
        state: str = step.action if step in pending else "cached"
        if state == "compile" and recipe.build.gpu:
            state += f" for sm_{recipe.build.gpu}"
        if step in long:
            minutes = -(-recipe.build.cpu_minutes // cores)
            state += f", roughly {minutes} min on {cores} core(s) unless the compiler cache has it"
        if step in pending and (reason := reason_for(step, previous)):
            state += f" (changed: {printable(reason)})"
        err.print(f"  {f'{recipe.name} {recipe.version}':{width}}  {state}")
    if foreign := stack.base.recipe.image:
        err.print(f"The base is {foreign.reference}; its size is not counted below")
    missing = missing_from(store, (one for step in pending for one in step.downloads))
    size = human_size(sum(one.size for one in missing))
    err.print(f"To download: {size}" if missing else "Nothing to download")
    if long and (quicker := _quicker_images(catalog, stack)):
        err.print(f"Quicker, with no long compile: {', '.join(quicker)}")


class Activities:
    """A spinner for each running step, with its latest output; in a log, a line now and then."""

    def __init__(self) -> None:
        line = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self.display = Progress(
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=line),
            console=err,
            transient=True,
            expand=True,
            disable=not err.is_terminal,
        )

    @contextmanager
    def running(self, title: str) -> Iterator[Callable[[str], None]]:
        start = last_logged = time.monotonic()
        task = self.display.add_task(title)
        if not err.is_terminal:
            err.print(f"{title} ...")

        def show(line: str) -> None:
            nonlocal last_logged
            self.display.update(task, description=f"{title}  {line}")
            if not err.is_terminal and time.monotonic() - last_logged > _SECONDS_BETWEEN_LOG_LINES:
                last_logged = time.monotonic()
                err.print(f"  {title} {_clock(last_logged - start)} {line[:120]}")

        try:
            yield show
        finally:
            self.display.remove_task(task)
        err.print(f"{title}: done in {_clock(time.monotonic() - start)}")


@contextmanager
def activities() -> Iterator[Activities]:
    shown = Activities()
    with shown.display:
        yield shown


def _is_long(step: Step) -> bool:
    return step.component.recipe.build.cpu_minutes >= _LONG_CPU_MINUTES


def _quicker_images(catalog: Catalog, stack: Stack) -> list[str]:
    quicker = []
    for name in catalog.files("image"):
        try:
            if catalog.image(name).board != stack.board.name:
                continue
            layers = load_stack(catalog, name).layers
        except CubakeError:
            continue  # A fault in another image is reported when that one is used.
        is_part = {one.name for one in layers} < {one.name for one in stack.layers}
        if is_part and all(one.recipe.build.cpu_minutes < _LONG_CPU_MINUTES for one in layers):
            quicker.append(name)
    return quicker


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
