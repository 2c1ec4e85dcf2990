"""Joins what a recipe is for each of several boards into the one recipe that serves them all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from cubake.errors import InputError
from cubake.spec.board import Board
from cubake.spec.recipe import Check, Recipe
from cubake.spec.shared_board import cannot_share


def shared_recipe(
    boards: Sequence[Board], recipe_for: Callable[[Board], Recipe], where: str
) -> Recipe:
    """Only the GPU to compile for and the checks may differ. Any other difference is refused."""
    recipes = list(map(recipe_for, boards))
    first = recipes[0]
    for board, recipe in zip(boards[1:], recipes[1:], strict=True):
        if key := next(_differences(_must_agree(first), _must_agree(recipe)), None):
            facts = list(_causes(key, boards[0], board, recipe_for))
            because = f", and so does `{key}` of the recipe {first.name}"
            raise cannot_share(boards[0], board, facts, where, because)
    build = first.build.for_gpus([gpu for recipe in recipes for gpu in recipe.build.gpus])
    return first.model_copy(update={"build": build, "checks": tuple(_checks(boards, recipes))})


def _must_agree(recipe: Recipe) -> dict[str, Any]:
    data = recipe.model_dump(exclude={"checks"})
    if recipe.several_gpus:
        data["build"] |= {"gpu": bool(recipe.build.gpu), "further_gpus": ()}
    return data


def _differences(first: object, other: object, path: str = "") -> Iterator[str]:
    if isinstance(first, dict) and isinstance(other, dict):
        for key in {**first, **other}:
            yield from _differences(first.get(key), other.get(key), f"{path}.{key}".lstrip("."))
    elif first != other:
        yield path


def _causes(
    key: str, first: Board, other: Board, recipe_for: Callable[[Board], Recipe]
) -> Iterator[str]:
    """Gives `first` one fact of `other` at a time, and names those that change `key`."""
    before = _must_agree(recipe_for(first))
    own, theirs = (board.model_dump(exclude={"references"}) for board in (first, other))
    for fact in _differences(own, theirs):
        group, _, name = fact.partition(".")
        value = own[group] | {name: theirs[group][name]} if name else theirs[group]
        with suppress(InputError):  # The recipe need not allow for such a mixture.
            after = _must_agree(recipe_for(Board.model_validate(own | {group: value})))
            if key in _differences(before, after):
                yield fact


def _checks(boards: Sequence[Board], recipes: Sequence[Recipe]) -> Iterator[Check]:
    """A check that differs is kept once for each form, under the name of its first board."""
    owners: dict[Check, list[str]] = {}
    for board, recipe in zip(boards, recipes, strict=True):
        for check in dict.fromkeys(recipe.checks):
            owners.setdefault(check, []).append(board.name)
    for check, names in owners.items():
        if len(names) == len(boards):
            yield check
        elif own := tuple(name for name in names if name in (check.boards or names)):
            limit = own if check.gpu else ()
            yield check.model_copy(update={"name": f"{check.name}.{own[0]}", "boards": limit})
