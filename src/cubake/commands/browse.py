"""Lists and describes images, boards and recipes, for `cubake list` and `cubake show`."""

from typing import Any, get_args

import yaml

from cubake.errors import InputError, suggest
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog, CatalogKind
from cubake.spec.layer import Layer, component_of
from cubake.spec.stack import load_component
from cubake.terminal import out

_KINDS: tuple[CatalogKind, ...] = get_args(CatalogKind)
_USUAL_BOARD = "thor"


def print_all(catalog: Catalog) -> None:
    board = catalog.board(_USUAL_BOARD)
    images = map(catalog.image, catalog.files("image"))
    recipes = (load_component(catalog, name, board).recipe for name in catalog.files("recipe"))
    sections: dict[str, list[tuple[str, str, str]]] = {
        "Images": [
            (image.name, ",".join(image.board_names), image.description) for image in images
        ],
        "Boards": [(board.name, f"sm_{board.sm}", board.description) for board in catalog.boards()],
        "Recipes": [(recipe.name, recipe.kind, recipe.description) for recipe in recipes],
    }
    rows = [row for section in sections.values() for row in section]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    for title, section in sections.items():
        out.print(title, style="bold")
        for name, detail, description in section:
            out.print(f"  {name:{first}}  {detail:{second}}  {description}")


def describe(catalog: Catalog, name: str, board: str | None) -> str:
    """Gives one YAML document for each image, board or recipe that has this name."""
    only, _, name = name.rpartition("/")
    kinds = [kind for kind in _KINDS if only in ("", kind) and name in catalog.files(kind)]
    if not kinds:
        raise InputError(
            f"There is no {only or 'image, board or recipe'} named '{name}'.",
            fix=suggest(name, {known for kind in _KINDS for known in catalog.files(kind)}),
        )
    documents = []
    for kind in reversed(kinds):
        if kind == "image":
            data = _image(catalog, name)
        elif kind == "board":
            data = catalog.board(name).model_dump(mode="json", exclude_none=True)
        else:
            data = _recipe(catalog, name, catalog.board(board or _USUAL_BOARD))
        text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
        documents.append(f"# {kind} {name}, from {catalog.file(kind, name)}\n{text}")
    return "---\n".join(documents)


def _image(catalog: Catalog, name: str) -> dict[str, Any]:
    from cubake.layers import load_stack  # `cubake list` starts faster without it.

    stack = load_stack(catalog, name)
    return stack.image.model_dump(mode="json") | {
        "base": _summary(stack.base),
        "layers": [_summary(layer) for layer in stack.layers],
        "toolchains": [_summary(toolchain) for toolchain in stack.toolchains.values()],
    }


def _summary(layer: Layer) -> dict[str, Any]:
    summary: dict[str, Any] = {"recipe": layer.name, "version": layer.about.version}
    if component := component_of(layer):
        gpus = " ".join(f"sm_{gpu}" for gpu in component.recipe.build.gpus)
        summary |= {"options": component.options, "gpu": gpus}
    return {key: value for key, value in summary.items() if value}


def _recipe(catalog: Catalog, name: str, board: Board) -> dict[str, Any]:
    recipe = load_component(catalog, name, board).recipe
    return {"for_board": board.name} | recipe.model_dump(mode="json", exclude_unset=True)
