"""Defines what hubs and registries share: calls are retried, and errors hold no token."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import NonNegativeInt

from cubake.errors import CubakeError, MachineError
from cubake.remote.retry import TEMPORARY_STATUSES, TransientError, with_retries
from cubake.spec.manifest import Record
from cubake.spec.reading.model import Sha256
from cubake.store import Store
from cubake.terminal import warn, without_credentials
from cubake.text import printable

RETRY_DELAYS = (1.0, 4.0, 15.0)
_LONGEST_WAIT = 120
_LONGEST_CAUSE = 400
# A hub answers 409 or 412 when somebody else committed first.
_RETRIED_STATUSES = TEMPORARY_STATUSES | {409, 412}
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOENT}
_SDK_LOGS = ("huggingface_hub", "modelscope_hub")
_LOG_IN = "Check the name, and that your token is valid and has access to this repository."
_ADVICE = {
    401: _LOG_IN,
    403: _LOG_IN,
    413: "The server or a proxy refuses a file this large. Check its limits and your quota.",
    429: "The server asks for a pause. Run the command again later; it resumes where it stopped.",
}

T = TypeVar("T")


class RemoteFile(Record):
    """The hash and size that a file is to have."""

    sha256: Sha256
    size: NonNegativeInt


class Repository:
    """A repository on a hub or in a registry. Its methods try once, and are run by `retrying`."""

    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.path = name.partition(":")[2]
        self.store = store

    def secret(self) -> str:
        """The token, so that it can be kept out of messages."""
        return ""

    def retrying(self, action: Callable[[], T]) -> T:
        """Run `action`, and run it again after each of RETRY_DELAYS while it fails temporarily."""
        return with_retries(lambda: self._attempt(action), RETRY_DELAYS, self._pause)

    def _attempt(self, action: Callable[[], T]) -> T:
        try:
            with _redacted_logs(self.secret()):
                return action()
        except Exception as error:
            failure = _to_cubake_error(error, self)
        # The SDK's error may quote the token. Raising outside `except` keeps it out of tracebacks.
        raise failure from None

    def _pause(self, failure: TransientError, seconds: float) -> None:
        warn(f"{self.name}: {failure.what} Trying again in {seconds:.0f} s.")
        time.sleep(seconds)


def _to_cubake_error(error: Exception, repository: Repository) -> CubakeError:
    if isinstance(error, CubakeError):
        error.what = _redact(error.what, repository.secret())
        error.args, error.__context__ = (error.what,), None
        return error
    causes = list(_chain(error))
    for cause in causes:
        if isinstance(cause, OSError) and cause.errno in _DISK_ERRORS:
            where = str(cause.filename or "")
            return MachineError(
                f"{cause.strerror}.",
                where=where,
                fix="Check that the path exists and is writable, and that its disk has room.",
            )
    responses = (getattr(cause, "response", None) for cause in causes)
    response: Any = next((found for found in responses if found is not None), None)
    statuses = (getattr(source, "status_code", None) for source in (response, *causes))
    status = next(filter(None, statuses), 0)
    text = " ".join(_redact(str(error), repository.secret()).split())[:_LONGEST_CAUSE]
    head = f"The server answered {status}" if status else "The exchange failed"
    malformed = isinstance(error, ValueError | LookupError | TypeError | AttributeError)
    temporary = status in _RETRIED_STATUSES if status else not malformed
    failure = (TransientError if temporary else MachineError)(
        f"{head} ({type(error).__name__}: {printable(text)}).",
        where=repository.name,
        fix=_ADVICE.get(status, "Check the network and the endpoint, then run the command again."),
    )
    retry_after = getattr(error, "retry_after", None) or getattr(response, "headers", {}).get(
        "Retry-After"
    )
    if isinstance(failure, TransientError) and str(retry_after).isdecimal():
        failure.wait = min(int(str(retry_after)), _LONGEST_WAIT)
    return failure


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _redact(text: str, secret: str) -> str:
    # Word by word, because a token that was pasted with a line break is quoted with it escaped.
    for word in secret.split():
        text = text.replace(word, "[token]")
    return without_credentials(text)


@contextmanager
def _redacted_logs(secret: str) -> Iterator[None]:
    """Redact the SDKs' logs, which hold signed URLs and the server's answers."""

    def scrub(record: logging.LogRecord) -> bool:
        record.msg, record.args = _redact(record.getMessage(), secret), None
        record.exc_info = None
        return True

    handlers = [handler for name in _SDK_LOGS for handler in logging.getLogger(name).handlers]
    for handler in handlers:
        handler.addFilter(scrub)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(scrub)
