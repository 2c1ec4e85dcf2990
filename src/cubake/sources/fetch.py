"""Fetches locked inputs into the store, several at a time."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path

from rich import progress

from cubake.errors import CubakeError, MachineError
from cubake.progress import transfer_bars
from cubake.remote.download import Downloader, sha1_of
from cubake.sources.crates import CrateRegistry
from cubake.sources.debian.packages import Apt
from cubake.sources.kinds import kind_of
from cubake.sources.python.pypi import Indexes, PackageIndex
from cubake.spec.manifest import Input
from cubake.store import Store, sha256_of
from cubake.terminal import err, for_threads, human_size
from cubake.workspace import Workspace

_PARALLEL_DOWNLOADS = 6
_MIN_BYTES_TO_LOG = 20_000_000


def missing_from(store: Store, inputs: Iterable[Input]) -> list[Input]:
    """Return the inputs that are not in the store, largest first and without duplicates."""
    missing = {locked.sha256: locked for locked in inputs if not store.has(locked.sha256)}
    return sorted(missing.values(), key=lambda locked: -locked.size)


class Fetcher:
    def __init__(
        self, workspace: Workspace, *, offline: bool = False, indexes: Indexes | None = None
    ) -> None:
        mirrors, store = workspace.mirrors, workspace.store
        self.workspace = workspace
        self.store = store
        self.mirrors = mirrors
        self.offline = offline
        self.index = PackageIndex(mirrors, indexes)
        self.apt = Apt(store, mirrors)
        self.crates = CrateRegistry(mirrors, store)
        self.reported: set[Path] = set()
        """The folders whose left-out files were named. A lock reads one on each Python."""

    def learn(self, listed: Input, sha1: str) -> Input:
        """Find or download a file that is known only by its SHA-1, and add its size and sha256."""
        if local := next((file for file in self._local_files() if sha1_of(file) == sha1), None):
            return listed.model_copy(
                update={"size": local.stat().st_size, "sha256": sha256_of(local)}
            )
        err.print(f"Downloading {listed.name}")
        with closing(Downloader(self.store)) as downloader:
            return downloader.learn(listed, self.mirrors.redirect(listed.url), sha1)

    def sized(self, locked: Input) -> Input:
        return self.all_sized([locked])[0]

    def all_sized(self, inputs: Iterable[Input]) -> tuple[Input, ...]:
        """Fill in missing sizes. URLs and some indexes give none.

        A file is downloaded for that, unless it is a wheel whose server tells its size.
        """
        files = list(inputs)
        unsized = missing_from(self.store, (file for file in files if not file.size))
        told = self._told_sizes([file for file in unsized if file.kind == "wheel"])
        self.fetch(file for file in unsized if not told.get(file.sha256))

        def size_of(file: Input) -> int:
            return file.size or told.get(file.sha256) or self.store.blob(file.sha256).stat().st_size

        return tuple(file.model_copy(update={"size": size_of(file)}) for file in files)

    def _told_sizes(self, wheels: list[Input]) -> dict[str, int]:
        """By sha256. Nothing is asked if a folder of mirrors.yaml may have the files."""
        sizes: dict[str, int] = {}
        if not wheels or self.offline or self.mirrors.folders:
            return sizes

        def ask(wheel: Input) -> None:
            def note(url: str, headers: Mapping[str, str]) -> None:
                sizes[wheel.sha256] = downloader.size_of(url, headers)

            kind_of(wheel).fetch(wheel, self, note)

        downloader = Downloader(self.store, self.index.own.trusted_hosts)
        with closing(downloader), ThreadPool(_PARALLEL_DOWNLOADS) as pool:
            pool.map(for_threads(ask), wheels)
        return sizes

    def fetch(self, inputs: Iterable[Input], failed: dict[str, CubakeError] | None = None) -> None:
        """With `failed`, a download's error is noted there by its sha256, and the rest go on."""
        missing = missing_from(self.store, inputs)
        self._copy_local(missing)
        missing = missing_from(self.store, missing)
        if not missing:
            return
        total = sum(locked.size for locked in missing)
        if self.offline:
            raise MachineError(
                f"The store lacks {len(missing)} of the files, among them {missing[0].file}.",
                fix="Run `cubake fetch IMAGE` with a network first, or leave out --offline.",
            )
        self.store.require_space(total, "The download")
        for locked in missing:
            kind_of(locked).make(locked, self)
        missing = missing_from(self.store, missing)
        if not missing:
            return
        err.print(
            f"Downloading {len(missing)} file(s)" + (f", {human_size(total)}" if total else "")
        )

        self.index.locate(missing)
        downloader = Downloader(self.store, self.index.own.trusted_hosts)
        # Unlike an executor, this pool does not make Ctrl-C wait for a stalled connection.
        with transfer_bars() as bars, closing(downloader), ThreadPool(_PARALLEL_DOWNLOADS) as pool:
            total_bar = bars.add_task("all", total=total)

            def download(file: Input) -> None:
                try:
                    self._download(downloader, file, bars, total_bar)
                except CubakeError as error:
                    if failed is None:
                        raise
                    failed[file.sha256] = error

            list(pool.imap_unordered(for_threads(download), missing))

    def _download(
        self,
        downloader: Downloader,
        locked: Input,
        bars: progress.Progress,
        total_bar: progress.TaskID,
    ) -> None:
        bar = bars.add_task(locked.name, total=locked.size or None)
        counted = 0

        def show(done: int) -> None:
            nonlocal counted
            bars.update(bar, completed=done)
            bars.advance(total_bar, done - counted)
            counted = done

        def download(url: str, headers: Mapping[str, str]) -> None:
            downloader.download(locked, url, show, headers)

        kind_of(locked).fetch(locked, self, download)
        bars.remove_task(bar)
        if locked.size >= _MIN_BYTES_TO_LOG and not err.is_terminal:
            err.print(f"  {locked.name} {locked.version}: {human_size(locked.size)}")

    def _copy_local(self, missing: list[Input]) -> None:
        """Each local file is hashed at most once, however many are wanted."""
        sizes, wanted = {locked.size for locked in missing}, {locked.sha256 for locked in missing}
        for file in self._local_files():
            if not wanted:
                return
            if sizes & {0, file.stat().st_size} and (sha256 := sha256_of(file)) in wanted:
                with self.store.scratch() as scratch:
                    self.store.adopt(Path(shutil.copyfile(file, scratch / "copy")))
                wanted.remove(sha256)

    def _local_files(self) -> Iterable[Path]:
        paths = (path for folder in self.mirrors.folders for path in folder.rglob("*"))
        return (path for path in paths if path.is_file())
