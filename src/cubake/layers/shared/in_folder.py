"""Keeps a shared cache in a folder, which several machines may have mounted."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import FailedError
from cubake.layers.shared.entry import CACHE_FOLDER, EntryName
from cubake.layers.shared.place import CachePlace, require_small
from cubake.publish.index import IndexedFile
from cubake.store import sha256_of


class FolderPlace(CachePlace):
    is_remote = False

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        self._root = folder / CACHE_FOLDER

    def list_names(self) -> Iterable[str]:
        return [path.name for path in self._root.iterdir()] if self._root.exists() else ()

    def read(self, entry: EntryName, file: str) -> bytes | None:
        if not (path := self._root / str(entry) / file).is_file():
            return None
        require_small(file, path.stat().st_size)
        return path.read_bytes()

    def download(self, entry: EntryName, file: str, expected: IndexedFile) -> Path:
        path = self._root / str(entry) / file
        if not path.is_file() or path.stat().st_size != expected.size:
            raise FailedError(f"{file} is missing, or has the wrong size.")
        return path

    def holds(self, entry: EntryName, file: str, expected: IndexedFile) -> bool:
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
