"""Resolves an image's sources to exact files, by asking package indexes and repositories."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cubake.lock.answers import Question
from cubake.lock.base import locked_image, packages_of_base
from cubake.lock.in_checkouts import requirements_in_checkouts, text_in
from cubake.lock.lockfile import ImageLock
from cubake.lock.python.board_wheels import BoardWheels
from cubake.lock.python.by_layer import LockedFiles
from cubake.lock.python.cross_python import resolve_build_python
from cubake.lock.python.known_builds import known_of, project_of
from cubake.lock.requirements import BOARD, RequirementGroup, groups_of
from cubake.sources import Fetcher, PackageIndex, file_for, kind_of
from cubake.spec.build_knowledge import BuildKnowledge
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import Input
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.spec.wheel import with_replacements
from cubake.stage.buildkit import BuildKit
from cubake.stage.native_python import NativePython
from cubake.store import Store

LISTED = "listed"
"""The key under which a lock keeps a source's `lists` downloads, next to the machines' keys."""


@dataclass(frozen=True)
class Resolver:
    stack: Stack
    fetcher: Fetcher
    old: ImageLock
    """Its entries are kept wherever they still satisfy the recipes."""
    buildkit: BuildKit
    python: NativePython | None

    def lock(self) -> ImageLock:
        inputs: LockedFiles = {}
        base, image = self.stack.base, locked_image(self.stack, self.old.inputs)
        if image and not base.replacement:
            inputs[base.name] = {BOARD: (image,)}
        of_layers = groups_of(self.stack)[0]
        # The sdist of a package that is compiled is chosen with the wheels.
        compiled = {layer.name for layer in self.stack.built_packages.values()}
        single = {
            recipe: tuple(filter(None, (self._file(recipe, source, BOARD) for source in sources)))
            for recipe, sources in of_layers.sources.items()
            if recipe not in compiled
        }
        lines = requirements_in_checkouts(self.stack, single, self.fetcher)
        old = self.old.inputs
        with self.fetcher.store.scratch() as scratch:
            chooser = BoardWheels(
                self.stack, self.fetcher, old, self.buildkit, self.python, scratch, lines
            )
            wheels = chooser.lock()
        for recipe, chosen in single.items():
            machines = inputs[recipe] = wheels.pop(recipe, {})
            machines[BOARD] = (*chosen, *machines.get(BOARD, ()))
        inputs |= wheels
        asked = toolchain_questions(self.stack, self.fetcher.index, self.fetcher.store)
        for recipe, group, question in asked:
            locked_tools = self._previously_locked(recipe, group.machine)
            tools = question.answer(locked_tools, partial(self._resolve_toolchain, recipe, group))
            inputs.setdefault(recipe, {})[group.machine] = tools
        for layer in self.stack.recipes:
            for source in layer.recipe.sources:
                if source.lists:
                    listed = self._resolve_listed(layer, source, inputs[layer.name][BOARD])
                    inputs[layer.name][LISTED] = (*inputs[layer.name].get(LISTED, ()), *listed)
        builds = self._add_build_pythons(inputs)
        return ImageLock(
            spec="", inputs=inputs, gave_way=chooser.gave_way, kernel=chooser.kernel, builds=builds
        )

    def _add_build_pythons(self, inputs: LockedFiles) -> dict[str, BuildKnowledge]:
        """Returns what is known of the packages that they build."""
        builds = {}
        layers, arch = self.stack.layers, self.stack.board.cpu.arch
        in_image = [file for layer in layers for file in inputs.get(layer.name, {}).get(BOARD, ())]
        of_base = packages_of_base(self.stack, self.fetcher.workspace.knowledge)
        for layer in (layer for layer in self.stack.recipes if layer.python):
            previous = self.old.inputs.get(layer.name, {})
            known = self.old.builds.get(layer.name, BuildKnowledge())
            declared: tuple[str, ...] = ()
            if layer in self.stack.built_packages.values():
                sdist = inputs[layer.name][BOARD][0]
                project = project_of(sdist, self.fetcher)
                if sdist.sha256 not in (file.sha256 for file in previous.get(BOARD, ())):
                    known = known_of(project, self.fetcher.workspace.knowledge)
                cuda = self.stack.toolchain_of(layer).recipe.version
                declared = with_replacements(project.build_requires, known.requires(cuda))
            locked = resolve_build_python(
                layer, arch, self.fetcher, in_image, previous, declared, of_base
            )
            for cpu, files in locked.items():
                inputs.setdefault(layer.name, {})[cpu] = self.fetcher.all_sized(files)
            if known != BuildKnowledge():
                builds[layer.name] = known
        return builds

    def _previously_locked(self, recipe: str, machine: str) -> tuple[Input, ...]:
        return self.old.inputs.get(recipe, {}).get(machine, ())

    def _is_replaced(self, recipe: str, source: Source) -> bool:
        layers = self.stack.recipes
        return any(layer.name == recipe and layer.replaced_source is source for layer in layers)

    def _resolve_toolchain(self, recipe: str, group: RequirementGroup) -> list[Input]:
        index, sources = self.fetcher.index, group.sources[recipe]
        previous = self._previously_locked(recipe, group.machine)
        preferred = [locked for locked in previous if locked.kind == "wheel"]
        wanted = [source.pypi for source in sources if source.pypi]
        asked = [*wanted, *group.pins, *_default_versions(sources, preferred)]
        pins = index.pins(asked, group.platform, preferred) if wanted else []
        files: list[Input] = []
        for source in sources:
            if source.pypi:
                skipped = {*map(canonicalize_name, source.omit), *(file.name for file in files)}
                wheels = index.wheels([source.pypi], group.platform, pins)
                files += self.fetcher.all_sized(new for new in wheels if new.name not in skipped)
            elif file := self._file(recipe, source, group.machine):
                files.append(file)
        return files

    def _file(self, recipe: str, source: Source, machine: str) -> Input | None:
        if self._is_replaced(recipe, source):
            return None
        kind, arch = kind_of(source), self.stack.board.cpu.arch
        old = self._previously_locked(recipe, machine)
        # The image's board may have changed.
        kept = file_for(source, (file for file in old if kind.fits_cpu(file, arch)))
        file = kept or kind.resolve(source, arch, self.fetcher)
        return file and self.fetcher.sized(file)

    def _resolve_listed(
        self, layer: StackComponent, source: Source, locked: tuple[Input, ...]
    ) -> list[Input]:
        assert source.lists
        text = text_in(layer, source, source.lists.file, locked, self.fetcher)
        known = {download.url: download for download in self._previously_locked(layer.name, LISTED)}
        listed = []
        for line in filter(None, map(re.compile(source.lists.line).match, text.splitlines())):
            name, file, sha1 = line["name"], line["url"].partition("://")[2], line["sha1"].lower()
            if not any(fnmatchcase(name, pattern) for pattern in source.lists.skip):
                url = f"{line['url']}#sha1={sha1}"
                unknown = Input(kind="url", name=name, file=file, size=0, sha256="", url=url)
                listed.append(known.get(url) or self.fetcher.learn(unknown, sha1))
        return listed


def toolchain_questions(
    stack: Stack, index: PackageIndex, store: Store
) -> Iterator[tuple[str, RequirementGroup, Question]]:
    """Gives what each toolchain's recipe asks for, on each machine."""
    for group in groups_of(stack)[1:]:
        for recipe, sources in group.sources.items():
            written = [source.model_dump(mode="json") for source in sources]
            asked = (written, group.pins, stack.board.cpu.arch)
            yield recipe, group, Question(asked, group.platform, index, store)


def _default_versions(sources: Iterable[Source], locked: Iterable[Input]) -> Iterator[str]:
    """Pins each package that has a default version, unless it is locked already."""
    names = {file.name for file in locked}
    for source in sources:
        if source.pypi and source.default_version:
            name = canonicalize_name(Requirement(source.pypi).name)
            if name not in names:
                yield f"{name}=={source.default_version}"
