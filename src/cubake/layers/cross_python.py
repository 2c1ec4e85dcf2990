"""Lays out what `build.python` adds to a stage, under /usr/local/cross.

The folder is the prefix of a Python for the builder, with the build requirements installed. In it,
target/ has the board's headers and libraries, and tools/ the scripts of the toolchain's recipe.
"""

import posixpath
from collections.abc import Callable
from pathlib import Path

from cubake.files import tree as trees
from cubake.files.link_stubs import for_linking
from cubake.files.reading import Archives
from cubake.files.tree import File, FileTree
from cubake.lock.cross_python import is_listed
from cubake.lock.locker import LockedInputs
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.reading.model import ARCHES, Arch
from cubake.spec.stack import StackComponent
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput, tree_of
from cubake.store import Store, fingerprint, sha256_of_json

_NOT_FOR_COMPILERS = ("bin", "**/*.py", "**/*.pyi", "**/*.bc", "**/bin")


class CrossPython:
    def __init__(
        self,
        catalog: Catalog,
        layer: StackComponent,
        pins: LockedInputs,
        board: Arch,
        builder: Arch,
    ) -> None:
        assert layer.python
        self.python = python = layer.python
        self.by_cpu = {arch: pins.of(layer.name, arch) for arch in ARCHES}
        self.on_builder = [
            file for file in self.by_cpu[builder] if not is_listed(file.name, python, "link_only")
        ]
        self.on_board = [file for file in self.by_cpu[board] if not file.file.endswith("-any.whl")]
        self.tools = [
            PlacedInput.at(catalog.beside(python.file, source.path))
            for source in python.recipe.sources
            if source.path
        ]

    @property
    def downloads(self) -> tuple[Input, ...]:
        return tuple(dict.fromkeys([*self.on_builder, *self.on_board]))

    @property
    def document(self) -> KeyDocument:
        """Covers the files for every kind of builder, so the key depends on none."""
        hashes = {arch: [file.sha256 for file in files] for arch, files in self.by_cpu.items()}
        return {
            "options": sha256_of_json(self.python.options),
            "packages": sha256_of_json(hashes),
            "tools": [placed.input.sha256 for placed in self.tools],
            "files": self.python.recipe.files.model_dump(mode="json"),
        }

    def context(self, store: Store) -> dict[str, Path]:
        """Each tar changes less often than the next, so that BuildKit can reuse its layer."""

        def tar(arrange: Callable[[Archives, Store], FileTree], *content: object) -> Path:
            def make(result: Path) -> None:
                with Archives(store.folder("scratch")) as archives:
                    trees.write_tar(arrange(archives, store), result)

            key = fingerprint(LAYER_REVISION, "cross-python", arrange.__name__, content)
            return store.blob(store.derive(key, make))

        def hashes(kind: str) -> list[list[str]]:
            sides = self.on_builder, self.on_board
            return [[file.sha256 for file in side if file.kind == kind] for side in sides]

        layout = self.document["files"]
        return {
            "python.tar": tar(self._interpreters, hashes("conda"), layout),
            "packages.tar": tar(self._packages, hashes("wheel"), self.python.system.python),
            "tools.tar": tar(self._tools, self.document["tools"]),
        }

    def _interpreters(self, archives: Archives, store: Store) -> FileTree:
        theirs = interpreter(self.python, self.on_board, archives, store)
        wanted = ("include", "lib/libpython*", "lib/python3*/_sysconfigdata*")
        target = {path: theirs[path] for part in wanted for path, _ in trees.select(theirs, part)}
        ours = interpreter(self.python, self.on_builder, archives, store)
        return ours | trees.under("target", _for_linking(target, store))

    def _packages(self, archives: Archives, store: Store) -> FileTree:
        ours = _tree(self.on_builder, "wheel", archives, store)
        folder = f"lib/python{self.python.system.python}/site-packages"
        tree = trees.under(folder, trees.inside(PYTHON_FOLDER, ours))
        tree |= trees.drop(ours, [PYTHON_FOLDER])
        theirs = trees.drop(_tree(self.on_board, "wheel", archives, store), _NOT_FOR_COMPILERS)
        return tree | trees.under("target", _for_linking(theirs, store))

    def _tools(self, archives: Archives, store: Store) -> FileTree:
        return trees.under("tools", tree_of(self.tools, archives, store))


def interpreter(
    python: StackComponent, locked: list[Input], archives: Archives, store: Store
) -> FileTree:
    """Unpacks the Python among the `locked` files of one CPU."""
    files = python.recipe.files
    tree = trees.keep(_tree(locked, "conda", archives, store), files.keep, python.file)
    return trees.drop(tree, files.drop)


def _tree(locked: list[Input], kind: str, archives: Archives, store: Store) -> FileTree:
    placed = [PlacedInput(file) for file in locked if file.kind == kind]
    return tree_of(placed, archives, store)


def _for_linking(tree: FileTree, store: Store) -> FileTree:
    scratch = store.folder("scratch")
    return {
        path: for_linking(entry, scratch)
        if isinstance(entry, File) and ".so" in posixpath.basename(path)
        else entry
        for path, entry in tree.items()
    }
