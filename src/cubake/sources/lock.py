"""Keeps a stack's locks current, and answers which files each recipe is made from."""

from dataclasses import asdict, dataclass
from pathlib import Path

from cubake.errors import InputError, MachineError
from cubake.sources.debian import PackageSet
from cubake.sources.fetch import Fetcher
from cubake.sources.lockfile import (
    DEBIAN_LOCK,
    DebianLock,
    ImageLock,
    L,
    image_lock_path,
    lock_text,
    read_lock,
    write_lock,
)
from cubake.sources.requirements import BOARD, debian_sets_of, groups_of
from cubake.sources.resolve import Resolver, local_lists, satisfies
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.store import fingerprint
from cubake.terminal import err, warn


class StaleLockError(InputError):
    """A lock does not answer what the recipes ask for, and may not be resolved again."""


@dataclass(frozen=True)
class Pins:
    image: ImageLock
    debian: dict[PackageSet, tuple[Input, ...]]

    def of(self, recipe: str, machine: str = BOARD) -> tuple[Input, ...]:
        return self.image.inputs.get(recipe, {}).get(machine, ())

    def as_files(self) -> dict[str, str]:
        sets = DebianLock(sets={wanted.name: found for wanted, found in self.debian.items()})
        return {"lock.yaml": lock_text(self.image), "debian.lock.yaml": lock_text(sets)}

    def archive(self, recipe: str, source: Source) -> Input:
        """The file of an `sdist`, `conda`, `url` or `git` source."""
        return next(one for one in self.of(recipe) if satisfies(one, source))


def spec_hash(stack: Stack) -> str:
    def asked(source: Source) -> object:
        return source.model_dump(exclude={"runs_on", "subdir", "to"}, exclude_defaults=True)

    groups: list[object] = [
        (
            group.machine,
            asdict(group.platform),
            group.pins,
            [(name, list(map(asked, sources))) for name, sources in group.sources.items()],
        )
        for group in groups_of(stack)
    ]
    foreign = stack.base.recipe.image
    return fingerprint([*groups, foreign.reference] if foreign else groups)


class Locker:
    def __init__(
        self, catalog: Catalog, stack: Stack, fetcher: Fetcher, *, locked: bool = False
    ) -> None:
        self.catalog = catalog
        self.stack = stack
        self.fetcher = fetcher
        self.locked = locked
        self._may_resolve = not locked

    def existing_pins(self) -> Pins:
        """The locks' content, or a StaleLockError. It resolves and writes nothing."""
        reader = Locker(self.catalog, self.stack, self.fetcher, locked=self.locked)
        reader._may_resolve = False
        return reader.pins()

    def pins(self, *, update: bool = False) -> Pins:
        """The locks' content. What is absent or stale is locked first, unless that is forbidden."""
        image, sets = self._image_lock(update), self._debian_sets(update)
        for wanted, packages in sets.items():
            if not self.locked and (newer := self._newer_packages(wanted, packages)):
                warn(
                    f"Some locked packages of {wanted.name} have left Debian's archive, so newer "
                    "ones are used. `cubake lock --update` records them; --locked forbids this."
                )
                sets[wanted] = newer
        return Pins(image, sets)

    def replace_gone(self, gone: Input) -> bool:
        """Resolve each Debian set that had `gone` again, into the cache. False if no help."""
        if self.locked or gone.kind != "debian":
            return False
        helped = False
        for wanted, tracked in self._debian_sets(update=False).items():
            if gone in (self._newer_packages(wanted, tracked) or tracked):
                fresh = self.fetcher.archive.resolve(wanted)
                if gone in fresh:
                    return False
                write_lock(DebianLock(sets={wanted.name: fresh}), self._stand_in(tracked))
                helped = True
        return helped

    def _newer_packages(self, wanted: PackageSet, tracked: tuple[Input, ...]) -> tuple[Input, ...]:
        cached = _read_cached(DebianLock, self._stand_in(tracked))
        return cached.sets.get(wanted.name, ()) if cached else ()

    def _stand_in(self, tracked: tuple[Input, ...]) -> Path:
        name = fingerprint([package.sha256 for package in tracked])
        return self.fetcher.store.root / "apt" / f"instead-of-{name}.yaml"

    def _image_lock(self, update: bool) -> ImageLock:
        relative, store = image_lock_path(self.stack.image.name), self.fetcher.store
        path = None if update else self.catalog.find(relative)
        old = read_lock(ImageLock, path) if path else ImageLock(spec="")
        lists = local_lists(self.stack, store)
        if old.spec == (spec := spec_hash(self.stack)) and not lists:
            return old
        destination = self.catalog.project / relative
        if replaced := [
            one.name for one in (self.stack.base, *self.stack.layers) if one.replacement
        ]:
            # What is resolved round a local source holds for it alone, so it is not tracked.
            name = fingerprint(spec, old.model_dump(), replaced, lists)
            destination = store.root / "local-locks" / f"{name}.yaml"
            if not self.locked and (cached := _read_cached(ImageLock, destination)):
                return cached
        self._announce(relative, "does not match the recipes" if path else "is not there")
        lock = ImageLock(spec=spec, inputs=Resolver(self.stack, self.fetcher, old).inputs())
        write_lock(lock, destination)
        return lock

    def _debian_sets(self, update: bool) -> dict[PackageSet, tuple[Input, ...]]:
        known: dict[str, tuple[Input, ...]] = {}
        for root in reversed(self.catalog.roots):
            if (root / DEBIAN_LOCK).exists():
                known |= read_lock(DebianLock, root / DEBIAN_LOCK).sets
        sets = debian_sets_of(self.stack)
        if absent := [wanted for wanted in sets if update or wanted.name not in known]:
            self._announce(DEBIAN_LOCK, f"lacks the package set {absent[0].name}")
            fresh = {wanted.name: self.fetcher.archive.resolve(wanted) for wanted in absent}
            own = self.catalog.project / DEBIAN_LOCK
            with self.fetcher.store.lock("debian-lock", "writing the Debian lock"):
                kept = read_lock(DebianLock, own).sets if own.exists() else {}
                write_lock(DebianLock(sets=dict(sorted((kept | fresh).items()))), own)
            known |= fresh
        return {wanted: known[wanted.name] for wanted in sets}

    def _announce(self, relative: str, problem: str) -> None:
        fix = f"Run `cubake lock {self.stack.image.name}`"
        if not self._may_resolve:
            raise StaleLockError(
                f"The lock {problem}.", where=relative, fix=f"{fix}, and commit it."
            )
        if self.fetcher.offline:
            raise MachineError(f"The lock {problem}.", where=relative, fix=f"{fix} with a network.")
        err.print(f"Resolving what {relative} lacks")


def _read_cached(model: type[L], path: Path) -> L | None:
    """A lock that only the cache holds. A damaged one counts as absent, and is resolved again."""
    try:
        return read_lock(model, path) if path.exists() else None
    except InputError:
        return None
