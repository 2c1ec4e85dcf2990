"""Lists and describes images, boards and recipes, for `cubake list` and `cubake show`."""

from typing import Any, get_args

import yaml

from cubake.command_results import ListedBoard, ListedImage, ListedRecipe, ListResult
from cubake.errors import InputError, suggest
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog, CatalogKind
from cubake.spec.layer import Layer, component_of
from cubake.spec.stack import load_component
from cubake.terminal import out

_KINDS: tuple[CatalogKind, ...] = get_args(CatalogKind)
_USUAL_BOARD = "thor"


def list_all(catalog: Catalog) -> ListResult:
    board = catalog.board(_USUAL_BOARD)
    images = map(catalog.image, catalog.files("image"))
    recipes = (load_component(catalog, name, board).recipe for name in catalog.files("recipe"))
    return ListResult(
        tuple(ListedImage(one.name, tuple(one.board_names), one.description) for one in images),
        tuple(ListedBoard(one.name, f"sm_{one.sm}", one.description) for one in catalog.boards()),
        tuple(ListedRecipe(one.name, one.kind, one.description) for one in recipes),
    )


def print_list(found: ListResult) -> None:
    sections = {
        "Images": [(one.name, ",".join(one.boards), one.description) for one in found.images],
        "Boards": [(one.name, one.gpu, one.description) for one in found.boards],
        "Recipes": [(one.name, one.kind, one.description) for one in found.recipes],
    }
    rows = [row for section in sections.values() for row in section]
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    for title, section in sections.items():
        out.print(title, style="bold")
        for name, detail, description in section:
            out.print(f"  {name:{first}}  {detail:{second}}  {description}")


def describe(catalog: Catalog, name: str, board: str | None) -> dict[CatalogKind, Any]:
    """Resolves the image, the board and the recipe of this name, as far as they exist."""
    only, _, name = name.rpartition("/")
    kinds = [kind for kind in _KINDS if only in ("", kind) and name in catalog.files(kind)]
    if not kinds:
        raise InputError(
            f"There is no {only or 'image, board or recipe'} named '{name}'.",
            fix=suggest(name, {known for kind in _KINDS for known in catalog.files(kind)}),
        )
    found: dict[CatalogKind, Any] = {}
    for kind in reversed(kinds):
        if kind == "image":
            found[kind] = _image(catalog, name)
        elif kind == "board":
            found[kind] = catalog.board(name).model_dump(mode="json", exclude_none=True)
        else:
            found[kind] = _recipe(catalog, name, catalog.board(board or _USUAL_BOARD))
    return found


def as_yaml(catalog: Catalog, name: str, found: dict[CatalogKind, Any]) -> str:
    name = name.rpartition("/")[2]
    documents = []
    for kind, data in found.items():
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
