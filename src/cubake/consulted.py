"""Tells an observer which of the user's files and folders a command depends on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Consultation(NamedTuple):
    path: Path
    exclude: tuple[str, ...] | None = None
    """For a folder whose files are taken, the patterns of those that are not."""
    was_written: bool = False


Observer = Callable[[Consultation], object]
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


def note(path: Path, exclude: Sequence[str] | None = None) -> None:
    """Call this before reading the path, or before asking whether it exists."""
    if observer := _observer.get():
        observer(Consultation(path.absolute(), None if exclude is None else tuple(exclude)))


def note_written(path: Path) -> None:
    """Call this after writing a file that the command also reads, so that it counts as no edit."""
    if observer := _observer.get():
        observer(Consultation(path.absolute(), was_written=True))


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
