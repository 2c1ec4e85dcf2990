"""Tries an image.yaml again and again, each time with the cures for what stopped the last trial.

So one run finds every obstacle, also those behind another. A trial writes nothing.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from cubake.errors import CubakeError, InputError
from cubake.lock.cures.known import KnownCures, pinned
from cubake.lock.cures.libraries import apt_for, bounds_for
from cubake.lock.cures.obstacle import Obstacle, ObstaclesError, require_none
from cubake.lock.locked import LockedInputs
from cubake.lock.locker import Locker
from cubake.lock.python.by_layer import python_files
from cubake.lock.python.obstacles import ObstacleFinder
from cubake.lock.requirements import indexes_of, system_set
from cubake.sources import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.image_edits import Addition, Value, with_additions
from cubake.spec.knowledge import Cure
from cubake.spec.manifest import Input
from cubake.spec.reading.yaml_reader import read_text
from cubake.spec.stack import Stack
from cubake.spec.stack_loader import read_stack
from cubake.stage.buildkit import BuildKit
from cubake.terminal import err, reporting_to
from cubake.text import printable
from cubake.workspace import Workspace


class Trial(NamedTuple):
    stack: Stack
    fetcher: Fetcher
    locks: LockedInputs
    said: list[str]
    """What a real lock would have printed."""

    @property
    def files(self) -> Mapping[str, Input]:
        """The packages that the image asks for itself, and that no recipe brings."""
        entries = (self.locks.image.inputs.get(layer) for layer in self.stack.requirements)
        return {file.name: file for entry in entries for file in python_files(entry)}

    @property
    def companions(self) -> list[tuple[Cure, str]]:
        """Each with the version of the package that it is for."""
        versions = {name: file.version for name, file in self.files.items()}
        found = KnownCures(self.stack, self.fetcher.workspace).companions(pinned(versions))
        return [(cure, versions.get(name, "")) for cure, name in found]


@dataclass
class Diagnosis:
    workspace: Workspace
    path: Path
    text: str
    load: Callable[[Catalog], Stack]
    buildkit: BuildKit
    restated: Callable[[list[Addition]], list[Addition]] = list
    """Gives the additions as they are to be written."""
    update: bool = False
    obstacles: list[Obstacle] = field(default_factory=list)
    _additions: list[Addition] = field(default_factory=list)
    _bypasses: list[Addition] = field(default_factory=list)

    @property
    def additions(self) -> list[Addition]:
        return self.restated(self._additions)

    @property
    def incurable(self) -> list[Obstacle]:
        return [obstacle for obstacle in self.obstacles if not obstacle.cure]

    def run(self) -> Trial | None:
        """Gives the last trial, unless that failed. `obstacles` may hold the first trial's."""
        trial = self._past_obstacles()
        if trial and trial.stack.base.recipe.debian and "bundle" not in trial.stack.image.outputs:
            trial = self._with_bounds(self._with_recipes(trial))
            self._add_debian_packages(trial)
        return trial

    def explained(self) -> ObstaclesError:
        """Words all that it can find, with the lines to add."""
        with suppress(CubakeError):  # What is known by then is still worth telling.
            self.run()
        if not self.additions:
            return ObstaclesError(self.obstacles)
        lines = indent(with_additions("", self.additions), "  ").rstrip()
        command = f"cubake lock {self.path.parent.name} --fix"
        return ObstaclesError(
            self.obstacles, f"`{command}` adds these lines to image.yaml:\n{lines}"
        )

    def _past_obstacles(self) -> Trial | None:
        if self.obstacles and not self._take(self.obstacles):
            return None
        while True:
            try:
                return self._try()
            except ObstaclesError as error:
                found = error.obstacles
            except InputError as error:
                if not self.obstacles:
                    raise
                found = [Obstacle.of(error)]
            told = {obstacle.what for obstacle in self.obstacles}
            self.obstacles += (obstacle for obstacle in found if obstacle.what not in told)
            if not self._take(found):
                # A cure that was applied, and whose obstacle is still there, is none.
                stuck = (replace(one, cure=()) for one in found if one.cure)
                self.obstacles += stuck
                return None

    def _take(self, obstacles: Iterable[Obstacle]) -> bool:
        """Returns whether there is anything new to try with."""
        count = len(self._additions) + len(self._bypasses)
        for obstacle in obstacles:
            _extend(self._additions, obstacle.cure)
            _extend(self._bypasses, obstacle.bypass)
        return len(self._additions) + len(self._bypasses) > count

    def _with_recipes(self, trial: Trial) -> Trial:
        """A recipe keeps its own version of a package, unless the project excludes that."""
        for cure, version in trial.companions:
            for recipe in cure.layers:
                if recipe in (layer.name for layer in trial.stack.recipes):
                    continue
                chosen: Value = {"recipe": recipe, "options": {"version": version}}
                for entry in (recipe, chosen):
                    addition = Addition(("layers",), entry, cure.reason)
                    with suppress(InputError):
                        trial = self._try(addition)
                        self._additions.append(addition)
                        break
        return trial

    def _with_bounds(self, trial: Trial) -> Trial:
        # The package to hold back may be a recipe's.
        entries = (trial.locks.image.inputs.get(layer.name) for layer in trial.stack.layers)
        files = {file.name: file for entry in entries for file in python_files(entry)}
        for addition in list(bounds_for(trial.files.values(), files, trial.fetcher)):
            with suppress(InputError):  # Then the build's audit names the wheel.
                trial = self._try(addition)
                self._additions.append(addition)
        return trial

    def _add_debian_packages(self, trial: Trial) -> None:
        if not trial.files:
            return
        system = trial.locks.debian[system_set(trial.stack, trial.stack.layers[-1])]
        installed = {package.name for package in system}
        for cure, _ in trial.companions:
            lacking = (package for package in cure.apt if package not in installed)
            _extend(self._additions, (Addition(("apt",), one, cure.reason) for one in lacking))
        _extend(self._additions, apt_for(trial.files.values(), installed, trial.fetcher))

    def _try(self, *further: Addition) -> Trial:
        additions = [*self.restated([*self._additions, *further]), *self._bypasses]
        text = with_additions(self.text, additions) if additions else self.text
        catalog = replace(self.workspace.catalog, draft=(self.path, text))
        workspace, stack = self.workspace.with_catalog(catalog), self.load(catalog)
        keys = dict.fromkeys(".".join(addition.path[:2]) for addition in additions)
        err.print(
            printable(f"Trying {stack.image.name}{' with ' if keys else ''}{', '.join(keys)}")
        )
        fetcher = Fetcher(workspace, indexes=indexes_of(stack, workspace.mirrors))
        said: list[str] = []
        with reporting_to(said.append):
            locker = Locker(catalog, stack, fetcher, self.buildkit, is_trial=True)
            locker = locker.on_its_base(update=self.update)
            stack = locker.stack
            trial = Trial(stack, fetcher, locker.current(update=self.update), said)
            # A lock that is current was not resolved again, and may be older than a cure.
            require_none(ObstacleFinder(stack, fetcher).in_files(trial.files, {}))
        return trial


def locked_or_explained(locker: Locker, *, update: bool = False) -> LockedInputs:
    """If something stops the lock, the error tells all that does, and the lines to add."""
    try:
        return locker.current(update=update)
    except ObstaclesError as error:
        workspace, stack = locker.fetcher.workspace, locker.stack
        path = workspace.catalog.files("image").get(stack.image.name)
        if not path:
            raise

        def load(catalog: Catalog) -> Stack:
            return read_stack(catalog, stack.image.name, stack.replacements, stack.kinds)

        diagnosis = Diagnosis(
            workspace, path, read_text(path), load, locker.buildkit, update=update
        )
        diagnosis.obstacles += error.obstacles
        raise diagnosis.explained() from None


def _extend(additions: list[Addition], more: Iterable[Addition]) -> None:
    for addition in more:
        if not any((one.path, one.value) == (addition.path, addition.value) for one in additions):
            additions.append(addition)
