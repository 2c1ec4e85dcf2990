"""An image with everything that it names looked up: its board, base, layers and toolchains."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.expand import Options, expand
from cubake.spec.image import Image
from cubake.spec.model import parse
from cubake.spec.recipe import Recipe
from cubake.spec.source import DebianSystem, Source, System
from cubake.spec.yaml_reader import YamlList, YamlNode, YamlTable, YamlText, at


@dataclass(frozen=True)
class StackComponent:
    recipe: Recipe
    options: Options
    file: Path
    replacement: Path | None = None
    """From --source."""

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def system(self) -> System:
        """Of a base or a toolchain, which validation makes sure have one."""
        system = self.recipe.debian or self.recipe.image
        assert system
        return system

    @property
    def debian(self) -> DebianSystem:
        if not self.recipe.debian:
            raise InputError(
                f"Debian packages cannot be added to {self.name}, which is not a Debian of ours.",
                fix="Give the .deb as a `url` source.",
            )
        return self.recipe.debian

    @property
    def replaced_source(self) -> Source | None:
        """The first source that is not wheels. With none, a local wheel replaces its namesake."""
        sources = self.recipe.sources if self.replacement else ()
        return next((source for source in sources if not source.pypi), None)


@dataclass(frozen=True)
class Stack:
    image: Image
    board: Board
    base: StackComponent
    layers: tuple[StackComponent, ...]
    """Bottom first, each above all that it needs."""
    toolchains: Mapping[str, StackComponent]

    def toolchain_of(self, layer: StackComponent) -> StackComponent:
        return self.toolchains[str(layer.recipe.build.toolchain)]


def load_component(
    catalog: Catalog,
    name: str,
    board: Board,
    chosen: Mapping[str, YamlNode] | None = None,
    replacement: Path | None = None,
) -> StackComponent:
    written = catalog.table("recipe", name)
    recipe, options = expand(written, board, chosen or {}, replaced=bool(replacement))
    return StackComponent(recipe, options, catalog.file("recipe", name), replacement)


def load_stack(catalog: Catalog, name: str, replacements: Mapping[str, Path] = {}) -> Stack:
    written = catalog.table("image", name)
    image = parse(Image, written)
    walk = _Walk(catalog, catalog.board(_text(written["board"])), replacements)
    _require_fitting_outputs(image, walk.board, written.get("outputs", written).where)
    base_name = walk.choose(written.get("base", at(written.where, image.base.recipe)))
    entries = written["layers"]
    assert isinstance(entries, YamlList)
    listed = [walk.choose(entry) for entry in entries]
    base = walk.of_kind("base", base_name)
    for recipe in listed:
        if walk.component(recipe).recipe.kind != "toolchain":
            walk.add_layer(recipe, (), base)
    replaceable = [one for one in walk.layers.values() if one.recipe.sources]
    names = [one.name for one in (*replaceable, base) if one is not base or base.recipe.image]
    if strangers := set(replacements) - set(names):
        raise InputError(
            f"{name} has no recipe '{min(strangers)}' whose source --source could replace.",
            fix=suggest(min(strangers), names),
        )
    return Stack(image, walk.board, base, tuple(walk.layers.values()), walk.toolchains)


def _require_fitting_outputs(image: Image, board: Board, where: str) -> None:
    if board.is_windows and set(image.outputs) != {"zip"}:
        raise InputError(
            "For Windows there is only a zip.", where=where, fix="Write `outputs: [zip]`."
        )
    if not board.is_windows and "zip" in image.outputs:
        raise InputError(
            "A zip is for Windows: it would lose the layers' links.",
            where=where,
            fix="Use the output `bundle`.",
        )


def _text(tree: YamlNode) -> YamlText:
    """A value that validation has shown to be text."""
    assert isinstance(tree, YamlText)
    return tree


class _Walk:
    def __init__(self, catalog: Catalog, board: Board, replacements: Mapping[str, Path]) -> None:
        self.replacements = replacements
        self.catalog = catalog
        self.board = board
        self.chosen: dict[str, YamlTable] = {}
        self.loaded: dict[str, StackComponent] = {}
        self.layers: dict[str, StackComponent] = {}
        self.toolchains: dict[str, StackComponent] = {}

    def choose(self, entry: YamlNode) -> YamlText:
        name = _text(entry["recipe"] if isinstance(entry, YamlTable) else entry)
        if name in self.chosen:
            raise InputError(f"'{name}' is listed twice.", where=name.where, fix="Keep one.")
        options = entry.get("options") if isinstance(entry, YamlTable) else None
        self.chosen[name] = options if isinstance(options, YamlTable) else YamlTable()
        return name

    def component(self, name: YamlText) -> StackComponent:
        if name not in self.loaded:
            chosen, local = self.chosen.get(name), self.replacements.get(name)
            self.loaded[name] = load_component(self.catalog, name, self.board, chosen, local)
        return self.loaded[name]

    def of_kind(self, kind: str, name: YamlText) -> StackComponent:
        component = self.component(name)
        if component.recipe.kind != kind:
            raise InputError(
                f"'{name}' is a {component.recipe.kind}, and a {kind} belongs here.",
                where=name.where,
                fix="`cubake list` shows the kind of each recipe.",
            )
        if (made_for := component.recipe.os) != self.board.os.family:
            raise InputError(
                f"'{name}' is for {made_for.title()}, and the board runs {self.board.os.name}.",
                where=name.where,
                fix=f"Use a {kind} whose recipe has `os: {self.board.os.family}`.",
            )
        return component

    def add_layer(self, name: YamlText, above: tuple[str, ...], base: StackComponent) -> None:
        if name in above:
            cycle = " -> ".join([*above[above.index(name) :], name])
            raise InputError(
                f"Recipes need each other in a cycle: {cycle}.",
                where=name.where,
                fix="Take one of them out of `needs`.",
            )
        if name in self.layers:
            return
        layer = self.of_kind("layer", name)
        if layer.recipe.build.in_base and not base.recipe.image:
            raise InputError(
                f"{name} is compiled inside the base, and {base.name} has no compiler.",
                where=name.where,
                fix=f"Use a base such as ngc-pytorch. {layer.recipe.build.otherwise}".strip(),
            )
        provided = set(base.recipe.provides) - {*self.chosen, *layer.recipe.build.link_against}
        for need in layer.recipe.needs:
            if need not in provided:
                self.add_layer(self._mention(layer, need), (*above, name), base)
        if toolchain := layer.recipe.build.toolchain:
            self.toolchains[toolchain] = self.of_kind("toolchain", self._mention(layer, toolchain))
        self.layers[name] = layer

    def _mention(self, layer: StackComponent, name: str) -> YamlText:
        """`name` with the line on which the layer's recipe has it; models keep no lines."""
        pending: list[YamlNode] = [self.catalog.table("recipe", layer.name)]
        for tree in pending:
            if isinstance(tree, YamlTable):
                keys = ("needs", "build", "toolchain", "variants")
                pending += [tree[key] for key in keys if key in tree]
            elif isinstance(tree, YamlList):
                pending += tree
            elif tree == name:
                return tree
        return at(str(layer.file), name)
