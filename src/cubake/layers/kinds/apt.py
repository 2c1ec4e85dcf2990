"""`apt`: more Debian packages, installed into the system of the layers below."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from cubake.errors import InputError
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.tree import FileTree
from cubake.layers.keys import layer_document, script_hash, stage_hash
from cubake.layers.step import OnOutput, Step, system_of
from cubake.layers.workshop import BuildContext, OwnKind, Workshop
from cubake.layers.writing import describe, write_base
from cubake.lock.requirements import (
    system_set,
)
from cubake.spec.own_layers import (
    About,
    ImageFile,
    LayerRole,
)
from cubake.spec.reading.yaml_reader import YamlTable, YamlText, at, child_at
from cubake.spec.recipe import Recipe
from cubake.spec.stack import StackComponent
from cubake.stage.inputs import PlacedInput
from cubake.stage.stages import AptStage

_ADD_SCRIPT = "add-debian.sh"


class AptPackages(OwnKind):
    @property
    def role(self) -> LayerRole:
        return "base"

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        names = written.located(written.contents.apt, "apt")
        if names and not written.base.debian:
            raise InputError(
                f"Debian packages cannot be added to {written.base.name}, because it is not a "
                "Debian system that cubake builds.",
                where=names[0].where,
                fix="Use the base `debian`, or give the .deb as a `url` source of a recipe.",
            )
        if names:
            yield cls._of(written.name, names, written.base, written.file)

    @classmethod
    def below(cls, recipe: StackComponent, table: YamlTable, base: Recipe) -> Iterator[Self]:
        if recipe.recipe.apt and base.debian:
            names = tuple(at(child_at(table, "apt").where, name) for name in recipe.recipe.apt)
            yield cls._of(recipe.name, names, base, recipe.file)

    @classmethod
    def _of(cls, owner: str, names: tuple[YamlText, ...], base: Recipe, file: Path) -> Self:
        facts = base.model_dump(include={"version", "supplier", "license"})
        about = About(f"{owner}-apt", f"Debian packages for {owner}", **facts)
        return cls(about=about, file=file, where=names[0].where, debian_packages=names)

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        """A package of the system below is installed again if the lock has a newer one here."""
        stack, debian, system = workshop.stack, workshop.locks.debian, system_of(below)
        installed = debian[system_set(stack, system[-1].layer)]
        packages = [new for new in debian[system_set(stack, self)] if new not in installed]
        manifest = describe(self.about, stack.board, packages)
        script = workshop.catalog.template_text(_ADD_SCRIPT)

        def make(result: Path, on_output: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                old = new = _without_bytecode(workshop.stacked(system, unpacker))
                if packages:
                    exported = result.with_name("exported.tar")
                    trees.write_tar(old, result.with_name("below.tar"))
                    context: BuildContext = {
                        _ADD_SCRIPT: script.encode(),
                        f"{self.name}/below.tar": result.with_name("below.tar"),
                        **workshop.debs(self.name, packages),
                        **workshop.native_context(self.name),
                    }
                    workshop.export(self.name, context, exported, on_output)
                    new = _without_bytecode(workshop.exported_system(exported, unpacker))
                changed = overlay.difference(old, new)
                write_base(workshop.with_system_bytecode(changed, unpacker), manifest, result)

        document = layer_document(manifest, map(PlacedInput, packages)) | {
            "dockerfile": stage_hash(workshop.renderer, AptStage(self.name, stack.board.platform)),
            "install_script": script_hash(script),
            "below": system[-1].key,
            **workshop.bytecode_key,
        }
        downloads = (*packages, *workshop.bytecode_downloads, *workshop.native_downloads)
        return Step(self, "install", document, make, downloads, role=self.role, is_system=True)


def _without_bytecode(tree: FileTree) -> FileTree:
    return trees.drop(tree, ["usr/lib/**/__pycache__"])
