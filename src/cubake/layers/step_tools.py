"""Holds what all of an image's steps use: the store, BuildKit, templates and a Python."""

import posixpath
from collections.abc import Callable, Iterable
from pathlib import Path

from cubake.errors import InputError
from cubake.files import tree as trees
from cubake.files.reading import Archives
from cubake.files.tree import FileTree, Folder
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.keys import KeyWriter
from cubake.layers.step import BuildContext, OnOutput
from cubake.lock.locker import LockedInputs
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.reading.model import DEBIAN_ARCH, Arch
from cubake.spec.stack import Stack, StackComponent
from cubake.stage.buildkit import BuildKit
from cubake.stage.compiler_cache import AS_RENDERED, CcacheUse
from cubake.stage.dockerfile import Renderer
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, bootstrap_tar
from cubake.stage.native_python import NativePython
from cubake.stage.native_tools import native_tools
from cubake.stage.pure_wheel import PureWheelBuilder
from cubake.store import fingerprint

_INSTALL_SCRIPT = "install-debian.sh"


class StepTools:
    def __init__(
        self,
        catalog: Catalog,
        stack: Stack,
        pins: LockedInputs,
        builder: Arch,
        buildkit: BuildKit,
        foreign: ForeignBase | None,
    ) -> None:
        self.catalog = catalog
        self.stack = stack
        self.pins = pins
        self.builder = builder
        self.buildkit = buildkit
        self.foreign = foreign
        self.store = buildkit.store
        self.renderer = Renderer(catalog)
        self.install_script = catalog.template_text(_INSTALL_SCRIPT)
        self.keys = KeyWriter(stack, self.renderer, self.install_script)
        self.python = NativePython.of(stack, pins.debian, self.store)

    @property
    def bytecode_key(self) -> KeyDocument:
        return {"bytecode": self.python.document} if self.python else {}

    @property
    def bytecode_downloads(self) -> tuple[Input, ...]:
        return self.python.downloads if self.python else ()

    def with_bytecode(
        self, tree: FileTree, root: str, patterns: Iterable[str], archives: Archives
    ) -> FileTree:
        return self.python.with_bytecode(tree, root, patterns, archives) if self.python else tree

    def wheel_builder(self, layer: StackComponent) -> PureWheelBuilder:
        if not self.python:
            raise InputError(
                f"The base {self.stack.base.name} has no Python that cubake can build with.",
                where=str(layer.file),
                fix="Use the base `debian`, or build the wheel first and name it as a requirement.",
            )
        return PureWheelBuilder(self.catalog, self.buildkit, self.python, self.builder)

    def system_context(self, stage: str, packages: tuple[Input, ...]) -> BuildContext:
        return {
            _INSTALL_SCRIPT: self.install_script.encode(),
            f"{stage}/bootstrap.tar": bootstrap_tar(packages, self.store),
            **self.debs(stage, packages),
        }

    @property
    def native_downloads(self) -> tuple[Input, ...]:
        """The packages that `native_context` reads. It needs none if nothing is emulated."""
        is_emulated = self.builder != self.stack.board.cpu.arch
        return self.python.packages[self.builder] if self.python and is_emulated else ()

    def native_context(self, stage: str) -> BuildContext:
        system = bootstrap_tar(self.native_downloads, self.store)

        def arrange(archives: Archives) -> FileTree:
            return {"bin": Folder()} | native_tools(archives.read(system, "system.tar"))

        key = fingerprint(LAYER_REVISION, "native tools", system.name)
        return {f"{stage}/native.tar": self.tar(key, arrange)}

    def debs(self, stage: str, packages: Iterable[Input]) -> BuildContext:
        return {
            f"{stage}/debs/{posixpath.basename(package.file)}": self.store.blob(package.sha256)
            for package in packages
        }

    def tar(
        self, key: str, arrange: Callable[[Archives], FileTree], *, verify: bool = True
    ) -> Path:
        def make(result: Path) -> None:
            with self.archives() as archives:
                trees.write_tar(arrange(archives), result)

        return self.store.blob(self.store.derive(key, make, verify=verify))

    def export(
        self,
        component: StackComponent,
        context: BuildContext,
        result: Path,
        on_output: OnOutput,
        ccache: CcacheUse = AS_RENDERED,
    ) -> None:
        recipe = component.recipe
        foreign = self.foreign if recipe.build.in_base else None
        self.buildkit.export(
            ccache.dockerfile(self.renderer.dockerfile(self.stack), component.name),
            ccache.target(component.name),
            context | ccache.context(component.name),
            result,
            on_output,
            memory_per_job=int(recipe.build.memory_per_job) if recipe.compiles else 0,
            platform=f"linux/{DEBIAN_ARCH[self.builder]}",
            base=foreign.for_stages() if foreign else "",
        )

    def archives(self) -> Archives:
        return Archives(self.store.folder("scratch"))
