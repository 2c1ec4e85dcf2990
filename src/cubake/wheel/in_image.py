"""Opens the wheels that an image's layers compiled, and writes the SBOMs of those it exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cubake.layers.assembly import assemble
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.layers.steps import Step
from cubake.lock.cross_python import is_listed
from cubake.lock.locker import LockedInputs
from cubake.sources.fetch import Fetcher
from cubake.spec.container import Container
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.terminal import warn
from cubake.wheel.importing import import_wheel
from cubake.wheel.inspection import MadeWheel, audit_wheel, inspect
from cubake.wheel.made import may_make_wheels, sbom_of, wheels_of
from cubake.workspace import Workspace

_WAY_OUT = (
    "If it lacks a package, add that to the image, below the layer of this wheel. If it needs a "
    "GPU, write `import_check: false` in its recipe or its entry of `python.build`."
)


@dataclass(frozen=True)
class ImageWheels:
    workspace: Workspace
    stack: Stack
    pins: LockedInputs
    fetcher: Fetcher
    foreign: ForeignBase | None

    def check(self, steps: Sequence[Step], built: BuiltImage) -> dict[str, bytes]:
        """Raises FailedError for a faulty wheel. Gives the SBOMs to export, by wheel name."""
        sboms, store = {}, self.fetcher.store
        for step in filter(may_make_wheels, () if self.stack.board.is_windows else steps):
            height = [layer.sha256 for layer in built.layers].index(str(store.recall(step.key)))
            layer = built.layers[height]
            with wheels_of(step, layer, self.stack, store) as wheels:
                for wheel in wheels:
                    inspect(wheel, self.stack.board)
                    # The image's audit has judged an installed wheel, beside its compat driver.
                    if not step.component.recipe.files.install:
                        audit_wheel(wheel, self.stack, self.workspace.knowledge)
                    self._import(wheel, built, built.layers[: height + 1])
                    if "wheel" in built.outputs:
                        sboms[wheel.file.name] = sbom_of(wheel, layer, self.stack, self.workspace)
        return sboms

    def _import(self, wheel: MadeWheel, built: BuiltImage, layers: Sequence[BuiltLayer]) -> None:
        """The layers above the wheel's are left out, so that an edit of them repeats nothing."""
        if not wheel.layer.recipe.import_check:
            return warn(f"{wheel.file.name} was not imported.")
        stack = self.stack
        names = {layer.recipe for layer in layers}
        below = tuple(part for part in stack.layers if part.name in names)
        # The container's user and folder may be in the layers that are left out.
        plain = stack.image.model_copy(update={"container": Container()})
        stack = replace(stack, image=plain, layers=below)
        image = assemble(stack, layers, self.foreign.content.config if self.foreign else "{}")
        image = image.model_copy(update={"name": f"{built.name}-wheel-import"})
        beside = self._for_other_python(wheel)
        self.fetcher.fetch(beside)
        import_wheel(wheel, beside, image, stack, self.workspace, _WAY_OUT)

    def _for_other_python(self, wheel: MadeWheel) -> list[Input]:
        """The image's own packages are for the base's Python, so the build's stand in for them."""
        python = wheel.layer.python
        if not python or wheel.python == self.stack.base.system.python:
            return []
        files = self.pins.of(wheel.layer.name, self.stack.board.cpu.arch)
        return [file for file in files if not is_listed(file.name, python, "link_only")]
