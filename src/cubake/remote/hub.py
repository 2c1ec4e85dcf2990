"""Defines what Hugging Face and ModelScope share: files that are staged, committed and tagged."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cubake.errors import FailedError, InputError, MachineError
from cubake.progress import transfer_bars
from cubake.remote.download import Downloader
from cubake.remote.repository import RemoteFile, Repository
from cubake.spec.manifest import Input
from cubake.terminal import err
from cubake.text import listed

_LARGEST_TEXT = 32 << 20


@dataclass(frozen=True)
class Upload:
    """A file to send, and its path in the repository."""

    path: str
    source: Path | bytes
    sha256: str
    size: int

    @classmethod
    def of(cls, path: str, content: bytes) -> "Upload":
        return cls(path, content, hashlib.sha256(content).hexdigest(), len(content))

    def read(self) -> bytes:
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()


@dataclass(frozen=True)
class HubFile:
    """A file on the hub, identified by its sha256 or else by git's blob ID."""

    size: int
    sha256: str = ""
    git_id: str = ""

    def is_same(self, upload: Upload) -> bool:
        if self.size != upload.size:
            return False
        if not self.git_id:
            return self.sha256 == upload.sha256
        kind = "sha256" if len(self.git_id) == 64 else "sha1"
        blob = b"blob %d\0%b" % (upload.size, upload.read())
        return self.git_id == hashlib.new(kind, blob).hexdigest()


@dataclass(frozen=True)
class HubState:
    """The files and tags of a repository at one revision."""

    revision: str
    files: Mapping[str, HubFile]
    tags: frozenset[str]

    def has(self, upload: Upload) -> bool:
        return upload.path in self.files and self.files[upload.path].is_same(upload)


class Hub(Repository, ABC):
    branch: str
    how_to_log_in: str

    @property
    @abstractmethod
    def page(self) -> str:
        """The URL of the repository's web page."""

    @abstractmethod
    def state(self) -> HubState | None:
        """The repository's current state, or None if this user sees no such repository."""

    @abstractmethod
    def _create(self, *, public: bool) -> None: ...

    @abstractmethod
    def stage(self, uploads: Sequence[Upload]) -> None:
        """Upload the large files that the hub lacks. They stay invisible until the commit."""

    @abstractmethod
    def commit(self, uploads: Sequence[Upload], message: str, parent: str) -> None: ...

    @abstractmethod
    def tag(self, name: str, revision: str) -> None: ...

    @abstractmethod
    def url(self, path: str, revision: str) -> str: ...

    def headers(self) -> dict[str, str]:
        """The headers that log in. httpx drops them on a redirect to another host."""
        return {"Authorization": f"Bearer {self.secret()}"} if self.secret() else {}

    def require_token(self) -> None:
        if not self.secret():
            raise MachineError(
                "There is no token, and publishing needs one.",
                where=self.name,
                fix=self.how_to_log_in,
            )

    def require_state(self) -> HubState:
        if state := self.state():
            return state
        raise InputError(
            "There is no such repository, or it is private.",
            where=self.name,
            fix=f"Check the name. {self.how_to_log_in}",
        )

    def require_committed(self, state: HubState, uploads: Iterable[Upload], fix: str) -> None:
        if wrong := [upload.path for upload in uploads if not state.has(upload)]:
            raise FailedError(
                f"After the commit, the hub reports a wrong hash or none for {listed(wrong, 3)}.",
                where=self.name,
                fix=fix,
            )

    def create(self, *, public: bool) -> None:
        err.print(f"{self.name}: creating it, {'public' if public else 'private'}")
        self._create(public=public)

    def download(self, folder: str, files: Mapping[str, RemoteFile]) -> None:
        with transfer_bars() as bars, closing(Downloader(self.store)) as downloader:
            downloader.client.headers.update(self.headers())
            for name, file in files.items():
                wanted = Input(kind="url", name=name, file=name, size=file.size, sha256=file.sha256)
                url = self.url(f"{folder}/{name}", self.branch)
                bar = bars.add_task(name[:24], total=file.size)
                try:
                    downloader.download(
                        wanted, url, partial(lambda bar, n: bars.update(bar, completed=n), bar)
                    )
                except (FailedError, MachineError) as error:
                    error.where = self.name
                    error.fix = "Check the network and any mirror. The next pull resumes from here."
                    raise
                bars.remove_task(bar)

    def read(self, path: str, state: HubState) -> bytes:
        import httpx

        from cubake.remote.http import new_client

        url, content = self.url(path, state.revision), bytearray()
        with (
            new_client(httpx.Timeout(60), self.headers()) as client,
            client.stream("GET", url) as response,
        ):
            response.raise_for_status()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _LARGEST_TEXT:
                    raise InputError(
                        f"{path} is too large to be read.",
                        where=self.name,
                        fix="Check the name of the repository.",
                    )
        return bytes(content)
