"""Adds to a layer of Python packages the wheels that are built from sdists, and the .pyc files."""

from collections.abc import Sequence

from cubake.files.reading import Archives
from cubake.files.tree import FileTree
from cubake.layers.step import OnOutput
from cubake.layers.step_tools import StepTools
from cubake.lock.pure_wheels import SDISTS, tools_key
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER, Input
from cubake.spec.stack import StackComponent
from cubake.stage.inputs import KeyDocument, PlacedInput


class PythonPart:
    def __init__(
        self, tools: StepTools, layer: StackComponent, placed_inputs: Sequence[PlacedInput]
    ) -> None:
        self._tools = tools
        self._layer = layer
        self.sdists = tools.pins.of(layer.name, SDISTS)
        self._builds = [
            (PlacedInput(sdist, form="wrapped"), tools.pins.image.inputs[tools_key(sdist.name)])
            for sdist in self.sdists
        ]
        has_wheels = any(placed.input.file.endswith(".whl") for placed in placed_inputs)
        self._has_packages = bool(has_wheels or self.sdists or layer.recipe.files.install)

    @property
    def build_tools(self) -> list[Input]:
        machines = (wheels for _, tools in self._builds for wheels in tools.values())
        return list(dict.fromkeys(wheel for wheels in machines for wheel in wheels))

    @property
    def document(self) -> KeyDocument:
        """The fields that it adds to the layer's key."""
        built = {
            source.input.sha256: self._tools.wheel_builder(self._layer).document(tools)
            for source, tools in self._builds
        }
        bytecode = self._tools.bytecode_key if self._has_packages else {}
        return bytecode | ({"sdists": built} if built else {})

    @property
    def downloads(self) -> list[Input]:
        downloads = [*self._tools.bytecode_downloads] if self._has_packages else []
        for source, tools in self._builds:
            downloads += [source.input, *self._tools.wheel_builder(self._layer).downloads(tools)]
        return downloads

    def built(self, archives: Archives, on_output: OnOutput) -> FileTree:
        tree: FileTree = {}
        for source, tools in self._builds:
            builder = self._tools.wheel_builder(self._layer)
            name, wheel = builder.wheel(source, tools, archives, on_output)
            tree |= archives.installed(wheel, name)
        return tree

    def with_bytecode(self, tree: FileTree, archives: Archives) -> FileTree:
        patterns = [PYTHON_FOLDER] if self._has_packages else []
        return self._tools.with_bytecode(tree, PREFIX, patterns, archives)
