"""Chooses the Python packages of all of an image's layers together, and gives each to one layer.

The software on top chooses: where a recipe's versions do not fit it, the recipe's `loose`
requirements are taken in their place. The lock lists such recipes under `gave_way`.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cubake.errors import InputError
from cubake.lock.answers import Question
from cubake.lock.base import given_wheels
from cubake.lock.cures.obstacle import ObstaclesError, require_none
from cubake.lock.in_checkouts import LinesByRecipe
from cubake.lock.python.by_layer import LayerAssigner, LockedFiles, python_files
from cubake.lock.python.direct_sources import DirectSources
from cubake.lock.python.far_behind import far_behind
from cubake.lock.python.kernel import deciding_kernel, packages_and_kernels
from cubake.lock.python.moves import explained_moves, moved
from cubake.lock.python.obstacles import ObstacleFinder
from cubake.lock.python.parts import (
    Choice,
    Part,
    loose_recipes,
    named_packages,
    needs_in,
    parts_of,
    request_of,
)
from cubake.lock.python.projects import Projects
from cubake.lock.python.pure_wheels import SDISTS, PureWheels, tools_key
from cubake.lock.python.report import print_choice
from cubake.lock.python.version import OtherPythonError, ask_for_python_of_lock, others_that
from cubake.lock.requirements import BOARD, board_platform
from cubake.sources import (
    IN_PROJECT,
    Fetcher,
    Package,
    Platform,
    RequirementLine,
    RequirementSet,
    Solution,
    UnresolvableError,
    Versions,
    held_back,
    kind_of,
    local_wheel,
    require_listed_hashes,
)
from cubake.spec.addresses import path_as_written
from cubake.spec.limits import require_few_packages
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit
from cubake.stage.native_python import NativePython


class BoardWheels:
    def __init__(
        self,
        stack: Stack,
        fetcher: Fetcher,
        old: LockedFiles,
        buildkit: BuildKit,
        python: NativePython | None,
        scratch: Path,
        in_checkouts: LinesByRecipe | None = None,
    ) -> None:
        """`buildkit` and `python` build the sdists of packages that have no wheel."""
        self.catalog = fetcher.workspace.catalog
        self.stack = stack
        self.fetcher = fetcher
        self.old = old
        self.in_checkouts = in_checkouts or {}
        self.platform = board_platform(stack)
        self.pure = PureWheels(stack, fetcher, buildkit, python, scratch)
        self.direct = DirectSources(self.pure, old)
        self.solver = replace(
            fetcher.index.solver,
            project=self.catalog.project,
            overrides=stack.image.python.overrides,
            replaced=stack.image.python.replace,
            omitted=stack.image.python.omitted_packages,
            built=scratch,
            given=given_wheels(stack, old, fetcher, scratch / "base"),
            stand_ins=self.direct,
        )
        self.compiled = stack.built_packages
        of_projects = fetcher.index.own.of_project
        self.projects = Projects(stack, of_projects, scratch, self.direct.metadata_of)
        self.solver = self.projects.configured(self.solver)
        self.loose_recipes = loose_recipes(stack)
        self.obstacles = ObstacleFinder(stack, fetcher, self._parts(loose=False))
        self.gave_way: tuple[str, ...] = ()
        self.kernel = ""

    def lock(self) -> LockedFiles:
        if not any(part.installed for part in self._parts(loose=False)):
            return {}
        require_none(self.obstacles.in_indexes())
        choice = self.choose()
        parts, files = choice.parts, choice.files
        if parts != self._parts(loose=False):
            self.gave_way = tuple(sorted(self.loose_recipes))
        require_listed_hashes((line for part in parts for line in part.lines), files, self.fetcher)
        behind = far_behind(self.stack, self.solver, self.platform, choice)
        require_none(self.obstacles.in_choice(choice, behind))
        for name, question in self._named(parts, files).items():
            question.remember([files[name]])
        locked = LayerAssigner(self.stack, self.fetcher, self.solver).by_layer(choice)
        shipped = {file.name: file for files in locked.values() for file in python_files(files)}
        print_choice(
            self.stack,
            self.catalog.project,
            choice,
            shipped | {name: files[name] for name in self.compiled},
            self.gave_way,
        )
        for sdist, tools in self.pure.built.values():
            if shipped.get(sdist.name) == sdist:
                locked[tools_key(sdist.name)] = dict(tools)
        for source in (file for file in shipped.values() if kind_of(file).is_direct):
            locked[tools_key(source.name)] = dict(self.direct.build(source))
        for name, folder in self.projects.with_back_ends():
            locked[tools_key(name)] = dict(self.direct.build(self.direct.source_in(folder)))
        self.kernel = deciding_kernel(self.stack, self.catalog, self.solver, choice)
        for name, layer in self.compiled.items():
            locked[layer.name] = {BOARD: (self.fetcher.sized(files[name]),)}
        return locked

    def choose(self) -> Choice:
        preferred: dict[str, str] = {}
        for locked in (self.old.get(layer.name, {}) for layer in self.stack.layers):
            preferred |= {file.name: file.version for file in python_files(locked)}
            for sdist in locked.get(SDISTS, ()):
                self.pure.add_locked(sdist, self.old[tools_key(sdist.name)])
        for name, layer in self.compiled.items():
            for sdist in self.old.get(layer.name, {}).get(BOARD, ()):
                preferred[name] = sdist.version
                self.pure.add_locked(sdist, {})
        authors = self.projects.locked
        while True:
            try:
                parts, solution = self._solve_from_locks(preferred)
            except UnresolvableError as error:
                require_none(self.obstacles.known_in(error))
                if self.pure.add_for(error):
                    continue
                self._ask_for_other_python(error)
                obstacle = self.obstacles.in_failure(error, self.pure.refused)
                raise ObstaclesError([obstacle]) from None
            count = len(solution.versions) + len(solution.addresses)
            require_few_packages(self.stack, count, "Python")
            request = request_of(parts)
            packages, kernels = packages_and_kernels(
                self.stack, self.catalog, self.solver, request, solution
            )
            files = {package.name: self._file(package, parts, solution) for package in packages}
            updated = cache(lambda: self._solve(authors)[1].versions if preferred else {})
            indexes, lines = self.fetcher.index.own, self._lines(parts)
            explain = partial(
                held_back,
                self.solver,
                indexes,
                self.platform,
                request,
                solution,
                lines,
                updated,
                authors,
            )
            held = explain(self._to_explain(parts, solution, files, preferred))
            moves = explained_moves(self.solver, self.platform, request, solution, lines, authors)
            # uv goes back to an old release when a newer one needs a package with only an sdist.
            compiled = [name for name, file in files.items() if not _is_pure(file)]
            refusals = [row.refusal for row in moves] + [row.refusal for row in held]
            added = [self.pure.add_for(refusal, compiled) for refusal in refusals if refusal]
            if not any(added):
                ask_for_python_of_lock(self.stack, self.solver, self.platform, moves)
                projects, locks = self.projects.synced, self.projects.locks
                return Choice(
                    parts,
                    solution,
                    packages,
                    files,
                    held,
                    explain,
                    projects,
                    locks,
                    moves,
                    kernels,
                )

    def _named(self, parts: list[Part], files: Mapping[str, Input]) -> dict[str, Question]:
        """Each package that the image names, with all that is written about it."""
        texts: dict[str, list[str]] = defaultdict(list)
        for line in self._lines(parts):
            texts[line.name].append(line.text)
        image, fetcher = (str(self.catalog.project), self.stack.image.name), self.fetcher
        return {
            name: Question((image, texts[name]), self.platform, fetcher.index, fetcher.store)
            for name in named_packages(self.stack, parts) & files.keys()
        }

    def _to_explain(
        self, parts: list[Part], solution: Solution, files: Mapping[str, Input], preferred: Versions
    ) -> set[str]:
        """The packages that are named anew, and the shipped ones whose version has changed.

        A version from a project's own lock needs no reason.
        """
        questions = self._named(parts, files).items()
        named = {name for name, asked in questions if not asked.is_answered_by([files[name]])}
        changed = {name for name, _ in solution.versions.items() - preferred.items()}
        if needs := needs_in(solution, parts, self.solver, self.platform):
            changed &= {name for part in parts if part.installed for name in needs[part]}
        as_authors = {name for name, _ in solution.versions.items() & self.projects.locked.items()}
        return (named | changed) - as_authors

    def _parts(self, *, loose: bool) -> list[Part]:
        return self.projects.among(parts_of(self.stack, self.in_checkouts, loose=loose))

    def _solve_from_locks(self, ours: Versions) -> tuple[list[Part], Solution]:
        """A project's own lock comes first. What must move from it stays where it last moved to."""
        authors = self.projects.locked
        parts, solution = self._solve({**ours, **authors})
        moves = (move for move in moved(authors, solution) if move.name in ours)
        before = {move.name: ours[move.name] for move in moves}
        if before.items() <= solution.versions.items():
            return parts, solution
        return self._solve({**ours, **authors, **before})

    def _ask_for_other_python(self, error: UnresolvableError) -> None:
        """Raises OtherPythonError if the packages that stop this Python do not stop another."""
        versions = self.pure.for_other_python
        request = request_of(self._parts(loose=True))

        def blamed(error: UnresolvableError) -> list[str]:
            unbuilt = (name for name in error.without_wheels if self.pure.may_be_python(name))
            return [*unbuilt, *error.for_other_python]

        def may_fit(platform: Platform) -> bool:
            try:
                self.solver.solve(request, platform, {})
            except UnresolvableError as other:
                return not set(blamed(other)) & set(blamed(error))
            return True

        fitting = others_that(may_fit, self.platform) if blamed(error) else []
        if fitting:
            name = blamed(error)[0]
            release = f"{name} {versions.get(name, '')}".strip()
            reason = f"{release} has no wheel for Python {self.platform.python}"
            raise OtherPythonError(reason, fitting, self.obstacles.where(error))

    def _solve(self, preferred: Versions) -> tuple[list[Part], Solution]:
        def solve(request: RequirementSet, preferred: Versions) -> Solution:
            return self.solver.solve(request, self.platform, preferred)

        strict = self._parts(loose=False)
        below = [part for part in strict if part.layer in self.loose_recipes]
        on_top = [part for part in strict if part.layer not in self.loose_recipes]
        if not (below and request_of(on_top)):
            return strict, solve(request_of(strict), preferred)
        alone = cache(partial(solve, request_of(on_top), preferred))
        names = {line.name for part in on_top for line in part.lines if not line.is_constraint}
        names |= set(self.projects.locked)
        names -= {line.name for part in below for line in part.lines}

        def is_left_alone(parts: list[Part], solution: Solution) -> bool:
            """Whether the recipes below had no say in what the software on top names."""
            needs = needs_in(solution, parts, self.solver, self.platform)
            of_below = (needs[part] for part in needs if part.layer in self.loose_recipes)
            return bool(needs) and solution.is_first_choice and all(map(names.isdisjoint, of_below))

        def with_chosen(parts: list[Part], preferred: Versions) -> tuple[list[Part], Solution]:
            solution = solve(request_of(parts), preferred)
            if is_left_alone(parts, solution):
                return parts, solution
            wanted = alone().versions
            chosen = [f"{name}=={version}" for name, version in wanted.items() if name in names]
            versions = solve(request_of(parts).within(chosen), preferred).versions
            # uv logs a constraint as each dependent's own range, which would give false reasons.
            return parts, solve(request_of(parts), versions)

        with suppress(UnresolvableError):
            return with_chosen(strict, preferred)
        alone()  # If that fails too, its reason is the one to tell.
        loose = self._parts(loose=True)
        preferred = {**solve(request_of(below), {}).versions, **preferred}
        with suppress(UnresolvableError):
            return with_chosen(loose, preferred)
        return loose, solve(request_of(loose), preferred)

    def _lines(self, parts: list[Part]) -> list[RequirementLine]:
        written = self.stack.image.python.overrides
        overrides = [RequirementLine(text, "python.overrides") for text in written]
        overrides += self.projects.overrides
        overridden = {line.name for line in overrides}
        lines = (line for part in parts for line in part.lines if line.name not in overridden)
        project = f"{self.catalog.project.resolve()}{os.sep}"
        return [
            RequirementLine(line.text, line.where.removeprefix(project))
            for line in (*overrides, *lines)
        ]

    def _file(self, package: Package, parts: list[Part], solution: Solution) -> Input:
        name, lines = package.name, [line for part in parts for line in part.lines]
        if not package.wheels:
            raise InputError(
                f"A wheel asks for {name} by the address of its source.",
                fix="Name a version of it under `python.overrides`.",
            )
        path = package.wheels[0].path
        if source := self.direct.source_of(path):
            return source
        if name in self.compiled and not (path and path.parent == self.pure.folder):
            return self._sdist_of(name, package.version)
        if not path:
            return self.fetcher.index.locked_wheel(package, solution.addresses.get(name, ""))
        if path.parent == self.pure.folder:
            return self.pure.built[path.name][0]
        project = self.catalog.project.resolve()
        texts = (
            line.text for line in lines if line.name == name or line.value_of("-f", "--find-links")
        )
        url = IN_PROJECT + path_as_written(path, project, texts)
        return local_wheel(path, self.fetcher.store).model_copy(update={"url": url})

    def _sdist_of(self, name: str, version: str) -> Input:
        """For a package of `python.build` that has a wheel too, which is not wanted."""
        if sdist := self.fetcher.index.sdist_of(name, version):
            return sdist
        layer = next(layer for layer in self.stack.own if layer.built_package == name)
        raise InputError(
            f"{name} {version} has no sdist to build.",
            where=layer.where,
            fix="Choose a version that has one, or name its repository in a requirements file.",
        )


def _is_pure(file: Input) -> bool:
    return file.kind != "wheel" or file.file.endswith("-any.whl")
