"""Finds boards, recipes, images and templates, first in the project and then among cubake's."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubake import consulted
from cubake.errors import InputError, suggest
from cubake.spec.board import Board
from cubake.spec.image import Image
from cubake.spec.knowledge import Knowledge
from cubake.spec.reading.extends import inherited
from cubake.spec.reading.model import NAME_PATTERN, parse
from cubake.spec.reading.yaml_reader import YamlTable, YamlText, at, read_table, where_is
from cubake.spec.shared_board import shared_board

CatalogKind = Literal["board", "recipe", "image"]
_FILES: dict[CatalogKind, str] = {
    "board": "boards/*.yaml",
    "recipe": "recipes/*.yaml",
    "image": "images/*/image.yaml",
}


@functools.cache
def shipped_root() -> Path:
    """Return the folder that holds the boards, recipes and other data that ship with cubake."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "data"
    return in_wheel if in_wheel.is_dir() else package.parents[1]


@dataclass(frozen=True)
class Catalog:
    project: Path
    """The user's project folder. Generated files are written here."""
    draft: tuple[Path, str] | None = None
    """The path and text of an image.yaml that is read as if it had been saved."""

    @functools.cached_property
    def roots(self) -> list[Path]:
        return list(dict.fromkeys([self.project.resolve(), shipped_root()]))

    def find(self, relative: str) -> Path | None:
        return next((root / relative for root in self.roots if (root / relative).exists()), None)

    def template_text(self, name: str) -> str:
        """Read a file of templates/ that is used as it is. Each of those ships with cubake."""
        path = self.find(f"templates/{name}")
        assert path
        return path.read_text(encoding="utf-8")

    def beside(self, recipe: Path, relative: str) -> Path:
        """Find a file that a recipe refers to.

        The project's recipes/ folder is searched first, then cubake's own, then the project's top
        folder. So a user's recipe can refer to a file that ships with cubake.
        """
        if recipe.match(_FILES["image"]):
            return self.of_image(recipe, relative)
        if path := self.find(f"recipes/{relative}"):
            return path
        consulted.note(self.project / relative)
        if (self.project / relative).exists():
            return self.project / relative
        raise InputError(
            f"There is no {relative} beside the recipe or in the project.",
            where=str(recipe),
            fix=f"Put it at {self.project / relative}, or correct the path.",
        )

    def of_image(self, image: Path, relative: str, where: str = "") -> Path:
        """Find a file that an image.yaml refers to: in its project, or else next to it."""
        for folder in (image.parents[2], image.parent):
            consulted.note(folder / relative)
            if (folder / relative).exists():
                return folder / relative
        raise InputError(
            f"There is no {relative} in the project, or beside image.yaml.",
            where=where or str(image),
            fix=f"Put it at {image.parents[2] / relative}, or correct the path.",
        )

    def files(self, kind: CatalogKind) -> dict[str, Path]:
        paths = {
            path.parent.name if kind == "image" else path.stem: path
            for root in reversed(self.roots)
            for path in root.glob(_FILES[kind])
            if not path.name.startswith(".")
        }
        if self.draft and kind == "image":
            paths[self.draft[0].parent.name] = self.draft[0]
        return dict(sorted(paths.items()))

    def file(self, kind: CatalogKind, name: str) -> Path:
        expected = _FILES[kind].replace("*", name)
        consulted.note(self.project / expected)
        # Listing all files for each name would take a tenth of a small build.
        if not self.draft and re.fullmatch(NAME_PATTERN, name) and (path := self.find(expected)):
            return path
        files = self.files(kind)
        if name in files:
            return files[name]
        misnamed = (self.project / expected).with_suffix(".yml")
        raise InputError(
            f"There is no {kind} named '{name}'.",
            where=where_is(name),
            fix=f"Rename {misnamed} to {expected}." if misnamed.exists() else suggest(name, files),
        )

    def table(self, kind: CatalogKind, name: str) -> YamlTable:
        """The YAML, merged with all that it extends, and not yet validated."""
        return inherited(self._lineage(kind, name), kind)

    def board(self, name: str) -> Board:
        return parse(Board, self.table("board", name))

    def shared_board(self, names: Sequence[str]) -> Board:
        """The one board, or what the several share."""
        boards = [self.board(name) for name in dict.fromkeys(names)]
        return shared_board(boards, where_is(names[-1]))

    def boards(self) -> list[Board]:
        return [self.board(name) for name in self.files("board")]

    def image(self, name: str) -> Image:
        return parse(Image, self.table("image", name))

    def image_tables(self, name: str) -> list[YamlTable]:
        """The tables of an image and of those that it extends, the first ancestor first."""
        return self._lineage("image", name)

    def knowledge(self) -> Knowledge:
        """The project's entries and the shipped ones together: a file never hides another."""
        paths = [path for root in self.roots for path in sorted(root.glob("knowledge/[!.]*.y*ml"))]
        return Knowledge.joined([parse(Knowledge, read_table(path)) for path in paths])

    def _lineage(self, kind: CatalogKind, name: str) -> list[YamlTable]:
        tables = [self._named_table(self.file(kind, name), name)]
        while isinstance(parent := tables[0].get("extends"), YamlText):
            names = [str(table["name"]) for table in reversed(tables)]
            if parent in names:
                raise InputError(
                    f"{kind.title()}s extend each other in a cycle: "
                    f"{' -> '.join([*names, parent])}.",
                    where=parent.where,
                    fix=f"Remove one `extends`, or give your {kind} a name of its own.",
                )
            is_part = kind == "recipe" and parent.startswith("shared/")
            path = self._shared_part(parent) if is_part else self.file(kind, parent)
            tables.insert(0, self._named_table(path, parent))
        return tables

    def _shared_part(self, name: YamlText) -> Path:
        """Finds a file of recipes/shared/, which need not be a whole recipe."""
        parts = {
            f"shared/{path.stem}": path
            for root in reversed(self.roots)
            for path in root.glob("recipes/shared/*.yaml")
        }
        if name not in parts:
            raise InputError(
                f"There is no recipes/{name}.yaml.", where=name.where, fix=suggest(name, parts)
            )
        return parts[name]

    def _named_table(self, path: Path, name: str) -> YamlTable:
        """Reads the YAML, and adds the `name` that the file's path implies."""
        table = read_table(path, self.draft[1] if self.draft and path == self.draft[0] else None)
        written = table.setdefault("name", at(table.where, name))
        if written != name:
            raise InputError(
                f"The name here differs from the file's, '{name}'.",
                where=written.where,
                fix="Remove the key `name`. The name is taken from the file's path.",
            )
        return table
