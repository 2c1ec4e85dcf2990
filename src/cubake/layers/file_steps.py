"""Plans the layers of `copy`, of the project's own package, and of baked models."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files.archives.members import contained
from cubake.files.tree import File, FileTree
from cubake.layers.placing import Placer
from cubake.layers.step import OnOutput, Step, keyed_step
from cubake.layers.step_tools import StepTools
from cubake.layers.system_steps import SystemSteps
from cubake.layers.writing import describe, write_layer
from cubake.lock.pure_wheels import tools_key
from cubake.sources.local import local_folder
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.spec.own_layers import BakedModel, CopiedFiles, CopiedPath, ProjectPackage
from cubake.spec.stack import StackComponent
from cubake.stage.inputs import PlacedInput, tree_of


@dataclass(frozen=True)
class FileSteps:
    tools: StepTools
    system: SystemSteps

    def copied(self, layer: StackComponent, content: CopiedFiles, below: Sequence[Step]) -> Step:
        """`below` are the system's steps. Only files outside the prefix depend on them."""
        tools = self.tools
        below = below if content.role == "files" else ()
        placed_inputs = [self._placed(copy, content.where) for copy in content.copies]
        manifest = describe(layer, tools.stack.board, [placed.input for placed in placed_inputs])

        def make(result: Path, _: OnOutput) -> None:
            with tools.archives() as archives:
                placer = Placer(self.system.outline(below) if below else {}, content.where)
                for placed in placed_inputs:
                    if placed.is_folder:
                        placer.add(tree_of([placed], archives, tools.store))
                    else:
                        file = File.at(placed.stored(tools.store))
                        name = f"/{placed.input.file}" if placer.is_folder(placed.to) else ""
                        mode = 0o755 if placed.executable else 0o644
                        placer.add({placed.to + name: replace(file, mode=mode)})
                tree = tools.with_bytecode(placer.layer, "", ["*"], archives)
                inside = {posixpath.relpath(f"/{path}", f"/{PREFIX}"): tree[path] for path in tree}
                write_layer(inside, layer, manifest, archives, result)

        document = tools.keys.unpacked(layer, manifest, placed_inputs) | tools.bytecode_key
        if below:
            document["below"] = below[-1].key
        downloads = tools.bytecode_downloads
        return keyed_step(
            layer, "copy", document, make, downloads, placed_inputs, is_system=bool(below)
        )

    def project(self, layer: StackComponent, content: ProjectPackage) -> Step:
        tools, source = self.tools, self._folder(content.folder, ".")
        builder = tools.wheel_builder(layer)
        wheels = tools.pins.image.inputs[tools_key(layer.name)]
        used = dict.fromkeys(wheel for machine in wheels.values() for wheel in machine)
        manifest = describe(layer, tools.stack.board, [source.input], list(used))

        def make(result: Path, on_output: OnOutput) -> None:
            with tools.archives() as archives:
                name, wheel = builder.wheel(source, wheels, archives, on_output)
                tree = archives.installed(wheel, name)
                tree = tools.with_bytecode(tree, PREFIX, [PYTHON_FOLDER], archives)
                write_layer(tree, layer, manifest, archives, result)

        document = tools.keys.unpacked(layer, manifest, [source]) | tools.bytecode_key
        document["wheel"] = builder.document(wheels)
        downloads = (*builder.downloads(wheels), *tools.bytecode_downloads)
        return keyed_step(layer, "install", document, make, downloads, [source])

    def model(self, layer: StackComponent, content: BakedModel) -> Step:
        tools, files = self.tools, self.tools.pins.of(layer.name)
        placed_inputs = [
            PlacedInput(
                file,
                to=content.to if content.file else f"{content.to}/{contained(file.file)}",
                form="packed",
            )
            for file in files
        ]
        manifest = describe(layer, tools.stack.board, files)

        def make(result: Path, _: OnOutput) -> None:
            tree: FileTree = {
                placed.to: File.at(placed.stored(tools.store)) for placed in placed_inputs
            }
            with tools.archives() as archives:
                write_layer(tree, layer, manifest, archives, result)

        document = tools.keys.unpacked(layer, manifest, placed_inputs)
        return keyed_step(layer, "copy", document, make, files)

    def _placed(self, copy: CopiedPath, where: str) -> PlacedInput:
        to = copy.to.lstrip("/") or "."
        if copy.source.is_file():
            return replace(PlacedInput.at(copy.source, to=to), form="packed")
        placed = self._folder(copy.source, to, copy.exclude, as_is=True)
        if placed.folder and not placed.folder.tree:
            placed.folder.report()
            raise InputError(
                f"{copy.source} has no file to copy.",
                where=where,
                fix="Check the path, `exclude`, .gitignore and .dockerignore.",
            )
        return placed

    def _folder(
        self, folder: Path, to: str, exclude: tuple[str, ...] = (), *, as_is: bool = False
    ) -> PlacedInput:
        source, taken = local_folder(folder, exclude, as_is=as_is)
        if folder.resolve() == self.tools.catalog.project.resolve():
            # A layer does not depend on what its project's folder is called.
            source = source.model_copy(update={"name": "project", "file": "project"})
        return PlacedInput(source, to=to, local=folder, folder=taken)
