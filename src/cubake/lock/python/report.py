"""Prints what a lock chose: what was changed for the board, then what holds named packages back."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cubake.lock.python.parts import Choice, named_packages
from cubake.sources import OwnLock, Solution, kind_of
from cubake.spec.image import PythonChoice
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.terminal import err, human_size, is_verbose
from cubake.text import counted, listed, printable

_MOST_HELD = 8
_MOST_NAMED = 6


def print_choice(
    stack: Stack, folder: Path, choice: Choice, files: Mapping[str, Input], gave_way: Sequence[str]
) -> None:
    """`files` are those that ship, and `folder` is where printed paths start."""
    for line in (
        *_chosen(choice, files),
        *_groups(choice),
        *_without_effect(choice),
        *_as_written(stack.image.python),
        *_gave_way(gave_way),
        *(line for lock in choice.locks for line in _changes(stack, folder, choice, lock)),
        *_held(stack, choice, files),
    ):
        err.print(printable(line))


def _chosen(choice: Choice, files: Mapping[str, Input]) -> Iterator[str]:
    lines = (line for part in reversed(choice.parts) for line in part.lines)
    asked = dict.fromkeys(line.name for line in lines if not line.is_constraint)
    # A line that gives only a path or an address names no package.
    asked |= dict.fromkeys(name for name, file in files.items() if kind_of(file).is_direct)
    chosen = listed(
        (f"{name} {files[name].version}" for name in asked if name in files), _MOST_NAMED
    )
    size = human_size(sum(file.size for file in files.values()))
    if files:
        yield f"Chose {chosen}: {counted(len(files), 'package')}, {size}"


def _groups(choice: Choice) -> Iterator[str]:
    for project in choice.projects:
        if names := [name for name in project.groups if name not in project.choice.groups]:
            yield (
                f"As `uv sync` does, this takes the project's default groups: {listed(names)}. "
                "`python.default_groups: false` leaves them out."
            )


def _without_effect(choice: Choice) -> Iterator[str]:
    for line in (line for part in choice.parts for line in part.lines if line.asks_for_source):
        yield f"{line.where}: --no-binary has no effect. `python.build` compiles a package."


def _as_written(python: PythonChoice) -> Iterator[str]:
    changes = [f"{new} in place of {old}" for old, new in python.replace.items()]
    changes += python.overrides
    changes += (f"no {name}" for name in python.omit)
    if changes:
        yield f"As image.yaml says: {'; '.join(changes)}"


def _gave_way(recipes: Sequence[str]) -> Iterator[str]:
    if recipes:
        yield f"The usual versions of {listed(recipes)} do not fit the software above, which chose."


def _changes(stack: Stack, folder: Path, choice: Choice, lock: OwnLock) -> Iterator[str]:
    versions, python = choice.solution.versions, stack.image.python
    moves = [move for move in choice.moves if move.name in lock.versions]
    gone = [name for name in lock.versions if name not in choice.files] if lock.is_exact else []
    count = len({*gone, *(name for name in lock.versions if name in versions)})
    by_reason: dict[str, list[str]] = {}
    for move in sorted(moves, key=lambda move: bool(move.follows)):
        has_company = sum(move.follows == other.follows for other in moves) > 1
        reason = f"{move.follows} requires them" if move.follows and has_company else move.reason
        by_reason.setdefault(reason, []).append(f"{move.name} {move.locked} -> {move.version}")
    for name in gone:
        is_written = name in python.replace or name in python.omit
        reason = "left out by image.yaml" if is_written else "no longer required"
        by_reason.setdefault(reason, []).append(f"{name} {lock.versions[name]}")
    for name, dependent in _added(choice.solution, lock).items():
        by_reason.setdefault(f"added for {dependent}", []).append(f"{name} {versions[name]}")
    kept = f"Kept {count - len(moves) - len(gone)} of {counted(count, 'version')}"
    ending = ". Changed for the board:" if by_reason else ""
    yield f"{kept} of {os.path.relpath(lock.file, folder.resolve())}{ending}"
    yield from (f"  {', '.join(changes)}: {reason}" for reason, changes in by_reason.items())


def _added(solution: Solution, lock: OwnLock) -> dict[str, str]:
    """Gives each package that came with one of the lock's, and that one."""
    added: dict[str, str] = {}
    while True:
        more = {
            name: added.get(dependent, dependent)
            for name in solution.versions
            for dependent in solution.dependents.get(name, ())
            if dependent in lock.versions or dependent in added
            if not (name in lock.versions or name in added)
        }
        if not more:
            return added
        added |= more


def _held(stack: Stack, choice: Choice, files: Mapping[str, Input]) -> Iterator[str]:
    named = named_packages(stack, choice.parts)
    named -= {name for lock in choice.locks for name in lock.versions}
    if is_verbose():
        rows = choice.held_among(files)
    else:
        rows = [row for row in choice.held if row.name in files and row.name in named]
    # What the user did not ask for comes first.
    rows.sort(key=lambda row: (not row.refusal, " asks for " in row.reason))
    shown = rows if is_verbose() else rows[:_MOST_HELD]
    if rows:
        yield "Not the newest:"
    for row in shown:
        yield f"  {row}"
        if row.refusal and is_verbose():
            yield from (f"    {line}" for line in row.refusal.explanation.splitlines())
    if len(shown) < len(rows):
        yield f"  and {len(rows) - len(shown)} more, which `cubake outdated` lists"
