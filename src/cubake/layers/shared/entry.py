"""Defines an entry of a shared cache, and its name.

An entry is a few files under one name, which ends in a hash of its description and signature. So no
push replaces another's entry, and there is no index for two pushes to fight over.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from cubake.remote.repository import RemoteFile
from cubake.spec.manifest import Record
from cubake.spec.reading.model import Sha256

CACHE_FOLDER = "cubake-cache-1"
"""The folder that holds the entries, or the start of their tags. It ends in the format's number."""
DESCRIPTION = "entry.json"
DESCRIPTION_SIGNATURE = f"{DESCRIPTION}.sigstore.json"
CONTENT = "content.tar.gz"
LARGEST_DESCRIPTION = 1 << 20
ANY_BUILDER = "any"

_NAME = re.compile(r"([0-9a-f]{64})-([0-9a-z_]{1,16})-([0-9a-f]{16})")


class CacheEntry(Record):
    """What entry.json says. The signature covers all of it, and through it the other files."""

    format: Literal[1] = 1
    kind: Literal["layer", "compiler cache"]
    key: Sha256
    variant: str
    """Tells apart the contents that one key may have: the builder's CPU for a layer, and a hash of
    the sources and settings for a compiler cache."""
    layer_key: Sha256
    """The key of the layer whose build made it."""
    recipe: str
    version: str
    tar: RemoteFile
    packed: RemoteFile
    """content.tar.gz, which unpacks to `tar`."""
    notice: RemoteFile
    made_from: dict[Literal["source.tar", "patches.tar"], Sha256] = {}
    """What a release ships as the layer's source. The entry does not hold these files."""


@dataclass(frozen=True, order=True)
class EntryName:
    key: str
    variant: str
    suffix: str

    @classmethod
    def of(cls, entry: CacheEntry, description: bytes, signature: bytes) -> "EntryName":
        return cls(
            entry.key, entry.variant, hashlib.sha256(description + signature).hexdigest()[:16]
        )

    @classmethod
    def parse(cls, text: str) -> "EntryName | None":
        return cls(*found.groups()) if (found := _NAME.fullmatch(text)) else None

    def __str__(self) -> str:
        return f"{self.key}-{self.variant}-{self.suffix}"
