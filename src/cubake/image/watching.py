"""Builds again whenever one of the user's files that the last build read has changed.

The files are looked at in turn, as a build's stamp does it. That obeys the same ignore files as the
build, and also works on a network's or a container's file system, where no events arrive.
"""

import os
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from cubake import consulted
from cubake.consulted import Consultation
from cubake.errors import CubakeError, as_cubake_error
from cubake.image.signatures import signature_of, source_files
from cubake.spec.catalog import Catalog
from cubake.spec.settings import SETTINGS_FILE
from cubake.terminal import err, print_error

_R = TypeVar("_R")
_Signatures = dict[Consultation, str]
# A build finds these by looking, so it does not ask for one that is not there yet.
_SEARCHED = ("knowledge", "licenses", "recipes", "templates", SETTINGS_FILE, "mirrors.yaml")
_QUIET_SECONDS = 0.3
_REST_PER_LOOK = 10
"""In a large project, looking takes at most about a tenth of a core."""


def watch(
    catalog: Catalog,
    image: str,
    build: Callable[[], _R],
    use: Callable[[_R], object] = lambda _: None,
) -> NoReturn:
    """Calls `use` after each good build that is still current. Only Ctrl-C ends it."""
    catalog.file("image", image)  # No edit would mend a wrong name.
    sources = _Sources(catalog.project)
    while True:
        is_outdated = False
        try:
            built = sources.read_by(build)
            is_outdated = sources.have_changed()
            if not is_outdated:
                use(built)
        except Exception as error:
            failure = as_cubake_error(error)
            if not failure:
                raise
            print_error(failure)
        # An outdated build was not used, so another follows even if the change is undone.
        if not is_outdated:
            err.print(f"Watching the sources of {image}. Ctrl-C ends it.", style="bold")
            sources.wait_for_change()
        sources.wait_for_quiet()
        err.print(f"\nA source has changed, so {image} is built again.", style="bold")


class _Sources:
    def __init__(self, project: Path) -> None:
        self._searched = [project / name for name in _SEARCHED]
        self._signatures: _Signatures = {}

    def read_by(self, build: Callable[[], _R]) -> _R:
        """Each signature is taken before the build reads the file, so no edit meanwhile is lost."""
        earlier = _signatures_of(self._signatures)
        read: _Signatures = {}

        def add(source: Consultation) -> None:
            if source.was_written or source not in read:
                read.update(_signatures_of([source._replace(was_written=False)]))

        try:
            with consulted.observed_by(add):
                for path in self._searched:
                    consulted.note(path)
                built = build()
        except Exception:
            # It may have stopped before it came to most of the sources.
            self._keep(earlier | read)
            raise
        self._keep(read)
        return built

    def have_changed(self) -> bool:
        return _signatures_of(self._signatures) != self._signatures

    def wait_for_change(self) -> None:
        start = time.monotonic()
        while not self.have_changed():
            time.sleep(max(_QUIET_SECONDS, _REST_PER_LOOK * (time.monotonic() - start)))
            start = time.monotonic()

    def wait_for_quiet(self) -> None:
        """Returns once a burst of saves has come to an end."""
        before, now = None, _signatures_of(self._signatures)
        while now != before:
            time.sleep(_QUIET_SECONDS)
            before, now = now, _signatures_of(self._signatures)

    def _keep(self, signatures: _Signatures) -> None:
        """A folder is first looked up, and then taken. Only the second knows its `exclude`."""
        taken = {source.path for source in signatures if source.exclude is not None}
        self._signatures = {
            source: signature
            for source, signature in signatures.items()
            if source.exclude is not None or source.path not in taken
        }


def _signatures_of(sources: Iterable[Consultation]) -> _Signatures:
    return {source: _signature(source) for source in sources}


def _signature(source: Consultation) -> str:
    try:
        files = _without_own_log(source_files(source.path, source.exclude or ()))
        return f"{source.path.exists()} {signature_of(files)}"
    except (OSError, CubakeError) as error:
        # A file went while it was listed, or cannot be read. The build says what that means.
        return repr(error)


def _without_own_log(files: list[Path]) -> list[Path]:
    """With `nohup` or `> build.log` in a source folder, each build would start the next."""
    for descriptor in (1, 2):
        with suppress(OSError):
            log = os.fstat(descriptor)
            if stat.S_ISREG(log.st_mode):
                files = [file for file in files if not os.path.samestat(file.lstat(), log)]
    return files
