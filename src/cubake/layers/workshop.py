"""Holds what every kind of layer is made with: the store, BuildKit, templates and a Python."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from copy import copy
from pathlib import Path

from cubake.errors import InputError
from cubake.files import overlay
from cubake.files.tree import FileTree, Folder
from cubake.files.unpacking import Unpacker
from cubake.layers import placing
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.step import OnOutput, Step
from cubake.lock import LockedInputs, LockingLayer
from cubake.spec.catalog import Catalog
from cubake.spec.layer import Layer
from cubake.spec.manifest import Input
from cubake.spec.reading.model import DEBIAN_ARCH, Arch
from cubake.spec.recipe import Build
from cubake.spec.stack import Stack
from cubake.stage.buildkit import BuildKit
from cubake.stage.compiler_cache import AS_RENDERED, CcacheUse
from cubake.stage.dockerfile import Renderer
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, bootstrap_tar, stored_tar
from cubake.stage.native_python import NativePython
from cubake.stage.native_tools import dpkg_version, names_a_tool, native_dpkg, native_tools
from cubake.stage.pure_wheel import PureWheelBuilder
from cubake.store import fingerprint
from cubake.terminal import warn

BuildContext = dict[str, Path | bytes]

_INSTALL_SCRIPT = "install-debian.sh"


class Kind(ABC):
    """A kind of layer."""

    @abstractmethod
    def step(self, workshop: "Workshop", below: Sequence[Step]) -> Step:
        """Works out the layer's key and how it is made. It downloads and runs nothing."""


class OwnKind(LockingLayer, Kind):
    """A kind of layer that a key of image.yaml asks for."""

    def as_locked(self, locks: LockedInputs) -> "Sequence[OwnKind]":
        """Gives the layer with what only the lock knows of it, or the layers that it becomes."""
        return [self]


class Workshop:
    def __init__(
        self,
        catalog: Catalog,
        stack: Stack,
        locks: LockedInputs,
        builder: Arch,
        buildkit: BuildKit,
        foreign: ForeignBase | None,
    ) -> None:
        self.catalog = catalog
        self.stack = stack
        self.locks = locks
        self.builder = builder
        self.buildkit = buildkit
        self.foreign = foreign
        self.store = buildkit.store
        self.cleanup = ExitStack()
        self.renderer = Renderer(catalog)
        self.install_script = catalog.template_text(_INSTALL_SCRIPT)
        self.python = NativePython.of(stack, locks.debian, locks.image.inputs, self.store)

    def for_system(self) -> "Workshop":
        """The same with the base's own Python, which is the one that Debian's packages use."""
        workshop = copy(self)
        workshop.python = NativePython.of_base(self.stack, self.locks.debian, self.store)
        return workshop

    @property
    def bytecode_key(self) -> KeyDocument:
        return {"bytecode": self.python.document} if self.python else {}

    @property
    def bytecode_downloads(self) -> tuple[Input, ...]:
        return self.python.downloads if self.python else ()

    def with_bytecode(
        self, tree: FileTree, root: str, patterns: Iterable[str], unpacker: Unpacker
    ) -> FileTree:
        return self.python.with_bytecode(tree, root, patterns, unpacker) if self.python else tree

    def wheel_builder(self, layer: Layer) -> PureWheelBuilder:
        if not self.python:
            raise InputError(
                f"The base {self.stack.base.name} has no Python that cubake can build with.",
                where=str(layer.file),
                fix="Use the base `debian`, or build the wheel first and name it as a requirement.",
            )
        return PureWheelBuilder(self.catalog, self.buildkit, self.python, self.builder)

    def system_context(
        self, stage: str, packages: Iterable[Input], extracted: tuple[Input, ...]
    ) -> BuildContext:
        """The stage starts from the files of `extracted`, and installs `packages` over them."""
        return {
            _INSTALL_SCRIPT: self.install_script.encode(),
            f"{stage}/bootstrap.tar": bootstrap_tar(extracted, self.store),
            **self.debs(stage, packages),
        }

    @property
    def native_downloads(self) -> tuple[Input, ...]:
        """The packages of the builder's own tools. None are needed if nothing is emulated."""
        is_emulated = self.builder != self.stack.board.cpu.arch
        return self.python.packages[self.builder] if self.python and is_emulated else ()

    def export_system(
        self,
        stage: str,
        context: BuildContext,
        system: Sequence[Input],
        result: Path,
        on_output: OnOutput,
    ) -> None:
        """Runs a stage that installs the board's packages. `system` are all that it then has."""
        tools = self.tools_tar(self.native_downloads, system)
        self.export(stage, context | {f"{stage}/native.tar": tools}, result, on_output)
        if self.native_downloads and names_a_tool(result):
            warn(f"A package of {stage} records where its tools lie, so all must be emulated.")
            tools = self.tools_tar((), system)
            self.export(stage, context | {f"{stage}/native.tar": tools}, result, on_output)

    def tools_tar(self, packages: tuple[Input, ...], system: Sequence[Input]) -> Path:
        """Takes the tools from the builder's `packages`, and dpkg only if `system` has the same."""
        cpus = DEBIAN_ARCH[self.builder], self.stack.board.debian_arch
        has_same_dpkg = dpkg_version(packages) == dpkg_version(system)

        def arrange(unpacker: Unpacker) -> FileTree:
            ours = unpacker.read(bootstrap_tar(packages, self.store), "system.tar")
            dpkg = native_dpkg(ours, *cpus) if has_same_dpkg else {}
            return {"bin": Folder()} | native_tools(ours) | dpkg

        hashes = [package.sha256 for package in packages]
        key = fingerprint(LAYER_REVISION, "native tools", hashes, cpus, has_same_dpkg)
        return stored_tar(self.store, key, arrange)

    def debs(self, stage: str, packages: Iterable[Input]) -> BuildContext:
        return {
            f"{stage}/debs/{posixpath.basename(package.file)}": self.store.blob(package.sha256)
            for package in packages
        }

    def export(
        self,
        stage: str,
        context: BuildContext,
        result: Path,
        on_output: OnOutput,
        build: Build | None = None,
        ccache: CcacheUse = AS_RENDERED,
    ) -> None:
        """Runs a stage of the Dockerfile. One that compiles has a `build`."""
        self.buildkit.export(
            ccache.dockerfile(self.renderer.dockerfile(self.stack), stage),
            ccache.target(stage),
            context | ccache.context(stage),
            result,
            on_output,
            memory_per_job=int(build.memory_per_job) if build else 0,
            platform=f"linux/{DEBIAN_ARCH[self.builder]}",
            base=self.foreign.for_stages() if self.foreign and build and build.in_base else "",
        )

    def layers_of(self, steps: Sequence[Step]) -> list[str]:
        """The sha256 of a foreign base's layers, and then of those that these steps have made."""
        inherited = self.foreign.content.layers if self.foreign else ()
        return [*inherited, *filter(None, (self.store.recall(step.key) for step in steps))]

    def stacked(self, steps: Sequence[Step], unpacker: Unpacker) -> FileTree:
        """The files of these steps' layers, over those of a foreign base."""
        self.store.verify(str(self.store.recall(step.key)) for step in steps)
        paths = map(self.store.blob, self.layers_of(steps))
        return overlay.stacked([unpacker.read(path, "layer.tar") for path in paths])

    def outline(self, steps: Sequence[Step]) -> FileTree:
        """The folders, links and names of files in these steps' layers and a foreign base's."""
        return placing.outline(self.layers_of(steps), self.store)

    def unpacker(self) -> Unpacker:
        return Unpacker(self.store.folder("scratch"))
