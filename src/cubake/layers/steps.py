"""Plans a step for each layer: its key, the downloads that it needs, and how it is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from cubake.files import tree as trees
from cubake.files.reading import Archives
from cubake.files.tree import File, FileTree, Link
from cubake.layers import inputs
from cubake.layers.cross_python import CrossPython
from cubake.layers.file_steps import FileSteps
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.keys import compile_key
from cubake.layers.python_part import PythonPart
from cubake.layers.step import Action, BuildContext, OnOutput, Step, keyed_step
from cubake.layers.step_tools import StepTools
from cubake.layers.system_steps import SystemSteps
from cubake.layers.writing import describe, write_layer
from cubake.lock.as_locked import as_locked
from cubake.lock.locker import LockedInputs
from cubake.lock.requirements import builder_set
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PREFIX, Input
from cubake.spec.own_layers import Account, AptPackages, BakedModel, CopiedFiles, ProjectPackage
from cubake.spec.reading.model import ARCHES, Arch
from cubake.spec.stack import Stack, StackComponent
from cubake.stage import in_stage
from cubake.stage.buildkit import BuildKit
from cubake.stage.compiler_cache import AS_RENDERED, CcacheUse
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput, plain, tree_of
from cubake.stage.stages import SystemStage, compile_stage
from cubake.store import fingerprint

__all__ = ["Action", "BuildContext", "OnOutput", "Planner", "Step"]


@dataclass(frozen=True)
class _Tools:
    """The toolchain of one stage."""

    inputs: list[Input]
    downloads: tuple[Input, ...]
    document: KeyDocument
    context: Callable[[], BuildContext]
    placed_inputs: Sequence[PlacedInput] = ()


class Planner:
    def __init__(
        self,
        catalog: Catalog,
        stack: Stack,
        pins: LockedInputs,
        builder: Arch,
        buildkit: BuildKit,
        foreign: ForeignBase | None = None,
    ) -> None:
        self.stack, self.pins = as_locked(catalog, stack, pins)
        self.catalog = catalog
        self.builder = builder
        self.buildkit = buildkit
        self.foreign = foreign
        self.tools = StepTools(catalog, self.stack, self.pins, builder, buildkit, foreign)
        self.store, self.keys = self.tools.store, self.tools.keys
        self.renderer, self.install_script = self.tools.renderer, self.tools.install_script

    def steps(self) -> list[Step]:
        system = SystemSteps(self.tools, self.foreign)
        files = FileSteps(self.tools, system)
        steps = system.base()
        for layer in self.stack.layers:
            # An edit of the copied files should not install packages again.
            below = [step for step in steps if step.is_system and step.action != "copy"]
            match layer.content:
                case AptPackages():
                    steps.append(system.apt(layer, below))
                case Account() as account:
                    steps.append(system.account(layer, account, below))
                case CopiedFiles() as copied:
                    steps.append(files.copied(layer, copied, below))
                case ProjectPackage() as project:
                    steps.append(files.project(layer, project))
                case BakedModel() as model:
                    steps.append(files.model(layer, model))
                case _ if layer.recipe.compiles:
                    steps.append(self._compiled(layer))
                case _:
                    steps.append(self._unpacked(layer))
            if layer.recipe.image_links and not self.foreign:
                steps.append(self._links(layer))
        return steps

    def _links(self, layer: StackComponent) -> Step:
        links = {path: f"/{PREFIX}/{target}" for path, target in layer.recipe.image_links.items()}

        def make(result: Path, _: OnOutput) -> None:
            trees.write_tar({path: Link(target) for path, target in links.items()}, result)

        return keyed_step(layer, "link", self.keys.links(links), make)

    def _unpacked(self, layer: StackComponent) -> Step:
        """Unpacking runs no program, so the files go straight from the archives to the layer."""
        placed_inputs = inputs.inputs_of(self.catalog, self.stack, self.pins, layer)
        python = PythonPart(self.tools, layer, placed_inputs)
        sources = [*_inputs(placed_inputs), *python.sdists]
        manifest = describe(layer, self.stack.board, sources, python.build_tools)

        def make(result: Path, on_output: OnOutput) -> None:
            with self.tools.archives() as archives:
                tree = self._kept(layer, placed_inputs, archives, python.built(archives, on_output))
                write_layer(tree, layer, manifest, archives, result, python.with_bytecode)

        document = self.keys.unpacked(layer, manifest, placed_inputs) | python.document
        downloads = (*_downloads(placed_inputs), *python.downloads)
        return keyed_step(layer, "unpack", document, make, downloads, placed_inputs)

    def _compiled(self, layer: StackComponent) -> Step:
        stage = compile_stage(self.stack, layer)
        placed_inputs = inputs.inputs_of(self.catalog, self.stack, self.pins, layer)
        # Wheels are needed only at run time, so they join the layer without entering the stage.
        wheels = [placed for placed in placed_inputs if placed.input.kind == "wheel"]
        sources = [placed for placed in placed_inputs if placed not in wheels]
        patches = inputs.patches_of(self.catalog, layer)
        tools = self._with_python(layer, self._tools(layer, stage.builder))
        python = PythonPart(self.tools, layer, placed_inputs)
        manifest = describe(
            layer,
            self.stack.board,
            [*_inputs(placed_inputs), *python.sdists],
            [*tools.inputs, *python.build_tools],
            _inputs(patches),
        )
        document = self.keys.compiled(layer, manifest, placed_inputs, patches, tools.document)
        document |= python.document
        stage_key = compile_key(document, self.builder)

        def made_from(*, verify: bool = False) -> dict[str, Path]:
            tars = {"source.tar": sources} | ({"patches.tar": patches} if patches else {})
            return {name: self._tar_of(content, verify=verify) for name, content in tars.items()}

        def run_stage(exported: Path, on_output: OnOutput, ccache: CcacheUse) -> None:
            context = tools.context() | {"in_stage.py": Path(in_stage.__file__).read_bytes()}
            context |= {f"{layer.name}/{name}": tar for name, tar in made_from(verify=True).items()}
            self.tools.export(layer, context, exported, on_output, ccache)

        def make(result: Path, on_output: OnOutput, ccache: CcacheUse = AS_RENDERED) -> None:
            key = fingerprint(stage_key, ccache.recompile) if ccache.recompile else stage_key
            exported = self.store.derive(
                key, lambda path: run_stage(path, on_output, ccache), verify=True
            )
            if ccache.recompile:
                self.store.remember(stage_key, exported)
            with self.tools.archives() as archives:
                tree = tree_of(wheels, archives, self.store)
                tree |= python.built(archives, on_output)
                tree |= plain(archives.read(self.store.blob(exported), "exported.tar"))
                write_layer(tree, layer, manifest, archives, result, python.with_bytecode)

        action: Action = "unpack" if self.store.recall(stage_key) else "compile"
        downloads = (*_downloads(placed_inputs), *tools.downloads, *python.downloads)
        step = keyed_step(
            layer,
            action,
            document,
            make,
            downloads,
            (*placed_inputs, *patches, *tools.placed_inputs),
        )
        return replace(
            step,
            made_from=made_from,
            stage_key=stage_key,
            source_downloads=_downloads(sources),
            run_stage=run_stage,
            maker_with=lambda ccache: partial(make, ccache=ccache),
        )

    def _tools(self, layer: StackComponent, system: SystemStage | None) -> _Tools:
        if not system:
            assert self.foreign
            return _Tools([self.foreign.input], (), {"base": self.foreign.input.sha256}, dict)
        toolchain = self.stack.toolchain_of(layer)
        files = toolchain.recipe.files
        inputs_by_cpu = {
            arch: inputs.toolchain_inputs(self.catalog, self.stack, self.pins, layer, arch)
            for arch in ARCHES
        }
        packages_by_cpu = {
            arch: self.pins.debian[builder_set(self.stack, layer, arch)] for arch in ARCHES
        }
        document = self.keys.toolchain(
            layer,
            system,
            dict.fromkeys(chain(*inputs_by_cpu.values())),
            chain(*packages_by_cpu.values()),
        )
        placed_inputs, packages = inputs_by_cpu[self.builder], packages_by_cpu[self.builder]
        tools = list(dict.fromkeys([*_inputs(placed_inputs), *packages]))
        # ccache tells compilers apart by this, so it covers the script that sets them up.
        build = toolchain.recipe.build
        toolchain_id = fingerprint(
            [tool.sha256 for tool in tools],
            files.model_dump(),
            build.script,
            build.env,
            toolchain.recipe.env,
        )
        tar_key = fingerprint(
            LAYER_REVISION, toolchain_id, [placed.identity for placed in placed_inputs]
        )

        def arrange(archives: Archives) -> FileTree:
            tree = trees.drop(self._kept(toolchain, placed_inputs, archives), files.drop)
            tree |= trees.links(tree, files.link, toolchain.file)
            return tree | {"toolchain-id": File.of(toolchain_id.encode())}

        def context() -> BuildContext:
            tar = {f"{layer.name}/toolchain.tar": self.tools.tar(tar_key, arrange)}
            return self.tools.system_context(system.name, packages) | tar

        return _Tools(
            tools, (*_downloads(placed_inputs), *packages), document, context, placed_inputs
        )

    def _with_python(self, layer: StackComponent, tools: _Tools) -> _Tools:
        if not layer.python:
            return tools
        python = CrossPython(
            self.catalog, layer, self.pins, self.stack.board.cpu.arch, self.builder
        )

        def context() -> BuildContext:
            tars = python.context(self.store).items()
            return tools.context() | {f"{layer.name}/{name}": tar for name, tar in tars}

        return _Tools(
            list(dict.fromkeys([*tools.inputs, *python.downloads])),
            (*tools.downloads, *python.downloads),
            tools.document | {"python": python.document},
            context,
            (*tools.placed_inputs, *python.tools),
        )

    def _tar_of(self, placed_inputs: list[PlacedInput], *, verify: bool) -> Path:
        def arrange(archives: Archives) -> FileTree:
            return tree_of(placed_inputs, archives, self.store)

        key = fingerprint(LAYER_REVISION, [placed.identity for placed in placed_inputs])
        return self.tools.tar(key, arrange, verify=verify)

    def _kept(
        self,
        component: StackComponent,
        placed_inputs: list[PlacedInput],
        archives: Archives,
        built: FileTree | None = None,
    ) -> FileTree:
        tree = tree_of(placed_inputs, archives, self.store) | (built or {})
        keep = component.recipe.files.keep
        return trees.keep(tree, keep, component.file) if keep else tree


def _inputs(placed_inputs: list[PlacedInput]) -> list[Input]:
    return [placed.input for placed in placed_inputs]


def _downloads(placed_inputs: list[PlacedInput]) -> tuple[Input, ...]:
    return tuple(placed.input for placed in placed_inputs if not placed.local)
