"""Tells an observer which of the user's files and folders a command depends on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_observer: ContextVar[Callable[[Path], object] | None] = ContextVar("observer", default=None)


def note(path: Path) -> None:
    """Call this before reading the path, or before asking whether it exists."""
    if observer := _observer.get():
        observer(path)


@contextmanager
def observed_by(observer: Callable[[Path], object]) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
