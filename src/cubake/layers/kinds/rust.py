"""Lays out the Rust toolchain that a lock has for a layer."""

from dataclasses import dataclass
from typing import Self

from cubake.errors import MachineError
from cubake.files import tree as trees
from cubake.files.conda_install import install_conda
from cubake.files.tree import FileTree
from cubake.files.unpacking import Unpacker
from cubake.layers.workshop import Workshop
from cubake.lock import RUST, rust_key
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import Input
from cubake.spec.reading.model import ARCHES
from cubake.spec.stack import load_component
from cubake.stage.inputs import KeyDocument, plain
from cubake.store import Store, sha256_of_json

_PREFIX = "/usr/local/cross/rust"


@dataclass(frozen=True)
class Rust:
    recipe: StackComponent
    packages: tuple[Input, ...]
    """Those for this builder."""
    document: KeyDocument
    """It covers the packages for every kind of builder."""

    @classmethod
    def of(cls, workshop: Workshop, layer: StackComponent) -> Self | None:
        by_cpu = {arch: workshop.locks.of(layer.name, rust_key(arch)) for arch in ARCHES}
        if not any(by_cpu.values()):
            return None
        if not by_cpu[workshop.builder]:
            raise MachineError(
                f"{layer.name} needs Rust, and the channel that it was locked against had none for "
                f"{workshop.builder}.",
                fix="Lock it again against conda-forge, with `cubake lock --update` or `cubake "
                "wheel --update`; or use a builder with another CPU.",
            )
        recipe = load_component(workshop.catalog, RUST, workshop.stack.board)
        hashes = {arch: [file.sha256 for file in files] for arch, files in by_cpu.items()}
        document = {"packages": sha256_of_json(hashes), "drop": list(recipe.recipe.files.drop)}
        return cls(recipe, by_cpu[workshop.builder], document)

    def tree(self, unpacker: Unpacker, store: Store) -> FileTree:
        """Its paths start in /usr/local/cross."""
        tree: FileTree = {}
        for package in self.packages:
            content = plain(unpacker.read(store.blob(package.sha256), package.file))
            tree |= install_conda(
                trees.drop(content, self.recipe.recipe.files.drop), _PREFIX, "", {}
            )
            tree |= trees.under(f"licenses/{package.name}", trees.inside("info/licenses", content))
        return trees.under("rust", tree)
