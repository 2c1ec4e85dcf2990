"""Downloads files into the store, with retries and resuming, and refuses any with a wrong hash."""

import hashlib
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cubake.errors import FailedError, MachineError
from cubake.remote.retry import TEMPORARY_STATUSES, TransientError, with_retries
from cubake.spec.manifest import Input
from cubake.store import Store, sha256_of
from cubake.terminal import without_credentials

if TYPE_CHECKING:
    import httpx

RETRY_DELAYS = (0.5, 1.0, 2.0, 4.0)
DOWNLOAD_FIX = (
    "Check the network. You can also name a mirror in mirrors.yaml, put the file in a folder "
    "listed under `folders` there, or run `cubake build --source RECIPE=PATH`."
)


class MissingDownloadError(MachineError):
    """The server was reached, but it does not have the file."""

    def __init__(self, locked: Input, url: str, *, also: str = "") -> None:
        super().__init__(
            f"The server does not have {locked.file}. {also}".strip(),
            where=without_credentials(url),
            fix="Run `cubake lock IMAGE --update`, or name a mirror that has it in mirrors.yaml.",
        )
        self.locked = locked


class Downloader:
    def __init__(self, store: Store, trusted_hosts: Collection[str] = ()) -> None:
        self.store = store
        self.cancelled = threading.Event()
        self._requests, self._counting = 0, threading.Lock()
        self._trusted_hosts = trusted_hosts
        self._client: httpx.Client | None = None

    @property
    def client(self) -> "httpx.Client":
        """Made on first use, because httpx is slow to import and most builds download nothing."""
        import httpx

        from cubake.remote.http import new_client

        with self._counting:
            if not self._client:
                headers = {"Accept-Encoding": "identity"}
                timeout = httpx.Timeout(180, connect=5)
                self._client = new_client(timeout, headers, self._trusted_hosts)
            return self._client

    def close(self) -> None:
        """Stop the downloads that are still running. Their partial files are kept for resuming."""
        with self._counting:
            self.cancelled.set()
            if self._client and not self._requests:
                self._client.close()

    @contextmanager
    def _request(self) -> Iterator[None]:
        """After `close`, the last request closes the client.

        A thread whose socket is closed under it may not wake, and would keep its file's lock.
        """
        import httpx

        with self._counting:
            if self.cancelled.is_set():
                raise httpx.ReadError("cancelled")
            self._requests += 1
        try:
            yield
        finally:
            with self._counting:
                self._requests -= 1
                if self._client and self.cancelled.is_set() and not self._requests:
                    self._client.close()

    def download(
        self,
        locked: Input,
        url: str,
        on_progress: Callable[[int], None],
        headers: Mapping[str, str] = {},
    ) -> None:
        """Download a locked file. `on_progress` is called with the number of bytes on disk."""
        with self.store.lock(locked.sha256, f"downloading {locked.file}"):
            if self.store.has(locked.sha256):
                return
            partial = self.store.folder("partial") / locked.sha256
            # A partial file may have been damaged, say by a power cut. So if a resumed download
            # has the wrong hash, it is tried once more from the start.
            for _ in range(2 if partial.exists() else 1):
                self._download_with_retries(locked, url, partial, on_progress, headers)
                if (sha256 := sha256_of(partial)) == locked.sha256:
                    self.store.adopt(partial, sha256)
                    return
                partial.unlink()
        raise FailedError(
            f"{locked.file} has the sha256 {sha256}, and {locked.sha256} was expected.",
            where=without_credentials(url),
            fix="The file was discarded. Check the mirror, and the hash in the recipe or lock.",
        )

    def size_of(self, url: str, headers: Mapping[str, str]) -> int:
        """Asks for one byte, which comes with the file's size. Gives 0 if it does not."""
        import httpx

        ranged = {**headers, "Range": "bytes=0-0"}
        # A download then meets the same fault, and retries or words it.
        with (
            suppress(httpx.HTTPError),
            self._request(),
            self.client.stream("GET", url, headers=ranged) as response,
        ):
            total = re.fullmatch(r"bytes 0-0/([0-9]+)", response.headers.get("Content-Range", ""))
            if total and response.is_success:
                response.read()  # So the connection can be used again.
                return int(total[1])
        return 0

    def learn(self, listed: Input, url: str, sha1: str) -> Input:
        """Download a file for which upstream gives only a SHA-1.

        Return `listed` with the file's size and sha256 filled in.
        """
        with self.store.scratch() as scratch:
            file = scratch / "download"
            self._download_with_retries(listed, url, file, lambda _: None)
            if (actual_sha1 := sha1_of(file)) != sha1:
                raise FailedError(
                    f"{listed.file} has the SHA-1 {actual_sha1}, and its list says {sha1}.",
                    where=without_credentials(url),
                    fix="The file was discarded. Check the mirror.",
                )
            return listed.model_copy(
                update={"size": _size_on_disk(file), "sha256": self.store.adopt(file)}
            )

    def save(self, url: str, file: Path, *, largest: int = 0) -> None:
        """Download a document that has no known hash, such as an index, to a new file."""
        wanted = Input(kind="url", name=file.name, file=file.name, size=largest, sha256="")
        self._download_with_retries(wanted, url, file, lambda _: None)

    def _download_with_retries(
        self,
        locked: Input,
        url: str,
        partial: Path,
        on_progress: Callable[[int], None],
        headers: Mapping[str, str] = {},
    ) -> None:
        import httpx

        furthest = 0

        def attempt() -> None:
            nonlocal furthest
            try:
                self._download_remainder(locked, url, partial, on_progress, headers)
            except httpx.HTTPError as error:
                failure = self._failure(error, locked, url)
                if isinstance(failure, TransientError):
                    no_connection = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                    failure.unreachable = no_connection and not furthest
                    failure.made_headway = _size_on_disk(partial) > furthest
                    furthest = max(furthest, _size_on_disk(partial))
                raise failure from None

        with_retries(attempt, RETRY_DELAYS, lambda _, seconds: self.cancelled.wait(seconds))

    def _failure(self, error: "httpx.HTTPError", locked: Input, url: str) -> MachineError:
        import httpx

        if isinstance(error, httpx.HTTPStatusError):
            status = error.response.status_code
            if status in (404, 410):
                return MissingDownloadError(locked, url)
            cause = f"the server answered {status}"
            temporary = status in TEMPORARY_STATUSES
        else:
            cause = without_credentials(str(error)) or type(error).__name__
            temporary = not isinstance(error, httpx.UnsupportedProtocol)
        kind = TransientError if temporary and not self.cancelled.is_set() else MachineError
        return kind(
            f"{locked.file} could not be downloaded: {cause}.",
            where=without_credentials(url),
            fix=DOWNLOAD_FIX,
        )

    def _download_remainder(
        self,
        locked: Input,
        url: str,
        partial: Path,
        on_progress: Callable[[int], None],
        headers: Mapping[str, str],
    ) -> None:
        import httpx

        offset = _size_on_disk(partial)
        headers = {**headers, "Range": f"bytes={offset}-"} if offset else headers
        with self._request(), self.client.stream("GET", url, headers=headers) as response:
            if offset and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            response.raise_for_status()
            # ModelScope sends the range that was asked for, but with the status 200.
            is_rest = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
            resumed = is_rest or response.status_code == httpx.codes.PARTIAL_CONTENT
            with partial.open("ab" if resumed else "wb") as file:
                for chunk in response.iter_raw():
                    file.write(chunk)
                    on_progress(file.tell())
                    if self.cancelled.is_set():
                        raise httpx.ReadError("cancelled")
                    if 0 < locked.size < file.tell():
                        return  # It is larger than the locked file, and might never end.


def sha1_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _size_on_disk(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
