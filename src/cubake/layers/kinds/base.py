"""The base: a Debian system that cubake installs, or what it adds to a foreign image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.errors import InputError
from cubake.files.tree import File
from cubake.layers.foreign_base import ForeignBase
from cubake.layers.keys import build_settings, content_only, layer_document, script_hash, stage_hash
from cubake.layers.kinds.recipe import describe_recipe
from cubake.layers.placing import Placer
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import Kind, Workshop
from cubake.layers.writing import write_base
from cubake.lock.requirements import (
    base_set,
)
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER
from cubake.stage.inputs import PlacedInput
from cubake.stage.stages import base_stage


class DebianBase(Kind):
    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        stack, base = workshop.stack, workshop.stack.base
        packages = workshop.locks.debian[base_set(stack)]
        manifest = describe_recipe(base, stack.board, packages)

        def make(result: Path, on_output: OnOutput) -> None:
            exported = result.with_name("exported.tar")
            context = workshop.system_context(base.name, packages)
            context |= workshop.native_context(base.name)
            workshop.export(base.name, context, exported, on_output)
            with workshop.unpacker() as unpacker:
                system = workshop.exported_system(exported, unpacker)
                write_base(workshop.with_system_bytecode(system, unpacker), manifest, result)

        stage = base_stage(replace(stack, base=content_only(base)))
        document = layer_document(manifest, map(PlacedInput, packages), base.recipe.files) | {
            "build": build_settings(base),
            "dockerfile": stage_hash(workshop.renderer, stage),
            "install_script": script_hash(workshop.install_script),
            **workshop.bytecode_key,
        }
        downloads = (*packages, *workshop.bytecode_downloads, *workshop.native_downloads)
        return Step(base, "install", document, make, downloads, role="base", is_system=True)


@dataclass(frozen=True)
class OnForeignBase(Kind):
    """Holds the base's manifest, and a .pth file that puts our packages after the base's."""

    foreign: ForeignBase

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        base, image = workshop.stack.base, self.foreign.input
        manifest = describe_recipe(base, workshop.stack.board, [image])
        path = f"{self.foreign.image.site_packages}/cubake.pth"
        line = f"import site; site.addsitedir('/{PREFIX}/{PYTHON_FOLDER}')\n"

        def make(result: Path, _: OnOutput) -> None:
            placer = Placer(workshop.outline(()), str(base.file), "Correct `image.site_packages`.")
            if placer.followed(PREFIX) != PREFIX:
                raise InputError(
                    f"In this base, /{PREFIX} leads through a link, which a layer would replace.",
                    where=str(base.file),
                    fix="Use a base in which /opt is a folder.",
                )
            placer.add({path: File.of(line.encode())})
            write_base(placer.layer, manifest, result)

        document = layer_document(manifest, [PlacedInput(image)], base.recipe.files)
        document |= {"pth_file": path, "keeps_folders": True}
        return Step(base, "link", document, make, role="base", is_system=True)
