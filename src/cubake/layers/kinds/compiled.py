"""A recipe that is compiled in a stage of the Dockerfile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cubake.errors import InputError
from cubake.layers.keys import build_settings, content_only, layer_document, stage_hash
from cubake.layers.kinds.recipe import (
    PythonPart,
    describe_recipe,
    downloads_of,
    inputs_of,
    write_recipe,
)
from cubake.layers.kinds.toolchain import tools_of
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import Kind, Workshop
from cubake.lock import source_downloads
from cubake.spec.catalog import Catalog
from cubake.spec.layer import StackComponent
from cubake.stage import in_stage
from cubake.stage.compiler_cache import AS_RENDERED, CcacheUse
from cubake.stage.inputs import (
    LAYER_REVISION,
    KeyDocument,
    Packing,
    PlacedInput,
    plain,
    stored_tar,
    tree_of,
)
from cubake.stage.source_paths import naming_users_files
from cubake.stage.stages import compile_stage
from cubake.store import Store, fingerprint, sha256_of_json


@dataclass(frozen=True)
class CompiledRecipe(Kind):
    component: StackComponent

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        layer, store, build = self.component, workshop.store, self.component.recipe.build
        inputs = inputs_of(workshop, layer) + _crates_and_wraps(workshop, layer)
        # Wheels are needed only at run time, so they join the layer without entering the stage.
        wheels = [placed for placed in inputs if placed.input.kind == "wheel"]
        sources = [placed for placed in inputs if placed not in wheels]
        patches = _patches_of(workshop.catalog, layer)
        tools = tools_of(workshop, layer, compile_stage(workshop.stack, layer).builder)
        python = PythonPart(workshop, layer, inputs)
        manifest = describe_recipe(
            layer,
            workshop.stack.board,
            [*(placed.input for placed in inputs), *python.sdists],
            [*tools.files, *python.build_tools],
            [patch.input for patch in patches],
        )
        document = layer_document(manifest, inputs, layer.recipe.files) | python.document
        document |= self._stage_document(workshop, patches) | {"toolchain": tools.document}
        stage_key = _stage_key(document, workshop.builder)

        def made_from(*, verify: bool = False) -> dict[str, Path]:
            tars = {"source.tar": sources} | ({"patches.tar": patches} if patches else {})
            return {name: tar_of(store, content, verify) for name, content in tars.items()}

        def run_stage(exported: Path, on_output: OnOutput, ccache: CcacheUse) -> None:
            context = tools.context() | {"in_stage.py": Path(in_stage.__file__).read_bytes()}
            context |= {f"{layer.name}/{name}": tar for name, tar in made_from(verify=True).items()}
            with naming_users_files(sources):
                workshop.export(layer.name, context, exported, on_output, build, ccache)

        def make(result: Path, on_output: OnOutput, ccache: CcacheUse = AS_RENDERED) -> None:
            key = fingerprint(stage_key, ccache.recompile) if ccache.recompile else stage_key
            exported = store.derive(key, lambda tar: run_stage(tar, on_output, ccache), verify=True)
            if ccache.recompile:
                store.remember(stage_key, exported)
            with workshop.unpacker() as unpacker:
                tree = tree_of(wheels, unpacker, store) | python.built(unpacker, on_output)
                tree |= plain(unpacker.read(store.blob(exported), "exported.tar"))
                write_recipe(tree, layer, manifest, python, unpacker, result)

        return Step(
            layer,
            "unpack" if store.recall(stage_key) else "compile",
            document,
            make,
            (*downloads_of(inputs), *tools.downloads, *python.downloads),
            (*inputs, *patches, *tools.inputs),
            build=build,
            stage_key=stage_key,
            run_stage=run_stage,
            made_from=made_from,
            source_downloads=downloads_of(sources),
            maker_with=lambda ccache: partial(make, ccache=ccache),
        )

    def _stage_document(self, workshop: Workshop, patches: Sequence[PlacedInput]) -> KeyDocument:
        stack, board = workshop.stack, workshop.stack.board
        toolchains = {name: content_only(tools) for name, tools in stack.toolchains.items()}
        stage = compile_stage(replace(stack, toolchains=toolchains), content_only(self.component))
        return {
            "board": {"triplet": board.triplet, "march": board.cpu.march},
            "build": build_settings(self.component),
            "patches": [patch.document for patch in patches],
            "dockerfile": stage_hash(workshop.renderer, stage),
        }


def _stage_key(document: KeyDocument, builder: str) -> str:
    """Keys a stage's export, so that a new description, claim or wheel compiles nothing again."""
    sources = [source for source in document["inputs"] if source["kind"] != "wheel"]
    stage = {name: document[name] for name in ("version", "patches", "dockerfile", "toolchain")}
    # The manifest lists the tools that compiled the layer, and those differ by builder.
    return sha256_of_json(stage | {"inputs": sources, "builder": builder})


def tar_of(store: Store, inputs: list[PlacedInput], verify: bool) -> Path:
    key = fingerprint(LAYER_REVISION, [placed.identity for placed in inputs])
    return stored_tar(store, key, partial(tree_of, inputs, store=store), verify=verify)


def _crates_and_wraps(workshop: Workshop, layer: StackComponent) -> list[PlacedInput]:
    forms: dict[str, Packing] = {"crate": "crate", "url": "packed"}
    return [
        PlacedInput(file, to=folder, form=forms.get(file.kind, "archive"))
        for folder, file in source_downloads(workshop.locks.image.inputs.get(layer.name, {}))
    ]


def _patches_of(catalog: Catalog, layer: StackComponent) -> list[PlacedInput]:
    paths = (catalog.beside(layer.file, name) for name in layer.recipe.build.patches)
    return placed_patches([file for path in paths for file in patch_files(path)])


def patch_files(path: Path) -> list[Path]:
    found = [path] if path.is_file() else sorted([*path.glob("*.patch"), *path.glob("*.diff")])
    if not found:
        raise InputError(
            "The folder has no .patch or .diff file.", where=str(path), fix="Check the path."
        )
    return found


def placed_patches(files: Sequence[Path]) -> list[PlacedInput]:
    """Each patch lands in a numbered folder, so that they are applied in the written order."""
    return [
        PlacedInput.at(file, to=f"{number:04}", form="packed") for number, file in enumerate(files)
    ]
