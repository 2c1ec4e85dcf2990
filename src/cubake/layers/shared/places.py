"""Keeps the entries of a shared cache in a folder, on a hub or in a registry."""

import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import FailedError, InputError
from cubake.layers.shared.entry import CACHE_FOLDER, LARGEST_DESCRIPTION, EntryName
from cubake.remote.connect import connect
from cubake.remote.hub import Hub, HubState, Upload
from cubake.remote.registry import FILE_TYPE, Artifact, Blob, Registry
from cubake.remote.repository import RemoteFile
from cubake.store import Store, sha256_of

# What comes first in localhost/acme/cache, ghcr.io/acme, 10.0.0.1:5000/acme and me@server:cache.
_HOST = re.compile(r"localhost(?=/)|\w[\w-]*(\.[\w-]+)+(?=/)|[\w\[][^/\\]+:[^/\\]*")
_KINDS = "A cache is in a folder, hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REPO."
_TAG = f"{CACHE_FOLDER}-"
_CONFIG_TYPE = "application/vnd.cubake.cache-entry.v1+json"


class CachePlace(ABC):
    is_remote = True

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def entries(self) -> list[EntryName]:
        """Listed once. A place that does not exist yet has none."""
        return sorted(filter(None, map(EntryName.parse, self.list_names())))

    @abstractmethod
    def list_names(self) -> Iterable[str]: ...

    @abstractmethod
    def read(self, entry: EntryName, file: str) -> bytes | None:
        """Gives the content of a small file, or None if the entry lacks it."""

    @abstractmethod
    def download(self, entry: EntryName, file: str, expected: RemoteFile) -> Path:
        """Gives a path on this machine. The caller checks what it unpacks from there."""

    @abstractmethod
    def holds(self, entry: EntryName, file: str, expected: RemoteFile) -> bool:
        """Whether the file is there and intact, as far as that shows without a download."""

    @abstractmethod
    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        """Adds an entry, whole or not at all. `public` is for a repository that it creates."""

    def remove_leftovers(self) -> None:  # noqa: B027 - A hub or a registry does that by itself.
        """Removes what a push that was killed has left."""


def is_remote(name: str) -> bool:
    """A mistyped `hg:me/cache` must not become a folder, so every such prefix counts."""
    return bool(re.match(r"[A-Za-z][\w+.-]+:", name))


def open_place(name: str, relative_to: Path, store: Store) -> CachePlace:
    if not is_remote(name):
        folder = relative_to / Path(name).expanduser()
        if not name.strip() or (folder.exists() and not folder.is_dir()):
            raise InputError(f"{name!r} is not a folder.", fix=_KINDS)
        host = _HOST.match(name)
        if host and not (relative_to / host[0]).is_dir():
            raise InputError(
                f"{name!r} looks like an address, but would be taken for a folder.",
                fix=f"Write oci:{name} for a registry, or ./{name} for a folder. {_KINDS}",
            )
        return FolderPlace(folder)
    try:
        remote = connect(name, store)
    except InputError as error:
        error.fix += " Begin a folder's path with ./ if it holds a colon."
        raise
    return HubPlace(remote) if isinstance(remote, Hub) else RegistryPlace(remote)


class FolderPlace(CachePlace):
    """A folder that several machines may have mounted."""

    is_remote = False

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        self._root = folder / CACHE_FOLDER

    def list_names(self) -> Iterable[str]:
        return [path.name for path in self._root.iterdir()] if self._root.exists() else ()

    def read(self, entry: EntryName, file: str) -> bytes | None:
        path = self._root / str(entry) / file
        if not path.is_file():
            return None
        _require_small(file, path.stat().st_size)
        return path.read_bytes()

    def download(self, entry: EntryName, file: str, expected: RemoteFile) -> Path:
        path = self._root / str(entry) / file
        if not path.is_file() or path.stat().st_size != expected.size:
            raise FailedError(f"{file} is missing, or has the wrong size.")
        return path

    def holds(self, entry: EntryName, file: str, expected: RemoteFile) -> bool:
        path = self._root / str(entry) / file
        return path.is_file() and sha256_of(path) == expected.sha256

    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        folder = self._root / str(entry)
        with draft_in(self._root) as draft:
            for name, source in files.items():
                shutil.copyfile(source, draft / name)
            with suppress(OSError):
                draft.rename(folder)
            # The same entry is there already: another push has just added it, or it is damaged.
            for name in files if draft.exists() else ():
                (draft / name).replace(folder / name)

    def remove_leftovers(self) -> None:
        remove_dead_drafts(self._root)


class HubPlace(CachePlace):
    """An entry is a folder, added by one commit."""

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub.name)
        self._hub = hub

    @cached_property
    def _state(self) -> HubState:
        return self._hub.retrying(self._hub.state) or HubState("", {}, frozenset())

    def list_names(self) -> Iterable[str]:
        paths = (path.split("/") for path in self._state.files)
        return {parts[1] for parts in paths if len(parts) == 3 and parts[0] == CACHE_FOLDER}

    def read(self, entry: EntryName, file: str) -> bytes | None:
        path = f"{_folder(entry)}/{file}"
        if path not in self._state.files:
            return None
        _require_small(file, self._state.files[path].size)
        return self._hub.retrying(partial(self._hub.read, path, self._state))

    def download(self, entry: EntryName, file: str, expected: RemoteFile) -> Path:
        hub = self._hub
        hub.store.discard_if_damaged(expected.sha256)
        hub.retrying(partial(hub.download, _folder(entry), {file: expected}))
        return hub.store.blob(expected.sha256)

    def holds(self, entry: EntryName, file: str, expected: RemoteFile) -> bool:
        found = self._state.files.get(f"{_folder(entry)}/{file}")
        return bool(found and found.size == expected.size and found.sha256 in ("", expected.sha256))

    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        self._hub.require_token()
        uploads = [
            Upload(f"{_folder(entry)}/{name}", path, sha256_of(path), path.stat().st_size)
            for name, path in files.items()
        ]
        self._hub.retrying(partial(self._commit, entry, uploads, public=public))

    def _commit(self, entry: EntryName, uploads: list[Upload], *, public: bool) -> None:
        hub = self._hub
        state = hub.state() or self._create(public=public)
        if not all(map(state.has, uploads)):
            hub.stage(uploads)
            # With no parent, since another push's commit touches none of these files.
            hub.commit(uploads, f"Add the cache entry {entry}", "")
            state = hub.state() or state
        hub.require_committed(state, uploads, "Push again.")

    def _create(self, *, public: bool) -> HubState:
        try:
            self._hub.create(public=public)
        except Exception:
            if not self._hub.state():  # Or else another push was quicker.
                raise
        return HubState("", {}, frozenset())


class RegistryPlace(CachePlace):
    """An entry is an artifact under a tag of its own."""

    def __init__(self, registry: Registry) -> None:
        super().__init__(registry.name)
        self._registry, self._store = registry, registry.store
        self._files: dict[EntryName, dict[str, RemoteFile]] = {}

    def list_names(self) -> Iterable[str]:
        tags = self._registry.retrying(self._registry.tags)
        return [tag.removeprefix(_TAG) for tag in tags if tag.startswith(_TAG)]

    def read(self, entry: EntryName, file: str) -> bytes | None:
        files = self._files_of(entry)
        if file not in files:
            return None
        _require_small(file, files[file].size)
        # The signature is read next, and comes with the same call of skopeo.
        small = [
            name for name in files if ".json" in name and files[name].size <= LARGEST_DESCRIPTION
        ]
        self._pull(entry, small)
        return self._store.blob(files[file].sha256).read_bytes()

    def download(self, entry: EntryName, file: str, expected: RemoteFile) -> Path:
        if not self.holds(entry, file, expected):
            raise FailedError(f"{file} is missing, or has the wrong hash.")
        self._pull(entry, [file])
        return self._store.blob(expected.sha256)

    def holds(self, entry: EntryName, file: str, expected: RemoteFile) -> bool:
        return self._files_of(entry).get(file) == expected

    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        blobs = (Blob(FILE_TYPE, sha256_of(path), path, name) for name, path in files.items())
        with self._store.scratch() as scratch:
            artifact = Artifact(Blob.written(scratch, _CONFIG_TYPE, b"{}"), tuple(blobs))
            self._registry.retrying(partial(self._registry.push, artifact, f"{_TAG}{entry}"))

    def _files_of(self, entry: EntryName) -> dict[str, RemoteFile]:
        if entry not in self._files:
            listing = partial(self._registry.files, f"{_TAG}{entry}")
            self._files[entry] = self._registry.retrying(listing)
        return self._files[entry]

    def _pull(self, entry: EntryName, names: Iterable[str]) -> None:
        files = self._files_of(entry)
        wanted = {files[name].sha256: name for name in names}
        for sha256 in wanted:
            self._store.discard_if_damaged(sha256)
        every = [file.sha256 for file in files.values()]
        self._registry.retrying(partial(self._registry.pull, f"{_TAG}{entry}", wanted, every))


def _folder(entry: EntryName) -> str:
    return f"{CACHE_FOLDER}/{entry}"


def _require_small(file: str, size: int) -> None:
    if size > LARGEST_DESCRIPTION:
        raise FailedError(f"{file} is too large to be read.")
