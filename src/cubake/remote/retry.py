"""Tries again what failed temporarily. Every transfer goes through this one loop."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from cubake.errors import MachineError

TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}

T = TypeVar("T")


class TransientError(MachineError):
    """A temporary failure, which is worth another try."""

    wait = 0.0
    """The pause in seconds that the server asks for."""
    made_headway = False
    """The attempt got further than the earlier ones, so the count of retries starts again."""
    unreachable = False
    """The server never answered. It gets one more try, so that this is reported within seconds."""


def with_retries(
    attempt: Callable[[], T],
    delays: Sequence[float],
    pause: Callable[[TransientError, float], object],
) -> T:
    """Run `attempt`, and run it again after each delay while it raises TransientError.

    `pause` does the waiting. The last failure is final, so that nested loops do not multiply.
    """
    left = list(delays)
    while True:
        try:
            return attempt()
        except TransientError as failure:
            if failure.made_headway:
                left = list(delays)
            elif failure.unreachable:
                del left[1:]
            if not left:
                raise MachineError(failure.what, where=failure.where, fix=failure.fix) from None
            pause(failure, max(left.pop(0), failure.wait))
