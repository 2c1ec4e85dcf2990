"""Turns an image's `apt`, `python`, `models`, `copy` and `container.user` into layers.

Each gets a recipe that only describes it, so that it is locked, audited and listed like any other.
"""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cubake.errors import InputError
from cubake.spec.catalog import Catalog
from cubake.spec.image import HUB_MODEL, Contents, Copy, Image, ModelFile
from cubake.spec.manifest import PREFIX
from cubake.spec.reading.extends import inherited
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import YamlTable, YamlText, at, child_at, read_text, without
from cubake.spec.recipe import Recipe
from cubake.spec.source import Source
from cubake.spec.wheel import WHEEL_FOLDER, wheel_recipe

LayerRole = Literal["base", "layer", "files"]
UNKNOWN = "NOASSERTION"
PYPROJECT = "pyproject.toml"
_MOUNTED = ("/dev", "/proc", "/sys")


@dataclass(frozen=True)
class LayerContent:
    where: str
    """The file and line of the key that asks for it."""

    @property
    def role(self) -> LayerRole:
        return "layer"


@dataclass(frozen=True)
class AptPackages(LayerContent):
    names: tuple[YamlText, ...]

    @property
    def role(self) -> LayerRole:
        return "base"


@dataclass(frozen=True)
class PythonRequirements(LayerContent):
    files: tuple[Path, ...]
    """Requirements files, and a project's pyproject.toml."""
    packages: tuple[YamlText, ...]


@dataclass(frozen=True)
class CompiledPackage(LayerContent):
    """A package of `python.build`. Its version is chosen together with the other packages'."""

    name: str


@dataclass(frozen=True)
class ProjectPackage(LayerContent):
    folder: Path
    build_requires: tuple[str, ...]


@dataclass(frozen=True)
class BakedModel(LayerContent):
    to: str
    """The path under the prefix: of the file if `file` is set, and otherwise of the folder."""
    repository: str
    revision: str
    file: str
    patterns: tuple[str, ...]
    sha256: str


@dataclass(frozen=True)
class CopiedPath:
    source: Path
    to: str
    """The absolute path of the file, or of the folder that gets the content."""
    exclude: tuple[str, ...]


@dataclass(frozen=True)
class CopiedFiles(LayerContent):
    copies: tuple[CopiedPath, ...]

    @property
    def role(self) -> LayerRole:
        is_inside = all(f"{copy.to}/".startswith(f"/{PREFIX}/") for copy in self.copies)
        return "layer" if is_inside else "files"


@dataclass(frozen=True)
class Account(LayerContent):
    user: str

    @property
    def role(self) -> LayerRole:
        return "files"


@dataclass(frozen=True)
class OwnLayer:
    recipe: Recipe
    content: LayerContent
    file: Path


def described(name: str, description: str, **facts: Any) -> Recipe:
    unknown = {"version": "1", "supplier": UNKNOWN, "license": UNKNOWN}
    return Recipe(name=name, description=description, **(unknown | facts))


def apt_layer(owner: str, names: tuple[YamlText, ...], base: Recipe, file: Path) -> OwnLayer:
    about = base.model_dump(include={"version", "supplier", "license"})
    recipe = described(f"{owner}-apt", f"Debian packages for {owner}", **about)
    return OwnLayer(recipe, AptPackages(names[0].where, names), file)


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


class OwnLayers:
    """The layers that one image.yaml adds, in the order from the rarely to the often changed."""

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
        keys = {field.alias or name for name, field in Contents.model_fields.items()} - {"models"}
        self.contents = parse(Contents, without(table, *(set(table) - keys)))

    def layers(self) -> Iterator[OwnLayer]:
        if names := self._located(self.contents.apt, "apt"):
            yield apt_layer(self.name, names, self.base, self.file)
        project = self._project()
        yield from self._python(project)
        yield from self._compiled()
        for key, model in self.image.models.items():
            if model.bake and self._is_first_to_name(key):
                yield self._model(key, model)
        user = self.image.container.user
        if user and not user[0].isdigit() and user != "root" and self.name == self.image.name:
            where = child_at(self.merged, "container", "user").where
            yield self._layer("user", f"The account {user}", Account(where, user))
        if project:
            yield from self._package(project)
        if self.contents.copy_ or self.contents.checks:
            yield self._files()

    def _project(self) -> Path | None:
        if not (folder := self.contents.python.project):
            return None
        where = child_at(self.table, "python", "project").where
        return self._file(posixpath.normpath(f"{folder}/{PYPROJECT}"), where)

    def _python(self, project: Path | None) -> Iterator[OwnLayer]:
        python = self.contents.python
        written = self._located(python.requirements, "python", "requirements")
        files = (*(self._file(name, name.where) for name in written), *filter(None, [project]))
        packages = self._located(python.packages, "python", "packages")
        packages += self._located(tuple(wheel.name for wheel in python.build), "python", "build")
        if files or packages:
            content = PythonRequirements(child_at(self.table, "python").where, files, packages)
            yield self._layer("python", f"Python packages for {self.name}", content)

    def _compiled(self) -> Iterator[OwnLayer]:
        for index, wheel in enumerate(self.contents.python.build):
            where = child_at(self.table, "python", "build", index).where
            for patch in self._located(wheel.patches, "python", "build", index, "patches"):
                self.catalog.of_image(self.file, patch, patch.where)
            board = self.catalog.shared_board(self.image.board_names)
            recipe = wheel_recipe(wheel.name, "0", Source(sdist=wheel.name), wheel, board)
            dropped = () if "wheel" in self.image.outputs else (WHEEL_FOLDER,)
            layout = {"install": (f"{WHEEL_FOLDER}/*.whl",), "drop": dropped}
            recipe = recipe.model_copy(update={"files": recipe.files.model_copy(update=layout)})
            yield OwnLayer(recipe, CompiledPackage(where, wheel.name), self.file)

    def _package(self, pyproject: Path) -> Iterator[OwnLayer]:
        if isinstance(system := read_pyproject(pyproject).get("build-system"), dict):
            requires = tuple(map(str, system.get("requires", ())))
            content = ProjectPackage(str(pyproject), pyproject.parent, requires)
            yield self._layer("project", f"The package of {self.name}", content, **self._about())

    def _is_first_to_name(self, model: str) -> bool:
        """A model's layer lies with the image that first names it, whoever then changes it."""
        for table in self.catalog.image_tables(self.name):
            models = table.get("models")
            if isinstance(models, YamlTable) and model in map(posixpath.normpath, models):
                return table["name"] == self.name
        return False

    def _model(self, key: str, model: ModelFile) -> OwnLayer:
        source = HUB_MODEL.fullmatch(model.source)
        assert source
        content = BakedModel(
            child_at(self.merged, "models", key, "source").where,
            to=f"models/{key}",
            repository=source["repository"],
            revision=source["revision"] or "main",
            file=source["file"] or "",
            patterns=model.files,
            sha256=model.sha256 or "",
        )
        name = "-".join(["model", *re.findall(r"[a-z0-9]+", key.lower())])
        owner = content.repository.partition("/")[0]
        recipe = described(name, f"The model {content.repository}", supplier=owner)
        return OwnLayer(recipe, content, self.file)

    def _files(self) -> OwnLayer:
        for index, check in enumerate(self.contents.checks):
            for name in self._located(check.files, "checks", index, "files"):
                self._file(name, name.where)
        copies = tuple(self._copied(index, copy) for index, copy in enumerate(self.contents.copy_))
        content = CopiedFiles(child_at(self.table, "copy").where, copies)
        facts = self._about() | {"checks": self.contents.checks}
        return self._layer("files", f"The files of {self.name}", content, **facts)

    def _copied(self, index: int, copy: Copy) -> CopiedPath:
        where = child_at(self.table, "copy", index, "from").where
        source = self.catalog.of_image(self.file, copy.source, where)
        name = source.name if source.is_file() and copy.to.endswith(("/", "/.")) else ""
        to = "/" + posixpath.normpath(posixpath.join(f"/{PREFIX}", copy.to, name)).lstrip("/")
        if f"{to}/".startswith(tuple(f"{folder}/" for folder in _MOUNTED)):
            raise InputError(
                f"Nothing can be copied to {to}, which the engine mounts in every container.",
                where=child_at(self.table, "copy", index, "to").where,
                fix="Choose another place, such as /app.",
            )
        return CopiedPath(source, to, copy.exclude)

    def _about(self) -> dict[str, Any]:
        """An image that is extended keeps its own facts, and so its layers."""
        own = inherited(self.catalog.image_tables(self.name))
        keys = ("version", "supplier", "license")
        return {key: own.get(key, Image.model_fields[key].default) for key in keys}

    def _layer(self, kind: str, description: str, content: LayerContent, **facts: Any) -> OwnLayer:
        return OwnLayer(described(f"{self.name}-{kind}", description, **facts), content, self.file)

    def _located(self, values: tuple[str, ...], *path: str | int) -> tuple[YamlText, ...]:
        places = (child_at(self.table, *path, index).where for index in range(len(values)))
        return tuple(map(at, places, values))

    def _file(self, relative: str, where: str) -> Path:
        path = self.catalog.of_image(self.file, relative, where)
        if not path.is_file():
            raise InputError(f"{relative} is not a file.", where=where, fix="Name a file.")
        return path
