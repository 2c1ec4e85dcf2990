"""Works out the one board and the one recipe with which an image serves several boards."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

from pydantic import Field

from cubake.errors import InputError
from cubake.spec.board import Board
from cubake.spec.recipe import Check, Recipe
from cubake.text import as_version, listed


class SharedBoard(Board):
    """The first of `members`, with only the CPU features, libraries and CUDA that all have."""

    members: tuple[Board, ...] = Field(exclude=True)

    @property
    def each(self) -> tuple[Board, ...]:
        return self.members

    def as_built_for(self, member: Board) -> Board:
        """The member as recipes see it: with the shared facts wherever there are any."""
        system = member.os.model_copy(update=self.os.model_dump(include={"glibc", "glibcxx"}))
        driver = member.driver.model_copy(update={"cuda": self.driver.cuda})
        return member.model_copy(update={"cpu": self.cpu, "os": system, "driver": driver})


def shared_board(boards: Sequence[Board], where: str = "") -> Board:
    first, *others = boards
    if not others:
        return first
    for fact in ("os.family", "cpu.arch"):
        for other in others:
            if attrgetter(fact)(first) != attrgetter(fact)(other):
                raise _cannot_share(first, other, [fact], where)

    def oldest(fact: str) -> str | None:
        return min(filter(None, map(attrgetter(fact), boards)), key=as_version, default=None)

    cpu = {
        "march": _shared_march(boards, where),
        "page_size": max(board.cpu.page_size for board in boards),
        "sve": first.cpu.sve if all(board.cpu.sve == first.cpu.sve for board in others) else False,
    }
    system = {"glibc": oldest("os.glibc"), "glibcxx": oldest("os.glibcxx")}
    facts = {
        "description": "; ".join(board.description for board in boards),
        "cpu": first.cpu.model_copy(update=cpu),
        "os": first.os.model_copy(update=system),
        "driver": first.driver.model_copy(update={"cuda": oldest("driver.cuda")}),
    }
    return SharedBoard.model_validate({**dict(first), **facts, "members": tuple(boards)})


def _cannot_share(
    first: Board, other: Board, facts: Sequence[str], where: str, because: str = ""
) -> InputError:
    differences = [
        f"{fact} ({attrgetter(fact)(first)} against {attrgetter(fact)(other)})" for fact in facts
    ]
    return InputError(
        f"{first.name} and {other.name} cannot share a build. They differ in "
        f"{listed(differences) or 'several facts'}{because}.",
        where=where,
        fix="Build for each on its own. One image can inherit from the other with `extends`.",
    )


def _shared_march(boards: Sequence[Board], where: str) -> str:
    """Only versions of one line, as armv8.2-a and armv8.4-a, are known to contain each other."""
    levels, features = [], []
    for board in boards:
        level, *extensions = board.cpu.march.split("+")
        levels.append(level)
        features.append(extensions)
        if _line(level) != _line(levels[0]):
            raise _cannot_share(boards[0], board, ["cpu.march"], where)
    named = dict.fromkeys(name for extensions in features for name in extensions)
    added = [name for name in named if all(name in extensions for extensions in features)]
    removed = [name for name in named if name.startswith("no") and name not in added]
    return "+".join([min(levels, key=as_version), *added, *removed])


def _line(level: str) -> str:
    return re.sub(
        r"^(armv\d+)\.\d+-|^(x86-64)-v\d$", lambda found: found[2] or f"{found[1]}-", level
    )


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
            raise _cannot_share(boards[0], board, facts, where, because)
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
