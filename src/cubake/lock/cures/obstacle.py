"""Holds what stops a lock, and words all of it as one error."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent

from cubake.errors import CubakeError, InputError
from cubake.spec.image_edits import Addition
from cubake.text import counted


@dataclass(frozen=True)
class Obstacle:
    what: str
    where: str
    cure: tuple[Addition, ...] = ()
    advice: str = ""
    """What the user can do, apart from any cure."""
    bypass: tuple[Addition, ...] = ()
    """Is never written. It lets a trial go on to the obstacles behind this one."""

    @classmethod
    def of(cls, error: CubakeError, *bypass: Addition) -> "Obstacle":
        return cls(error.what, error.where, advice=error.fix, bypass=bypass)


class ObstaclesError(InputError):
    def __init__(self, obstacles: Sequence[Obstacle], then: str = "") -> None:
        """`then` ends the message."""
        self.obstacles = list(obstacles)
        if len(obstacles) == 1:
            [only] = obstacles
            super().__init__(only.what, where=only.where, fix=_lines(only.advice, then))
            return
        rows = (
            indent(_lines(f"{one.where}: {one.what}", one.advice), "    ").replace("    ", "  ", 1)
            for one in obstacles
        )
        super().__init__(
            _lines(f"{counted(len(obstacles), 'thing')} stop the lock:", *rows), fix=then
        )


def require_none(obstacles: Sequence[Obstacle]) -> None:
    if obstacles:
        raise ObstaclesError(obstacles)


def in_python(key: str, value: str, comment: str = "") -> Addition:
    return Addition(("python", key), value, comment)


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
