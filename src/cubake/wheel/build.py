"""Runs the steps of `wheel` in order."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from cubake.errors import InputError, MachineError
from cubake.layers import BuiltLayer, CacheOptions, Plan, StackBuild, assemble
from cubake.lock import (
    BOARD,
    ImageLock,
    LockedInputs,
    StaleLockError,
    image_lock_path,
    is_far,
    known_of,
    lock_text,
    print_known,
    project_of,
    read_lock,
    write_lock,
)
from cubake.results import WheelResult
from cubake.sources import (
    Fetcher,
    Indexes,
    PythonProject,
    file_for,
    parse_requirement,
    read_project,
)
from cubake.spec.addresses import PYPI
from cubake.spec.bases import OUR_BASE
from cubake.spec.build_knowledge import BuildKnowledge
from cubake.spec.catalog import Catalog
from cubake.spec.image import Image
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import Input
from cubake.spec.reading.yaml_reader import at
from cubake.spec.source import Source
from cubake.spec.stack import Stack, load_component, with_python
from cubake.spec.wheel import layer_name, wheel_recipe, with_replacements
from cubake.stage.buildkit import BuildKit, builder_arch
from cubake.store import fingerprint
from cubake.terminal import err, human_size, out, warn
from cubake.text import listed
from cubake.wheel.importing import import_wheel, resolve_runtime
from cubake.wheel.inspection import MadeWheel, audit_wheel, inspect
from cubake.wheel.made import CheckedWheel, hand_over, lock_path, sbom_of, sbom_path, wheels_of
from cubake.wheel.options import WheelOptions, linux_boards, python_of
from cubake.workspace import Workspace

_IMAGE = "wheel"
_IMPORT = "import"
"""The key under which the lock keeps the wheels that the import needs, next to the machines'."""
_SKIP = "To take the wheel untried, add --no-import; the compile is cached."


class WheelBuild:
    def __init__(
        self,
        source: str,
        options: WheelOptions,
        workspace: Workspace,
        buildkit: BuildKit,
        indexes: Indexes | None = None,
    ) -> None:
        """`source` is a folder, an sdist or pypi:NAME. `indexes` replace the usual ones."""
        self.source = source
        self.options = options
        self.workspace = workspace
        self.buildkit = buildkit
        self.store = store = workspace.store
        self.indexes = indexes
        self.fetcher = Fetcher(workspace, offline=options.offline, indexes=indexes)
        linux_boards(workspace.catalog, options.boards)  # Refuses any other.
        self.board = workspace.catalog.shared_board(options.boards)
        self.names = tuple(board.name for board in self.board.each)
        # There is no project, so the lock lies in a folder of the cache that stands in for one.
        self.home = fingerprint(self._identity(), *self.names, options.python)[:16]
        self.locks = Catalog(store.root / "wheels" / self.home)
        self.lock_file = self.locks.project / image_lock_path(_IMAGE)

    def build(self, folder: Path) -> WheelResult:
        if folder.exists() and not folder.is_dir():
            raise InputError("This is not a folder.", where=str(folder), fix="Give -o a folder.")
        with self.checked() as wheel:
            file, reports = wheel.made.file, wheel.reports
            written = hand_over(file, self.names, wheel.sbom, wheel.lock, folder, self.store)
        size = human_size(written.stat().st_size)
        out.print(f"Built {written} for {listed(self.names)}: {size}", style="bold")
        sbom, lock_file = sbom_path(written), lock_path(written)
        return WheelResult(written, sbom, lock_file, reports[0], self.options.run_import, reports)

    @contextmanager
    def checked(self) -> Iterator[CheckedWheel]:
        """Gives the wheel, in a scratch folder, once it has passed every check."""
        with self.store.lock(f"wheel-{self.home}", "another build of this wheel"):
            stack = self._prepare(self._start_lock())
            plan, (*base, layer) = self._make(stack)
            with wheels_of(plan.steps[-1], layer, stack, self.store) as [wheel]:
                yield self._check(wheel, stack, plan.locks, base, layer)

    def _identity(self) -> str:
        """Builds with the same identity, boards and Python share a lock."""
        return self.source if self.source.startswith(PYPI) else str(Path(self.source).resolve())

    def _prepare(self, old: ImageLock) -> Stack:
        source, project = self._source(old)
        current = known_of(project, self.workspace.knowledge)
        known = self._locked_knowledge(source, layer_name(project.name), current, old)
        stack = self._stack(source, project, known)
        print_known(project.name, known, current.entries, self.options.settings, stack)
        return stack

    def _check(
        self,
        wheel: MadeWheel,
        stack: Stack,
        locks: LockedInputs,
        base: Sequence[BuiltLayer],
        layer: BuiltLayer,
    ) -> CheckedWheel:
        lock = locks.image
        inspect(wheel, self.board)
        wheel = self._as_shipped(wheel, locks)
        reports = audit_wheel(wheel, stack, self.workspace.knowledge)
        if self.options.run_import:
            beside, lock = self._to_import_with(wheel, stack, locks)
            image = assemble(replace(stack, layers=()), base)
            image = image.model_copy(update={"name": f"wheel-{self.home}"})
            way_out = f"If it lacks a package, add that with --with. {_SKIP}"
            import_wheel(wheel, beside, image, stack, self.workspace, way_out)
        else:
            warn("The wheel was not installed or imported.")
        bill = sbom_of(wheel, layer, stack, self.workspace)
        return CheckedWheel(wheel, reports, bill, lock_text(lock))

    def _as_shipped(self, wheel: MadeWheel, locks: LockedInputs) -> MadeWheel:
        """Gives the file that is audited, imported and handed over."""
        return wheel

    def _start_lock(self) -> ImageLock:
        """Gives what is pinned so far: by --lock, or else by the last build of this source."""
        if given := self.options.lock:
            if not given.is_file():
                raise InputError("There is no such lock.", where=str(given), fix="Check --lock.")
            write_lock(read_lock(ImageLock, given), self.lock_file)
        if self.lock_file.exists() and not self.options.update:
            with suppress(InputError):  # A damaged one is made again.
                return read_lock(ImageLock, self.lock_file)
        shutil.rmtree(self.locks.project, ignore_errors=True)
        return ImageLock(spec="")

    def _source(self, old: ImageLock) -> tuple[Source, PythonProject]:
        written = self.source
        if written.startswith(PYPI):
            wanted = Source(sdist=str(parse_requirement(written.removeprefix(PYPI))))
            sdist = self._sdist(wanted, old)
            project = project_of(sdist, self.fetcher)
            return Source(sdist=f"{sdist.name}=={sdist.version}"), project
        path = Path(written).resolve()
        if not written or not path.exists():
            raise InputError(
                "There is no such file or folder.",
                where=written,
                fix="Check the path. For a package of the index, write pypi:NAME.",
            )
        if path.suffix == ".whl":
            raise InputError(
                "This is a wheel already.", where=written, fix="`cubake audit` judges a wheel."
            )
        project = read_project(path, path.name, self.store)
        # A recipe's file may not have an absolute path, so this one is not validated.
        return Source.model_construct(path=str(path), subdir=project.subdir), project

    def _sdist(self, source: Source, old: ImageLock) -> Input:
        """The newest release is taken, unless the index is not to be asked."""
        if self.options.is_locked:
            if locked := locked_file(source, old):
                return locked
            raise self._stale()
        try:
            sdist = self.fetcher.index.sdist(str(source.sdist))
        except InputError as error:
            raise InputError(
                f"The package index has no sdist of {source.sdist}. {error.what}",
                fix="Check the name and version, or clone the project and name its folder.",
            ) from None
        self._require_recent(sdist, str(source.sdist))
        return sdist

    def _require_recent(self, sdist: Input, requirement: str) -> None:
        """Many a project has stopped publishing sdists, and its last one is years old."""
        index, name, version = self.fetcher.index, sdist.name, sdist.version
        newest = index.newest_version(requirement, self._python) or version
        if Version(newest) <= Version(version):
            return
        what = f"The newest sdist of {name} is {version}, and its newest release is {newest}."
        if is_far(index.solver, self._python, name, version, newest):
            raise InputError(
                what,
                fix=f"`cubake audit pypi:{name} --board BOARD` tells whether its wheel will do. "
                "If not, clone the project and name its folder. For the old sdist, write "
                f"pypi:{name}=={version}.",
            )
        warn(what)

    def _locked_knowledge(
        self, source: Source, layer: str, known: BuildKnowledge, old: ImageLock
    ) -> BuildKnowledge:
        """Locks `known`, unless the lock is to keep the knowledge that it has."""
        if layer in old.inputs and self._keeps_knowledge(source, old):
            locked = old.builds.get(layer, BuildKnowledge())
            # A folder may have gained its first CUDA file since.
            has_cuda = locked.has_cuda or known.has_cuda
            known = BuildKnowledge(entries=locked.entries, has_cuda=has_cuda)
        builds = {} if known == BuildKnowledge() else {layer: known}
        if builds != old.builds:
            write_lock(old.model_copy(update={"builds": builds}), self.lock_file)
        return known

    def _keeps_knowledge(self, source: Source, old: ImageLock) -> bool:
        return bool(source.path or locked_file(source, old))

    def _build_requires(self, needed: tuple[str, ...]) -> tuple[str, ...]:
        return with_replacements(needed, self.options.settings.requires)

    @cached_property
    def _python(self) -> str:
        return python_of(self.workspace.catalog, self.board, self.options.python)

    def _stack(self, source: Source, project: PythonProject, known: BuildKnowledge) -> Stack:
        options, catalog, board = self.options, self.workspace.catalog, self.board
        image = Image(name=_IMAGE, boards=self.names, board=board.name)
        python = self._python
        _require_supported(project, python)
        chosen = {"version": at("--cuda", options.cuda)} if options.cuda else {}
        toolchain = load_component(catalog, options.settings.toolchain, board, chosen)
        needed = with_replacements(project.build_requires, known.requires(toolchain.recipe.version))
        requires = self._build_requires(needed)
        settings = known.beneath(options.settings, board).model_copy(update={"requires": requires})
        version = project.version.rpartition("!")[2] or "0"
        recipe = wheel_recipe(project.name, version, source, settings, board, python)
        layer = with_python(catalog, StackComponent(recipe, {}, Path("--python")), board, python)
        layer = replace(layer, file=Path(self.source))
        base = load_component(catalog, OUR_BASE, board)
        return Stack(image, board, base, (layer,), {toolchain.name: toolchain})

    def _make(self, stack: Stack) -> tuple[Plan, list[BuiltLayer]]:
        options = self.options
        build = StackBuild(
            self.workspace,
            stack,
            self.buildkit,
            CacheOptions(options.layer_cache),
            offline=options.offline,
            locks_in=self.locks,
            with_base=options.run_import,
        )
        if self.indexes:
            build.fetcher.index = self.fetcher.index
        self.fetcher = build.fetcher
        builder = builder_arch(self.buildkit, stack)
        try:
            if options.is_locked:
                build.locker.existing()
        except StaleLockError:
            raise self._stale() from None
        plan = build.plan(builder)
        _print_choices(stack, plan.locks)
        plan = build.prepare(plan)
        return plan, build.make(plan, scan=False)

    def _stale(self) -> InputError | MachineError:
        if given := self.options.lock:
            return InputError(
                "This lock is for another source, board, Python or set of build requirements.",
                where=str(given),
                fix="Give the options that it was written with, or leave out --lock.",
            )
        return MachineError(
            "This build has no lock yet.", fix="Run it once with a network, without --offline."
        )

    def _to_import_with(
        self, wheel: MadeWheel, stack: Stack, locks: LockedInputs
    ) -> tuple[list[Input], ImageLock]:
        """Fetches what the wheel requires, and what it was linked against. Both join the lock."""
        layer, arch, lock = wheel.layer, self.board.cpu.arch, locks.image
        assert layer.python
        built_with = locks.of(layer.name, arch)
        known = locks.known_of(layer.name).requires(stack.toolchain_of(layer).recipe.version)
        more = with_replacements(known, self.options.settings.requires)
        key = f"{_IMPORT}-{fingerprint(wheel.requirements, more)[:12]}"
        if key not in (by_cpu := lock.inputs[layer.name]):
            if self.options.offline:
                raise self._stale()
            by_cpu = {cpu: files for cpu, files in by_cpu.items() if not cpu.startswith(_IMPORT)}
            try:
                by_cpu[key] = resolve_runtime(wheel, more, built_with, self.board, self.fetcher)
            except InputError as error:
                raise InputError(
                    f"The wheel cannot be imported without its requirements. {error.what}",
                    fix=_SKIP,
                ) from None
            lock = lock.model_copy(update={"inputs": lock.inputs | {layer.name: by_cpu}})
            write_lock(lock, self.lock_file)
        # The toolchain has the CUDA runtime that a wheel without such a requirement was linked to.
        files = (*locks.of(stack.toolchain_of(layer).name), *by_cpu[key])
        beside = list({file.name: file for file in files}.values())
        if wheel.python != stack.base.system.python:
            beside += [file for file in built_with if file.kind == "conda"]
        self.fetcher.fetch(beside)
        return beside, lock


def locked_file(source: Source, lock: ImageLock) -> Input | None:
    files = (file for by_cpu in lock.inputs.values() for file in by_cpu.get(BOARD, ()))
    return file_for(source, files)


def _require_supported(project: PythonProject, python: str) -> None:
    with suppress(InvalidSpecifier):  # The back end will say so.
        allowed = SpecifierSet(project.requires_python)
        if not any(allowed.contains(f"{python}.{patch}") for patch in (0, 99)):
            raise InputError(
                f"{project.name} needs Python {allowed}, and this build is for {python}.",
                fix="Choose another with --python.",
            )


def _print_choices(stack: Stack, locks: LockedInputs) -> None:
    [layer] = stack.recipes
    assert layer.recipe.build.python
    named = {
        canonicalize_name(Requirement(text).name) for text in layer.recipe.build.python.requires
    }
    files = (file for file in locks.of(layer.name, stack.board.cpu.arch) if file.name in named)
    if versions := [f"{file.name} {file.version}" for file in files]:
        err.print(f"Building with {listed(versions, 20)}; --update takes newer ones, if any.")
