"""Prints what a lock chose."""

from collections.abc import Mapping

from cubake.lock.python.parts import Choice
from cubake.spec.manifest import Input
from cubake.terminal import err, human_size
from cubake.text import counted, listed, printable


def print_choice(choice: Choice, files: Mapping[str, Input], gave_way: tuple[str, ...]) -> None:
    asked = dict.fromkeys(
        line.name
        for part in reversed(choice.parts)
        for line in part.lines
        if not line.is_constraint
    )
    chosen = listed(f"{name} {files[name].version}" for name in asked if name in files)
    size = human_size(sum(file.size for file in files.values()))
    if files:
        err.print(printable(f"Chose {chosen}: {counted(len(files), 'package')}, {size}"))
    if names := listed(gave_way):
        err.print(f"The usual versions of {names} do not fit the software above, which chose.")
    if rows := [row for row in choice.held if row.name in files]:
        err.print("Not the newest:")
    for row in rows:
        err.print(f"  {printable(str(row))}")
