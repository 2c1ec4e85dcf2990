"""Locks the sdists of packages that have no wheel, with the tools that build them.

A package's own code never runs on this machine: each wheel is built in a stage.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from packaging.version import Version

from cubake.errors import FailedError, InputError
from cubake.files.unpacking import Unpacker
from cubake.lock.answers import Question
from cubake.lock.lockfile import ImageLock
from cubake.lock.python.version import others_that
from cubake.lock.requirements import board_platform
from cubake.sources import (
    Fetcher,
    Platform,
    UnresolvableError,
    facts_of,
    kind_of,
    read_project,
    write_empty_wheel,
)
from cubake.spec.manifest import INTERPRETER, Input
from cubake.spec.reading.model import ARCHES
from cubake.spec.stack import Stack
from cubake.spec.wheel import with_replacements
from cubake.stage.buildkit import BuildKit, builder_arch
from cubake.stage.inputs import PlacedInput
from cubake.stage.native_python import NativePython, release_of
from cubake.stage.pure_wheel import (
    WHEEL_SCRIPT,
    BuildTools,
    PureWheelBuilder,
    UnmetRequirementsError,
)
from cubake.terminal import err, human_size
from cubake.text import listed

SDISTS = "sdists"
"""The key under which a lock keeps a layer's sdists, next to the machines' keys."""

SdistUse = Literal["build", "read if pure", "read"]
"""What is done with the sdist of a package that has no wheel.

A lock builds it. An audit only reads the metadata of one in plain Python. `wheel -r` reads that of
all, since it builds them later.
"""

_FRONT_END = "build"
_LIMIT = 100_000_000
_VERSIONS_TRIED = 3


def tools_key(package: str) -> str:
    """The key under which a lock keeps the tools that build a package, next to the recipes."""
    return f"tools for {package}"


def build_tools(
    requires: Iterable[str], target: Platform, fetcher: Fetcher, old: BuildTools
) -> BuildTools:
    requirements, index = [_FRONT_END, *requires], fetcher.index

    def resolve(platform: Platform, locked: tuple[Input, ...]) -> tuple[Input, ...]:
        # Only `pins` keeps locked versions, and refuses an address.
        is_plain = not (locked or any("@" in text or "/" in text for text in requirements))
        pins = [] if is_plain else index.pins(requirements, platform, locked)
        return fetcher.all_sized(index.wheels(requirements, platform, pins))

    tools: dict[str, tuple[Input, ...]] = {}
    for arch in ARCHES:
        platform, locked = Platform(arch, target.python, target.glibc), old.get(arch, ())
        question = Question(requirements, platform, index, fetcher.store)
        tools[arch] = question.answer(locked, partial(resolve, platform, locked))
    return tools


def with_tools_for(stack: Stack, fetcher: Fetcher, old: ImageLock) -> ImageLock:
    """Chooses the tools of a lock's sdists again, if they were chosen for another Python."""
    conda = old.inputs.get(INTERPRETER, {}).get(ARCHES[0])
    was = release_of(conda).rpartition(".")[0] if conda else ""
    if was == (stack.python if stack.brings_python else ""):
        return old
    inputs = dict(old.inputs)
    for sdist in (sdist for files in old.inputs.values() for sdist in files.get(SDISTS, ())):
        tools = old.inputs[tools_key(sdist.name)]
        names = [tool.name for tool in tools[ARCHES[0]]]
        inputs[tools_key(sdist.name)] = dict(
            build_tools(names, board_platform(stack), fetcher, tools)
        )
    return old.model_copy(update={"inputs": inputs})


@dataclass
class PureWheels:
    stack: Stack
    fetcher: Fetcher
    buildkit: BuildKit
    python: NativePython | None
    folder: Path
    """Where the wheels go, for uv to find."""
    use: SdistUse = "build"
    built: dict[str, tuple[Input, BuildTools]] = field(default_factory=dict)
    """The sdist and the tools of each wheel, by its file name."""
    refused: dict[str, tuple[Input, str]] = field(default_factory=dict)
    """Each sdist that gave no pure wheel, and why, by the package's name."""
    for_other_python: dict[str, str] = field(default_factory=dict)
    """The version of each package that has wheels, but only for other Pythons."""
    _tried: dict[str, list[str]] = field(default_factory=dict)

    def add_locked(self, sdist: Input, tools: BuildTools) -> None:
        if kind_of(sdist).is_direct:
            return  # It counts only while a requirement names it.
        if sdist.name in self.stack.built_packages:
            self._add_metadata(sdist)
        elif self.python:
            self._add_wheel(sdist, tools)
        else:
            return
        self._tried.setdefault(sdist.name, []).append(sdist.version)

    def _add_metadata(self, sdist: Input) -> None:
        """Builds nothing, as for a package of `python.build`."""
        sdist = self.fetcher.sized(sdist)
        self.fetcher.fetch([sdist])
        lines = facts_of(sdist, self.fetcher.store).metadata.lines
        self.built[write_empty_wheel(sdist.name, sdist.version, lines, self.folder).name] = (
            sdist,
            {},
        )

    def _add_wheel(self, sdist: Input, tools: BuildTools) -> None:
        name, wheel = self.from_stage(sdist, tools, WHEEL_SCRIPT)
        (self.folder / name).write_bytes(wheel)
        self.built[name] = sdist, tools

    def add_for(self, error: UnresolvableError, but: Iterable[str] = ()) -> bool:
        """Builds what uv found no wheel of. Returns whether there is a new wheel to try with."""
        count = len(self.built)
        but = () if self.use == "read" else but
        for name in sorted(set(error.without_wheels) - {*self.refused, *but}):
            tried = self._tried.setdefault(name, [])
            if len(tried) < _VERSIONS_TRIED and (sdist := self._sdist(name, error)):
                tried.append(sdist.version)
                try:
                    self._build(sdist)
                except (FailedError, InputError) as failure:
                    self.refused[name] = sdist, failure.what
        return len(self.built) > count

    def _sdist(self, name: str, error: UnresolvableError) -> Input | None:
        """Takes the newest release that uv's explanation names, and that was not yet tried."""
        others = [f"!={version}" for version in self._tried[name]]
        found, python = [], board_platform(self.stack).python
        for specifier in error.ranges_without_wheels(name) or [""]:
            wanted = name + ",".join(filter(None, [specifier, *others]))
            if version := self.fetcher.index.newest_version(wanted, python):
                found.append(version)
        return self.fetcher.index.sdist_of(name, max(found, key=Version)) if found else None

    def _build(self, sdist: Input) -> None:
        if sdist.name in self.stack.built_packages or self.use == "read":
            return self._add_metadata(sdist)
        release = f"{sdist.name}=={sdist.version}"
        has_wheel = partial(self.fetcher.index.solver.release, release)
        if pythons := others_that(has_wheel, board_platform(self.stack)):
            self.for_other_python.setdefault(sdist.name, sdist.version)
            raise InputError(f"It has wheels only for Python {listed(pythons)}.")
        _require_small("The sdist is", [sdist])
        sdist = self.fetcher.sized(sdist)
        self.fetcher.fetch([sdist])
        if self.use == "read if pure":
            facts = facts_of(sdist, self.fetcher.store)
            if facts.is_complete and not facts.has_native_code:
                return self._add_metadata(sdist)
        err.print(f"{sdist.name} {sdist.version} has no wheel, so its sdist is built")
        return self._add_wheel(sdist, self.tools_for(sdist, {}))

    def tools_for(
        self,
        source: Input,
        old: BuildTools,
        *,
        also: tuple[str, ...] = (),
        script: str = WHEEL_SCRIPT,
    ) -> BuildTools:
        """Chooses the tools, and proves them in a stage. `also` replace the project's own."""
        if not self.python:
            raise InputError("The base has no Python that cubake can build with.")
        store = self.fetcher.store
        project = read_project(store.blob(source.sha256), source.file, store, source.subdir)
        requires = with_replacements(project.build_requires, also)
        target = replace(board_platform(self.stack), python=self.python.version)

        def proven(requires: Iterable[str]) -> BuildTools:
            tools = build_tools(requires, target, self.fetcher, old)
            if source.kind == "sdist":  # Nobody has asked for this build.
                _require_small("Its build tools are", tools[ARCHES[0]])
            self.from_stage(source, tools, script)
            return tools

        try:
            return proven(requires)
        except UnmetRequirementsError as unmet:
            return proven([*requires, *unmet.requirements])

    def from_stage(self, source: Input, tools: BuildTools, script: str) -> tuple[str, bytes]:
        """Gives the wheel's file name and content. The store keeps it."""
        assert self.python
        catalog, arch = self.fetcher.workspace.catalog, builder_arch(self.buildkit, self.stack)
        builder = PureWheelBuilder(catalog, self.buildkit, self.python, arch, script)
        placed = PlacedInput(source, form="wrapped")
        if not builder.is_built(placed, tools):
            self.fetcher.fetch([source, *builder.downloads(tools)])
        with Unpacker(self.fetcher.store.folder("scratch")) as unpacker:
            name, wheel = builder.wheel(placed, tools, unpacker, lambda _: None)
            return name, wheel.read()

    def may_be_python(self, name: str) -> bool:
        """Whether the package's lack of a wheel may be owed to the version of Python."""
        return name in self.for_other_python or not self._tried.get(name)


def _require_small(subject: str, files: Iterable[Input]) -> None:
    size = sum(file.size for file in files)
    if size > _LIMIT:
        raise InputError(f"{subject} {human_size(size)}, and the limit is {human_size(_LIMIT)}.")
