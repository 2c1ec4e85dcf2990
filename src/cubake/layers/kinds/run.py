"""`run`: a command in the image as built so far. What it changes becomes a layer."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from cubake.errors import FailedError, InputError
from cubake.files import overlay
from cubake.files import tree as trees
from cubake.files.tree import FileTree
from cubake.layers.assembly import assemble
from cubake.layers.bytecode import with_fresh_bytecode
from cubake.layers.keys import layer_document
from cubake.layers.kinds.copy import copy_layers
from cubake.layers.running.container import ImageCommand, run_in_image
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, write_from_root
from cubake.spec.container import Container
from cubake.spec.layer import About, ImageFile, component_of
from cubake.spec.manifest import MANIFEST_FOLDER, PREFIX, RanCommand
from cubake.spec.recipe import UNKNOWN
from cubake.spec.run_step import RunDefaults, RunStep
from cubake.spec.variables import applied
from cubake.terminal import err
from cubake.text import listed, printable


@dataclass(frozen=True)
class RunCommand(OwnKind):
    asked_for: RunStep
    container: Container
    """That of the step's own image, so that an image that extends it shares the layer."""
    early: ClassVar[bool] = False

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[OwnKind]:  # type: ignore[override]
        steps = written.contents.run
        for index, step in enumerate(steps):
            if step.early != cls.early:
                continue
            where = written.where("run", index)
            _require_fitting(written, step, steps[:index], where)
            about = _about(written, step)
            files = replace(written.about_users_code("", ""), version=about.version)
            files = replace(files, name=f"{about.name}-files", description=f"Files for {step.name}")
            yield from copy_layers(written, step.copy_, files, "run", index, "copy")
            container = written.container
            yield cls(step, container, about=about, file=written.file, where=where, role="files")

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        asked, defaults = self.asked_for, RunDefaults.of(workshop.catalog)
        ran = RanCommand(command=asked.command, network=asked.network)
        manifest = describe(self.about, workshop.stack.board, (), ran=ran)

        def make(result: Path, on_output: OnOutput) -> None:
            command = self._command(workshop, below, defaults)
            with workshop.unpacker() as unpacker:
                before, after = run_in_image(workshop, below, command, unpacker, on_output)
                after = self._tidied(before, after, defaults)
                after = with_fresh_bytecode(workshop, before, after, unpacker)
                write_from_root(overlay.difference(before, after), manifest, result)

        recipes = filter(None, (component_of(step.layer) for step in below))
        variables = (*(part.recipe.env for part in recipes), self.container.env, asked.env)
        document = layer_document(manifest, ()) | workshop.bytecode_key
        document |= {
            "below": [{"name": step.name, "key": step.key} for step in below],
            "defaults": defaults.model_dump(mode="json"),
            # A list, because a variable may refer to one before it.
            "env": [f"{name}={value}" for env in variables for name, value in env.items()],
            "user": asked.user,
            "workdir": asked.workdir or self.container.workdir,
        }
        return Step(
            self,
            "run",
            document,
            make,
            workshop.bytecode_downloads,
            role=self.role,
            is_system=True,
            rests_on=tuple(step.key for step in below),
            uses_network=asked.network,
        )

    def _command(
        self, workshop: Workshop, below: Sequence[Step], defaults: RunDefaults
    ) -> ImageCommand:
        asked, stack, foreign = self.asked_for, workshop.stack, workshop.foreign
        names = {step.layer.name for step in below}
        so_far = replace(
            stack,
            image=stack.image.model_copy(update={"container": self.container}),
            layers=tuple(layer for layer in stack.layers if layer.name in names),
        )
        image = assemble(so_far, (), foreign.content.config if foreign else "{}")
        settings = json.loads(image.config)["config"]
        env = dict(entry.split("=", 1) for entry in settings["Env"])
        return ImageCommand(
            asked.name,
            self.where,
            asked.command,
            applied(asked.env, defaults.env | env, self.where, "env"),
            asked.user,
            asked.workdir or settings.get("WorkingDir") or "/",
            asked.network,
            asked.timeout,
        )

    def _tidied(self, before: FileTree, after: FileTree, defaults: RunDefaults) -> FileTree:
        manifests = f"{PREFIX}/{MANIFEST_FOLDER}"
        old, new = (trees.inside(manifests, tree) for tree in (before, after))
        if overlay.difference(old, new):
            raise FailedError(
                f"The step {self.asked_for.name} changed /{manifests}, which describes the layers.",
                where=self.where,
                fix="Have it leave that folder alone.",
            )
        folders = tuple(f"{folder}/" for folder in defaults.temporary)
        temporary = {path for path in after.keys() - before.keys() if path.startswith(folders)}
        if tops := sorted(path for path in temporary if path.rpartition("/")[0] not in temporary):
            names = printable(listed((f"/{path}" for path in tops), 5))
            err.print(f"Left out of {self.name}, as temporary: {names}")
        kept = {path: entry for path, entry in after.items() if path not in temporary}
        still_there = {path: entry for path, entry in before.items() if path in kept}
        return overlay.restored(kept, still_there, defaults.unchanged)


class EarlyRunCommand(RunCommand):
    early = True


def _about(written: ImageFile, step: RunStep) -> About:
    """It has no version of the image, so that a new version does not run an early step again."""
    own = written.about_users_code(f"run-{step.name}", f"What the step {step.name} made")
    supplier, license = (UNKNOWN, UNKNOWN) if step.network else (own.supplier, own.license)
    return About(own.name, own.description, supplier=supplier, license=step.license or license)


def _require_fitting(
    written: ImageFile, step: RunStep, earlier: Sequence[RunStep], where: str
) -> None:
    if {"bundle", "zip"} & set(written.image.outputs):
        raise InputError(
            "Only an image can have a `run` step, which needs a system and may change any of it.",
            where=where,
            fix="Write `outputs: [image]`, or make the files with a recipe.",
        )
    for other in earlier:
        if other.name == step.name:
            raise InputError(f"Two steps are named {step.name}.", where=where, fix="Rename one.")
        if step.early and not other.early:
            raise InputError(
                f"The step {step.name} is `early`, and so would run before {other.name}.",
                where=where,
                fix="List the early steps first.",
            )
