"""Runs `outdated`, and prints what it finds."""

from cubake.command_results import OutdatedInput, OutdatedResult
from cubake.image.build import ImageBuild
from cubake.lock import outdated_inputs
from cubake.terminal import out
from cubake.text import printable
from cubake.workspace import Workspace


def outdated(workspace: Workspace, image: str) -> OutdatedResult:
    inputs: list[OutdatedInput] = []
    for kind, rows in outdated_inputs(ImageBuild(workspace, image).locker).items():
        if rows:
            out.print(kind, *(f"  {printable(str(row))}" for row in rows), sep="\n")
        inputs += (
            OutdatedInput(kind, one.name, one.version, one.newest, one.reason) for one in rows
        )
    if not inputs:
        out.print(f"The packages of {image} are all at their newest versions.")
    return OutdatedResult(image, tuple(inputs))
