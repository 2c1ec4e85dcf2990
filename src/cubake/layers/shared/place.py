"""Defines what a folder, a hub and a registry must do to hold a shared cache."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from cubake.errors import FailedError
from cubake.layers.shared.entry import LARGEST_DESCRIPTION, EntryName
from cubake.publish.index import IndexedFile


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
    def download(self, entry: EntryName, file: str, expected: IndexedFile) -> Path:
        """Gives a path on this machine. The caller checks what it unpacks from there."""

    @abstractmethod
    def holds(self, entry: EntryName, file: str, expected: IndexedFile) -> bool:
        """Whether the file is there and intact, as far as that shows without a download."""

    @abstractmethod
    def put(self, entry: EntryName, files: Mapping[str, Path], *, public: bool) -> None:
        """Adds an entry, whole or not at all. `public` is for a repository that it creates."""

    def remove_leftovers(self) -> None:  # noqa: B027 - A hub or a registry does that by itself.
        """Removes what a push that was killed has left."""


def require_small(file: str, size: int) -> None:
    if size > LARGEST_DESCRIPTION:
        raise FailedError(f"{file} is too large to be read.")
