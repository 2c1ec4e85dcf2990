"""Gathers the tools of a compile stage: the toolchain's, and what `build.python` adds to them."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from cubake.files import tree as trees
from cubake.files.link_stubs import for_linking
from cubake.files.tree import File, FileTree
from cubake.files.unpacking import Unpacker
from cubake.layers.keys import build_settings, script_hash, stage_hash
from cubake.layers.kinds.recipe import downloads_of, inputs_of, kept
from cubake.layers.kinds.rust import Rust
from cubake.layers.workshop import BuildContext, Workshop
from cubake.lock import MESON, back_end_recipe, builder_set, is_listed, nearest_release
from cubake.sources import BaseFiles
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.reading.model import ARCHES, Arch
from cubake.stage.essential import essential
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput, plain, stored_tar, tree_of
from cubake.stage.stages import SystemStage
from cubake.store import Store, fingerprint, sha256_of_json

_NOT_FOR_COMPILERS = ("bin", "**/*.py", "**/*.pyi", "**/*.bc", "**/bin")


@dataclass(frozen=True)
class Tools:
    files: Sequence[Input]
    """As the layer's manifest lists them."""
    downloads: tuple[Input, ...]
    document: KeyDocument
    """It covers the files for every kind of builder, so the key depends on none."""
    context: Callable[[], BuildContext]
    inputs: Sequence[PlacedInput]


def tools_of(workshop: Workshop, layer: StackComponent, system: SystemStage | None) -> Tools:
    """Without a `system`, the stage runs in the foreign base."""
    if not system:
        assert workshop.foreign
        image = workshop.foreign.input
        return Tools([image], (), {"base": image.sha256}, dict, ())
    tools = _toolchain(workshop, layer, system)
    return _CrossPython(workshop, layer).added_to(tools) if layer.python else tools


def _toolchain(workshop: Workshop, layer: StackComponent, system: SystemStage) -> Tools:
    stack, toolchain = workshop.stack, workshop.stack.toolchain_of(layer)
    recipe, files = toolchain.recipe, toolchain.recipe.files
    inputs_by_cpu = {arch: _toolchain_inputs(workshop, layer, arch) for arch in ARCHES}
    debian = {arch: workshop.locks.debian[builder_set(stack, layer, arch)] for arch in ARCHES}
    document = {
        "name": toolchain.name,
        "version": recipe.version,
        "inputs": [placed.document for placed in dict.fromkeys(chain(*inputs_by_cpu.values()))],
        "packages": sha256_of_json(sorted({package.sha256 for package in chain(*debian.values())})),
        "files": files.model_dump(mode="json"),
        "build": build_settings(toolchain),
        "env": dict(recipe.env),
        "dockerfile": stage_hash(workshop.renderer, system),
        "install_script": script_hash(workshop.install_script),
    }
    inputs, packages = inputs_by_cpu[workshop.builder], debian[workshop.builder]
    used = list(dict.fromkeys([*(placed.input for placed in inputs), *packages]))
    # ccache tells compilers apart by this, so it covers the script that sets them up.
    settings = files.model_dump(), recipe.build.script, recipe.build.env, recipe.env
    toolchain_id = fingerprint([tool.sha256 for tool in used], *settings)
    tar_key = fingerprint(LAYER_REVISION, toolchain_id, [placed.identity for placed in inputs])

    def arrange(unpacker: Unpacker) -> FileTree:
        tree = trees.drop(kept(toolchain, tree_of(inputs, unpacker, workshop.store)), files.drop)
        tree |= trees.links(tree, files.link, toolchain.file)
        return tree | {"toolchain-id": File.of(toolchain_id.encode())}

    def context() -> BuildContext:
        tar = {f"{layer.name}/toolchain.tar": stored_tar(workshop.store, tar_key, arrange)}
        extracted = essential(packages, workshop.store)
        return workshop.system_context(system.name, packages, extracted) | tar

    return Tools(used, (*downloads_of(inputs), *packages), document, context, inputs)


def _toolchain_inputs(workshop: Workshop, layer: StackComponent, arch: Arch) -> list[PlacedInput]:
    toolchain, locks = workshop.stack.toolchain_of(layer), workshop.locks
    own = inputs_of(workshop, toolchain)
    own += [PlacedInput(file, PYTHON_FOLDER, "builder") for file in locks.of(toolchain.name, arch)]
    # The toolchain's own cudart matches its nvcc, so the layer's copy of it stays out.
    has_own = {placed.input.name for placed in own if placed.to == "."}
    linked = [file for name in layer.recipe.build.link_against for file in locks.of(name)]
    return own + [
        PlacedInput(file) for file in linked if file.kind == "wheel" and file.name not in has_own
    ]


class _CrossPython:
    """Lays out /usr/local/cross: a Python for the builder, with the build requirements installed.

    In it, target/ has the board's headers and libraries, and tools/ the scripts of its recipe
    and of the back end's.
    """

    def __init__(self, workshop: Workshop, layer: StackComponent) -> None:
        assert layer.python
        self.store, self.stage = workshop.store, layer.name
        self.python = python = layer.python
        self.by_cpu = {arch: workshop.locks.of(layer.name, arch) for arch in ARCHES}
        ours, theirs = self.by_cpu[workshop.builder], self.by_cpu[workshop.stack.board.cpu.arch]
        self.on_builder = [file for file in ours if not is_listed(file.name, python, "link_only")]
        self.on_board = [file for file in theirs if not file.file.endswith("-any.whl")]
        self.foreign, facts = workshop.foreign, workshop.stack.base.facts
        had = facts.packages if facts and facts.python == python.system.python else {}
        # What the image will load is what must be linked, so the base's files replace the wheel's.
        self.of_base = [
            file.name
            for file in self.on_board
            if file.kind == "wheel" and file.name in had
            if nearest_release(had[file.name]) == file.version
        ]
        self.on_board = [
            file for file in self.on_board if file.kind != "wheel" or file.name not in self.of_base
        ]
        entries = workshop.locks.image.inputs[layer.name]
        meson = back_end_recipe(MESON, workshop.catalog, workshop.stack, entries)
        self.rust = Rust.of(workshop, layer)
        self.scripts = [
            PlacedInput.at(workshop.catalog.beside(part.file, source.path))
            for part in filter(None, (python, meson, self.rust.recipe if self.rust else None))
            for source in part.recipe.sources
            if source.path
        ]

    def added_to(self, tools: Tools) -> Tools:
        rust = self.rust.packages if self.rust else ()
        downloads = dict.fromkeys([*self.on_builder, *self.on_board, *rust])
        hashes = {arch: [file.sha256 for file in files] for arch, files in self.by_cpu.items()}
        document = {
            "options": sha256_of_json(self.python.options),
            "packages": sha256_of_json(hashes),
            "tools": [placed.input.sha256 for placed in self.scripts],
            "files": self.python.recipe.files.model_dump(mode="json"),
        }
        if self.foreign and self.of_base:
            document["base"] = [self.foreign.input.sha256, *self.of_base]
        if self.rust:
            document["rust"] = self.rust.document
        return Tools(
            list(dict.fromkeys([*tools.files, *downloads])),
            (*tools.downloads, *downloads),
            tools.document | {"python": document},
            lambda: tools.context() | self._context(document),
            (*tools.inputs, *self.scripts),
        )

    def _context(self, document: KeyDocument) -> BuildContext:
        """Each tar changes less often than the next, so that BuildKit can reuse its layer."""

        def tar(arrange: Callable[[Unpacker], FileTree], *content: object) -> Path:
            key = fingerprint(LAYER_REVISION, "cross-python", arrange.__name__, content)
            return stored_tar(self.store, key, arrange, verify=False)

        def hashes(kind: str) -> list[list[str]]:
            sides = self.on_builder, self.on_board
            return [[file.sha256 for file in side if file.kind == kind] for side in sides]

        stage, version = self.stage, self.python.system.python
        of_base = document.get("base", ())
        compilers = [hashes("conda"), document["files"]]
        if self.rust:
            compilers += [document["rust"], [file.sha256 for file in self.rust.packages]]
        return {
            f"{stage}/python.tar": tar(self._interpreters, *compilers),
            f"{stage}/packages.tar": tar(self._packages, hashes("wheel"), version, *of_base),
            f"{stage}/tools.tar": tar(self._tools, document["tools"]),
        }

    def _interpreters(self, unpacker: Unpacker) -> FileTree:
        theirs = interpreter(self.python, self.on_board, unpacker, self.store)
        wanted = ("include", "lib/libpython*", "lib/python3*/_sysconfigdata*")
        target = {path: theirs[path] for part in wanted for path, _ in trees.select(theirs, part)}
        ours = interpreter(self.python, self.on_builder, unpacker, self.store)
        if self.rust:
            ours |= self.rust.tree(unpacker, self.store)
        return ours | trees.under("target", _for_linking(target, self.store))

    def _packages(self, unpacker: Unpacker) -> FileTree:
        ours = _tree(self.on_builder, "wheel", unpacker, self.store)
        folder = f"lib/python{self.python.system.python}/site-packages"
        tree = trees.under(folder, trees.inside(PYTHON_FOLDER, ours))
        tree |= trees.drop(ours, [PYTHON_FOLDER])
        theirs = _tree(self.on_board, "wheel", unpacker, self.store) | self._from_base(unpacker)
        theirs = trees.drop(theirs, _NOT_FOR_COMPILERS)
        return tree | trees.under("target", _for_linking(theirs, self.store))

    def _from_base(self, unpacker: Unpacker) -> FileTree:
        tree: FileTree = {}
        if self.foreign and self.of_base:
            python = BaseFiles(self.foreign.content, self.store, unpacker).python
            assert python
            for name in self.of_base:
                tree |= plain(python.packages[name].content())
        return trees.under(PYTHON_FOLDER, tree)

    def _tools(self, unpacker: Unpacker) -> FileTree:
        return trees.under("tools", tree_of(self.scripts, unpacker, self.store))


def interpreter(
    python: StackComponent, locked: list[Input], unpacker: Unpacker, store: Store
) -> FileTree:
    """Unpacks the Python among the `locked` files of one CPU."""
    files = python.recipe.files
    tree = trees.keep(_tree(locked, "conda", unpacker, store), files.keep, python.file)
    return trees.drop(tree, files.drop)


def _tree(locked: list[Input], kind: str, unpacker: Unpacker, store: Store) -> FileTree:
    placed = [PlacedInput(file) for file in locked if file.kind == kind]
    return tree_of(placed, unpacker, store)


def _for_linking(tree: FileTree, store: Store) -> FileTree:
    scratch = store.folder("scratch")
    return {
        path: for_linking(entry, scratch)
        if isinstance(entry, File) and ".so" in posixpath.basename(path)
        else entry
        for path, entry in tree.items()
    }
