"""Tells that files have changed from what the file system says of them, without reading them."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from cubake.files.folders.taking import deciding_files
from cubake.store import fingerprint

# The change time is the one that `touch` and `cp -p` cannot put back.
_FACTS = attrgetter("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")


def source_files(path: Path, exclude: Sequence[str] = ()) -> list[Path]:
    """Git is asked each time, since what it ignores can change with no file here changing."""
    if path.is_dir():
        # In a folder of patches, one that git ignores is applied too.
        return [*path.glob("*.patch"), *path.glob("*.diff"), *deciding_files(path, exclude)]
    return [path] if path.exists() else []


def signature_of(files: Iterable[Path]) -> str:
    """A file that is listed twice counts twice, since it may drop out of one list alone."""
    return fingerprint(sorted((str(file), list(map(_FACTS, status_of(file)))) for file in files))


def status_of(file: Path) -> list[os.stat_result]:
    """That of a link is followed by that of its target."""
    found = [file.lstat()]
    if stat.S_ISLNK(found[0].st_mode):
        with suppress(OSError):
            found.append(file.stat())
    return found
