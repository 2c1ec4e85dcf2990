"""`python.version`: conda-forge's CPython, for an image whose Python is not the base's."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cubake.files import tree as trees
from cubake.files.conda_install import info_of, install_conda
from cubake.files.tree import File, FileTree, Link
from cubake.files.unpacking import Unpacker
from cubake.layers.keys import layer_document
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_layer
from cubake.lock import ImageLock, LockedInputs, board_platform, is_listed
from cubake.sources import Fetcher, conda
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import (
    INTERPRETER,
    LICENSE_FOLDER,
    PREFIX,
    PYTHON_FOLDER,
    Input,
    Vendored,
)
from cubake.spec.reading.model import ARCHES
from cubake.spec.stack import Stack
from cubake.stage.inputs import PlacedInput, plain
from cubake.stage.native_python import release_of

_PIP = """#!/usr/bin/env python3
import runpy

runpy.run_module("pip", run_name="__main__", alter_sys=True)
"""
# The path is relative, because a bundle may lie anywhere. What the user installs with pip wins.
_PTH = f"import site, sys; site.addsitedir(sys.base_prefix + '/../{PYTHON_FOLDER}')\n"


@dataclass(frozen=True)
class Interpreter(OwnKind):
    """It has a prefix of its own, so no other program finds its libraries.

    It is locked for both CPUs, because the builder's writes .pyc files and builds sdists.
    """

    recipe: StackComponent

    @classmethod
    def for_python(cls, recipe: StackComponent) -> Iterator[Self]:
        file = recipe.file
        yield cls(recipe, about=recipe.about, file=file, where=str(file), checks=recipe.checks)

    def asked(self) -> object:
        return [self.recipe.options[name] for name in ("python", "packages", "omit")]

    def lock(self, stack: Stack, fetcher: Fetcher, old: ImageLock) -> ImageLock:
        kept = old.inputs.get(self.name, {})
        if not (kept and release_of(kept[ARCHES[0]]).startswith(f"{stack.python}.")):
            kept = self._resolve(f"{stack.python}.*", stack, fetcher)
        releases = sorted(map(release_of, kept.values()), key=lambda text: (len(text), text))
        if releases[0] != releases[-1]:
            # Every kind of builder must write the same .pyc files.
            kept = self._resolve(f"=={releases[0]}", stack, fetcher)
        return ImageLock(spec="", inputs={self.name: kept})

    def _resolve(
        self, version: str, stack: Stack, fetcher: Fetcher
    ) -> dict[str, tuple[Input, ...]]:
        specs = [f"python {version}", *self._option("packages")]
        avoided = self._option("avoid")
        glibc = str(board_platform(stack).glibc)
        return {
            arch: tuple(
                package
                for package in conda.solve(
                    specs, arch, glibc, fetcher.mirrors, fetcher.store, avoided
                )
                if not is_listed(package.name, self.recipe, "omit")
            )
            for arch in ARCHES
        }

    def as_locked(self, locks: LockedInputs) -> list[Self]:
        release = release_of(locks.of(self.name, ARCHES[0]))
        return [replace(self, about=replace(self.about, version=release))]

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        board, layout = workshop.stack.board, self.recipe.recipe.files
        packages = workshop.locks.of(self.name, board.cpu.arch)
        manifest = describe(self.about, board, packages)

        def make(result: Path, _: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                tree, claims = self._entry_points(), []
                for package in packages:
                    files, claim = self._installed(package, workshop, unpacker)
                    tree |= files
                    claims.append(claim)
                tree = workshop.with_bytecode(tree, PREFIX, [f"{INTERPRETER}/lib"], unpacker)
                write_layer(tree, manifest.model_copy(update={"vendored": tuple(claims)}), result)

        document = layer_document(manifest, map(PlacedInput, packages), layout)
        document |= workshop.bytecode_key | {"system_folders": self._option("system_folders")}
        return Step(self, "unpack", document, make, (*packages, *workshop.bytecode_downloads))

    def _installed(
        self, package: Input, workshop: Workshop, unpacker: Unpacker
    ) -> tuple[FileTree, Vendored]:
        content = plain(unpacker.read(workshop.store.blob(package.sha256), package.file))
        elsewhere = dict(entry.partition("=")[::2] for entry in self._option("system_folders"))
        prefix, layout = f"/{PREFIX}/{INTERPRETER}", self.recipe.recipe.files
        tree = install_conda(content, prefix, self._site_packages, elsewhere)
        wanted = (rule.model_copy(update={"optional": True}) for rule in layout.keep)
        tree = trees.drop(trees.keep(tree, wanted, self.file), layout.drop)
        tree = trees.under(INTERPRETER, tree)
        folder = f"{LICENSE_FOLDER}/{self.name}/{package.name}"
        texts = trees.under(folder, trees.inside("info/licenses", content))
        index = info_of(content, "index")
        claim = Vendored(
            name=package.name,
            version=package.version,
            supplier="conda-forge",
            license=index["license"],
            purl=f"pkg:conda/{package.name}@{package.version}?build={index['build']}"
            f"&channel=conda-forge&subdir={posixpath.dirname(package.file)}",
            inside=tuple(sorted(path for path in tree if _is_program(tree, path))),
            license_files=tuple(sorted(texts)),
        )
        return tree | texts, claim

    def _entry_points(self) -> FileTree:
        """A bundle has only the prefix's bin/ on its PATH, so the programs are linked there."""
        version = self.recipe.system.python
        pips = ("pip", "pip3", f"pip{version}")
        tree: FileTree = {f"bin/{name}": File.of(_PIP.encode(), 0o755) for name in pips}
        tree[f"{self._site_packages}/cubake.pth"] = File.of(_PTH.encode())
        names = (*pips, "python", "python3", f"python{version}")
        links = {f"bin/{name}": Link(f"../{INTERPRETER}/bin/{name}") for name in names}
        return trees.under(INTERPRETER, tree) | links

    @property
    def _site_packages(self) -> str:
        return f"lib/python{self.recipe.system.python}/site-packages"

    def _option(self, name: str) -> list[str]:
        values = self.recipe.options[name]
        assert isinstance(values, tuple)
        return list(values)


def _is_program(tree: FileTree, path: str) -> bool:
    entry = tree[path]
    return isinstance(entry, File) and (entry.mode == 0o755 or ".so" in posixpath.basename(path))
