"""Matches the cures of `knowledge/` with what an image names, and with what was chosen for it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cubake.lock.cures.obstacle import Obstacle, in_python
from cubake.lock.requirements import board_platform, own_lines
from cubake.sources import RequirementLine, read_synced
from cubake.spec.addresses import is_private
from cubake.spec.image_edits import Addition
from cubake.spec.knowledge import Cure, matches
from cubake.spec.reading.expand import holds
from cubake.spec.stack import Stack
from cubake.text import as_version, listed, printable
from cubake.workspace import Workspace

Wanted = Mapping[str, Sequence[SpecifierSet]]
"""For each package, the ranges that it is asked for in, or the one version that it got."""


@dataclass(frozen=True)
class KnownCures:
    stack: Stack
    workspace: Workspace
    lines: Sequence[RequirementLine] = ()
    """The user's own. They tell where a package is asked for."""

    @cached_property
    def image_file(self) -> str:
        name = self.stack.image.name
        return str(self.workspace.catalog.files("image").get(name, name))

    def for_indexes(self, named: Iterable[tuple[str, str]]) -> Iterator[Obstacle]:
        """Takes each address, and where it is named."""
        python = self.stack.image.python
        settled = {*python.omitted_indexes, *(url.rstrip("/") for url in python.indexes.values())}
        for written, where in named:
            address = written.rstrip("/")
            if is_private(address) or address in settled:
                continue
            for cure in (cure for cure in self._cures if matches(address, cure.indexes)):
                omitted = in_python("omit", address, cure.reason)
                yield Obstacle(printable(f"{address}: {cure.reason}"), where, (omitted,))

    def for_apt(self) -> Iterator[Obstacle]:
        names = (name for layer in self.stack.own for name in layer.debian_packages)
        for name in names if self.stack.base.recipe.debian else ():
            if new := self.workspace.knowledge.debian_successor(name):
                what = f"Debian has no {name}, and {new} takes its place."
                if name.where.startswith(f"{self.image_file}:"):
                    renamed = Addition(("apt",), new, what, instead_of=name)
                    yield Obstacle(what, name.where, (renamed,))
                else:
                    yield Obstacle(what, name.where, advice="Correct the name.")

    def for_packages(
        self, wanted: Wanted, dependents: Mapping[str, Sequence[str]]
    ) -> list[Obstacle]:
        blocking = [(cure, self._matched(cure, wanted)) for cure in self._cures if cure.stops_lock]
        cured = {name for _, names in blocking for name in names}
        # What only a cured package requires may go with that package's old version.
        named = {line.name for line in self.lines}
        later = {name for name in cured - named if set(dependents.get(name) or [""]) <= cured}
        now = cured - later or cured
        pending = ((cure, [name for name in names if name in now]) for cure, names in blocking)
        found = [self._obstacle(cure, names, wanted) for cure, names in pending if names]
        return [*found, *self._for_labels(wanted, cured)]

    def unfit_builds(self, wanted: Wanted) -> list[str]:
        """The packages that a cure blames for how they were built, and not for their names."""
        cures = (cure for cure in self._cures if cure.stops_lock and not cure.replace)
        return [name for cure in cures for name in self._matched(cure, wanted)]

    def companions(self, wanted: Wanted) -> Iterator[tuple[Cure, str]]:
        """Gives each cure that only adds layers or Debian packages, and the package it is for."""
        for cure in (cure for cure in self._cures if not cure.stops_lock):
            asked = {**self._for_x86, **wanted} if cure.despite_marker else wanted
            yield from ((cure, name) for name in self._matched(cure, asked)[:1])

    @cached_property
    def _for_x86(self) -> Wanted:
        """What the image's own lines would ask for on a PC."""
        markers = board_platform(self.stack).markers | {"platform_machine": "x86_64", "extra": ""}
        own = self.stack.requirements.values()
        lines = [line for content in own for line in own_lines(content.without_projects)]
        for project in (project for content in own for project in content.projects):
            lines += read_synced(project, markers).lines
        return {
            line.name: [SpecifierSet()]
            for line in lines
            if line.requirement and not line.is_constraint and line.name not in self.decided
            if not line.requirement.marker or line.requirement.marker.evaluate(markers)
        }

    @cached_property
    def _cures(self) -> list[Cure]:
        stack = self.stack
        facts = {"image": stack.image, "recipes": [layer.name for layer in stack.recipes]}

        def applies(cure: Cure) -> bool:
            return any(
                holds(cure.when, f"The cure '{cure.reason}'", facts | of_board)
                for board in stack.boards
                for of_board in [{"board": board, "cuda": as_version(board.driver.cuda)[0]}]
            )

        on_cpu = set(stack.image.python.cpu_only)
        cures = () if stack.board.is_windows else self.workspace.knowledge.cures
        return [cure for cure in cures if on_cpu.isdisjoint(cure.ranges) and applies(cure)]

    def _matched(self, cure: Cure, wanted: Wanted) -> list[str]:
        return [
            name
            for name, unfit in cure.ranges.items()
            if wanted.get(name) and name not in self.stack.built_packages
            if not unfit or all(asked.is_subset(unfit) for asked in wanted[name])
        ]

    def _obstacle(self, cure: Cure, names: list[str], wanted: Wanted) -> Obstacle:
        asked = listed((f"{name}{wanted[name][0]}" for name in names), most=3)
        what, where = f"{asked}: {cure.reason}", self._where(names)
        if cure.otherwise:
            bypass = tuple(in_python("omit", name) for name in names if name not in self.decided)
            return Obstacle(what, where, advice=cure.otherwise, bypass=bypass)
        additions = tuple(self._additions(cure, names))
        if not additions or self.decided.intersection(names):
            advice = f"Change the entry for {listed(names)} in `python.overrides`, or remove it."
            return Obstacle(what, self.image_file, advice=advice)
        return Obstacle(what, where, additions)

    def _additions(self, cure: Cure, names: list[str]) -> Iterator[Addition]:
        for name in (name for name in names if name in cure.replace):
            path = ("python", "replace", name)
            yield Addition(path, cure.replace[name], cure.reason, is_item=False)
        for key, texts in ("overrides", cure.overrides), ("omit", cure.omit):
            fresh = (text for text in texts if RequirementLine(text, "").name not in self.decided)
            yield from (in_python(key, text, cure.reason) for text in fresh)
        lacking = set(cure.layers) - {layer.name for layer in self.stack.recipes}
        for recipe in sorted(lacking) if self.stack.base.recipe.debian else ():
            yield Addition(("layers",), recipe, f"For {listed(cure.replace.values() or names)}.")

    def _for_labels(self, wanted: Wanted, cured: set[str]) -> Iterator[Obstacle]:
        """A pin such as 1.0+cpu names a build that only an omitted index has."""
        omitted = self.stack.image.python.omitted_indexes
        cures = (cure for cure in self._cures if any(matches(one, cure.indexes) for one in omitted))
        labels = tuple(label for cure in cures for label in cure.labels)
        for line in self.lines:
            if line.name in cured | self.decided or line.name not in wanted or not line.requirement:
                continue
            for pin in (clause.version for clause in line.requirement.specifier):
                if matches(pin.partition("+")[2], labels):
                    what = f"Only an omitted index has {line.name} {pin}."
                    override = in_python("overrides", f"{line.name}=={Version(pin).public}", what)
                    yield Obstacle(what, line.where, (override,))

    @cached_property
    def decided(self) -> set[str]:
        """The packages of which image.yaml already has the last word."""
        python = self.stack.image.python
        overridden = (RequirementLine(text, "").name for text in python.overrides)
        return {*overridden, *python.replace, *python.omit}

    def _where(self, names: list[str]) -> str:
        return next((line.where for line in self.lines if line.name in names), self.image_file)


def pinned(versions: Mapping[str, str]) -> Wanted:
    return {name: [SpecifierSet(f"=={version}")] for name, version in versions.items() if version}
