"""Keeps an image's lock files up to date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError, MachineError
from cubake.lock.ancestors import ancestors_locks, is_in_project, remember_toolchains, shared_lock
from cubake.lock.base import lock_base, locked_image, opened_base
from cubake.lock.cures.known import KnownCures
from cubake.lock.cures.obstacle import require_none
from cubake.lock.in_checkouts import local_lists
from cubake.lock.locked import LockedInputs, locking_layers
from cubake.lock.lockfile import (
    DEBIAN_LOCK,
    DebianLock,
    ImageLock,
    LockT,
    base_facts_in,
    image_lock_path,
    read_lock,
    recall_lock,
    write_lock,
)
from cubake.lock.python.back_ends import back_ends_hold, with_back_ends
from cubake.lock.python.pure_wheels import with_tools_for
from cubake.lock.python.tiers import with_tiers
from cubake.lock.python.version import on_fitting_python
from cubake.lock.requirements import (
    BOARD,
    debian_sets_of,
    projects_hash,
    use_indexes_of,
)
from cubake.lock.resolve import Resolver
from cubake.lock.staleness import current_for, spec_hash, still_holds
from cubake.sources import Fetcher, PackageSet, missing_from
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.spec.stack_loader import on_base
from cubake.stage.buildkit import BuildKit
from cubake.stage.native_python import NativePython
from cubake.store import fingerprint
from cubake.terminal import err, warn


class StaleLockError(InputError):
    """A lock is missing or does not match the recipes, and updating it is not allowed."""


@dataclass(frozen=True)
class Locker:
    catalog: Catalog
    stack: Stack
    fetcher: Fetcher
    buildkit: BuildKit
    """It builds the sdists of Python packages that have no wheel."""
    locked: bool = False
    is_trial: bool = False
    """Then no lock is written."""
    _only_reads: bool = False
    _base: ImageLock | None = None
    """The lock's entries for a foreign base, once `on_its_base` has settled them."""

    @property
    def _may_resolve(self) -> bool:
        return not (self.locked or self._only_reads)

    def on_its_base(self, *, update: bool = False, used: Mapping[str, str] = {}) -> "Locker":
        """Gives the locker of the stack as a foreign base's facts shape it.

        Unless a lock has those facts, the base is pulled and read.
        """
        stack, catalog = self.stack, self.catalog
        if self._base or not stack.base.recipe.image:
            return self
        relative, archive = image_lock_path(stack.image.name), stack.base.replacement
        paths = [] if update else [catalog.find(relative), *ancestors_locks(catalog, stack)]
        locks = (read_lock(ImageLock, path) for path in paths if path)
        known = next((lock for lock in locks if locked_image(stack, lock.inputs)), None)
        image = locked_image(stack, known.inputs) if known else None
        base = ImageLock(spec="", inputs={stack.base.name: {BOARD: (image,)}} if image else {})
        if known and not known.base and self._needs_no_facts(known):
            pass  # An earlier cubake wrote that lock, and the image stays as it was.
        elif archive and not archive.exists():
            base = base.model_copy(update={"base": base_facts_in(used)})
        elif known and known.base and known.base.platform == stack.board.platform and not archive:
            base = base.model_copy(update={"base": known.base})
        else:
            if not archive:
                self._require_may_resolve(relative, f"does not have the base of {stack.image.name}")
            base = lock_base(stack, image, self.fetcher)
        return replace(self, stack=on_base(catalog, stack, base.base), _base=base)

    def _needs_no_facts(self, lock: ImageLock) -> bool:
        stack = on_base(self.catalog, self.stack, None)
        has_apt = any(layer.debian_packages for layer in stack.own)
        return lock.spec == spec_hash(stack) and not (has_apt or stack.brings_python)

    def existing(self, used: Mapping[str, str] | None = None) -> LockedInputs:
        """Return the locked inputs, or raise StaleLockError. Nothing is resolved or written.

        `used` are the lock files of a build. If that build took the project's own Debian packages,
        as with --locked, then no newer ones from the cache replace them here either.
        """
        reader = replace(self, locked=False, _only_reads=True).on_its_base(used=used or {})
        tracked = LockedInputs(reader._image_lock(False, {}), reader._debian_sets(False))
        return tracked if used and tracked.as_files() == used else reader.current()

    def current(self, *, update: bool = False) -> LockedInputs:
        """Return the locked inputs, first updating any missing or stale lock if that is allowed."""
        locker = self.on_its_base(update=update)
        sets = locker.debian_sets(update=update)
        return LockedInputs(locker._image_lock(update, sets), sets)

    def debian_sets(self, *, update: bool = False) -> dict[PackageSet, tuple[Input, ...]]:
        sets = self._debian_sets(update)
        for package_set, packages in sets.items():
            if not self.locked and (newer := self._newer_packages(package_set, packages)):
                warn(
                    f"Some locked packages of {package_set.name} have left Debian's archive, and "
                    "its snapshots did not give them, so newer ones are used. `cubake lock "
                    "--update` records them; `cubake build --locked` tries the snapshots again."
                )
                sets[package_set] = newer
        return sets

    def replace_gone(self, gone: Input) -> bool:
        """Find newer packages when neither Debian's mirror nor its snapshot archive gives `gone`.

        Each package set that contains it is resolved again. The result is kept in the cache, and
        the project's lock is not changed. Return whether it is worth trying the download again.
        """
        if self.locked or gone.kind != "debian":
            return False
        replaced = False
        for package_set, tracked in self._debian_sets(update=False).items():
            if gone in (self._newer_packages(package_set, tracked) or tracked):
                fresh = self.resolve_debian(package_set)
                if gone in fresh:
                    return False
                write_lock(
                    DebianLock(sets={package_set.name: fresh}), self._replacement_lock_path(tracked)
                )
                replaced = True
        return replaced

    def _newer_packages(
        self, package_set: PackageSet, tracked: tuple[Input, ...]
    ) -> tuple[Input, ...]:
        cached = _read_cached(DebianLock, self._replacement_lock_path(tracked))
        if not cached or not missing_from(self.fetcher.store, tracked):
            return ()  # Once the locked packages are here after all, they count again.
        return cached.sets.get(package_set.name, ())

    def _replacement_lock_path(self, tracked: tuple[Input, ...]) -> Path:
        name = fingerprint([package.sha256 for package in tracked])
        return self.fetcher.store.root / "apt" / f"instead-of-{name}.yaml"

    def _image_lock(self, update: bool, sets: dict[PackageSet, tuple[Input, ...]]) -> ImageLock:
        relative, store = image_lock_path(self.stack.image.name), self.fetcher.store
        shared = shared_lock(self.catalog, self.stack)
        if shared and is_in_project(self.catalog, shared):
            relative = image_lock_path(shared.parent.name)  # A lock that ships is never written.
        path = None if update else shared or self.catalog.find(relative)
        old = recall_lock(ImageLock, path, store) if path else ImageLock(spec="")
        lists = local_lists(self.stack, store)
        if old.spec == (spec := spec_hash(self.stack)) and not lists and self._still_holds(old):
            return old
        destination = self.catalog.project / relative
        if replaced := list(self.stack.replacements):
            # A lock resolved with --source is valid only for that local source, so it is kept in
            # the cache and not in the project.
            facts = self.stack.base.facts and self.stack.base.facts.model_dump()
            name = fingerprint(
                spec, facts, old.model_dump(), replaced, lists, projects_hash(self.stack)
            )
            destination = store.root / "local-locks" / f"{name}.yaml"
            cached = None if self.locked else _read_cached(ImageLock, destination)
            if cached and self._still_holds(cached):
                return cached
        elif self._may_resolve and not (path or update) and (copy := self._fitting_ancestor(spec)):
            self._write(copy, destination)
            return copy
        self._begin_resolving(relative, "does not match the recipes" if path else "is not there")
        start = old if update else self._over_ancestors(old)
        if self._base:
            start = start.model_copy(update=_entries(start, self._base))
        lock, python = on_fitting_python(
            self.catalog, self.stack, lambda stack: self._resolved(stack, sets, start)
        )
        if python.reason:
            err.print(f"Python {python.version}, because {python.reason}")
        lock = lock.model_copy(update={"python": python.version, "python_reason": python.reason})
        lock = current_for(self.stack, lock)
        if replaced or not shared or lock != read_lock(ImageLock, shared):
            self._write(lock, destination)
        return lock

    def _resolved(
        self, stack: Stack, sets: dict[PackageSet, tuple[Input, ...]], old: ImageLock
    ) -> ImageLock:
        use_indexes_of(stack, self.fetcher)
        old = with_tools_for(stack, self.fetcher, old)
        parts = [own.lock(stack, self.fetcher, old) for own in locking_layers(stack)]
        inputs = {name: files for part in parts for name, files in part.inputs.items()}
        python = NativePython.of(stack, sets, inputs, self.fetcher.store)
        lock = Resolver(stack, self.fetcher, old, self.buildkit, python).lock()
        lock = with_tiers(stack, with_back_ends(stack, lock, old, self.fetcher), old)
        # The files of models come last in a lock.
        for part in sorted(parts, key=lambda part: bool(part.models)):
            lock = lock.model_copy(update=_entries(lock, part))
        return lock

    def _write(self, lock: ImageLock | DebianLock, path: Path) -> None:
        if not self.is_trial:
            write_lock(lock, path)

    def _fitting_ancestor(self, spec: str) -> ImageLock | None:
        locks = (read_lock(ImageLock, path) for path in ancestors_locks(self.catalog, self.stack))
        return next((lock for lock in locks if lock.spec == spec and self._still_holds(lock)), None)

    def _over_ancestors(self, own: ImageLock) -> ImageLock:
        """Starts from the lock of the extended image, so that the two share its layers."""
        for path in ancestors_locks(self.catalog, self.stack):
            lock = read_lock(ImageLock, path)
            remember_toolchains(self.fetcher.workspace, self.stack, path, lock)
            own = own.model_copy(update=_entries(lock, own))
        return own

    def _still_holds(self, lock: ImageLock) -> bool:
        holds = still_holds(self.stack, lock, self.catalog.project, self.fetcher.store)
        return holds and back_ends_hold(self.stack, lock, self.fetcher)

    def _debian_sets(self, update: bool) -> dict[PackageSet, tuple[Input, ...]]:
        known: dict[str, tuple[Input, ...]] = {}
        for root in reversed(self.catalog.roots):
            if (root / DEBIAN_LOCK).exists():
                known |= recall_lock(DebianLock, root / DEBIAN_LOCK, self.fetcher.store).sets
        sets = debian_sets_of(self.stack)
        if absent := [
            package_set for package_set in sets if update or package_set.name not in known
        ]:
            self._begin_resolving(DEBIAN_LOCK, f"lacks the package set {absent[0].name}")
            fresh = {package_set.name: self.resolve_debian(package_set) for package_set in absent}
            project_lock = self.catalog.project / DEBIAN_LOCK
            with self.fetcher.store.lock("debian-lock", "writing the Debian lock"):
                kept = read_lock(DebianLock, project_lock).sets if project_lock.exists() else {}
                self._write(DebianLock(sets=dict(sorted((kept | fresh).items()))), project_lock)
            known |= fresh
        return {package_set: known[package_set.name] for package_set in sets}

    def resolve_debian(self, package_set: PackageSet) -> tuple[Input, ...]:
        state = None
        if self._base and package_set.base:
            with opened_base(self.stack, self._base.inputs, self.fetcher) as base:
                state = base.apt
        try:
            return self.fetcher.apt.resolve(package_set, state)
        except InputError as error:
            if error.where:
                raise
            require_none(list(KnownCures(self.stack, self.fetcher.workspace).for_apt()))
            names = (name for layer in reversed(self.stack.own) for name in layer.debian_packages)
            words = set(re.findall(r"[\w.+-]+", error.what.partition("\n")[2]))
            if name := next((name for name in names if name in words), None):
                raise InputError(error.what, where=name.where, fix="Correct the name.") from None
            raise

    def _begin_resolving(self, relative: str, problem: str) -> None:
        """Say that a lock is about to be resolved, or raise if that is forbidden or offline."""
        self._require_may_resolve(relative, problem)
        # A lone wheel has no project, and the path of its lock would mean nothing to the user.
        is_cached = self.catalog.project.is_relative_to(self.fetcher.store.root)
        err.print(f"Resolving what {'the lock' if is_cached else relative} lacks")

    def _require_may_resolve(self, relative: str, problem: str) -> None:
        fix = f"Run `cubake lock {self.stack.image.name}`"
        if not self._may_resolve:
            raise StaleLockError(
                f"The lock {problem}.", where=relative, fix=f"{fix}, and commit it."
            )
        if self.fetcher.offline:
            raise MachineError(f"The lock {problem}.", where=relative, fix=f"{fix} with a network.")


def _entries(older: ImageLock, newer: ImageLock) -> dict[str, object]:
    fields = ("inputs", "licenses", "models", "tiers")
    entries = {field: getattr(older, field) | getattr(newer, field) for field in fields}
    # What was known of a source goes with it, also where that was nothing.
    inherited = {name: known for name, known in older.builds.items() if name not in newer.inputs}
    return entries | {"builds": inherited | newer.builds}


def _read_cached(model: type[LockT], path: Path) -> LockT | None:
    """Read a lock that is kept in the cache. A damaged one counts as absent and is made again."""
    try:
        return read_lock(model, path) if path.exists() else None
    except InputError:
        return None
