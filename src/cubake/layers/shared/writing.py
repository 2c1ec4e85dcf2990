"""Adds entries to a shared cache, unless it has them already."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from cubake.errors import FailedError
from cubake.files.compress import compressed
from cubake.layers.shared.entry import CONTENT, DESCRIPTION, CacheEntry, EntryName
from cubake.layers.shared.places import CachePlace
from cubake.layers.shared.reading import PublicKey, read_entry
from cubake.remote.repository import RemoteFile
from cubake.remote.signing import public_key_of, sign_file
from cubake.results import NOTICE_FILE
from cubake.store import Store, sha256_of


@dataclass(frozen=True)
class EntryDraft:
    """An entry without its content, which may be costly to make."""

    kind: Literal["layer", "compiler cache"]
    key: str
    variant: str
    layer_key: str
    recipe: str
    version: str
    made_from: Mapping[str, str]


@dataclass(frozen=True)
class CacheWriter:
    place: CachePlace
    store: Store
    key: str | None
    """A cosign private key."""
    public: bool = False

    @cached_property
    def signers(self) -> list[PublicKey] | None:
        return [PublicKey.parse(public_key_of(self.key).encode(), self.key)] if self.key else None

    def has(self, draft: EntryDraft, tar: str | None = None) -> bool:
        """Whether the place has it, whole and under our signature. `tar` is its sha256."""
        for name in self.place.entries:
            if (name.key, name.variant) == (draft.key, draft.variant):
                with suppress(FailedError):
                    entry = read_entry(self.place, name, self.signers, self.store).entry
                    is_same = entry.layer_key == draft.layer_key and tar in (None, entry.tar.sha256)
                    if is_same and self.place.holds(name, CONTENT, entry.packed):
                        return True
        return False

    def add(self, draft: EntryDraft, tar: str, notice: str) -> int:
        """Gives the size of the compressed content."""
        packed = compressed(self.store, tar)
        with self.store.scratch() as scratch:
            files = {
                CONTENT: packed,
                **{name: scratch / name for name in (NOTICE_FILE, DESCRIPTION)},
            }
            files[NOTICE_FILE].write_bytes(notice.encode())
            entry = CacheEntry(
                **vars(draft),
                tar=_described(self.store.blob(tar), tar),
                packed=_described(packed, packed.name),
                notice=_described(files[NOTICE_FILE], sha256_of(files[NOTICE_FILE])),
            )
            description, signature = f"{entry.model_dump_json(indent=1)}\n".encode(), b""
            files[DESCRIPTION].write_bytes(description)
            if self.key:
                bundle = sign_file(files[DESCRIPTION], self.key)
                files[bundle.name], signature = bundle, bundle.read_bytes()
            self.place.put(EntryName.of(entry, description, signature), files, public=self.public)
        return entry.packed.size


def _described(file: Path, sha256: str) -> RemoteFile:
    return RemoteFile(sha256=sha256, size=file.stat().st_size)
