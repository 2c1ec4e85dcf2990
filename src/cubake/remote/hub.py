"""Publishes a release to a git-based hub, in the steps that Hugging Face and ModelScope share.

Large files are uploaded first, and stay invisible. A single commit then adds the release, the index
and the card, and a tag comes last. So a run that is interrupted never shows half a release.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

import httpx

from cubake.errors import FailedError, InputError, MachineError
from cubake.publish.card import card_text
from cubake.publish.index import INDEX, HubIndex, IndexedFile, IndexEntry
from cubake.remote.download import Downloader
from cubake.remote.http import new_client
from cubake.remote.repository import Publication, PublishResult, Remote
from cubake.sources.fetch import transfer_bars
from cubake.spec.manifest import Input
from cubake.store import Store, fingerprint, write_whole
from cubake.terminal import err, warn, without_credentials
from cubake.text import counted, listed, printable

README, BESIDE_README = "README.md", "CUBAKE.md"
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


class Hub(Remote):
    branch: str
    how_to_log_in: str

    def __init__(self, name: str, store: Store) -> None:
        super().__init__(name, store)
        self._created = False
        self._has_read_state = False
        self._changed = False

    @property
    @abstractmethod
    def page(self) -> str:
        """The URL of the repository's web page."""

    @abstractmethod
    def state(self) -> HubState | None:
        """The repository's current state, or None if this user sees no such repository."""

    @abstractmethod
    def create(self, *, public: bool) -> None: ...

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

    def publish(self, parcel: Publication) -> PublishResult:
        self.require_token()
        entry, state = parcel.entry, self._state_or_create(parcel)
        release = [
            Upload(f"{entry.path}/{name}", parcel.folder / name, file.sha256, file.size)
            for name, file in entry.files.items()
        ]
        if missing := self._missing(state, entry, release):
            err.print(f"{self.name}: adding {counted(len(missing), 'file')}")
            self.stage(missing)
            # Look again: the upload may have taken hours, and ModelScope would accept a commit
            # that is based on an old revision.
            state = self._require_state()
        listing = self._index_and_card(state, parcel)
        changes = self._missing(state, entry, release)
        if changes := changes + [upload for upload in listing if not state.has(upload)]:
            self._changed = True
            self.commit(changes, f"Publish {entry.title}", state.revision)
            state = self._require_state()
        if wrong := [upload.path for upload in (*release, *listing) if not state.has(upload)]:
            raise FailedError(
                f"After the commit, the hub reports a wrong hash or none for {listed(wrong, 3)}.",
                where=self.name,
                fix=f"No tag was made. Delete {entry.path} on the hub, and publish again.",
            )
        if entry.tag not in state.tags:
            self._changed = True
            self.tag(entry.tag, state.revision)
            if entry.tag not in self._require_state().tags:
                raise FailedError(
                    f"The hub did not keep the tag {entry.tag}.", where=self.name, fix="Try again."
                )
        return PublishResult(self._changed, f"{self.page}, tag {entry.tag}")

    def index(self) -> HubIndex:
        return self._index(self._require_state())

    def fetch(self, entry: IndexEntry, files: Mapping[str, IndexedFile]) -> None:
        self.download(entry.path, files)

    def download(self, folder: str, files: Mapping[str, IndexedFile]) -> None:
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

    def _require_state(self) -> HubState:
        if state := self.state():
            return state
        raise InputError(
            "There is no such repository, or it is private.",
            where=self.name,
            fix=f"Check the name. {self.how_to_log_in}",
        )

    def _state_or_create(self, parcel: Publication) -> HubState:
        if not (state := self.state()):
            err.print(f"{self.name}: creating it, {'public' if parcel.public else 'private'}")
            self._created = True
            self.create(public=parcel.public)
            state = self._require_state()
        elif parcel.public and not self._created:
            warn(f"{self.name} exists, so --public leaves its visibility as it is.")
        if self._created and not self._has_read_state and README in state.files:
            # ModelScope puts a README into each new repository. Remember its hash, so that the card
            # may replace it, and never a README that somebody wrote.
            write_whole(self._stock_readme_hash, self._sha256(README, state))
        self._has_read_state = True
        return state

    @property
    def _stock_readme_hash(self) -> Path:
        return self.store.root / "placeholders" / fingerprint(self.page)

    def _missing(self, state: HubState, entry: IndexEntry, release: list[Upload]) -> list[Upload]:
        ours = {upload.path: upload for upload in release}
        for path in sorted(state.files):
            if path.startswith(f"{entry.path}/") and not (path in ours and state.has(ours[path])):
                raise self.taken(entry, printable(path))
        return [upload for upload in release if upload.path not in state.files]

    def _index_and_card(self, state: HubState, parcel: Publication) -> list[Upload]:
        """The new index, and the card unless that would overwrite somebody's own text."""
        index = self._index(state).including(parcel.entry)
        files = f"{self.page}/resolve/{quote(self.branch)}"
        text = card_text(parcel.catalog, index, self.name, without_credentials(files))
        replaceable = {index.card_sha256}
        if self._stock_readme_hash.exists():
            replaceable.add(self._stock_readme_hash.read_text(errors="replace"))
        free = (
            name
            for name in (README, BESIDE_README)
            if name not in state.files or self._sha256(name, state) in replaceable
        )
        if (name := next(free, "")) != README:
            instead = f"The card is {name}." if name else f"{BESIDE_README} was edited too."
            warn(f"{self.name}: {README} is not as cubake wrote it, so it is kept. {instead}")
        cards = [Upload.of(name, text.encode())] if name else []
        index = index.model_copy(update={"card_sha256": cards[0].sha256 if cards else ""})
        return [Upload.of(INDEX, index.as_bytes()), *cards]

    def _index(self, state: HubState) -> HubIndex:
        if INDEX not in state.files:
            return HubIndex()
        return HubIndex.parse(self.read(INDEX, state), self.name)

    def _sha256(self, path: str, state: HubState) -> str:
        return state.files[path].sha256 or hashlib.sha256(self.read(path, state)).hexdigest()

    def read(self, path: str, state: HubState) -> bytes:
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
