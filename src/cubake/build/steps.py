"""A step per layer: its key in the store, the downloads that it needs, and how it is made."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubake.build import in_stage, materials
from cubake.build import tree as trees
from cubake.build.archives import Archives
from cubake.build.buildkit import BuildKit
from cubake.build.dockerfile import Renderer
from cubake.build.layer import describe, write_base, write_layer
from cubake.build.materials import Piece
from cubake.build.stages import base_stage, compile_stage
from cubake.build.tree import File, Tree
from cubake.sources.lock import Pins
from cubake.sources.wanted import base_set, builder_set
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input, Manifest
from cubake.spec.model import Arch
from cubake.spec.stack import Component, Stack
from cubake.store import fingerprint

# Raise it whenever this package would write other bytes for the same inputs.
LAYER_REVISION = 1
_INSTALL_SCRIPT = "install-debian.sh"
# The engine mounts its own over these, and leaves empty ones behind.
_ENGINE_LEFTOVERS = ("etc/hostname", "etc/hosts", "etc/resolv.conf", "dev/*", "cubake", "debs")

OnOutput = Callable[[str], None]


@dataclass(frozen=True)
class Step:
    component: Component
    action: Literal["install", "unpack", "compile"]
    key: str
    downloads: tuple[Input, ...]
    make: Callable[[Path, OnOutput], None]


class Planner:
    def __init__(
        self, catalog: Catalog, stack: Stack, pins: Pins, builder: Arch, buildkit: BuildKit
    ) -> None:
        self.catalog = catalog
        self.stack = stack
        self.pins = pins
        self.builder = builder
        self.buildkit = buildkit
        self.store = buildkit.store
        self.renderer = Renderer(catalog)
        script = catalog.find(f"templates/{_INSTALL_SCRIPT}")
        assert script
        self.install_script = script.read_text(encoding="utf-8")

    def steps(self) -> list[Step]:
        layers = self.stack.layers
        made = (
            self._compiled(one) if one.recipe.compiles else self._unpacked(one) for one in layers
        )
        return [self._base(), *made]

    def _base(self) -> Step:
        base, packages = self.stack.base, self.pins.debian[base_set(self.stack)]
        manifest = describe(base, self.stack.board, list(packages), [])
        stage = base_stage(self.stack)

        def make(result: Path, on_output: OnOutput) -> None:
            exported = result.with_name("exported.tar")
            self._export(base, self._system_context(stage.name, packages), exported, on_output)
            with self._archives() as archives:
                tree = archives.read(exported, exported.name)
                tree = trees.drop(tree, (*_ENGINE_LEFTOVERS, *base.recipe.files.drop))
                write_base(tree, manifest, result)

        key = _key(base, manifest, self.renderer.stage(stage), self.install_script)
        return Step(base, "install", key, packages, make)

    def _unpacked(self, layer: Component) -> Step:
        """Needs no program of the board's, so it goes straight from the archives to the layer."""
        pieces = materials.pieces_of(self.catalog, self.stack, self.pins, layer)
        manifest = describe(layer, self.stack.board, [piece.input for piece in pieces], [])

        def make(result: Path, _: OnOutput) -> None:
            with self._archives() as archives:
                write_layer(self._kept(layer, pieces, archives), layer, manifest, result)

        key = _key(layer, manifest, [piece.identity for piece in pieces])
        return Step(layer, "unpack", key, _downloads(pieces), make)

    def _compiled(self, layer: Component) -> Step:
        stage, toolchain = compile_stage(self.stack, layer), self.stack.toolchain_of(layer)
        sources = materials.pieces_of(self.catalog, self.stack, self.pins, layer)
        tools = materials.toolchain_pieces(self.catalog, self.stack, self.pins, layer, self.builder)
        packages = self.pins.debian[builder_set(self.stack, layer, self.builder)]
        build_tools = list(dict.fromkeys([*(piece.input for piece in tools), *packages]))
        manifest = describe(layer, self.stack.board, [one.input for one in sources], build_tools)
        runner = Path(in_stage.__file__).read_text(encoding="utf-8")
        toolchain_id = fingerprint([tool.sha256 for tool in build_tools])
        source_key = fingerprint(LAYER_REVISION, "source", [one.identity for one in sources])
        tools_key = fingerprint(LAYER_REVISION, toolchain_id, toolchain.recipe.files.model_dump())
        texts = self.renderer.stage(stage.builder), self.renderer.stage(stage)
        stage_key = fingerprint(texts, self.install_script, runner, source_key, tools_key)

        def toolchain_tree(archives: Archives) -> Tree:
            tree = trees.drop(self._kept(toolchain, tools, archives), toolchain.recipe.files.drop)
            tree |= trees.links(tree, toolchain.recipe.files.link, toolchain.file)
            return tree | {"toolchain-id": File.of(toolchain_id.encode())}

        def run_stage(exported: Path, on_output: OnOutput) -> None:
            context = self._system_context(stage.builder.name, packages)
            context["in_stage.py"] = runner.encode()
            context[f"{layer.name}/toolchain.tar"] = self._tar(tools_key, toolchain_tree)
            context[f"{layer.name}/source.tar"] = self._tar(
                source_key, lambda archives: materials.tree_of(sources, archives, self.store)
            )
            self._export(layer, context, exported, on_output)

        def make(result: Path, on_output: OnOutput) -> None:
            # Kept under a key of its own, so that a new description or claim compiles nothing.
            exported = self.store.derive(stage_key, lambda path: run_stage(path, on_output))
            with self._archives() as archives:
                tree = archives.read(self.store.blob(exported), "exported.tar")
                write_layer(materials.plain(tree), layer, manifest, result)

        downloads = (*_downloads([*sources, *tools]), *packages)
        action: Literal["unpack", "compile"] = (
            "unpack" if self.store.recall(stage_key) else "compile"
        )
        return Step(layer, action, _key(layer, manifest, stage_key), downloads, make)

    def _kept(self, component: Component, pieces: list[Piece], archives: Archives) -> Tree:
        tree, keep = materials.tree_of(pieces, archives, self.store), component.recipe.files.keep
        return trees.keep(tree, keep, component.file) if keep else tree

    def _system_context(self, stage: str, packages: tuple[Input, ...]) -> dict[str, Path | bytes]:
        bootstrap = self._tar(
            fingerprint(LAYER_REVISION, "bootstrap", [package.sha256 for package in packages]),
            lambda archives: materials.bootstrap_tree(packages, archives, self.store),
        )
        return {
            _INSTALL_SCRIPT: self.install_script.encode(),
            f"{stage}/bootstrap.tar": bootstrap,
            **{
                f"{stage}/debs/{posixpath.basename(package.file)}": self.store.blob(package.sha256)
                for package in packages
            },
        }

    def _tar(self, key: str, arrange: Callable[[Archives], Tree]) -> Path:
        def make(result: Path) -> None:
            with self._archives() as archives:
                trees.write_tar(arrange(archives), result)

        return self.store.blob(self.store.derive(key, make))

    def _export(
        self, of: Component, context: dict[str, Path | bytes], result: Path, on_output: OnOutput
    ) -> None:
        dockerfile = self.renderer.dockerfile(self.stack)
        compiles = of.recipe.compiles
        self.buildkit.export(dockerfile, of.name, context, result, on_output, compiles=compiles)

    def _archives(self) -> Archives:
        return Archives(self.store.folder("scratch"))


def _key(component: Component, manifest: Manifest, *more: object) -> str:
    layout = component.recipe.files.model_dump()
    return fingerprint(LAYER_REVISION, manifest.model_dump(mode="json"), layout, more)


def _downloads(pieces: list[Piece]) -> tuple[Input, ...]:
    return tuple(piece.input for piece in pieces if not piece.local)
