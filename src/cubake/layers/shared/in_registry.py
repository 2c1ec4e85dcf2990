"""Keeps a shared cache in a repository of an OCI registry, an entry to a tag."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from cubake.errors import FailedError
from cubake.layers.shared.entry import CACHE_FOLDER, LARGEST_DESCRIPTION, EntryName
from cubake.layers.shared.place import CachePlace, require_small
from cubake.publish.index import IndexedFile
from cubake.remote.registry import Registry
from cubake.remote.retry import with_retries
from cubake.remote.skopeo import TITLE, Artifact, Blob, Skopeo
from cubake.store import sha256_of

_TAG = f"{CACHE_FOLDER}-"
_CONFIG_TYPE = "application/vnd.cubake.cache-entry.v1+json"


class RegistryPlace(CachePlace):
    def __init__(self, registry: Registry) -> None:
        super().__init__(registry.name)
        self._registry, self._store = registry, registry.store
        self._skopeo = Skopeo(registry.repository, registry.store)
        self._files: dict[EntryName, dict[str, IndexedFile]] = {}

    def list_names(self) -> Iterable[str]:
        tags = with_retries(self._registry, self._skopeo.tags)
        return [tag.removeprefix(_TAG) for tag in tags if tag.startswith(_TAG)]

    def read(self, entry: EntryName, file: str) -> bytes | None:
        files = self._files_of(entry)
        if file not in files:
            return None
        require_small(file, files[file].size)
        # The signature is read next, and comes with the same call of skopeo.
        small = [
            name for name in files if ".json" in name and files[name].size <= LARGEST_DESCRIPTION
        ]
        self._pull(entry, small)
        return self._store.blob(files[file].sha256).read_bytes()

    def download(self, entry: EntryName, file: str, expected: IndexedFile) -> Path:
        if not self.holds(entry, file, expected):
            raise FailedError(f"{file} is missing, or has the wrong hash.")
        self._pull(entry, [file])
        return self._store.blob(expected.sha256)

    def holds(self, entry: EntryName, file: str, expected: IndexedFile) -> bool:
        return self._files_of(entry).get(file) == expected

    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        blobs = (
            Blob("application/octet-stream", sha256_of(path), path, name)
            for name, path in files.items()
        )
        with self._store.scratch() as scratch:
            (config := scratch / "config").write_text("{}")
            artifact = Artifact(Blob(_CONFIG_TYPE, sha256_of(config), config), tuple(blobs))
            with_retries(self._registry, partial(self._skopeo.push, artifact, f"{_TAG}{entry}"))

    def _files_of(self, entry: EntryName) -> dict[str, IndexedFile]:
        if entry not in self._files:
            text = with_retries(self._registry, partial(self._skopeo.manifest, f"{_TAG}{entry}"))
            try:
                self._files[entry] = {
                    str(layer["annotations"][TITLE]): IndexedFile(
                        sha256=layer["digest"].removeprefix("sha256:"), size=layer["size"]
                    )
                    for layer in json.loads(text or b"")["layers"]
                }
            except (ValueError, LookupError, TypeError, AttributeError):
                raise FailedError("Its manifest is missing, or is not cubake's.") from None
        return self._files[entry]

    def _pull(self, entry: EntryName, names: Iterable[str]) -> None:
        files, store = self._files_of(entry), self._store
        wanted = {
            sha256: name
            for name in names
            if store.discard_if_damaged(sha256 := files[name].sha256) or not store.has(sha256)
        }
        if wanted:
            every = [file.sha256 for file in files.values()]
            with_retries(
                self._registry, partial(self._skopeo.pull, f"{_TAG}{entry}", wanted, every)
            )
