"""`python`: an image's wheels, the packages that it compiles, and the project's own package."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cubake.errors import InputError
from cubake.layers.keys import layer_document
from cubake.layers.kinds.compiled import CompiledRecipe
from cubake.layers.kinds.copy import users_folder
from cubake.layers.kinds.recipe import PythonPart
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import OwnKind, Workshop
from cubake.layers.writing import describe, with_relative_links, write_layer
from cubake.lock import (
    SDISTS,
    ImageLock,
    LockedInputs,
    board_platform,
    build_tools,
    own_lines,
    print_known,
    tools_key,
)
from cubake.sources import FOLDER, Fetcher, build_requires, read_declared
from cubake.spec.board import Board
from cubake.spec.knowledge import Knowledge
from cubake.spec.layer import (
    About,
    ImageFile,
    ProjectChoice,
    PythonRequirements,
    StackComponent,
)
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER, Input
from cubake.spec.source import Source
from cubake.spec.stack import Stack
from cubake.spec.wheel import WHEEL_FOLDER, WheelChoice, wheel_build, wheel_recipe
from cubake.stage.inputs import PlacedInput, tree_of

WHEEL_LAYER = "wheel-"
"""How the name starts of a large wheel's own layer, and of a tier's."""
_LARGE_WHEEL = 50_000_000
# An image can have about 125 layers.
_MOST_WHEEL_LAYERS = 24


@dataclass(frozen=True)
class RequiredPackages(OwnKind):
    wheels: tuple[Input, ...] = ()
    """They are known only from the lock, as are `sdists`."""
    sdists: tuple[Input, ...] = ()
    about_folders: About | None = None
    """What the layer of the packages from the user's folders says of itself."""

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        python, project = written.contents.python, _project(written)
        names = written.located(python.requirements, "python", "requirements")
        files = [written.file_named(name, name.where) for name in names]
        packages = written.located(python.packages, "python", "packages")
        packages += written.located(tuple(wheel.name for wheel in python.build), "python", "build")
        if files or packages or project:
            about = About(f"{written.name}-python", f"Python packages for {written.name}")
            asked = PythonRequirements(written.where("python"), tuple(files), packages, project)
            folders = written.about_users_code("folders", f"The local packages of {written.name}")
            yield cls(
                about=about,
                about_folders=folders,
                file=written.file,
                where=asked.where,
                requirements=asked,
            )

    def asked(self) -> list[tuple[str, bool]]:
        assert self.requirements
        return [(line.text, line.is_constraint) for line in own_lines(self.requirements)]

    def as_locked(self, locks: LockedInputs) -> "list[RequiredPackages]":
        """Divides the wheels by size, so that one more package makes no larger one's layer again.

        The largest get a layer each, and the next share one for each of the lock's tiers.
        """
        files = locks.of(self.name)
        by_size = sorted(files, key=lambda file: -file.size)[:_MOST_WHEEL_LAYERS]
        large = [file for file in by_size if file.size >= _LARGE_WHEEL]
        layers = []
        for wheel in large:
            about = About(WHEEL_LAYER + wheel.name, f"The wheel of {wheel.name}")
            layers.append(replace(self, about=about, wheels=(wheel,), requirements=None))
        wheels = tuple(file for file in files if file not in large)
        for tier, least in locks.image.tiers.get(self.name, {}).items():
            about = About(f"{WHEEL_LAYER}tier-{tier}-{self.name}", f"The {tier} Python packages")
            if taken := tuple(wheel for wheel in wheels if wheel.size >= least):
                layers.append(replace(self, about=about, wheels=taken, requirements=None))
            wheels = tuple(wheel for wheel in wheels if wheel.size < least)
        sources = locks.of(self.name, SDISTS)
        sdists = tuple(source for source in sources if source.kind != FOLDER)
        layers.append(replace(self, wheels=wheels, sdists=sdists))
        if folders := tuple(source for source in sources if source.kind == FOLDER):
            assert self.about_folders
            about = self.about_folders
            layers.append(
                LocalPackages(sdists=folders, about=about, file=self.file, where=self.where)
            )
        return layers

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        inputs = [PlacedInput(wheel) for wheel in self.wheels]
        python = PythonPart(workshop, self, inputs, self.sdists)
        sources = [*self.wheels, *python.sdists]
        manifest = describe(self.about, workshop.stack.board, sources, python.build_tools)

        def make(result: Path, on_output: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                built = python.built(unpacker, on_output)
                tree = with_relative_links(tree_of(inputs, unpacker, workshop.store) | built)
                write_layer(python.with_bytecode(tree, unpacker), manifest, result)

        document = layer_document(manifest, inputs) | python.document
        return Step(self, "unpack", document, make, (*self.wheels, *python.downloads))


class LocalPackages(RequiredPackages):
    """The packages from the user's folders. An edit of one makes no other package's layer again."""

    is_users_code = True


@dataclass(frozen=True)
class BuiltPackage(OwnKind):
    """A package of `python.build`. It is compiled by the recipe that `cubake wheel` uses."""

    choice: WheelChoice
    board: Board

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        for index, wheel in enumerate(written.contents.python.build):
            for patch in written.located(wheel.patches, "python", "build", index, "patches"):
                written.catalog.of_image(written.file, patch, patch.where)
            board = written.catalog.shared_board(written.image.board_names)
            recipe = wheel_recipe(wheel.name, "0", Source(sdist=wheel.name), wheel, board)
            dropped = () if "wheel" in written.image.outputs else (WHEEL_FOLDER,)
            layout = {"install": (f"{WHEEL_FOLDER}/*.whl",), "drop": dropped}
            recipe = recipe.model_copy(update={"files": recipe.files.model_copy(update=layout)})
            component = StackComponent(recipe, {}, written.file)
            yield cls(
                wheel,
                board,
                about=component.about,
                file=written.file,
                where=written.where("python", "build", index),
                component=component,
                built_package=wheel.name,
            )

    def as_locked(self, locks: LockedInputs) -> list[Self]:
        assert self.component
        version = locks.of(self.name)[0].version.rpartition("!")[2]
        build = wheel_build(locks.known_of(self.name).beneath(self.choice, self.board), self.board)
        recipe = self.component.recipe.model_copy(update={"version": version, "build": build})
        component = replace(self.component, recipe=recipe)
        return [replace(self, about=component.about, component=component)]

    def print_known(self, stack: Stack, locks: LockedInputs, knowledge: Knowledge) -> None:
        sdist = locks.of(self.name)[0]
        current = knowledge.builds_of(sdist.name, sdist.version)
        print_known(sdist.name, locks.known_of(self.name), current, self.choice, stack)

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        assert self.component
        return CompiledRecipe(self.component).step(workshop, below)


@dataclass(frozen=True)
class ProjectPackage(OwnKind):
    """The wheel of `python.project`, if `uv sync` would install it."""

    folder: Path
    build_requires: tuple[str, ...]
    is_users_code = True

    @classmethod
    def read(cls, written: ImageFile) -> Iterator[Self]:
        project = _project(written)
        as_package = written.image.python.as_package
        requires = build_requires(project.folder, as_package=as_package) if project else None
        if project and requires is not None:
            about = written.about_users_code("project", f"The package of {written.name}")
            yield cls(project.folder, requires, about=about, file=written.file, where=project.where)

    def asked(self) -> tuple[str, ...]:
        return self.build_requires

    def lock(self, stack: Stack, fetcher: Fetcher, old: ImageLock) -> ImageLock:
        if "dependencies" in read_declared(self.folder).dynamic:
            return ImageLock(spec="")  # Its back end is asked with the wheels, and names its tools.
        key, target = tools_key(self.name), board_platform(stack)
        tools = build_tools(self.build_requires, target, fetcher, old.inputs.get(key, {}))
        return ImageLock(spec="", inputs={key: dict(tools)})

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        source = users_folder(workshop.catalog, self.folder, ".")
        builder = workshop.wheel_builder(self)
        tools = workshop.locks.image.inputs[tools_key(self.name)]
        used = dict.fromkeys(wheel for machine in tools.values() for wheel in machine)
        manifest = describe(self.about, workshop.stack.board, [source.input], list(used))

        def make(result: Path, on_output: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                name, wheel = builder.wheel_to_install(source, tools, unpacker, on_output)
                tree = unpacker.installed(wheel, name)
                tree = workshop.with_bytecode(tree, PREFIX, [PYTHON_FOLDER], unpacker)
                write_layer(with_relative_links(tree), manifest, result)

        document = layer_document(manifest, [source]) | workshop.bytecode_key
        document["wheel"] = builder.document(tools)
        downloads = (*builder.downloads(tools), *workshop.bytecode_downloads)
        return Step(self, "install", document, make, downloads, [source])


def _project(written: ImageFile) -> ProjectChoice | None:
    """An image may add extras and groups to the project of one that it extends."""
    own, merged = written.contents.python, written.image.python
    if not merged.project and (own.extras or own.groups):
        raise InputError(
            "Extras and groups are a project's, and the image names none.",
            where=written.where("python", "extras" if own.extras else "groups"),
            fix="Name its folder as `python.project`. For another package, write NAME[EXTRA].",
        )
    if not own.project:
        return None
    where = written.where("python", "project")
    folder = written.catalog.of_image(written.file, posixpath.normpath(own.project), where)
    read_declared(folder, where)
    extras, groups = own.extras, own.groups
    if merged.project == own.project:
        tables = written.catalog.image_tables(written.image.name)
        later = tables[[str(table["name"]) for table in tables].index(written.name) + 1 :]
        for table in later:
            more = ImageFile(written.catalog, table, written.merged, written.image, written.base)
            extras += more.contents.python.extras
            groups += more.contents.python.groups
    return ProjectChoice(folder, where, extras, groups, merged.default_groups)
