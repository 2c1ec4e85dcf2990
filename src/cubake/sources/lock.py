"""Keeps a stack's locks current, and answers which files each recipe is made from."""

from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cubake.errors import InputError, MachineError
from cubake.sources.debian import PackageSet
from cubake.sources.fetch import Fetcher
from cubake.sources.lockfile import (
    DEBIAN_LOCK,
    DebianLock,
    ImageLock,
    image_lock_path,
    read_lock,
    write_lock,
)
from cubake.sources.wanted import BOARD, Group, debian_sets_of, groups_of
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.recipe import Source
from cubake.spec.stack import Stack
from cubake.store import fingerprint
from cubake.terminal import err, warn


@dataclass(frozen=True)
class Pins:
    image: ImageLock
    debian: dict[PackageSet, tuple[Input, ...]]

    def of(self, recipe: str, machine: str = BOARD) -> tuple[Input, ...]:
        return self.image.inputs.get(recipe, {}).get(machine, ())

    def archive(self, recipe: str, source: Source) -> Input:
        """The file of an `sdist` or `url` source."""
        return next(one for one in self.of(recipe) if _answers(one, source))


def spec_hash(stack: Stack) -> str:
    asked = {"pypi", "sdist", "url", "sha256", "omit"}
    return fingerprint(
        [
            (
                group.machine,
                asdict(group.platform),
                group.pins,
                [
                    (name, [one.model_dump(include=asked, exclude_defaults=True) for one in some])
                    for name, some in group.sources.items()
                ],
            )
            for group in groups_of(stack)
        ]
    )


class Locker:
    def __init__(
        self, catalog: Catalog, stack: Stack, fetcher: Fetcher, *, locked: bool = False
    ) -> None:
        self.catalog = catalog
        self.stack = stack
        self.fetcher = fetcher
        self.locked = locked

    def pins(self, *, update: bool = False) -> Pins:
        """The locks' content. What is absent or stale is locked first, unless that is forbidden."""
        image, sets = self._image_lock(update), self._debian_sets(update)
        for wanted, packages in sets.items():
            if not self.locked and (stand_in := self._stand_in(packages)).exists():
                warn(
                    f"Some locked packages of {wanted.name} have left Debian's archive, so newer "
                    "ones are used. `cubake lock --update` records them; --locked forbids this."
                )
                sets[wanted] = read_lock(DebianLock, stand_in).sets[wanted.name]
        return Pins(image, sets)

    def replace_gone(self, gone: Input) -> bool:
        """Resolve each Debian set that had `gone` again, into the cache. False if no help."""
        if self.locked or gone.kind != "debian":
            return False
        helped = False
        for wanted, tracked in self._debian_sets(update=False).items():
            stand_in = self._stand_in(tracked)
            used = read_lock(DebianLock, stand_in).sets[wanted.name] if stand_in.exists() else ()
            if gone in (used or tracked):
                fresh = self.fetcher.archive.resolve(wanted)
                if gone in fresh:
                    return False
                write_lock(DebianLock(sets={wanted.name: fresh}), stand_in)
                helped = True
        return helped

    def _stand_in(self, tracked: tuple[Input, ...]) -> Path:
        name = fingerprint([package.sha256 for package in tracked])
        return self.fetcher.store.root / "apt" / f"instead-of-{name}.yaml"

    def _image_lock(self, update: bool) -> ImageLock:
        relative = image_lock_path(self.stack.image.name)
        path = None if update else self.catalog.find(relative)
        old = read_lock(ImageLock, path) if path else ImageLock(spec="")
        if old.spec == (spec := spec_hash(self.stack)):
            return old
        self._announce(relative, "does not match the recipes" if path else "is not there")
        inputs: dict[str, dict[str, tuple[Input, ...]]] = {}
        for group in groups_of(self.stack):
            for recipe, files in self._resolve(group, old).items():
                inputs.setdefault(recipe, {})[group.machine] = tuple(map(self._sized, files))
        lock = ImageLock(spec=spec, inputs=inputs)
        write_lock(lock, self.catalog.project / relative)
        return lock

    def _resolve(self, group: Group, old: ImageLock) -> dict[str, list[Input]]:
        index = self.fetcher.index
        before = [one for name in group.sources for one in Pins(old, {}).of(name, group.machine)]
        wanted = [one.pypi for some in group.sources.values() for one in some if one.pypi]
        preferred = [one for one in before if one.kind == "wheel"]
        pins = index.versions([*wanted, *group.pins], group.platform, preferred) if wanted else []
        owned: set[str] = set()
        resolved: dict[str, list[Input]] = {name: [] for name in group.sources}
        for recipe, sources in group.sources.items():
            for source in sources:
                if source.pypi:
                    unwanted = owned | set(map(canonicalize_name, source.omit))
                    wheels = index.wheels([source.pypi], group.platform, pins)
                    resolved[recipe] += [wheel for wheel in wheels if wheel.name not in unwanted]
                    owned |= {one.name for one in resolved[recipe] if one.kind == "wheel"}
                else:
                    kept = next((one for one in before if _answers(one, source)), None)
                    resolved[recipe].append(kept or self._archive(source))
        return resolved

    def _archive(self, source: Source) -> Input:
        if source.sdist:
            return self.fetcher.index.sdist(source.sdist)
        assert source.url and source.sha256
        file = unquote(urlsplit(source.url).path).rpartition("/")[2]
        return Input(kind="url", name=file, file=file, size=0, sha256=source.sha256, url=source.url)

    def _sized(self, found: Input) -> Input:
        """A URL has no size until it is downloaded, and some indexes give none."""
        if found.size:
            return found
        self.fetcher.fetch([found])
        size = self.fetcher.store.blob(found.sha256).stat().st_size
        return found.model_copy(update={"size": size})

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
        if self.locked:
            raise InputError(f"The lock {problem}.", where=relative, fix=f"{fix}, and commit it.")
        if self.fetcher.offline:
            raise MachineError(f"The lock {problem}.", where=relative, fix=f"{fix} with a network.")
        err.print(f"Locking {relative}")


def _answers(locked: Input, source: Source) -> bool:
    if not source.sdist:
        return (locked.url, locked.sha256) == (source.url, source.sha256)
    wanted = Requirement(source.sdist)
    same_name = (locked.kind, locked.name) == ("sdist", canonicalize_name(wanted.name))
    return same_name and wanted.specifier.contains(locked.version, prereleases=True)
