"""Finds what stops the choice of Python packages, and the line of the user's that is its cause."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cubake.inventory.read import read_path
from cubake.lock.cures.known import KnownCures, pinned
from cubake.lock.cures.obstacle import Obstacle, in_python
from cubake.lock.cures.sdists import without_wheel
from cubake.lock.python.far_behind import FarBehind
from cubake.lock.python.parts import Choice, Part, own_parts
from cubake.lock.requirements import named_indexes
from cubake.sources import Fetcher, RequirementLine, UnresolvableError
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.text import printable


@dataclass(frozen=True)
class ObstacleFinder:
    stack: Stack
    fetcher: Fetcher
    parts: Sequence[Part] = ()

    def in_indexes(self) -> list[Obstacle]:
        return list(self._known.for_indexes(named_indexes(self.stack)))

    def known_in(self, error: UnresolvableError) -> list[Obstacle]:
        return self._known.for_packages(error.asked, {}) if self._is_curable else []

    def in_failure(
        self, error: UnresolvableError, refused: Mapping[str, tuple[Input, str]]
    ) -> Obstacle:
        """`refused` has each sdist that gave no pure wheel, and why."""
        sdists = (refused[name] for name in error.without_wheels if name in refused)
        recipes = [layer.name for layer in self.stack.recipes]
        found = [without_wheel(*one, self.where(error), self.fetcher, recipes) for one in sdists]
        if found:
            # uv also names the old releases by which it tried to get round the real cause.
            return next((obstacle for obstacle in found if obstacle.cure), found[0])
        lacking = [name for name in error.unavailable[:1] if name not in self._known.decided]
        return Obstacle(
            error.what,
            self.where(error),
            advice="Correct the names or versions.",
            bypass=tuple(in_python("omit", name) for name in lacking if self._is_users(name)),
        )

    def in_choice(self, choice: Choice, behind: Iterable[FarBehind]) -> list[Obstacle]:
        left_out = {name for part in choice.parts for name in part.omit}
        files = {name: file for name, file in choice.files.items() if name not in left_out}
        found = self.in_files(files, choice.solution.dependents)
        # uv goes back to an old release, where a newer one requires what the board cannot have.
        for held in choice.held:
            if held.refusal and held.refusal.not_for_board and self._line_of(held.name):
                found += (one for one in self.known_in(held.refusal) if one.cure)
        # A cure changes the choice, so the rest is left to the next one.
        return found or [*map(_as_obstacle, behind), *self._cpu_only_builds(choice, files)]

    def in_files(
        self, files: Mapping[str, Input], dependents: Mapping[str, Sequence[str]]
    ) -> list[Obstacle]:
        if not self._is_curable:
            return []
        wanted = pinned({name: file.version for name, file in files.items()})
        own = {name for name in self._known.unfit_builds(wanted) if self._is_own_build(files[name])}
        return self._known.for_packages(
            {name: wanted[name] for name in wanted.keys() - own}, dependents
        )

    def where(self, error: UnresolvableError) -> str:
        """Finds the line that uv objects to. The user's own lines are likelier than a recipe's."""
        for line in (line for line in self._lines if line.name in error.required):
            layers = (layer for layer in self.stack.layers if line.where.endswith(f" {layer.name}"))
            return next((str(layer.file) for layer in layers), line.where)
        return self._known.image_file

    @cached_property
    def _is_curable(self) -> bool:
        """`cubake wheel` and `audit -r` have no image.yaml to put a cure into."""
        images = self.fetcher.workspace.catalog.files("image")
        return bool(self.stack.requirements) and self.stack.image.name in images

    @cached_property
    def _lines(self) -> list[RequirementLine]:
        return [line for part in reversed(self.parts) for line in part.lines]

    @cached_property
    def _known(self) -> KnownCures:
        own = own_parts(self.stack, reversed(self.parts))
        lines = [line for part in own for line in part.lines]
        return KnownCures(self.stack, self.fetcher.workspace, lines)

    def _line_of(self, name: str) -> RequirementLine | None:
        return next((line for line in self._lines if line.name == name), None)

    def _is_users(self, name: str) -> bool:
        line = self._line_of(name)
        return bool(self.stack.requirements) and (not line or line in self._known.lines)

    def _is_own_build(self, file: Input) -> bool:
        """What is known of the usual index's wheels is not known of a CUDA build from elsewhere."""
        own = self.fetcher.index.own
        sources = (
            file.url,
            own.default,
            own.extra,
            own.links,
            own.private,
            own.of_package(file.name),
        )
        return any(sources) and ("+cu" in file.version or self._uses_gpu(file))

    def _cpu_only_builds(self, choice: Choice, files: Mapping[str, Input]) -> Iterator[Obstacle]:
        knowledge = self.fetcher.workspace.knowledge
        with_cuda = {
            dependent
            for name in files
            if knowledge.package_has(name, "is-cuda")
            for dependent in choice.solution.dependents.get(name, ())
        }
        meant = {*self.stack.image.python.cpu_only, *self.stack.built_packages}
        for name in sorted(set(files) - with_cuda - meant):
            if knowledge.package_has(name, "has-gpu-build") and not self._uses_gpu(files[name]):
                line = self._line_of(name)
                why = "".join(f"\n{printable(str(row))}" for row in choice.held_among([name]))
                has_sdist = self.fetcher.index.sdist_of(name, files[name].version)
                build = f", or add {name} to `python.build`, which cross-compiles one"
                yield Obstacle(
                    f"{files[name].file} is a CPU-only build of {name}.{why}",
                    line.where if line else self._known.image_file,
                    advice="Choose a version or an index that has a CUDA build"
                    f"{build if has_sdist else ''}. If the CPU is meant, add it to "
                    "`python.cpu_only`.",
                    bypass=(in_python("cpu_only", name),),
                )

    def _uses_gpu(self, file: Input) -> bool:
        if file.kind != "wheel":
            return False
        from cubake.audit.rules.cpu_only_build import uses_cuda  # The rules are slow to import.

        self.fetcher.fetch([file])
        store, knowledge = self.fetcher.store, self.fetcher.workspace.knowledge
        inventory = read_path(store.blob(file.sha256), store, target=file.file)
        return any(uses_cuda(knowledge, binary) for _, binary in inventory.binaries)


def _as_obstacle(behind: FarBehind) -> Obstacle:
    return Obstacle(
        str(behind),
        behind.where,
        advice=f"If that is meant, add {behind.pin} to `python.packages`. Otherwise ask for a "
        "newer release there, and mend what then stops the lock.",
        bypass=(in_python("packages", behind.pin),),
    )
