"""Finds entries of shared caches, checks their signers, and brings their content here."""

import base64
import binascii
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from cubake.errors import CubakeError, FailedError, InputError, MachineError
from cubake.files.compress import decompressed
from cubake.inventory.cache import stored_layer
from cubake.layers.record import CacheOrigin
from cubake.layers.shared.entry import (
    CONTENT,
    DESCRIPTION,
    DESCRIPTION_SIGNATURE,
    CacheEntry,
    EntryName,
)
from cubake.layers.shared.places import CachePlace
from cubake.remote.signing import signature_of, verify_file
from cubake.store import Store, sha256_of
from cubake.terminal import err, warn
from cubake.text import listed, printable

_FILES_SHOWN = 8
_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----(.+?)-----END PUBLIC KEY-----", re.DOTALL)


@dataclass(frozen=True)
class PublicKey:
    der: bytes

    @classmethod
    def parse(cls, text: bytes, where: str) -> "PublicKey":
        # Without its NUL bytes, UTF-16 as PowerShell writes it reads like ASCII.
        found = _PEM.search(text.replace(b"\0", b""))
        try:
            der = base64.b64decode(found[1]) if found else b""
        except binascii.Error:
            der = b""
        if not der:
            raise InputError(
                "This is not a public key.",
                where=where,
                fix="Name the cosign.pub that `cosign generate-key-pair` wrote.",
            )
        return cls(der)

    @classmethod
    def read(cls, file: Path) -> "PublicKey":
        if not file.is_file():
            raise InputError(
                "There is no such key.", where=str(file), fix="Correct `layer_cache.trusted_keys`."
            )
        return cls.parse(file.read_bytes(), str(file))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.der).hexdigest()

    @property
    def pem(self) -> bytes:
        body = base64.encodebytes(self.der)
        return b"-----BEGIN PUBLIC KEY-----\n%b-----END PUBLIC KEY-----\n" % body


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

    def fetch(self, store: Store) -> str:
        """Gives the sha256 of the plain tar, which is then in the store and has been hashed."""
        tar = self.entry.tar
        if store.has_intact(tar.sha256):
            return tar.sha256
        packed = self.place.download(self.name, CONTENT, self.entry.packed)
        if not decompressed(store, packed, tar.sha256):
            raise FailedError(f"{CONTENT} is damaged: it has not the entry's hash.")
        return tar.sha256

    def difference_from(self, ours: str, store: Store) -> str:
        """How the content differs from the stored layer `ours`. Empty if it is the same."""
        try:
            packed = self.place.download(self.name, CONTENT, self.entry.packed)
            if sha256_of(packed) != self.entry.packed.sha256:
                return f"{CONTENT} is damaged."
            if self.entry.tar.sha256 == ours:
                return ""
            theirs = self.fetch(store)
        except FailedError as error:
            return error.what
        here, there = (
            {file.path: file for file in stored_layer(store, layer).entries}
            for layer in (ours, theirs)
        )
        paths = sorted(path for path in {*here, *there} if here.get(path) != there.get(path))
        return f"It differs in {listed(paths, _FILES_SHOWN) or 'the headers of its tar'}."


@dataclass
class CacheSearch:
    places: Sequence[CachePlace]
    keys: Sequence[PublicKey]
    store: Store
    _listings: dict[CachePlace, list[EntryName]] = field(default_factory=dict)
    _trusted: dict[tuple[CachePlace, EntryName], TrustedEntry | None] = field(default_factory=dict)
    _faults: dict[str, CubakeError] = field(default_factory=dict)
    _outage: CubakeError | None = None

    def entries(self, key: str, variant: str, title: str) -> Iterator[TrustedEntry]:
        """Yields the usable entries, place by place, and in each those of `variant` first."""
        for place in self.places:
            names = [name for name in self._listing(place) if name.key == key]
            for name in sorted(names, key=lambda name: name.variant != variant):
                if (place, name) not in self._trusted:
                    try:
                        keys = self.keys if place.is_remote else None
                        self._trusted[place, name] = read_entry(place, name, keys, self.store)
                    except (CubakeError, OSError) as error:
                        self.reject(place, name, title, error)
                if found := self._trusted[place, name]:
                    yield found

    def reject(
        self, place: CachePlace, name: EntryName, title: str, error: CubakeError | OSError
    ) -> None:
        self._trusted[place, name] = None
        what = f"The entry for {title} is not used. {_reason(error)}"
        warn(f"{place.name}: {what} Its name is {name}.")
        kind = MachineError if isinstance(error, MachineError | OSError) else FailedError
        self._faults[name.key] = kind(what, where=place.name)

    def fault(self, key: str) -> CubakeError | None:
        """Why the search for this key may have missed something."""
        return self._faults.get(key) or self._outage

    def _listing(self, place: CachePlace) -> list[EntryName]:
        if place not in self._listings:
            try:
                self._listings[place] = place.entries
                if not place.entries:
                    err.print(f"{place.name} has no entries, is private, or does not exist yet.")
            except (CubakeError, OSError) as error:
                what = f"The cache cannot be read. {_reason(error)}"
                warn(f"{place.name}: {what}")
                self._listings[place], self._outage = [], MachineError(what, where=place.name)
        return self._listings[place]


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
    signer = None if keys is None else _signer_of(description, signature, keys, store)
    # Anybody who may write there can give a well-signed entry the name of another key.
    if (entry.key, entry.variant) != (name.key, name.variant):
        raise FailedError("It was made for another key than its name says.")
    if EntryName.of(entry, description, signature or b"") != name:
        raise FailedError("It is damaged: it has not the hash that ends its name.")
    return TrustedEntry(place, name, entry, signer)


def _signer_of(
    description: bytes, signature: bytes | None, keys: Sequence[PublicKey], store: Store
) -> PublicKey:
    """Raises FailedError unless one of the keys has signed exactly these bytes."""
    if not signature:
        raise FailedError("It is unsigned.")
    with store.scratch() as scratch:
        file, key_file = scratch / DESCRIPTION, scratch / "key.pub"
        file.write_bytes(description)
        signature_of(file).write_bytes(signature)
        for key in keys:
            key_file.write_bytes(key.pem)
            if not verify_file(file, str(key_file)).code:
                return key
    raise FailedError("No trusted key has signed it, or it has changed since.")


def _reason(error: CubakeError | OSError) -> str:
    text = error.what if isinstance(error, CubakeError) else f"{error.strerror}."
    return printable(" ".join(text.split()))
