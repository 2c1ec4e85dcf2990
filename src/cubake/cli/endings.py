"""Defines how a command can end, other than by returning its result."""

from dataclasses import dataclass

from cubake.errors import CubakeError, FailedError, as_cubake_error


@dataclass
class Unfavourable(Exception):
    """The command did its work, and its answer is no. It has said why, so no error is printed."""

    result: object
    exit_code: int = FailedError.exit_code


@dataclass(frozen=True)
class FinishedJson:
    """A result with a JSON format of its own, which --json prints as it is."""

    document: object


def failure_of(error: Exception) -> CubakeError:
    return as_cubake_error(error) or CubakeError(
        f"cubake did not expect this: {type(error).__name__}: {error}",
        fix="Run the command again with --debug, and report the traceback.",
    )
