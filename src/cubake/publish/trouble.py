"""Whatever a client raises becomes an error without the token, after a few more tries."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from cubake.errors import CubakeError, MachineError
from cubake.publish.remote import Remote
from cubake.terminal import warn, without_credentials
from cubake.text import printable

RETRY_DELAYS = (1.0, 4.0, 15.0)
_LONGEST_WAIT = 120
_LONGEST_CAUSE = 400
# 409 and 412: somebody else committed first.
_PASSING = {408, 409, 412, 429, 500, 502, 503, 504}
_ON_DISK = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOENT}
_SDK_LOGS = ("huggingface_hub", "modelscope_hub")
_LOG_IN = "Check the name, and that your token is valid and has that right in this repository."
_ADVICE = {
    401: _LOG_IN,
    403: _LOG_IN,
    413: "The server, or a proxy before it, takes no file this large. Check its limits and quota.",
    429: "The server asks for a pause. Run the command again later; it goes on where it stopped.",
}

T = TypeVar("T")


class PassingError(MachineError):
    """Another try may well work."""

    wait = 0.0


def persistently(remote: Remote, action: Callable[[], T]) -> T:
    delays = list(RETRY_DELAYS)
    while True:
        try:
            with _logs_without(remote.secret()):
                return action()
        except Exception as error:
            failure = _explained(error, remote)
        # Raised out here, so that no traceback shows the SDK's error, which may quote the token.
        if not (isinstance(failure, PassingError) and delays):
            raise failure from None
        pause = max(delays.pop(0), failure.wait)
        warn(f"{remote.name}: {failure.what} Trying again in {pause:.0f} s.")
        time.sleep(pause)


def _explained(error: Exception, remote: Remote) -> CubakeError:
    if isinstance(error, CubakeError):
        error.what = _scrubbed(error.what, remote.secret())
        error.args, error.__context__ = (error.what,), None
        return error
    causes = list(_chain(error))
    for cause in causes:
        if isinstance(cause, OSError) and cause.errno in _ON_DISK:
            where = str(cause.filename or "")
            return MachineError(f"{cause.strerror}.", where=where, fix="Mend that, and try again.")
    response: Any = next((one for one in map(_response, causes) if one is not None), None)
    statuses = (getattr(one, "status_code", None) for one in (response, *causes))
    status = next(filter(None, statuses), 0)
    text = " ".join(_scrubbed(str(error), remote.secret()).split())[:_LONGEST_CAUSE]
    head = f"The server answered {status}" if status else "The exchange failed"
    malformed = isinstance(error, ValueError | LookupError | TypeError | AttributeError)
    passing = status in _PASSING if status else not malformed
    failure = (PassingError if passing else MachineError)(
        f"{head} ({type(error).__name__}: {printable(text)}).",
        where=remote.name,
        fix=_ADVICE.get(status, "Check the network and the endpoint, then run the command again."),
    )
    asked = getattr(error, "retry_after", None) or getattr(response, "headers", {}).get(
        "Retry-After"
    )
    if isinstance(failure, PassingError) and str(asked).isdecimal():
        failure.wait = min(int(str(asked)), _LONGEST_WAIT)
    return failure


def _response(error: BaseException) -> object:
    return getattr(error, "response", None)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _scrubbed(text: str, secret: str) -> str:
    # By word: a token pasted with a line break is quoted with that break escaped.
    for word in secret.split():
        text = text.replace(word, "[token]")
    return without_credentials(text)


@contextmanager
def _logs_without(secret: str) -> Iterator[None]:
    """The SDKs log signed addresses, and what the server answered."""

    def scrub(record: logging.LogRecord) -> bool:
        record.msg, record.args = _scrubbed(record.getMessage(), secret), None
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
