"""Builds again whenever one of the user's files that the last build read has changed.

The files are looked at in turn, as a build's stamp does it. That obeys the same ignore files as the
build, and also works on a network's or a container's file system, where no events arrive.
"""

import time
from collections.abc import Callable, Iterable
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
        try:
            built = sources.read_by(build)
            if not sources.have_changed():
                use(built)
        except Exception as error:
            failure = as_cubake_error(error)
            if not failure:
                raise
            print_error(failure)
        err.print(f"Watching the sources of {image}. Ctrl-C ends it.", style="bold")
        sources.wait_for_change()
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
        """Returns once something differs, and the saves have come to an end."""
        before = self._signatures
        while True:
            start = time.monotonic()
            now = _signatures_of(self._signatures)
            is_changed = now != self._signatures
            if is_changed and now == before:
                return
            rest = 0 if is_changed else _REST_PER_LOOK * (time.monotonic() - start)
            time.sleep(max(_QUIET_SECONDS, rest))
            before = now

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
        files = source_files(source.path, source.exclude or ())
        return f"{source.path.exists()} {signature_of(files)}"
    except (OSError, CubakeError) as error:
        # A file went while it was listed, or cannot be read. The build says what that means.
        return repr(error)
