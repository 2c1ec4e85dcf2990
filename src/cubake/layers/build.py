"""The build loop, for images and wheels alike: locks a stack, plans its layers, and makes them."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from cubake import engine
from cubake.errors import InputError
from cubake.layers import schedule
from cubake.layers.assembly import assemble
from cubake.layers.early_load import EarlyLoad
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.kinds import as_locked, steps_of
from cubake.layers.plan import print_plan
from cubake.layers.record import BuiltLayer, recall_origin
from cubake.layers.shared.use import CacheOptions, CacheUse
from cubake.layers.step import Step
from cubake.layers.workshop import Workshop
from cubake.lock import (
    LockedInputs,
    Locker,
    indexes_of,
    locked_or_explained,
    own_lines,
    python_files,
    use_indexes_of,
)
from cubake.remote.download import MissingDownloadError
from cubake.sources import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.limits import require_few_layers, require_few_packages
from cubake.spec.reading.model import Arch
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit, arch_to_fetch_for
from cubake.stage.compile_lanes import engine_capacity, stages_at_once
from cubake.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    stack: Stack
    """As locked."""
    locks: LockedInputs
    foreign: ForeignBase | None
    builder: Arch
    steps: list[Step]
    cleanup: ExitStack
    """Removes from the engine what the steps put there. Leave it once the image is loaded."""

    @property
    def base_config(self) -> str:
        return self.foreign.content.config if self.foreign else "{}"


class StackBuild:
    """A build calls `plan`, `prepare` and `make` in turn."""

    def __init__(
        self,
        workspace: Workspace,
        stack: Stack,
        buildkit: BuildKit,
        layer_cache: CacheOptions,
        *,
        offline: bool,
        locked: bool = False,
        locks_in: Catalog | None = None,
        with_base: bool = True,
    ) -> None:
        """`locks_in` holds the locks in place of the project."""
        self.workspace = workspace
        self.store = workspace.store
        self.stack = stack
        self.buildkit = buildkit
        indexes = indexes_of(stack, workspace.mirrors)
        self.fetcher = Fetcher(workspace, offline=offline, indexes=indexes)
        self.locker = Locker(locks_in or workspace.catalog, stack, self.fetcher, buildkit, locked)
        self._caches = CacheUse(workspace, layer_cache, offline)
        self._with_base = with_base

    def plan(self, builder: Arch) -> Plan:
        """Brings the locks up to date, and works out each layer's key."""
        locks = self.current_locks()
        stack = self.as_locked(locks)
        use_indexes_of(stack, self.fetcher)
        remote = bool(self.buildkit.builder)
        foreign = ForeignBase.of(stack, locks, self.fetcher, remote_builder=remote)
        workshop = Workshop(self.workspace.catalog, stack, locks, builder, self.buildkit, foreign)
        steps = [step for step in steps_of(workshop) if self._with_base or step.role != "base"]
        return Plan(stack, locks, foreign, builder, steps, workshop.cleanup)

    def current_locks(self, *, update: bool = False) -> LockedInputs:
        """From here on, `stack` is as the facts of a foreign base shape it."""
        self.check_written()
        self.locker = self.locker.on_its_base(update=update)
        self.stack = self.locker.stack
        return locked_or_explained(self.locker, update=update)

    def prepare(self, plan: Plan) -> Plan:
        """Shows the plan, takes what shared caches have, and downloads what the stages need.

        The plan changes if an entry of a cache proves damaged, or a Debian package has gone.
        """
        while True:
            steps, offers = self._caches.offers(plan.steps, plan.builder)
            taken = {key for key, offer in offers.items() if offer.is_layer}
            wanted = [step for step in steps if step.key not in taken]
            pending = schedule.prepare(wanted, self.store)
            print_plan(self.workspace, self.stack, steps, pending, offers, self.buildkit)
            self.store.require_space(schedule.space_needed(pending, self.store), "The build")
            if self.fetcher.offline:
                schedule.require_no_network(pending)
            ready = self._caches.take(steps)
            if ready is None:
                continue
            # Offline, a file that is missing should be named before any work.
            early = pending if self.fetcher.offline else map(schedule.before_any_stage, pending)
            if self._download(plan, early):
                return replace(plan, steps=ready)
            plan = self.plan(plan.builder)

    def make(self, plan: Plan, *, scan: bool, early: EarlyLoad | None = None) -> list[BuiltLayer]:
        """Gives the layers from the bottom up, with those of a foreign base."""
        store, inherited = self.store, plan.foreign.layers if plan.foreign else []
        if early:
            pending = [step for step in plan.steps if schedule.is_pending(step, store)]
            early.reserve(schedule.space_needed(pending, store))
        on_stacked = early.add if early else lambda sha256: None
        for layer in inherited:
            on_stacked(layer.sha256)
        at_once = self._compiles_at_once(plan.steps)
        made = schedule.make_layers(
            plan.steps, store, at_once, self.fetcher.fetch, scan=scan, on_stacked=on_stacked
        )
        self._caches.compare(plan.steps)
        return [*inherited, *made]

    def fetch(self) -> None:
        """Downloads every input. A layer that a shared cache has is fetched in place of its own."""
        builder = arch_to_fetch_for(self.buildkit, self.stack)
        while True:
            plan = self.plan(builder)
            steps, _ = self._caches.offers(plan.steps, builder, layers_only=True)
            if self._caches.take(steps) is None:
                continue
            if self._download(plan, (step for step in steps if not self._is_shared(step))):
                return

    def ready_to_run(self, key: str, builder: Arch) -> Step:
        """Gives the step with this key, with its inputs in the store."""
        name = self.stack.image.name
        while True:
            plan = self.plan(builder)
            chosen = [replace(step, again=True) for step in plan.steps if step.key == key]
            if not chosen:
                fix = f"Run `cubake build {name}`."
                raise InputError(f"The lock of {name} has changed.", fix=fix)
            if self._download(plan, schedule.prepare(chosen, self.store)):
                return chosen[0]

    def check_written(self) -> None:
        """Refuses what a build could not finish, as far as the project's files show it."""
        stack = self.stack
        require_few_layers(stack)
        lines = (line for asked in stack.requirements.values() for line in own_lines(asked))
        python = {line.name for line in lines if line.name and not line.is_constraint}
        require_few_packages(stack, len(python), "Python")
        debian = {name for layer in stack.own for name in layer.debian_packages}
        require_few_packages(stack, len(debian), "Debian")
        if not stack.base.recipe.image:
            assemble(stack, ())  # It refuses faulty variables.

    def as_locked(self, locks: LockedInputs) -> Stack:
        """Gives the stack as locked, unless the locks show that a build could not finish."""
        inputs = (locks.image.inputs.get(layer.name) for layer in self.stack.layers)
        python = {file.name for files in inputs for file in python_files(files)}
        require_few_packages(self.stack, len(python), "Python")
        require_few_packages(self.stack, max(map(len, locks.debian.values()), default=0), "Debian")
        stack = as_locked(self.workspace.catalog, self.stack, locks)
        require_few_layers(stack)
        return stack

    def _download(self, plan: Plan, steps: Iterable[Step]) -> bool:
        """Gives False if a Debian package has gone, and the locks now have a newer one."""
        if plan.foreign:  # Only the base itself tells its layers and variables.
            require_few_layers(plan.stack, len(plan.foreign.content.layers))
            assemble(plan.stack, (), plan.base_config)
        try:
            self.fetcher.fetch(file for step in steps for file in step.downloads)
        except MissingDownloadError as error:
            if not self.locker.replace_gone(error.locked):
                raise
            return False
        return True

    def _is_shared(self, step: Step) -> bool:
        origin = recall_origin(self.store, step.key)
        return bool(origin and origin.kind == "layer" and self.store.recall(step.key))

    def _compiles_at_once(self, steps: Iterable[Step]) -> int:
        if self.buildkit.shell:
            return 0  # A shell needs the terminal, and Ctrl-C, for itself.
        sizes = [
            int(step.build.memory_per_job)
            for step in steps
            if step.action == "compile" and schedule.is_pending(step, self.store)
        ]
        # --jobs limits the whole build, and another builder's memory is not known.
        if len(sizes) < 2 or self.buildkit.jobs or self.buildkit.builder:
            return 1
        with closing(engine.connect()) as client:
            return stages_at_once(sizes, *engine_capacity(client))
