"""Builds one package of a set of requirements, with the versions that the set has settled."""

from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cubake.errors import FailedError
from cubake.inventory.read import read_path
from cubake.lock import BOARD, ImageLock, LockedInputs, read_lock, write_lock
from cubake.sources import Indexes
from cubake.spec.addresses import PYPI
from cubake.spec.manifest import Input
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.spec.wheel import with_replacements
from cubake.stage.buildkit import BuildKit
from cubake.store import fingerprint
from cubake.wheel.build import WheelBuild, locked_file
from cubake.wheel.index.label import labelled
from cubake.wheel.index.needs import SetNeeds, binding_packages
from cubake.wheel.inspection import MadeWheel
from cubake.wheel.options import WheelOptions
from cubake.workspace import Workspace


class MemberBuild(WheelBuild):
    def __init__(
        self,
        sdist: Input,
        needs: SetNeeds,
        indexes: Indexes,
        options: WheelOptions,
        workspace: Workspace,
        buildkit: BuildKit,
    ) -> None:
        self.sdist = sdist
        self.needs = needs
        self.bound_to: dict[str, str] = {}
        """The versions that the wheel requires and its label names, once it is built."""
        options = replace(options, boards=[needs.board.name])
        super().__init__(PYPI + sdist.name, options, workspace, buildkit, indexes)

    def _identity(self) -> str:
        return fingerprint(self.sdist.sha256, dict(self.needs.bound_to))

    def _sdist(self, source: Source, old: ImageLock) -> Input:
        return self.sdist

    def _keeps_knowledge(self, source: Source, old: ImageLock) -> bool:
        """Knowledge is the only way to give one package of a set its own settings."""
        return False

    def _build_requires(self, needed: tuple[str, ...]) -> tuple[str, ...]:
        """A binding package is taken in the set's version, whatever the project says."""
        requires = super()._build_requires(needed)
        names = {canonicalize_name(Requirement(text).name) for text in requires}
        bound = self.needs.bound_to.items()
        pins = (f"{name}=={version}" for name, version in bound if name in names)
        return with_replacements(requires, tuple(pins))

    def _prepare(self, old: ImageLock) -> Stack:
        """Starts the lock from the set's files, since a lock keeps what it has where that fits."""
        stack = super()._prepare(old)
        [layer] = stack.recipes
        if not locked_file(Source(sdist=f"{self.sdist.name}=={self.sdist.version}"), old):
            files = {BOARD: (self.sdist,), self.board.cpu.arch: self.needs.fitting}
            start = read_lock(ImageLock, self.lock_file) if self.lock_file.exists() else old
            write_lock(start.model_copy(update={"inputs": {layer.name: files}}), self.lock_file)
        return stack

    def _as_shipped(self, wheel: MadeWheel, locks: LockedInputs) -> MadeWheel:
        if not wheel.file.name.endswith("-any.whl"):
            binding = binding_packages(self.workspace.knowledge)
            built_with = locks.of(wheel.layer.name, self.board.cpu.arch)
            self.bound_to = {file.name: file.version for file in built_with if file.name in binding}
        for name, version in self.bound_to.items():
            wanted = self.needs.bound_to.get(name, version)
            if wanted != version:
                raise FailedError(
                    f"The wheel was built against {name} {version}, not the set's {wanted}.",
                    where=wheel.file.name,
                    fix=f"Another build requirement pins {name}. Replace that requirement "
                    "with --with.",
                )
        file = labelled(wheel.file, self.board.name, self.bound_to)
        return replace(wheel, file=file, inventory=read_path(file, self.store, target=file.name))
