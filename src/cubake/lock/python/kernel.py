"""Finds out whether a choice of packages holds only for boards with the same kernel."""

from contextlib import suppress
from dataclasses import replace

from cubake.errors import InputError
from cubake.lock.python.parts import Choice, request_of
from cubake.lock.requirements import board_platform
from cubake.sources import Package, RequirementSet, Solution, Solver, UnresolvableError
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack


def deciding_kernel(stack: Stack, catalog: Catalog, solver: Solver, choice: Choice) -> str:
    """Gives the board's kernel if markers tell it from another's. Twins then share no lock."""
    board, solution = stack.board, choice.solution
    if not (stack.requirements and board.os.kernel):
        return ""

    def differs(other: Board) -> bool:
        if other.os.kernel in choice.fits_kernels:
            return False
        platform = replace(board_platform(stack), kernel=other.os.kernel)
        try:
            theirs = solver.solve(request_of(choice.parts), platform, solution.versions)
        except UnresolvableError:
            return True
        return (theirs.versions, theirs.addresses) != (solution.versions, solution.addresses)

    for member in stack.boards:
        if differs(member):
            raise InputError(
                f"{board.name} and {member.name} need other Python packages, because a marker asks "
                "for `platform_release`.",
                where=str(catalog.file("image", stack.image.name)),
                fix="Build for each on its own. An image can take all else from the other with "
                "`extends`.",
            )
    if any("platform_release" in line.text for part in choice.parts for line in part.lines):
        return board.os.kernel
    # A dependency's metadata may have the marker too.
    return board.os.kernel if any(map(differs, _with_other_kernels(stack, catalog))) else ""


def packages_and_kernels(
    stack: Stack, catalog: Catalog, solver: Solver, request: RequirementSet, solution: Solution
) -> tuple[list[Package], set[str | None]]:
    """Gives the solution's files, and the kernels for which it is known to hold.

    A kernel has no say in which wheel fits. So uv is asked for another board's, and as a rule that
    one answer tells both.
    """
    platform, pinned = board_platform(stack), request.within(solution.exact.values())
    is_in_doubt = stack.requirements and platform.kernel and not solution.addresses
    for other in _with_other_kernels(stack, catalog)[:1] if is_in_doubt else ():
        with suppress(UnresolvableError):
            packages = solver.packages(pinned, replace(platform, kernel=other.os.kernel))
            versions = {one.name: one.version for one in packages if not one.by_address}
            if len(packages) == len(versions) and versions == solution.versions:
                return packages, {platform.kernel, other.os.kernel}
    return solver.packages(pinned, platform), {platform.kernel}


def _with_other_kernels(stack: Stack, catalog: Catalog) -> list[Board]:
    """One board stands for each kind of kernel that none of the image's boards has."""
    kin = (other for other in catalog.boards() if other.cpu.arch == stack.board.cpu.arch)
    others = {_flavour(other): other for other in kin}
    for tried in stack.boards:
        others.pop(_flavour(tried), None)
    return list(others.values())


def _flavour(board: Board) -> str:
    return (board.os.kernel or "").rpartition("-")[2]
