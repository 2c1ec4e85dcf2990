"""Makes a compiler's error name the user's own file, in place of its copy in the stage."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from cubake.errors import FailedError
from cubake.stage.inputs import PlacedInput

_SOURCES = PurePosixPath("/stage/src")
# nvcc writes a place as `k.cu(3)`, and GCC and CMake write `k.c:3`.
_PLACE = re.compile(
    r"""
    /stage/src/ [^:("\n]+ (?=[:(]\d|")
    | (?<!\S) [^\s:("']*\.[A-Za-z]\w* (?=[:(]\d)  # A relative path.
    """,
    re.VERBOSE,
)


@contextmanager
def naming_users_files(sources: Sequence[PlacedInput]) -> Iterator[None]:
    def renamed(place: re.Match[str]) -> str:
        with suppress(OSError, ValueError):  # A log's text need not be a valid path.
            return _users_file(place[0], sources) or place[0]
        return place[0]

    try:
        yield
    except FailedError as error:
        error.what = _PLACE.sub(renamed, error.what)
        raise


def _users_file(name: str, sources: Sequence[PlacedInput]) -> str | None:
    in_stage = PurePosixPath(os.path.normpath(_SOURCES / name))
    # Of two sources with the same file, the later one is in the stage.
    for source in reversed(sources):
        root, folder = _SOURCES / source.to, _folder_of(source)
        if folder and in_stage.is_relative_to(root):
            file = folder / in_stage.relative_to(root)
            if file.is_file() and (source.folder or file == source.local):
                return _shown(file)
    if name.startswith(("/", "..")):
        return None
    # Make may have run the compiler in a folder further down.
    pattern = f"**/{glob.escape(os.path.normpath(name))}"
    folders = filter(None, (_folder_of(source) for source in sources if source.folder))
    found = [file for folder in folders for file in folder.glob(pattern)]
    return _shown(found[0]) if len(found) == 1 else None


def _folder_of(source: PlacedInput) -> Path | None:
    """Gives the user's folder that lies at `source.to` in the stage."""
    if not (source.local and source.folder):
        return source.local and source.local.parent
    inner = source.local / source.subdir
    # A folder from --source may hold only the `subdir`.
    return inner if inner.is_dir() else source.local


def _shown(file: Path) -> str:
    here = Path.cwd()
    return str(file.relative_to(here) if file.is_relative_to(here) else file)
