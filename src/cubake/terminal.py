"""Prints text for people: results to stdout, and progress, warnings and errors to stderr.

Inside `reporting_to`, the same text goes to a callback instead. That is how `cubake.api` is silent.
"""

import contextvars
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ParamSpec, TypeVar

from rich.console import Console
from rich.text import Text

from cubake.errors import CubakeError, concealed
from cubake.text import printable
from cubake.wrapping import line_breaks, wrapped

ProgressCallback = Callable[[str], None]
P = ParamSpec("P")
R = TypeVar("R")

_SECRET_NAME = re.compile("token|secret|passw|credential|_key|apikey", re.IGNORECASE)
_SECRET_SETTING = re.compile(rf"((?:{_SECRET_NAME.pattern})\w*=)[^\s,']+", re.IGNORECASE)
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class _Listener:
    callback: ProgressCallback | None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Mode:
    """What the command line asked for. It holds for every thread."""

    quiet: bool = False
    verbose: bool = False
    as_json: bool = False
    """Whether stdout is kept for a JSON document. All text for people then goes to stderr."""
    warnings: list[str] | None = None
    """Collects the warnings that are printed."""
    results: list[str] | None = None
    """Collects what is printed to `out`."""


def show(line: str) -> None:
    """The command line's callback. With it, text goes to the terminal, with colours and bars."""
    Console.print(err, line)


_listener: contextvars.ContextVar[_Listener | None] = contextvars.ContextVar("to", default=None)
_mode = _Mode()


def _diverted() -> _Listener | None:
    listener = _listener.get()
    return listener if listener and listener.callback is not show else None


class _Console(Console):
    @property
    def is_terminal(self) -> bool:
        """Whether spinners and bars are drawn."""
        is_silent = _diverted() or (self.stderr and _mode.quiet)
        return not is_silent and super().is_terminal

    @property
    def wraps(self) -> bool:
        return not _diverted() and self.file.isatty()

    def print(self, *objects: Any, **options: Any) -> None:
        if not self.stderr:
            if _mode.results is not None and not _diverted():
                text = options.get("sep", " ").join(map(str, objects))
                _mode.results.append(text + options.get("end", "\n"))
            (err if _mode.as_json else self).write(*objects, **options)
        elif _diverted() or not _mode.quiet:
            self.write(*objects, **options)

    def write(self, *objects: Any, sep: str = " ", wrap: bool = True, **options: Any) -> None:
        """Prints even with --quiet."""
        if not (listener := _diverted()):
            fitted = map(self._fitted, objects) if wrap and self.wraps else objects
            super().print(*fitted, sep=sep, **options)
        elif listener.callback:
            for line in sep.join(map(str, objects)).splitlines():
                listener.callback(line)

    def _fitted(self, text: object) -> object:
        if not isinstance(text, Text):
            return wrapped(text, self.width) if isinstance(text, str) else text
        lines = []
        for line in text.split(allow_blank=True):
            starts, indent = line_breaks(line.plain, self.width)
            pieces = line.divide(starts)
            for piece in pieces:
                piece.rstrip()
            lines.append(Text(f"\n{indent}").join(pieces))
        return Text("\n").join(lines)


# Markup is off so that a name like `cuda-toolkit[cublas]` is printed as it is.
out = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""For results."""
err = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
"""For progress and notes, which --quiet leaves out."""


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
def mode(**changes: Any) -> Iterator[None]:
    """Changes fields of `_Mode` for a while."""
    global _mode
    before = _mode
    _mode = replace(before, **changes)
    try:
        yield
    finally:
        _mode = before


def is_verbose() -> bool:
    return _mode.verbose


def is_stdout_reserved() -> bool:
    return _mode.as_json


def for_threads(function: Callable[P, R]) -> Callable[P, R]:
    """Wraps `function` so that what it prints in another thread goes where the caller's does."""
    context = contextvars.copy_context()
    return lambda *args, **keywords: context.copy().run(function, *args, **keywords)


def detail(line: str) -> None:
    """Shows a program's command line, or a line of its output, but only with --verbose."""
    if _mode.verbose:
        err.print(printable(without_secrets(line.expandtabs())), style="dim", wrap=False)


def warn(message: str) -> None:
    if listener := _listener.get():
        listener.warnings.append(message)
    if _mode.warnings is not None and not _diverted():
        _mode.warnings.append(message)
    _alert(f"warning: {message}", style="yellow")


def print_error(error: CubakeError, subject: str = "") -> None:
    _alert(f"error: {subject}: {error}" if subject else f"error: {error}")


def _alert(text: str, style: str = "") -> None:
    """An indented line quotes a file, a command or a compiler, so it is not wrapped."""
    lines = text.split("\n")
    if err.wraps:
        lines = [line if line.startswith(" ") else wrapped(line, err.width) for line in lines]
    err.write("\n".join(lines), style=style, wrap=False)


def without_credentials(text: str) -> str:
    """Removes the user, password and query from each URL in `text`."""
    text = re.sub(r"(\w://)[^/\s]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?]*)\?\S+", r"\1", text)


def without_secrets(text: str) -> str:
    """Also hides what follows `token=` and the like, and the values of variables so named."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, f"${{{name}}}")
    return _SECRET_SETTING.sub(r"\1***", concealed(without_credentials(text)))


def human_size(size: float) -> str:
    for unit, scale, digits in (("GB", 1e9, 2), ("MB", 1e6, 0), ("kB", 1e3, 0)):
        if size >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size:.0f} B"
