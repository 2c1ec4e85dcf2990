"""Turns on the SHA-512 of binaries, scripts and archives for inventories read inside a block.

It takes four times as long as the SHA-256, and only an SBOM for BSI TR-03183-2 needs it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ARCHIVE_SUFFIXES = (
    *(".whl", ".zip", ".egg", ".jar", ".deb", ".conda"),
    *(".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
)
_SCRIPT_SUFFIXES = (".py", ".pyc", ".pth", ".sh", ".pl", ".pm", ".js", ".ps1", ".cmd", ".bat")
_wanted = ContextVar("sha512", default=False)


@contextmanager
def wanted(enabled: bool) -> Iterator[None]:
    token = _wanted.set(enabled)
    try:
        yield
    finally:
        _wanted.reset(token)


def is_wanted() -> bool:
    return _wanted.get()


def is_script_or_archive(path: str, head: bytes) -> bool:
    return head.startswith(b"#!") or path.endswith((*_SCRIPT_SUFFIXES, *ARCHIVE_SUFFIXES))
