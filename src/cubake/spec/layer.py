"""Says what a stack knows of a layer: a recipe as it is used, or what a key of the image asks."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from cubake.errors import InputError
from cubake.spec.bases import AptRepository, BaseFacts
from cubake.spec.catalog import Catalog
from cubake.spec.container import Container
from cubake.spec.image import Contents, Image
from cubake.spec.reading.expand import Options
from cubake.spec.reading.extends import inherited
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import (
    YamlNode,
    YamlTable,
    YamlText,
    at,
    child_at,
    read_text,
    without,
)
from cubake.spec.recipe import UNKNOWN, Check, Recipe
from cubake.spec.source import DebianSystem, Source, System

LayerRole = Literal["base", "layer", "links", "files"]
PYPROJECT = "pyproject.toml"


@dataclass(frozen=True)
class About:
    """What a layer's manifest says of it."""

    name: str
    description: str
    version: str = "1"
    supplier: str = UNKNOWN
    license: str = UNKNOWN
    homepage: str = ""
    purl: str = ""
    commit: str = ""


@dataclass(frozen=True)
class ProjectChoice:
    """A Python project, and which of its extras and groups are wanted."""

    folder: Path
    where: str
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    default_groups: bool = True


@dataclass(frozen=True)
class PythonRequirements:
    where: str
    files: tuple[Path, ...]
    """Requirements files. A pyproject.toml among them stands for its project."""
    packages: tuple[YamlText, ...]
    project: ProjectChoice | None = None

    @property
    def projects(self) -> list[ProjectChoice]:
        named = (file for file in self.files if file.name == PYPROJECT)
        own = [self.project] if self.project else []
        return [*(ProjectChoice(file.parent, str(file)) for file in named), *own]

    @property
    def without_projects(self) -> "PythonRequirements":
        files = tuple(file for file in self.files if file.name != PYPROJECT)
        return PythonRequirements(self.where, files, self.packages)


@dataclass(frozen=True)
class StackComponent:
    """A recipe as one image uses it, with its options and variants applied."""

    recipe: Recipe
    options: Options
    file: Path
    replacement: Path | None = None
    """The local path that --source gives in place of the recipe's source."""
    python: "StackComponent | None" = None
    """The toolchain that `build.python` adds to the recipe's own."""
    chosen: Mapping[str, YamlNode] = field(default_factory=dict)
    """The options that the image sets."""

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def about(self) -> About:
        return About(**{fact.name: getattr(self.recipe, fact.name) for fact in fields(About)})

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.recipe.checks

    @property
    def system(self) -> System:
        """The system of a base or a toolchain. Validation ensures that they have one."""
        system = self.recipe.debian or self.recipe.image
        assert system
        return system

    @property
    def facts(self) -> BaseFacts | None:
        """What the lock has read from a foreign base."""
        return self.recipe.image.facts if self.recipe.image else None

    def provides(self, recipe: Recipe) -> bool:
        """Whether this base has what the recipe would bring."""
        wanted = set(recipe.provided_by)
        has_libraries = self.facts and wanted and wanted <= set(self.facts.cuda_libraries)
        return recipe.name in self.recipe.provides or bool(has_libraries)

    @property
    def debian(self) -> DebianSystem:
        if not self.recipe.debian:
            raise InputError(
                f"Debian packages cannot be added to {self.name}, because it is not a Debian "
                "system that cubake builds.",
                fix="Give the .deb as a `url` source.",
            )
        return self.recipe.debian

    @property
    def replaced_source(self) -> Source | None:
        """The source that --source replaces, which is the first one that is not `pypi`.

        If the recipe has only wheels, this is None, and a local wheel replaces the wheel of the
        same name.
        """
        sources = self.recipe.sources if self.replacement else ()
        return next((source for source in sources if not source.pypi), None)


@dataclass(frozen=True, kw_only=True)
class OwnLayer:
    """A layer that a key such as `apt` or `copy` asks for. Its kinds are in layers/kinds."""

    about: About
    file: Path
    where: str
    """The file and line of that key."""
    role: LayerRole = "layer"
    checks: tuple[Check, ...] = ()
    debian_packages: tuple[YamlText, ...] = ()
    """They are resolved together with those of the base and the layers below."""
    repositories: tuple[AptRepository, ...] = ()
    """Where those packages are looked for, beside the system's own sources."""
    requirements: PythonRequirements | None = None
    """They are resolved together with all other wheels of the image."""
    component: StackComponent | None = None
    """The recipe that compiles it, if it is compiled."""
    built_package: str = ""
    """The Python package whose sdist that recipe takes, in the version that the wheels allow."""
    downloads: tuple[Source, ...] = ()
    """The `url` sources that it locks by itself."""
    is_users_code: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.about.name

    @classmethod
    def read(cls, written: "ImageFile") -> Iterable[Self]:
        """Gives the layers of this kind that one image.yaml asks for."""
        return ()

    @classmethod
    def below(cls, recipe: StackComponent, table: YamlTable, base: Recipe) -> Iterable[Self]:
        """Gives the layers of this kind that a recipe, written as `table`, needs below itself."""
        return ()

    @classmethod
    def for_python(cls, recipe: StackComponent) -> Iterable[Self]:
        """Gives the layers of this kind that bring a Python, which `recipe` describes."""
        return ()


Layer = StackComponent | OwnLayer


def component_of(layer: Layer) -> StackComponent | None:
    return layer.component if isinstance(layer, OwnLayer) else layer


class ImageFile:
    """One image.yaml: that of the image that is being loaded, or of one that it extends."""

    def __init__(
        self, catalog: Catalog, table: YamlTable, merged: YamlTable, image: Image, base: Recipe
    ) -> None:
        """`table` is that one file. `merged` and `image` are of the image that is being loaded."""
        self.catalog = catalog
        self.table = table
        self.merged = merged
        self.image = image
        self.base = base
        self.name = str(table["name"])
        self.file = catalog.file("image", self.name)
        keys = {key.alias or name for name, key in Contents.model_fields.items()} - {"models"}
        self.contents = parse(Contents, without(table, *(set(table) - keys)))

    @property
    def own(self) -> YamlTable:
        """This file over those that it extends. An image that is extended so keeps its layers."""
        return inherited(self.catalog.image_tables(self.name))

    @property
    def container(self) -> Container:
        return parse(Container, self.own.get("container", YamlTable()))

    def where(self, *path: str | int) -> str:
        return child_at(self.table, *path).where

    def located(self, values: tuple[str, ...], *path: str | int) -> tuple[YamlText, ...]:
        """Gives each value of the list at `path` its file and line."""
        return tuple(at(self.where(*path, index), value) for index, value in enumerate(values))

    def file_named(self, relative: str, where: str) -> Path:
        path = self.catalog.of_image(self.file, relative, where)
        if not path.is_file():
            raise InputError(f"{relative} is not a file.", where=where, fix="Name a file.")
        return path

    def about_users_code(self, suffix: str, description: str) -> About:
        own, keys = self.own, ("version", "supplier", "license")
        facts = {key: str(own.get(key, Image.model_fields[key].default)) for key in keys}
        return About(f"{self.name}-{suffix}", description, **facts)


def read_pyproject(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(
            f"This is not valid TOML: {error}.",
            where=f"{path}:{line[1] if line else 1}",
            fix="Correct the file.",
        ) from None
