"""Finds out whether a choice of packages holds only for boards with the same kernel."""

from dataclasses import replace

from cubake.errors import InputError
from cubake.lock.python.parts import Choice, request_of
from cubake.lock.requirements import board_platform
from cubake.sources import Solver, UnresolvableError
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack


def deciding_kernel(stack: Stack, catalog: Catalog, solver: Solver, choice: Choice) -> str:
    """Gives the board's kernel if markers tell it from another's. Twins then share no lock."""
    board, solution = stack.board, choice.solution
    if not (stack.requirements and board.os.kernel):
        return ""

    def differs(other: Board) -> bool:
        platform = replace(board_platform(stack), kernel=other.os.kernel)
        try:
            theirs = solver.solve(request_of(choice.parts), platform, solution.versions)
        except UnresolvableError:
            return True
        return (theirs.versions, theirs.addresses) != (solution.versions, solution.addresses)

    for member in stack.boards:
        if member.os.kernel != board.os.kernel and differs(member):
            raise InputError(
                f"{board.name} and {member.name} need other Python packages, because a marker asks "
                "for `platform_release`.",
                where=str(catalog.file("image", stack.image.name)),
                fix="Build for each on its own. An image can take all else from the other with "
                "`extends`.",
            )
    if any("platform_release" in line.text for part in choice.parts for line in part.lines):
        return board.os.kernel
    # A dependency's metadata may have the marker too. One board stands for each kind of kernel.
    kin = (other for other in catalog.boards() if other.cpu.arch == board.cpu.arch)
    others = {_flavour(other): other for other in kin}
    for tried in stack.boards:
        others.pop(_flavour(tried), None)
    return board.os.kernel if any(map(differs, others.values())) else ""


def _flavour(board: Board) -> str:
    return (board.os.kernel or "").rpartition("-")[2]
