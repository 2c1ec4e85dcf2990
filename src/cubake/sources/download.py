"""The one downloader: retries, resumes, and lets nothing with a wrong hash into the store."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path

import httpx

from cubake.errors import FailedError, MachineError
from cubake.spec.manifest import Input
from cubake.store import Store, sha256_of
from cubake.terminal import without_credentials

RETRY_DELAYS = (0.5, 1.0, 2.0, 4.0)
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}
WAYS_ROUND = (
    "Check the network. Or name a mirror in mirrors.yaml; or put the file in one of its "
    "`folders`; or build with --source RECIPE=PATH."
)


class GoneError(MachineError):
    """The server answered, and does not have the file."""

    def __init__(self, locked: Input, url: str) -> None:
        super().__init__(
            f"The server does not have {locked.file}.",
            where=without_credentials(url),
            fix="Run `cubake lock IMAGE --update`, or name a mirror that has it in mirrors.yaml.",
        )
        self.locked = locked


class Downloader:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.cancelled = threading.Event()
        self.client = httpx.Client(
            follow_redirects=True,
            timeout=httpx.Timeout(180, connect=5),
            headers={"Accept-Encoding": "identity"},
        )

    def close(self) -> None:
        """Downloads still running stop, and keep what they have."""
        self.cancelled.set()
        self.client.close()

    def download(self, locked: Input, url: str, on_progress: Callable[[int], None]) -> None:
        """`on_progress` gets the number of bytes that are on disk."""
        with self.store.lock(locked.sha256, f"downloading {locked.file}"):
            if self.store.has(locked.sha256):
                return
            partial = self.store.folder("partial") / locked.sha256
            # What a power cut left may be damaged, so a resumed file gets one clean try.
            for _ in range(2 if partial.exists() else 1):
                self._complete(locked, url, partial, on_progress)
                if (found := sha256_of(partial)) == locked.sha256:
                    self.store.adopt(partial, found)
                    return
                partial.unlink()
        raise FailedError(
            f"{locked.file} has the sha256 {found}, and {locked.sha256} was expected.",
            where=without_credentials(url),
            fix="The file was discarded. Check the mirror, and the hash in the recipe or lock.",
        )

    def learn(self, listed: Input, url: str, sha1: str) -> Input:
        """Download a file that upstream names by SHA-1 only, and add its size and sha256."""
        with self.store.scratch() as scratch:
            file = scratch / "download"
            self._complete(listed, url, file, lambda _: None)
            if (found := sha1_of(file)) != sha1:
                raise FailedError(
                    f"{listed.file} has the SHA-1 {found}, and its list says {sha1}.",
                    where=without_credentials(url),
                    fix="The file was discarded. Check the mirror.",
                )
            return listed.model_copy(update={"size": _size(file), "sha256": self.store.adopt(file)})

    def _complete(
        self, locked: Input, url: str, partial: Path, on_progress: Callable[[int], None]
    ) -> None:
        delays, furthest = list(RETRY_DELAYS), 0
        while True:
            try:
                return self._append(locked, url, partial, on_progress)
            except httpx.HTTPStatusError as error:
                status = error.response.status_code
                if status in (404, 410):
                    raise GoneError(locked, url) from None
                cause, retry = f"the server answered {status}", status in _WORTH_RETRYING
            except httpx.HTTPError as error:
                cause = without_credentials(str(error)) or type(error).__name__
                retry = not isinstance(error, httpx.UnsupportedProtocol)
                if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not furthest:
                    del delays[1:]  # A server that was never reached is reported within seconds.
            if (size := _size(partial)) > furthest:
                delays, furthest = list(RETRY_DELAYS), size
            if not (retry and delays) or self.cancelled.wait(delays.pop(0)):
                raise MachineError(
                    f"{locked.file} could not be downloaded: {cause}.",
                    where=without_credentials(url),
                    fix=WAYS_ROUND,
                )

    def _append(
        self, locked: Input, url: str, partial: Path, on_progress: Callable[[int], None]
    ) -> None:
        have = _size(partial)
        headers = {"Range": f"bytes={have}-"} if have else {}
        with self.client.stream("GET", url, headers=headers) as response:
            if have and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            response.raise_for_status()
            resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
            with partial.open("ab" if resumed else "wb") as file:
                for chunk in response.iter_raw():
                    file.write(chunk)
                    on_progress(file.tell())
                    if self.cancelled.is_set():
                        raise httpx.ReadError("cancelled")
                    if 0 < locked.size < file.tell():
                        return  # It cannot be the right file, and might never end.


def sha1_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
