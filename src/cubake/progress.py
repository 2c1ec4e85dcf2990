"""Shows what a long step is doing: a spinner on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
    TransferSpeedColumn,
)
from rich.table import Column

from cubake.terminal import detail, err, mode

_SECONDS_BETWEEN_LOG_LINES = 30

_displays: list[Progress] = []


class Activities:
    """Shows each running step with its latest line of output."""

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
            detail(f"  {title} | {line}")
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
    _displays.append(shown.display)
    try:
        with shown.display:
            yield shown
    finally:
        _displays.remove(shown.display)


@contextmanager
def paused() -> Iterator[None]:
    """Takes the spinners off the terminal while another program has it, and lifts --quiet."""
    running = [display for display in _displays if display.live.is_started]
    for display in running:
        display.stop()
    try:
        with mode(quiet=False):
            yield
    finally:
        for display in running:
            display.start()


def transfer_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TransferSpeedColumn(),
        TimeRemainingColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    )


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
