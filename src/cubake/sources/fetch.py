"""Fetches locked inputs into the store, several at a time."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path

from rich import progress

from cubake.errors import MachineError
from cubake.progress import transfer_bars as transfer_bars
from cubake.remote.download import Downloader, MissingDownloadError, sha1_of
from cubake.sources import conda, models
from cubake.sources.debian.archive import Archive
from cubake.sources.git import Git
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
        self,
        workspace: Workspace,
        *,
        offline: bool = False,
        indexes: Indexes | None = None,
    ) -> None:
        mirrors, store = workspace.mirrors, workspace.store
        self.workspace = workspace
        self.store = store
        self.mirrors = mirrors
        self.offline = offline
        self.index = PackageIndex(mirrors, indexes)
        self.archive = Archive(store, mirrors)
        self.git = Git(store, mirrors)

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
        """Fill in missing sizes by downloading the files. URLs and some indexes give no size."""
        files = list(inputs)
        self.fetch(file for file in files if not file.size)
        sizes = (file.size or self.store.blob(file.sha256).stat().st_size for file in files)
        return tuple(
            file.model_copy(update={"size": size}) for file, size in zip(files, sizes, strict=True)
        )

    def fetch(self, inputs: Iterable[Input]) -> None:
        missing = missing_from(self.store, inputs)
        self._copy_local(missing)
        if not (missing := missing_from(self.store, missing)):
            return
        total = sum(locked.size for locked in missing)
        if self.offline:
            raise MachineError(
                f"The store lacks {len(missing)} of the files, among them {missing[0].file}.",
                fix="Run `cubake fetch IMAGE` with a network first, or leave out --offline.",
            )
        self.store.require_space(total, "The download")
        for repository in (locked for locked in missing if locked.kind == "git"):
            self.git.fetch(repository)
        if not (missing := missing_from(self.store, missing)):
            return
        err.print(f"Downloading {len(missing)} file(s), {human_size(total)}")

        downloader = Downloader(self.store)
        # Unlike an executor, this pool does not make Ctrl-C wait for a stalled connection.
        with transfer_bars() as bars, closing(downloader), ThreadPool(_PARALLEL_DOWNLOADS) as pool:
            total_bar = bars.add_task("all", total=total)
            download = for_threads(lambda file: self._download(downloader, file, bars, total_bar))
            list(pool.imap_unordered(download, missing))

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

        headers = models.headers(self.mirrors) if locked.kind == "model" else {}
        url = self.mirrors.redirect(self._address(locked))
        try:
            downloader.download(locked, url, show, headers)
        except MissingDownloadError:
            if locked.kind != "debian":
                raise
            self._download_snapshot(downloader, locked, url, show)
        bars.remove_task(bar)
        if locked.size >= _MIN_BYTES_TO_LOG and not err.is_terminal:
            err.print(f"  {locked.name} {locked.version}: {human_size(locked.size)}")

    def _download_snapshot(
        self, downloader: Downloader, gone: Input, mirror: str, show: Callable[[int], None]
    ) -> None:
        """Take a file that has left Debian's mirror from the snapshot archive."""
        try:
            if url := self.archive.snapshots.address(gone):
                return downloader.download(gone, url, show)
            cause = "Nor does Debian's snapshot archive."
        except MachineError as error:
            cause = f"Debian's snapshot archive did not give it either. {error.what}"
        missing = MissingDownloadError(gone, mirror, also=cause)
        missing.fix = (
            "Check the network, or name a copy of that archive as `debian_snapshot` in "
            "mirrors.yaml. `cubake lock IMAGE --update` takes newer packages."
        )
        raise missing

    def _address(self, locked: Input) -> str:
        if locked.kind == "debian":
            return self.archive.address(locked)
        if locked.kind == "conda":
            return conda.address(locked, self.mirrors)
        if locked.kind == "model":
            return models.address(locked)
        return locked.url or self.index.address(locked)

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
