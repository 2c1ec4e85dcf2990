"""Runs the steps of `lock`, `fetch`, `render` and `build` in order."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cubake import engine, progress
from cubake.audit.findings import Report
from cubake.audit.text import report_text
from cubake.checks.layer import checks_layer
from cubake.errors import FailedError, InputError
from cubake.image.exports import export_files
from cubake.image.identity import origin_of
from cubake.image.notice import notice_layer
from cubake.image.reports import reports_of
from cubake.image.services import services_of
from cubake.layers import (
    BuiltImage,
    BuiltPackage,
    CacheOptions,
    EarlyLoad,
    StackBuild,
    assemble,
    ensure_loaded,
    load_stack,
    print_outputs,
)
from cubake.lock import ImageLock, LockedInputs, image_lock_path, read_lock
from cubake.sources import parse_replacement
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit, builder_arch, require_native_builder
from cubake.store import Store
from cubake.terminal import out
from cubake.text import counted
from cubake.wheel.in_image import check_wheels
from cubake.workspace import Workspace

if TYPE_CHECKING:
    from docker import DockerClient


class ImageBuild(StackBuild):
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
        stack = load_stack(workspace.catalog, name, dict(map(parse_replacement, sources)))
        buildkit = BuildKit(workspace.store, jobs, builder, cache_from, cache_to, shell=shell)
        caches = layer_cache or CacheOptions()
        super().__init__(workspace, stack, buildkit, caches, offline=offline, locked=locked)

    def lock(self, *, update: bool = False) -> None:
        _require_own_lock(self.workspace.project, self.stack.image.name)
        self.as_locked(self.current_locks(update=update))

    def as_locked(self, locks: LockedInputs) -> Stack:
        for package in (layer for layer in self.stack.own if isinstance(layer, BuiltPackage)):
            package.print_known(self.stack, locks, self.workspace.knowledge)
        return super().as_locked(locks)


def build_image(build: ImageBuild) -> tuple[BuiltImage, list[Path]]:
    """Gives the build's record, and the wheels or the zip that it wrote."""
    workspace, store, stack = build.workspace, build.store, build.stack
    is_image = "image" in stack.image.outputs
    _check_before_work(workspace, stack)
    builder = builder_arch(build.buildkit, stack)
    require_native_builder(stack, builder)

    plan = build.prepare(build.plan(builder))
    stack = build.stack
    # Made first, so that a check's missing file is not found only after a long compile.
    checks = [checks_layer(workspace, plan.stack)] if is_image else []
    with plan.cleanup, EarlyLoad(stack, store) as early:
        layers = [*build.make(plan, scan="zip" not in stack.image.outputs, early=early), *checks]
        built = assemble(plan.stack, layers, plan.base_config)

        users_code = {layer.name for layer in stack.own if layer.is_users_code}
        audit_built(built, stack.boards, stack.image.waivers, workspace, users_code)
        sboms = check_wheels(built, plan, build.fetcher)

        if is_image:
            notice = notice_layer(built, stack, workspace)
            built = assemble(plan.stack, [*layers, notice], plan.base_config)
            _load(early.client, built, store)
    origin = origin_of(workspace, stack, plan.steps)
    built = built.model_copy(update={"locks": plan.locks.as_files(), "origin": origin})
    built.save(store)

    exported = export_files(built, store, workspace.project / "dist" / built.name, sboms)
    print_outputs(built, stack, exported)
    return built, exported


def _check_before_work(workspace: Workspace, stack: Stack) -> None:
    """Finds the faults that would otherwise show only in the load, the release or the notice."""
    engine.connect().close()
    services_of(stack)
    _ = workspace.settings


def audit_built(
    built: BuiltImage,
    boards: Sequence[Board],
    waivers: Sequence[Waiver],
    workspace: Workspace,
    users_code: Collection[str] = (),
) -> list[Report]:
    """Prints the audit for each board, and fails on an error that no waiver covers."""
    reports = reports_of(built, boards, waivers, workspace, users_code)
    for report in reports:
        out.print(report_text(report))
        if report.verdict == "fail":
            errors = counted(report.count("error"), "error")
            raise FailedError(
                f"The audit found {errors}, so nothing was tagged.",
                where=built.name,
                fix="Fix the errors above, or add a waiver to image.yaml, with a reason and an "
                "expiry date.",
                result={"report": report},
            )
    return reports


def _load(client: "DockerClient", built: BuiltImage, store: Store) -> None:
    if not engine.loaded_id(client, built.tag, built.config):
        with progress.activities() as shown, shown.running(f"Loading {built.tag}"):
            ensure_loaded(client, built, store)


def _require_own_lock(project: Path, image: str) -> None:
    """An update replaces the lock without reading it. It may be damaged, but must be cubake's."""
    path = project / image_lock_path(image)
    if not path.is_file() or b"`cubake lock`" in path.read_bytes():
        return
    try:
        read_lock(ImageLock, path)
    except InputError:
        raise InputError(
            "cubake did not write this file, and would replace it with the image's lock.",
            where=str(path),
            fix="Move it away, or remove it.",
        ) from None
