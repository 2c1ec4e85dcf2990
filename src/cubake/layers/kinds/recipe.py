"""A recipe that is only unpacked, a recipe's links, and what a compiled one shares with them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from packaging.utils import canonicalize_name

from cubake.errors import FailedError, InputError
from cubake.files import tree as trees
from cubake.files.tree import File, FileTree, Link
from cubake.files.unpacking import Unpacker
from cubake.layers.keys import layer_document
from cubake.layers.step import OnOutput, Step
from cubake.layers.workshop import Kind, Workshop
from cubake.layers.writing import describe, with_relative_links, write_layer
from cubake.lock import LISTED, SDISTS, source_set, tools_key
from cubake.sources import kind_of
from cubake.spec.board import Board
from cubake.spec.layer import Layer, StackComponent
from cubake.spec.manifest import PREFIX, PYTHON_FOLDER, Input, RecipeManifest, Vendored
from cubake.stage.inputs import LAYER_REVISION, KeyDocument, PlacedInput, tree_of


@dataclass(frozen=True)
class UnpackedRecipe(Kind):
    """Unpacking runs no program, so the files go straight from the archives to the layer."""

    component: StackComponent

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        layer, files = self.component, self.component.recipe.files
        inputs = inputs_of(workshop, layer)
        python = PythonPart(workshop, layer, inputs)
        sources = [*(placed.input for placed in inputs), *python.sdists]
        manifest = describe_recipe(layer, workshop.stack.board, sources, python.build_tools)

        def make(result: Path, on_output: OnOutput) -> None:
            with workshop.unpacker() as unpacker:
                built = python.built(unpacker, on_output)
                tree = kept(layer, tree_of(inputs, unpacker, workshop.store) | built)
                write_recipe(tree, layer, manifest, python, unpacker, result)

        document = layer_document(manifest, inputs, files) | python.document
        downloads = (*downloads_of(inputs), *python.downloads)
        return Step(layer, "unpack", document, make, downloads, inputs)


@dataclass(frozen=True)
class Links(Kind):
    """A recipe's `image_links`. They lie outside the prefix, and so in a layer of their own."""

    component: StackComponent

    def step(self, workshop: Workshop, below: Sequence[Step]) -> Step:
        written = self.component.recipe.image_links
        links = {path: f"/{PREFIX}/{target}" for path, target in written.items()}

        def make(result: Path, _: OnOutput) -> None:
            trees.write_tar({path: Link(target) for path, target in links.items()}, result)

        document = {"version": LAYER_REVISION, "image_links": links}
        return Step(self.component, "link", document, make, role="links")


class PythonPart:
    """Adds to a layer the wheels that are built from sdists, and the .pyc files."""

    def __init__(
        self,
        workshop: Workshop,
        layer: Layer,
        inputs: Sequence[PlacedInput],
        sdists: Sequence[Input] | None = None,
    ) -> None:
        """By default, `sdists` are all that the lock has for the layer."""
        self._workshop = workshop
        self._layer = layer
        self.sdists = workshop.locks.of(layer.name, SDISTS) if sdists is None else sdists
        self._builds = [
            (PlacedInput(sdist, form="wrapped"), workshop.locks.image.inputs[tools_key(sdist.name)])
            for sdist in self.sdists
        ]
        has_wheels = any(placed.input.file.endswith(".whl") for placed in inputs)
        installs = isinstance(layer, StackComponent) and layer.recipe.files.install
        self._has_packages = bool(has_wheels or self.sdists or installs)

    @property
    def build_tools(self) -> list[Input]:
        machines = (wheels for _, tools in self._builds for wheels in tools.values())
        return list(dict.fromkeys(wheel for wheels in machines for wheel in wheels))

    @property
    def document(self) -> KeyDocument:
        """The fields that it adds to the layer's key."""
        built = {
            source.input.sha256 + source.input.subdir: self._workshop.wheel_builder(
                self._layer
            ).document(tools)
            for source, tools in self._builds
        }
        bytecode = self._workshop.bytecode_key if self._has_packages else {}
        return bytecode | ({"sdists": built} if built else {})

    @property
    def downloads(self) -> list[Input]:
        downloads = [*self._workshop.bytecode_downloads] if self._has_packages else []
        for source, tools in self._builds:
            downloads += [source.input, *self._workshop.wheel_builder(self._layer).downloads(tools)]
        return downloads

    def built(self, unpacker: Unpacker, on_output: OnOutput) -> FileTree:
        tree: FileTree = {}
        for source, tools in self._builds:
            builder = self._workshop.wheel_builder(self._layer)
            name, wheel = builder.wheel(source, tools, unpacker, on_output)
            tree |= unpacker.installed(wheel, name)
        return tree

    def with_bytecode(self, tree: FileTree, unpacker: Unpacker) -> FileTree:
        patterns = [PYTHON_FOLDER] if self._has_packages else []
        return self._workshop.with_bytecode(tree, PREFIX, patterns, unpacker)


def inputs_of(workshop: Workshop, component: StackComponent) -> list[PlacedInput]:
    catalog, stack, locks = workshop.catalog, workshop.stack, workshop.locks
    inputs = [PlacedInput(file) for file in locks.of(component.name) if file.kind == "wheel"]
    local = component.replacement
    if local and not component.replaced_source:
        inputs = _with_local_wheel(inputs, local, component.name)
    for source in component.recipe.sources:
        kind, place = kind_of(source), (source.subdir, source.to)
        if local and source is component.replaced_source:
            wrapped = kind.is_checkout or kind.has_top_folder or local.is_dir()
            inputs.append(PlacedInput.at(local, *place, "stand-in" if wrapped else "archive"))
        elif source.path:
            inputs.append(PlacedInput.at(catalog.beside(component.file, source.path), *place))
        elif source.debian:
            inputs += [
                PlacedInput(package, *place)
                for package in locks.debian[source_set(stack, source.debian)]
            ]
        elif not source.pypi:
            locked = locks.file_of(component.name, source)
            place = (locked.subdir or source.subdir, source.to)
            inputs.append(
                PlacedInput(locked, *place, form="wrapped" if kind.has_top_folder else "archive")
            )
        if source.lists:
            for listed in locks.of(component.name, LISTED):
                folder = f"{source.to}/{source.lists.to}/{posixpath.dirname(listed.file)}"
                inputs.append(PlacedInput(listed, to=folder, form="packed"))
    return inputs


def _with_local_wheel(wheels: list[PlacedInput], local: Path, recipe: str) -> list[PlacedInput]:
    name = canonicalize_name(local.name.partition("-")[0])
    others = [placed for placed in wheels if placed.input.name != name]
    if local.suffix != ".whl" or len(others) == len(wheels):
        raise InputError(
            f"{recipe} is made of wheels, and this is none of them.",
            where=str(local),
            fix=f"Give a wheel of one of: {', '.join(placed.input.name for placed in wheels)}.",
        )
    return [*others, PlacedInput.at(local)]


def downloads_of(inputs: Sequence[PlacedInput]) -> tuple[Input, ...]:
    return tuple(placed.input for placed in inputs if not placed.local)


def kept(component: StackComponent, tree: FileTree) -> FileTree:
    keep = component.recipe.files.keep
    return trees.keep(tree, keep, component.file) if keep else tree


def describe_recipe(
    component: StackComponent,
    board: Board,
    sources: Sequence[Input],
    build_tools: Sequence[Input] = (),
    patches: Sequence[Input] = (),
) -> RecipeManifest:
    recipe, claims = component.recipe, component.recipe.claims
    versions = {tool.name: tool.version for tool in build_tools}
    commits = (source.version for source in sources if kind_of(source).is_checkout)
    about = replace(component.about, commit=next(commits, recipe.commit))
    if component.replacement:  # What --source gives is known only by its hash.
        about = replace(about, commit="", purl="")
    return describe(
        about,
        board,
        sources,
        build_tools,
        needs=recipe.needs,
        options=component.options,
        compiled=recipe.compiles,
        gpu_targets=tuple(f"sm_{gpu}" for gpu in recipe.build.gpus),
        patches=tuple(patches),
        compat_driver=claims.compat_driver or "",
        gpu_code=claims.gpu_code,
        opens=claims.opens,
        plug_ins=claims.plug_ins,
        vendored=tuple(
            claim.model_copy(update={"version": claim.version or versions.get(claim.name, "")})
            for claim in claims.vendored
        ),
    )


def write_recipe(
    tree: FileTree,
    component: StackComponent,
    manifest: RecipeManifest,
    python: PythonPart,
    unpacker: Unpacker,
    result: Path,
) -> None:
    """Lays the tree out as the recipe's `files` say, and writes the layer."""
    layout = component.recipe.files
    for pattern in layout.install:
        for path in _files_matching(pattern, tree, component):
            tree = tree | unpacker.installed(cast(File, tree[path]), posixpath.basename(path))
    tree = with_relative_links(trees.drop(tree, layout.drop))
    for alias in layout.alias:
        folder, name = posixpath.split(_files_matching(alias.of, tree, component)[-1])
        tree.setdefault(f"{folder}/{alias.name}", Link(name))
    tree = python.with_bytecode(trees.links(tree, layout.link, component.file) | tree, unpacker)
    vendored = tuple(_located(claim, tree, component) for claim in manifest.vendored)
    write_layer(tree, manifest.model_copy(update={"vendored": vendored}), result)


def _located(claim: Vendored, tree: FileTree, component: StackComponent) -> Vendored:
    """Replaces the claim's patterns by the files that they match."""

    def matches(patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            path for pattern in patterns for path in _files_matching(pattern, tree, component)
        )

    paths = {"inside": matches(claim.inside), "license_files": matches(claim.license_files)}
    return claim.model_copy(update=paths)


def _files_matching(pattern: str, tree: FileTree, component: StackComponent) -> list[str]:
    if files := [path for path, _ in trees.select(tree, pattern) if isinstance(tree[path], File)]:
        return sorted(files)
    raise FailedError(
        f"The layer has no {pattern}, which its recipe names.",
        where=str(component.file),
        fix="Keep that file, or correct `files` or `claims.vendored`.",
    )
