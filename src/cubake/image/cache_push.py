"""Sends a build's costly layers, and the results of its compiles, to shared caches."""

import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cubake import progress
from cubake.checks.definitions import check_hashes
from cubake.checks.results import CheckResults
from cubake.errors import FailedError, InputError
from cubake.image.build import ImageBuild
from cubake.image.identity import ProjectBuild, find_build, locked_steps
from cubake.inventory.cache import stored_layer
from cubake.inventory.model import Inventory
from cubake.layers import (
    ANY_BUILDER,
    BuiltLayer,
    CacheWriter,
    EntryDraft,
    Step,
    open_place,
    require_trusted,
)
from cubake.review import ComplianceDocuments
from cubake.spec.policies.license_policy import Destination
from cubake.spec.reading.model import DEBIAN_ARCH
from cubake.spec.settings import SETTINGS_FILE
from cubake.stage.buildkit import builder_arch
from cubake.stage.compiler_cache import CcacheUse, compiler_cache_key
from cubake.store import fingerprint
from cubake.terminal import human_size, out, warn
from cubake.text import listed
from cubake.workspace import Workspace


@dataclass(frozen=True)
class PushOptions:
    to: Sequence[str]
    key: str | None
    compiler_cache: bool
    public: bool
    builder: str | None
    jobs: int | None


class CachePush:
    def __init__(self, workspace: Workspace, name: str, options: PushOptions) -> None:
        self.workspace, self.options = workspace, options
        self.writers = _writers(workspace, options)
        self.build = find_build(workspace, name).require_current()
        self.layers = _costly_layers(workspace, self.build)

    @cached_property
    def documents(self) -> ComplianceDocuments:
        """Those of the layers that will be sent."""
        return self._documents(self.build.built.name, [layer for _, layer in self.layers])

    @property
    def destinations(self) -> dict[str, Destination | None]:
        return {
            place.name: Destination.parse(place.name) if place.is_remote else None
            for place in (writer.place for writer in self.writers)
        }

    def require_sound_build(self) -> None:
        built = self.build.built
        self.workspace.store.verify(layer.sha256 for layer in built.layers)
        require_trusted(self.workspace, built)
        self._require_no_failed_check()

    def send(self) -> None:
        components = self.documents.bill.components
        if not self.workspace.settings.company and any(part.copyleft for part in components):
            warn(f"The entries' source offer names nobody. Set `company` in {SETTINGS_FILE}.")
        for writer in self.writers:
            place = writer.place
            out.print(place.name if place.is_remote else f"The folder {place.name}", style="bold")
            place.remove_leftovers()
            self._send_layers(writer)
            if self.options.compiler_cache:
                self._send_compiler_caches(writer)

    def _require_no_failed_check(self) -> None:
        """A build that was never checked may go, since a cache is filled long before a release."""
        built = self.build.built
        if not (found := CheckResults.load(self.workspace.store, built.digest)):
            return
        fix = f"Nothing was sent. Run `cubake check {built.name}` until it passes."
        if failed := [result.label for result in found.results if result.status == "failed"]:
            raise FailedError(f"The check {failed[0]} failed.", fix=fix)
        if changed := found.changed_checks(check_hashes(self.workspace.catalog, self.build.stack)):
            raise FailedError(
                f"These checks have changed since they were run: {listed(changed)}.", fix=fix
            )

    def _send_layers(self, writer: CacheWriter) -> None:
        for step, layer in self.layers:
            draft = self._draft(step, layer)
            size = None
            if not writer.has(draft, layer.sha256):
                size = writer.add(draft, layer.sha256, self._notice(layer))
            _report(step.name, size)

    def _send_compiler_caches(self, writer: CacheWriter) -> None:
        """Only running a compile again tells its results from those of the user's other builds."""
        built, options = self.build.built, self.options
        replaced = (part for part in self.build.stack.recipes if part.replacement)
        image = ImageBuild(
            self.workspace,
            built.name,
            jobs=options.jobs,
            builder=options.builder,
            sources=[f"{part.name}={part.replacement}" for part in replaced],
        )
        builder = builder_arch(image.buildkit, image.stack)
        for planned, layer in (pair for pair in self.layers if pair[0].stage_key):
            key, variant = compiler_cache_key(planned.document, builder)
            draft = replace(
                self._draft(planned, layer),
                kind="compiler cache",
                key=key,
                variant=variant,
                made_from={},
            )
            title = f"{planned.name}, the compiler cache"
            if writer.has(draft):
                _report(title, None)
            elif layer.from_cache and layer.from_cache.kind == "layer":
                warn(f"{planned.name} was not compiled here, so it has no compiler cache to send.")
            elif tar := self._collect(image.ready_to_run(planned.key, builder)):
                _report(title, writer.add(draft, tar, self._notice(layer)))
            else:
                out.print(f"  {'none':9}  {title}: its compile does not use ccache")

    def _collect(self, step: Step) -> str | None:
        """Gives the sha256 of a tar of ccache's results, or None if the compile uses none."""

        def make(result: Path) -> None:
            assert step.run_stage
            with progress.activities() as shown, shown.running(f"{step.name}: collect") as show:
                step.run_stage(result, show, CcacheUse(collect=True))

        store = self.workspace.store
        sha256 = store.derive(fingerprint("ccache", step.stage_key), make, verify=True)
        with tarfile.open(store.blob(sha256)) as results:
            return sha256 if any(member.isfile() for member in results) else None

    def _draft(self, step: Step, layer: BuiltLayer) -> EntryDraft:
        version, builder = step.layer.about.version, self._builder_of(layer)
        return EntryDraft("layer", step.key, builder, step.key, step.name, version, layer.made_from)

    def _builder_of(self, layer: BuiltLayer) -> str:
        """A compiled layer lists its tools, and so is the only kind that depends on the builder."""
        manifests = self._inventory(layer.recipe, [layer]).manifests
        tools = (tool for placed in manifests for tool in placed.manifest.build_tools)
        dpkg = next((tool.file for tool in tools if tool.name == "dpkg"), "")
        cpus = (cpu for cpu, debian in DEBIAN_ARCH.items() if dpkg.endswith(f"_{debian}.deb"))
        return next(cpus, ANY_BUILDER)

    def _notice(self, layer: BuiltLayer) -> str:
        return self._documents(layer.recipe, [layer]).notice()

    def _documents(self, name: str, layers: Sequence[BuiltLayer]) -> ComplianceDocuments:
        inventory = self._inventory(name, layers)
        return ComplianceDocuments(inventory, self.workspace, self.build.stack.board)

    def _inventory(self, name: str, layers: Sequence[BuiltLayer]) -> Inventory:
        scanned = tuple(stored_layer(self.workspace.store, layer.sha256) for layer in layers)
        return Inventory(name, "archive", scanned, board=self.build.built.board)


def _writers(workspace: Workspace, options: PushOptions) -> list[CacheWriter]:
    start = Path.cwd() if options.to else workspace.project
    if not (names := options.to or workspace.settings.layer_cache.places[:1]):
        raise InputError(
            "No shared cache is named.",
            fix=f"Give --to PLACE, or `layer_cache.places` in {SETTINGS_FILE}.",
        )
    places = [open_place(name, start, workspace.store) for name in dict.fromkeys(names)]
    if not options.key and (remote := [place for place in places if place.is_remote]):
        raise InputError(
            "A remote cache takes only signed entries.",
            where=remote[0].name,
            fix="Give --key, with a private key from `cosign generate-key-pair`.",
        )
    return [CacheWriter(place, workspace.store, options.key, options.public) for place in places]


def _costly_layers(workspace: Workspace, build: ProjectBuild) -> list[tuple[Step, BuiltLayer]]:
    built = build.built
    documents = built.origin.spec.get("layers", {}) if built.origin else {}
    steps = locked_steps(workspace, build.stack, built.locks) if documents else []
    if not steps or any(documents.get(step.name) != step.document for step in steps):
        raise InputError(
            f"The keys of this build of {built.name} are not known.",
            fix=f"Run `cubake build {built.name}`.",
        )
    made = {layer.recipe: layer for layer in built.layers if layer.role != "links"}
    return [(step, made[step.name]) for step in steps if step.is_costly]


def _report(title: str, size: int | None) -> None:
    out.print(
        f"  {'unchanged' if size is None else 'pushed':9}  {title}"
        + (f", {human_size(size)}" if size else "")
    )
