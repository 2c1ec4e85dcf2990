"""Finds the source packages behind an image's Debian packages."""

import functools
from collections.abc import Collection, Iterable

from cubake.errors import CubakeError, FailedError, MachineError
from cubake.sources.debian.apt_root import plain_address
from cubake.sources.debian.packages import Apt, SourcePackage, SourcePackages, archive, usable
from cubake.spec.bases import AptRepository
from cubake.spec.manifest import Input


class DebianSources:
    """Finds the files of source packages in signed lists: the mirror's, or else past ones."""

    def __init__(
        self,
        apt: Apt,
        suite: str,
        wanted: Collection[SourcePackage],
        listed: Iterable[AptRepository] = (),
    ) -> None:
        """`wanted` has the name and version of all that will be asked for, as lists are large.

        `suite` is empty for another distribution. `listed` are the image's own sources.
        """
        self._others = [one for one in usable(listed, ()) if not apt.is_debians(one)]
        self._other_faults: list[str] = []
        self._apt, self._suite, self._wanted = apt, suite, wanted
        self._names = {name for name, _ in wanted}
        self._mirror_fault = ""
        self._snapshot_faults: dict[SourcePackage, str] = {}

    def files_of(self, name: str, version: str) -> tuple[Input, ...]:
        if files := self._found.get((name, version)):
            return files
        causes = []
        if self._suite:
            causes.append(self._mirror_fault or f"The mirror no longer has {name} {version}.")
            causes.append(self._snapshot_faults[name, version])
        if self._others:
            places = ", ".join(dict.fromkeys(plain_address(one.url) for one in self._others))
            causes += [f"No source of it is listed at {places}.", *self._other_faults[:1]]
        raise FailedError(" ".join(causes) or "It is not from a release of Debian.")

    def _in_others(self) -> SourcePackages:
        """Each is read by itself, because many repositories have no sources."""
        found: SourcePackages = {}
        for repository in self._others:
            try:
                with self._apt.store.scratch() as folder:
                    found |= self._apt.read_sources(folder, [repository], self._names)
            except CubakeError as error:
                self._other_faults.append(error.what)
        return found

    @functools.cached_property
    def _found(self) -> SourcePackages:
        found = self._in_others()
        if not self._suite:
            return found
        try:
            found |= self._apt.source_packages(self._suite, self._names)
        except MachineError as error:
            self._mirror_fault = error.what  # A suite leaves the mirrors when its support ends.
        gone = [package for package in self._wanted if package not in found]
        arrivals = {package: self._times_of(package) for package in gone}
        # The lists of the latest arrival usually have all the others too.
        for time in sorted(set().union(*arrivals.values()), reverse=True):
            arrived = [package for package, times in arrivals.items() if time in times]
            self._search(time, arrived, found)
        return found

    def _times_of(self, package: SourcePackage) -> set[str]:
        try:
            times = self._apt.snapshots.times_of(*package)
        except MachineError as error:
            self._snapshot_faults[package] = (
                f"Debian's snapshot archive could not be asked. {error.what} Check the network, "
                "or name a copy of it as `debian_snapshot` in mirrors.yaml."
            )
            return set()
        self._snapshot_faults[package] = "Debian's snapshot archive does not have it."
        return times

    def _search(self, time: str, arrived: list[SourcePackage], found: SourcePackages) -> None:
        """Add the lists of that time to `found`, until it has the packages that arrived then."""
        fault = ""
        # Each is read by itself, because some of the suites may not have existed yet.
        for suite, url in self._apt.past_suites(self._suite, time).items():
            if all(package in found for package in arrived):
                return
            try:
                with self._apt.store.scratch() as folder:
                    found |= self._apt.read_sources(folder, archive({suite: url}), self._names)
            except MachineError as error:
                fault = fault or error.what
        for package in arrived:
            self._snapshot_faults[package] = (
                f"No signed list of {time} in Debian's snapshot archive has it. {fault}"
            )
