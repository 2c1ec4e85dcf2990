"""Keeps what cubake's code worked out, for as long as that code and its inputs stay the same."""

import functools
import glob
import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from cubake.store import Store, fingerprint, write_whole


class Memo:
    """A file in the store that only saves time. Its reader must bear its loss or damage."""

    def __init__(self, store: Store, *inputs: object) -> None:
        self._path = store.root / "memos" / fingerprint(own_code(), *inputs)

    def read(self) -> bytes:
        return self._path.read_bytes()

    def write(self, text: str) -> None:
        with suppress(OSError):
            write_whole(self._path, text)


@functools.cache
def own_code() -> str:
    """A hash of cubake's modules, and of the versions of Python and of its packages."""
    packages = [sorted(glob.glob("*.dist-info", root_dir=site)) for site in sys.path]  # noqa: PTH207
    digest = hashlib.sha256(repr([sys.version, *filter(None, packages)]).encode())
    for folder, subfolders, names in os.walk(Path(__file__).parent):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "data"})
        for name in sorted(names):
            digest.update(name.encode() + b"\0" + Path(folder, name).read_bytes())
    return digest.hexdigest()
