"""Searches a project's shared caches for a key, and reports the entries that it cannot use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cubake.errors import CubakeError, FailedError, MachineError
from cubake.layers.shared.entry import EntryName
from cubake.layers.shared.places import CachePlace
from cubake.layers.shared.reading import PublicKey, TrustedEntry, read_entry
from cubake.store import Store
from cubake.terminal import err, warn
from cubake.text import printable


@dataclass
class CacheSearch:
    places: Sequence[CachePlace]
    keys: Sequence[PublicKey]
    store: Store
    _listings: dict[CachePlace, list[EntryName] | None] = field(default_factory=dict)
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
                self._listings[place], self._outage = None, MachineError(what, where=place.name)
        return self._listings[place] or []


def _reason(error: CubakeError | OSError) -> str:
    text = error.what if isinstance(error, CubakeError) else f"{error.strerror}."
    return printable(" ".join(text.split()))
