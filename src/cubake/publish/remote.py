"""What hubs and registries have in common, and the names by which users know them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.publish.index import Entry, Index, Listed
from cubake.spec.catalog import Catalog
from cubake.spec.image import DESTINATION_PATTERN
from cubake.store import Store


@dataclass(frozen=True)
class Parcel:
    """A verified release, ready to go."""

    folder: Path
    entry: Entry
    catalog: Catalog
    public: bool


@dataclass(frozen=True)
class Delivery:
    changed: bool
    address: str


class Remote(ABC):
    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self.repository = name.partition(":")[2]
        self.store = store

    @abstractmethod
    def publish(self, parcel: Parcel) -> Delivery:
        """Send what is missing. It may be cut short and called again at any point."""

    @abstractmethod
    def index(self) -> Index: ...

    @abstractmethod
    def fetch(self, entry: Entry, files: Mapping[str, Listed]) -> None:
        """Bring these files of a release into the store, under their hashes."""

    def secret(self) -> str:
        """The token, so that it can be kept out of messages."""
        return ""

    def taken(self, entry: Entry, what: str) -> FailedError:
        return FailedError(
            f"{entry.title} is published already, and {what} differs.",
            where=self.name,
            fix="A published version never changes, not even by being signed. Raise `version` in "
            "image.yaml, then build and release again.",
        )


def checked(name: str) -> str:
    if not re.fullmatch(DESTINATION_PATTERN, name):
        raise InputError(
            f"{name!r} is not a repository.",
            fix="Write hf:OWNER/NAME, modelscope:OWNER/NAME or oci:REGISTRY/NAME, "
            "the last in lower case and with no tag.",
        )
    return name
