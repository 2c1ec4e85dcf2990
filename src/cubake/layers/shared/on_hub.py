"""Keeps a shared cache in a repository of Hugging Face or ModelScope, an entry to a commit."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path

from cubake.errors import FailedError
from cubake.layers.shared.entry import CACHE_FOLDER, EntryName
from cubake.layers.shared.place import CachePlace, require_small
from cubake.publish.index import IndexedFile
from cubake.remote.hub import Hub, HubState, Upload
from cubake.remote.retry import with_retries
from cubake.store import sha256_of
from cubake.terminal import err
from cubake.text import listed


class HubPlace(CachePlace):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub.name)
        self._hub = hub

    @cached_property
    def _state(self) -> HubState:
        return with_retries(self._hub, self._hub.state) or HubState("", {}, frozenset())

    def list_names(self) -> Iterable[str]:
        paths = (path.split("/") for path in self._state.files)
        return {parts[1] for parts in paths if len(parts) == 3 and parts[0] == CACHE_FOLDER}

    def read(self, entry: EntryName, file: str) -> bytes | None:
        if not (found := self._state.files.get(path := f"{_folder(entry)}/{file}")):
            return None
        require_small(file, found.size)
        return with_retries(self._hub, partial(self._hub.read, path, self._state))

    def download(self, entry: EntryName, file: str, expected: IndexedFile) -> Path:
        hub = self._hub
        hub.store.discard_if_damaged(expected.sha256)
        with_retries(hub, partial(hub.download, _folder(entry), {file: expected}))
        return hub.store.blob(expected.sha256)

    def holds(self, entry: EntryName, file: str, expected: IndexedFile) -> bool:
        found = self._state.files.get(f"{_folder(entry)}/{file}")
        return bool(found and found.size == expected.size and found.sha256 in ("", expected.sha256))

    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        self._hub.require_token()
        uploads = [
            Upload(f"{_folder(entry)}/{name}", path, sha256_of(path), path.stat().st_size)
            for name, path in files.items()
        ]
        with_retries(self._hub, partial(self._commit, entry, uploads, public=public))

    def _commit(self, entry: EntryName, uploads: list[Upload], *, public: bool) -> None:
        hub = self._hub
        state = hub.state() or self._create(public=public)
        if not all(map(state.has, uploads)):
            hub.stage(uploads)
            # With no parent, since another push's commit touches none of these files.
            hub.commit(uploads, f"Add the cache entry {entry}", "")
            state = hub.state() or state
        if wrong := [upload.path for upload in uploads if not state.has(upload)]:
            raise FailedError(
                f"After the commit, the hub reports a wrong hash or none for {listed(wrong, 3)}.",
                where=self.name,
                fix="Push again.",
            )

    def _create(self, *, public: bool) -> HubState:
        err.print(f"{self.name}: creating it, {'public' if public else 'private'}")
        try:
            self._hub.create(public=public)
        except Exception:
            if not self._hub.state():  # Or else another push was quicker.
                raise
        return HubState("", {}, frozenset())


def _folder(entry: EntryName) -> str:
    return f"{CACHE_FOLDER}/{entry}"
