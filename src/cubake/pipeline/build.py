"""Lock, fetch, render and build."""

import difflib
import platform
import shlex
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import Literal

from cubake import engine, process
from cubake.build.buildkit import BuildKit
from cubake.build.dockerfile import Renderer, dockerfile_path
from cubake.build.exports import export_files
from cubake.build.foreign_base import ForeignBase
from cubake.build.identity import origin_of
from cubake.build.image import assemble, ensure_loaded, loaded_id
from cubake.build.record import BuiltImage, BuiltLayer
from cubake.build.steps import Planner, Step
from cubake.errors import FailedError, InputError, MachineError
from cubake.inventory.cache import stored_layer
from cubake.pipeline import progress
from cubake.pipeline.audit import audit_built
from cubake.release.for_board import services_of
from cubake.sources.download import GoneError
from cubake.sources.fetch import Fetcher
from cubake.sources.lock import Locker, Pins
from cubake.sources.mirrors import Mirrors
from cubake.spec.catalog import Catalog
from cubake.spec.model import ARCHES, DEBIAN_ARCH, Arch
from cubake.spec.stack import load_stack
from cubake.store import Store, write_whole
from cubake.terminal import err, human_size, out

# NVIDIA's wheels unpack to about one and a half times their size.
_UNPACKED_PER_BYTE = 2


class ImageBuild:
    def __init__(
        self,
        catalog: Catalog,
        name: str,
        store: Store,
        *,
        locked: bool = False,
        offline: bool = False,
        jobs: int | None = None,
        builder: str | None = None,
        cache_from: Sequence[str] = (),
        cache_to: Sequence[str] = (),
        sources: Sequence[str] = (),
    ) -> None:
        """`sources` are RECIPE=PATH."""
        self.catalog = catalog
        self.store = store
        self.stack = load_stack(catalog, name, dict(map(_replacement, sources)))
        self.fetcher = Fetcher(store, Mirrors.load(catalog.project), offline=offline)
        self.locker = Locker(catalog, self.stack, self.fetcher, locked=locked)
        self.buildkit = BuildKit(store, jobs, builder, cache_from, cache_to)

    def lock(self, *, update: bool = False) -> None:
        self.locker.pins(update=update)

    def render(self, *, check: bool = False) -> None:
        relative = dockerfile_path(self.stack.image.name)
        text, path = Renderer(self.catalog).dockerfile(self.stack), self.catalog.find(relative)
        old = path.read_text(encoding="utf-8") if path else ""
        if old == text:
            return
        if check:
            changes = difflib.unified_diff(old.splitlines(), text.splitlines(), n=1, lineterm="")
            raise FailedError(
                "The Dockerfile is stale:\n" + "\n".join(list(changes)[2:30]),
                where=relative,
                fix=f"Run `cubake render {self.stack.image.name}`, and commit it.",
            )
        write_whole(self.catalog.project / relative, text)
        err.print(f"Wrote {relative}")

    def fetch(self) -> None:
        try:
            builder = self._builder_arch()
        except MachineError:
            if self.buildkit.builder:
                raise
            builder = _arch(platform.machine())  # Fetching alone needs no engine.
        self._fetch(builder, lambda steps: steps)

    def build(self) -> BuiltImage:
        with closing(engine.connect()) as client:
            services_of(self.stack)  # A fault in them should not wait for the release.
            builder = self._builder_arch()
            self._require_native(builder)
            if not any(one.replacement for one in (self.stack.base, *self.stack.layers)):
                self.render()
            steps, pins, foreign = self._fetch(builder, self._announce)
            layers = self._make_all(steps)
            if foreign:
                built = assemble(self.stack, [*foreign.layers, *layers], foreign.content.config)
            else:
                built = assemble(self.stack, layers)
            origin = origin_of(self.catalog, self.stack, steps, locked=self.locker.locked)
            built = built.model_copy(update={"locks": pins.as_files(), "origin": origin})
            audit_built(built, self.stack.board, self.stack.image.waivers, self.store)
            outputs = self.stack.image.outputs
            if "image" in outputs and not loaded_id(client, built):
                with progress.activities() as shown, shown.running(f"Loading {built.tag}"):
                    ensure_loaded(client, built, self.store)
        built.save(self.store)
        for file in export_files(built, self.store, self.catalog.project / "dist" / built.name):
            out.print(f"Built {file}: {human_size(file.stat().st_size)}", style="bold")
        if "bundle" in outputs:
            size = human_size(sum(layer.size for layer in built.layers if layer.role == "layer"))
            out.print(f"Built the bundle {built.name}: {size}", style="bold")
            out.print("For the board, `cubake check` and then `cubake release` it.")
        if "image" in outputs:
            self._print_result(built)
        return built

    def _builder_arch(self) -> Arch:
        """The board's own if the builder has such a node, since that one can run every stage."""
        if self.buildkit.builder:
            arches = list(map(_arch, self.buildkit.native_cpus()))
            return self.stack.board.cpu.arch if self.stack.board.cpu.arch in arches else arches[0]
        with closing(engine.connect()) as client:
            return _arch(engine.architecture(client))

    def _require_native(self, builder: Arch) -> None:
        arch = self.stack.board.cpu.arch
        for layer in self.stack.layers:
            if layer.recipe.build.in_base and builder != arch:
                raise MachineError(
                    f"{layer.name} cannot be cross-compiled: it needs an {arch} builder, and this "
                    f"one is {builder}.",
                    fix="Build on such a machine, or name a buildx builder there with --builder. "
                    f"{layer.recipe.build.otherwise}".strip(),
                )

    def _fetch(
        self, builder: Arch, choose: Callable[[list[Step]], list[Step]]
    ) -> tuple[list[Step], Pins, ForeignBase | None]:
        """All steps, after downloading for the chosen ones."""
        while True:
            pins = self.locker.pins()
            remote = bool(self.buildkit.builder)
            foreign = ForeignBase.of(self.stack, pins, self.fetcher, remote_builder=remote)
            steps = Planner(self.catalog, self.stack, pins, builder, self.buildkit, foreign).steps()
            try:
                self.fetcher.fetch(one for step in choose(steps) for one in step.downloads)
            except GoneError as error:
                if not self.locker.replace_gone(error.locked):
                    raise
            else:
                if foreign:
                    foreign.fetch()
                return steps, pins, foreign

    def _announce(self, steps: list[Step]) -> list[Step]:
        """Readies the inputs that are here, prints the plan, and returns the steps to be run."""
        pending = [step for step in steps if not self.store.recall(step.key)]
        for piece in (piece for step in pending for piece in step.local):
            piece.stored(self.store)
        for sha256 in {download.sha256 for step in pending for download in step.downloads}:
            self.store.discard_if_damaged(sha256)
        progress.print_plan(self.catalog, self.stack, steps, self.store)
        files = {one.sha256: one.size for step in pending for one in step.downloads}
        to_download = sum(size for sha256, size in files.items() if not self.store.has(sha256))
        self.store.require_space(
            to_download + _UNPACKED_PER_BYTE * sum(files.values()), "The build"
        )
        return pending

    def _make_all(self, steps: list[Step]) -> list[BuiltLayer]:
        """The base keeps one core busy for minutes under QEMU, so the layers are made beside it."""
        if self.stack.base.recipe.ships_nothing:
            with progress.activities() as shown:
                return [self._make(step, shown) for step in steps]
        base_step, *layer_steps = steps
        with progress.activities() as shown, ThreadPoolExecutor(1) as beside:
            base = beside.submit(self._make, base_step, shown)
            try:
                layers = []
                for step in layer_steps:
                    if base.done():
                        base.result()  # Do not start a compile after the base has failed.
                    layers.append(self._make(step, shown))
                return [base.result(), *layers]
            except BaseException:
                while not base.done():
                    process.stop_streams()
                    wait([base], timeout=0.2)
                raise

    def _make(self, step: Step, shown: progress.Activities) -> BuiltLayer:
        sha256 = self.store.recall(step.key)
        if not sha256:
            with shown.running(f"{step.component.name}: {step.action}") as on_output:
                sha256 = self.store.derive(step.key, lambda path: step.make(path, on_output))
                if "zip" not in self.stack.image.outputs:
                    stored_layer(self.store, sha256)  # For the audit, while the base is being made.
        size = self.store.blob(sha256).stat().st_size
        made_from = {name: blob.name for name, blob in step.made_from().items()}
        role: Literal["base", "layer", "links"] = "links" if step.action == "link" else "layer"
        if step.component is self.stack.base:
            role = "base"
        return BuiltLayer(
            recipe=step.component.name, sha256=sha256, size=size, role=role, made_from=made_from
        )

    def _print_result(self, built: BuiltImage) -> None:
        board = self.stack.board
        out.print(f"Built {built.tag}: {human_size(built.size)}, {board.platform}", style="bold")
        out.print(f"Run it on the board ({board.description}):")
        examples = [layer.recipe.example for layer in self.stack.layers if layer.recipe.example]
        lines = [(*one.docker_flags, built.tag, *one.command) for one in examples]
        for words in lines or [("-it", built.tag)]:
            out.print(f"  {shlex.join(['docker', 'run', '--rm', *board.docker_run, *words])}")


def _replacement(argument: str) -> tuple[str, Path]:
    recipe, _, written = argument.partition("=")
    path = Path(written).expanduser()
    if not written or not path.exists():
        raise InputError(
            f"--source {argument} names no file or folder.", fix="Write --source RECIPE=PATH."
        )
    return recipe, path.resolve()


def _arch(cpu: str) -> Arch:
    for arch in ARCHES:
        if cpu in (arch, DEBIAN_ARCH[arch]):
            return arch
    raise MachineError(
        f"NVIDIA's compiler does not run on {cpu}.", fix="Build on an x86-64 or 64-bit Arm machine."
    )
