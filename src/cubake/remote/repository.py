"""Defines the interface that hubs and registries share, and validates a repository's name."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.publish.index import HubIndex, IndexedFile, IndexEntry
from cubake.spec.catalog import Catalog
from cubake.spec.image import DESTINATION_PATTERN
from cubake.store import Store


@dataclass(frozen=True)
class Publication:
    """A verified release, with what is needed to publish it."""

    folder: Path
    entry: IndexEntry
    catalog: Catalog
    public: bool


@dataclass(frozen=True)
class PublishResult:
    """Whether publishing changed the repository, and where the release is now."""

    changed: bool
    address: str


class Remote(ABC):
    """A repository on a hub or in a registry."""

    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.repository = name.partition(":")[2]
        self.store = store

    @abstractmethod
    def publish(self, parcel: Publication) -> PublishResult:
        """Upload what the repository lacks. It is safe to interrupt this and call it again."""

    @abstractmethod
    def index(self) -> HubIndex: ...

    @abstractmethod
    def fetch(self, entry: IndexEntry, files: Mapping[str, IndexedFile]) -> None:
        """Download these files of a release into the store."""

    def secret(self) -> str:
        """The token, so that it can be kept out of messages."""
        return ""

    def taken(self, entry: IndexEntry, what: str) -> FailedError:
        """The error for a version that is already published with other content."""
        return FailedError(
            f"{entry.title} is published already, and {what} differs.",
            where=self.name,
            fix="A published version never changes, not even by being signed. Raise `version` in "
            "image.yaml, then build and release again.",
        )


def valid_repository(name: str) -> str:
    """Return `name` if it is a valid repository name, and raise an error otherwise."""
    if not re.fullmatch(DESTINATION_PATTERN, name):
        raise InputError(
            f"{name!r} is not a repository.",
            fix="Write hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME, "
            "the last in lower case and with no tag.",
        )
    return name
