"""Finds the files of Debian's source packages in signed lists: the mirror's, or else past ones."""

from collections.abc import Collection
from functools import cached_property

from cubake.errors import FailedError, MachineError
from cubake.sources.debian.archive import Archive, SourcePackages
from cubake.spec.manifest import Input

_Package = tuple[str, str]


class DebianSources:
    def __init__(self, archive: Archive, suite: str, wanted: Collection[_Package]) -> None:
        """`wanted` has the name and version of all that will be asked for, as lists are large."""
        self._archive, self._suite, self._wanted = archive, suite, wanted
        self._names = {name for name, _ in wanted}
        self._mirror_fault = ""
        self._snapshot_faults: dict[_Package, str] = {}

    def files_of(self, name: str, version: str) -> tuple[Input, ...]:
        if files := self._found.get((name, version)):
            return files
        mirror = self._mirror_fault or f"The mirror no longer has {name} {version}."
        raise FailedError(f"{mirror} {self._snapshot_faults[name, version]}")

    @cached_property
    def _found(self) -> SourcePackages:
        found: SourcePackages = {}
        try:
            found = self._archive.source_packages(self._suite, self._names)
        except MachineError as error:
            self._mirror_fault = error.what  # A suite leaves the mirrors when its support ends.
        gone = [package for package in self._wanted if package not in found]
        arrivals = {package: self._times_of(package) for package in gone}
        # The lists of the latest arrival usually have all the others too.
        for time in sorted(set().union(*arrivals.values()), reverse=True):
            arrived = [package for package, times in arrivals.items() if time in times]
            self._search(time, arrived, found)
        return found

    def _times_of(self, package: _Package) -> set[str]:
        try:
            times = self._archive.snapshots.times_of(*package)
        except MachineError as error:
            self._snapshot_faults[package] = (
                f"Debian's snapshot archive could not be asked. {error.what} Check the network, "
                "or name a copy of it as `debian_snapshot` in mirrors.yaml."
            )
            return set()
        self._snapshot_faults[package] = "Debian's snapshot archive does not have it."
        return times

    def _search(self, time: str, arrived: list[_Package], found: SourcePackages) -> None:
        """Add the lists of that time to `found`, until it has the packages that arrived then."""
        fault = ""
        # Each is read by itself, because some of the suites may not have existed yet.
        for suite, url in self._archive.past_suites(self._suite, time).items():
            if all(package in found for package in arrived):
                return
            try:
                with self._archive.store.scratch() as folder:
                    found |= self._archive.read_sources(folder, {suite: url}, self._names)
            except MachineError as error:
                fault = fault or error.what
        for package in arrived:
            self._snapshot_faults[package] = (
                f"No signed list of {time} in Debian's snapshot archive has it. {fault}"
            )
