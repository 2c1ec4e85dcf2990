"""Runs the steps of `lock`, `fetch`, `render` and `build` in order."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cubake import engine, progress
from cubake.checks.layer import checks_layer
from cubake.commands.audit import audit_built
from cubake.errors import InputError
from cubake.image.early_checks import check_locked, check_on_base, check_written, require_own_lock
from cubake.image.exports import export_files
from cubake.image.identity import origin_of
from cubake.image.notice import notice_layer
from cubake.inventory.cache import stored_layer
from cubake.layers import schedule
from cubake.layers.assembly import assemble, ensure_loaded
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.plan import print_outputs, print_plan
from cubake.layers.record import BuiltImage
from cubake.layers.shared.origins import recall_origin
from cubake.layers.shared.use import CacheOptions, CacheUse
from cubake.layers.steps import Planner, Step
from cubake.lock.as_locked import as_locked
from cubake.lock.locker import LockedInputs, Locker
from cubake.lock.outdated import outdated
from cubake.lock.requirements import indexes_of
from cubake.release.board_content import services_of
from cubake.remote.download import MissingDownloadError
from cubake.sources.fetch import Fetcher
from cubake.sources.local import parse_replacement
from cubake.sources.python.held_back import HeldBack
from cubake.spec.reading.model import Arch
from cubake.spec.stack import load_stack
from cubake.stage.builder import arch_to_fetch_for, builder_arch, require_native_builder
from cubake.stage.buildkit import BuildKit
from cubake.stage.compile_lanes import engine_capacity, stages_at_once
from cubake.stage.dockerfile import write_dockerfile
from cubake.wheel.in_image import ImageWheels
from cubake.wheel.made import sbom_path
from cubake.workspace import Workspace

if TYPE_CHECKING:
    from docker import DockerClient


class ImageBuild:
    def __init__(
        self,
        workspace: Workspace,
        name: str,
        *,
        locked: bool = False,
        offline: bool = False,
        jobs: int | None = None,
        builder: str | None = None,
        cache_from: Sequence[str] = (),
        cache_to: Sequence[str] = (),
        sources: Sequence[str] = (),
        shell: bool = False,
        layer_cache: CacheOptions | None = None,
    ) -> None:
        """Each of `sources` is written RECIPE=PATH."""
        self.workspace = workspace
        self.store = workspace.store
        self.stack = load_stack(workspace.catalog, name, dict(map(parse_replacement, sources)))
        mirrors = workspace.mirrors
        indexes = indexes_of(self.stack, mirrors)
        self.fetcher = Fetcher(workspace, offline=offline, indexes=indexes)
        self.buildkit = BuildKit(workspace.store, jobs, builder, cache_from, cache_to, shell=shell)
        self.locker = Locker(
            workspace.catalog, self.stack, self.fetcher, locked=locked, buildkit=self.buildkit
        )
        self.layer_cache = layer_cache or CacheOptions()
        self._caches = CacheUse(workspace, self.layer_cache, offline)
        self.exported: list[Path] = []
        """The wheels or the zip that `build` wrote."""

    def lock(self, *, update: bool = False) -> None:
        check_written(self.stack)
        require_own_lock(self.workspace.project, self.stack.image.name)
        check_locked(self.workspace.catalog, self.stack, self.locker.pins(update=update))

    def outdated(self) -> dict[str, list[HeldBack]]:
        pins = self.locker.existing_pins()
        return outdated(self.stack, pins, self.fetcher, self.buildkit)

    def render(self, *, check: bool = False) -> None:
        write_dockerfile(self.workspace.catalog, self.stack, check=check)

    def fetch(self) -> None:
        self._fetch(arch_to_fetch_for(self.buildkit, self.stack), self._all_but_shared)

    def ready_to_run(self, key: str, builder: Arch) -> Step:
        """Gives the step with this key, with its inputs in the store."""

        def choose(steps: list[Step], _: Arch) -> tuple[list[Step], list[Step]]:
            chosen = [replace(step, again=True) for step in steps if step.key == key]
            return chosen, schedule.prepare(chosen, self.store)

        if not (steps := self._fetch(builder, choose)[0]):
            name = self.stack.image.name
            raise InputError(f"The lock of {name} has changed.", fix=f"Run `cubake build {name}`.")
        return steps[0]

    def build(self) -> BuiltImage:
        stack, store = self.stack, self.store
        with closing(engine.connect()) as client:
            services_of(stack)  # A fault in them should not wait for the release.
            _ = self.workspace.settings  # Nor one in these for the notice.
            builder = builder_arch(self.buildkit, stack)
            require_native_builder(stack, builder)
            steps, pins, foreign = self._fetch(builder, self._plan)
            locked, _ = as_locked(self.workspace.catalog, stack, pins)
            # First, so that a check's missing file is not found only after a long compile.
            is_image = "image" in stack.image.outputs
            checks = [checks_layer(self.workspace, locked)] if is_image else []
            at_once = self._compiles_at_once(steps, client)
            made = schedule.make_layers(
                stack, steps, store, self._scan, at_once, self.fetcher.fetch
            )
            self._caches.compare(steps)
            layers = [*(foreign.layers if foreign else ()), *made, *checks]
            base_config = foreign.content.config if foreign else "{}"
            built = assemble(locked, layers, base_config)
            for board in stack.boards:
                audit_built(built, board, stack.image.waivers, store, self.workspace.knowledge)
            wheels = ImageWheels(self.workspace, locked, pins, self.fetcher, foreign)
            sboms = wheels.check(steps, built)
            if "image" in built.outputs:
                notice = notice_layer(built, stack, self.workspace)
                built = assemble(locked, [*layers, notice], base_config)
            origin = origin_of(self.workspace, stack, steps)
            built = built.model_copy(update={"locks": pins.as_files(), "origin": origin})
            if "image" in built.outputs and not engine.loaded_id(client, built.tag, built.config):
                with progress.activities() as shown, shown.running(f"Loading {built.tag}"):
                    ensure_loaded(client, built, store)
        built.save(store)
        beside = {sbom_path(Path(wheel)).name: sbom for wheel, sbom in sboms.items()}
        folder = self.workspace.project / "dist" / built.name
        self.exported = export_files(built, store, folder, beside)
        print_outputs(built, stack, self.exported)
        return built

    def _fetch(
        self, builder: Arch, choose: Callable[[list[Step], Arch], tuple[list[Step], list[Step]]]
    ) -> tuple[list[Step], LockedInputs, ForeignBase | None]:
        """Plans all steps. `choose` gives them as they will run, and those whose inputs to get."""
        check_written(self.stack)
        catalog = self.workspace.catalog
        while True:
            pins = self.locker.pins()
            check_locked(catalog, self.stack, pins)
            remote = bool(self.buildkit.builder)
            foreign = ForeignBase.of(self.stack, pins, self.fetcher, remote_builder=remote)
            steps = Planner(catalog, self.stack, pins, builder, self.buildkit, foreign).steps()
            steps, pending = choose(steps, builder)
            if foreign:
                check_on_base(catalog, pins, foreign)
            try:
                self.fetcher.fetch(file for step in pending for file in step.downloads)
            except MissingDownloadError as error:
                if not self.locker.replace_gone(error.locked):
                    raise
            else:
                return steps, pins, foreign

    def _compiles_at_once(self, steps: Sequence[Step], client: "DockerClient") -> int:
        buildkit = self.buildkit
        if buildkit.shell:
            return 0  # A shell needs the terminal, and Ctrl-C, for itself.
        sizes = [
            int(step.component.recipe.build.memory_per_job)
            for step in steps
            if step.action == "compile" and schedule.is_pending(step, self.store)
        ]
        # --jobs limits the whole build, and another builder's memory is not known.
        if len(sizes) < 2 or buildkit.jobs or buildkit.builder:
            return 1
        return stages_at_once(sizes, *engine_capacity(client))

    def _plan(self, planned: list[Step], builder: Arch) -> tuple[list[Step], list[Step]]:
        """If an entry of a shared cache proves damaged, the plan changes and is shown again."""
        while True:
            steps, offers = self._caches.offers(planned, builder)
            taken = {key for key, offer in offers.items() if offer.is_layer}
            pending = schedule.prepare(
                [step for step in steps if step.key not in taken], self.store
            )
            print_plan(self.workspace, self.stack, steps, offers)
            schedule.require_space(pending, self.store)
            if (ready := self._caches.take(steps)) is not None:
                # Offline, a file that is missing should be named before any work.
                early = pending if self.fetcher.offline else map(schedule.before_any_stage, pending)
                return ready, list(early)

    def _all_but_shared(self, steps: list[Step], builder: Arch) -> tuple[list[Step], list[Step]]:
        """A layer that a shared cache has is fetched in place of its inputs."""
        while self._caches.take(self._caches.offers(steps, builder, layers_only=True)[0]) is None:
            pass
        origins = ((step, recall_origin(self.store, step.key)) for step in steps)
        return steps, [
            step
            for step, origin in origins
            if not (origin and origin.kind == "layer" and self.store.recall(step.key))
        ]

    def _scan(self, layer: str) -> None:
        """Reads a new layer for the audit now, while the base is still being made."""
        if "zip" not in self.stack.image.outputs:
            stored_layer(self.store, layer)
