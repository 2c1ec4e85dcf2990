"""Prints text for people: results to stdout, and progress and warnings to stderr.

Inside `reporting_to`, the same text goes to a callback instead. That is how `cubake.api` is silent.
"""

import contextvars
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from rich.console import Console

ProgressCallback = Callable[[str], None]
P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class _Listener:
    callback: ProgressCallback | None
    warnings: list[str] = field(default_factory=list)


def show(line: str) -> None:
    """The command line's callback. With it, text goes to the terminal, with colours and bars."""
    Console.print(err, line)


_listener: contextvars.ContextVar[_Listener | None] = contextvars.ContextVar("to", default=None)
_verbose = contextvars.ContextVar("verbose", default=False)


def _diverted() -> _Listener | None:
    listener = _listener.get()
    return listener if listener and listener.callback is not show else None


class _Console(Console):
    @property
    def is_terminal(self) -> bool:
        return not _diverted() and super().is_terminal

    def print(self, *objects: Any, sep: str = " ", **options: Any) -> None:
        if not (listener := _diverted()):
            super().print(*objects, sep=sep, **options)
        elif listener.callback:
            for line in sep.join(map(str, objects)).splitlines():
                listener.callback(line)


# Markup is off so that a name like `cuda-toolkit[cublas]` is printed as it is.
out = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


@contextmanager
def reporting_to(callback: ProgressCallback | None) -> Iterator[list[str]]:
    """Sends each line to `callback`, or nowhere. Yields a list that collects the warnings."""
    listener = _Listener(callback)
    token = _listener.set(listener)
    try:
        yield listener.warnings
    finally:
        _listener.reset(token)


@contextmanager
def verbosely(wanted: bool) -> Iterator[None]:
    """While it is wanted, other programs' own words are shown beside our summary of them."""
    token = _verbose.set(wanted)
    try:
        yield
    finally:
        _verbose.reset(token)


def is_verbose() -> bool:
    return _verbose.get()


def for_threads(function: Callable[P, R]) -> Callable[P, R]:
    """Wraps `function` so that what it prints in another thread goes where the caller's does."""
    context = contextvars.copy_context()
    return lambda *args, **keywords: context.copy().run(function, *args, **keywords)


def warn(message: str) -> None:
    if listener := _listener.get():
        listener.warnings.append(message)
    err.print(f"warning: {message}", style="yellow")


def without_credentials(text: str) -> str:
    """Removes the user, password and query from each URL in `text`."""
    text = re.sub(r"(\w://)[^/\s]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?]*)\?\S+", r"\1", text)


def human_size(size: float) -> str:
    for unit, scale, digits in (("GB", 1e9, 2), ("MB", 1e6, 0), ("kB", 1e3, 0)):
        if size >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size:.0f} B"
