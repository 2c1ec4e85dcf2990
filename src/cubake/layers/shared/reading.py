"""Reads an entry of a shared cache, checks it, and brings its content into the store."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from cubake.errors import FailedError
from cubake.layers.record import CacheOrigin
from cubake.layers.shared.entry import (
    CONTENT,
    DESCRIPTION,
    DESCRIPTION_SIGNATURE,
    CacheEntry,
    EntryName,
)
from cubake.layers.shared.place import CachePlace
from cubake.layers.shared.trust import PublicKey, signer_of
from cubake.store import Store


@dataclass(frozen=True)
class TrustedEntry:
    place: CachePlace
    name: EntryName
    entry: CacheEntry
    signer: PublicKey | None

    @property
    def origin(self) -> CacheOrigin:
        return CacheOrigin(
            kind=self.entry.kind,
            # A release must not hold a path of the machine that made it.
            place=self.place.name if self.place.is_remote else "folder",
            entry=str(self.name),
            signer=self.signer.sha256 if self.signer else "",
            made_from={str(name): sha256 for name, sha256 in self.entry.made_from.items()},
        )

    @property
    def is_whole(self) -> bool:
        return self.place.holds(self.name, CONTENT, self.entry.packed)

    def fetch(self, store: Store) -> str:
        """Gives the sha256 of the plain tar, which is then in the store and has been hashed."""
        from cubake.publish.release_download import unpacked

        tar = self.entry.tar
        if not store.discard_if_damaged(tar.sha256) and store.has(tar.sha256):
            return tar.sha256
        packed = self.place.download(self.name, CONTENT, self.entry.packed)
        try:
            return unpacked(store, packed, tar.sha256)
        except FailedError:
            raise FailedError(f"{CONTENT} is damaged: it has not the entry's hash.") from None


def read_entry(
    place: CachePlace, name: EntryName, keys: Sequence[PublicKey] | None, store: Store
) -> TrustedEntry:
    """Raises FailedError with the reason if it cannot be trusted. None needs no signature."""
    description = place.read(name, DESCRIPTION) or b""
    signature = place.read(name, DESCRIPTION_SIGNATURE)
    try:
        entry = CacheEntry.model_validate_json(description)
    except ValidationError:
        raise FailedError(f"Its {DESCRIPTION} is damaged or missing.") from None
    signer = None if keys is None else signer_of(description, signature, keys, store)
    # Anybody who may write there can give a well-signed entry the name of another key.
    if (entry.key, entry.variant) != (name.key, name.variant):
        raise FailedError("It was made for another key than its name says.")
    if EntryName.of(entry, description, signature or b"") != name:
        raise FailedError("It is damaged: it has not the hash that ends its name.")
    return TrustedEntry(place, name, entry, signer)
