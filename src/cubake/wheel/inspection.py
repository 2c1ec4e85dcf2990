"""Finds what would keep a new wheel from working on the board, without running it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from cubake.audit.findings import Report
from cubake.audit.text import report_text
from cubake.errors import FailedError
from cubake.inventory.model import Inventory
from cubake.spec.board import Board, Compat
from cubake.spec.knowledge import Knowledge
from cubake.spec.layer import StackComponent
from cubake.spec.manifest import PREFIX
from cubake.spec.stack import Stack
from cubake.terminal import out, warn
from cubake.text import as_version, counted, dotted, listed, printable

_MODULE_SUFFIX = re.compile(r"\.cpython-(\d\d+)\w*-(\w+)-linux-\w+\.so$")
_PORTABLE_PATH = re.compile(rf"\$\{{?ORIGIN\b|/{PREFIX}/")
_STAGE_PATH = re.compile(r"/(stage|tmp|cache)(/|$)|[^/$]|$")
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class MadeWheel:
    file: Path
    """It has the wheel's own file name."""
    inventory: Inventory
    layer: StackComponent
    """The recipe that made it."""
    python: str
    """The version of Python that it was to be built for."""

    @property
    def requirements(self) -> list[str]:
        own = (package for package in self.inventory.distributions if "/" not in package.folder)
        return [text for package in own for text in package.fields.get("requires-dist", ())]


def inspect(wheel: MadeWheel, board: Board) -> None:
    """Raises FailedError unless it is for the board's Python and CPU, and has GPU code."""
    name, build = wheel.file.name, wheel.layer.recipe.build
    problems = [*_wrong_tags(wheel, board), *_wrong_binaries(wheel, board)]
    if problems:
        lines = "".join(f"\n  {printable(problem)}" for problem in problems[:_PROBLEMS_SHOWN])
        raise FailedError(
            f"The wheel is not for Python {wheel.python} on {board.name}:{lines}",
            where=name,
            fix="Take files that were built earlier out of the source, and have the build use $CC "
            "and $CXX." + ("" if build.python else " Give the recipe `build.python`."),
        )
    if build.gpu and not any(binary.gpu_code for _, binary in wheel.inventory.binaries):
        raise FailedError(
            f"The wheel has no code for the GPU of {board.name}, or for any other.",
            where=name,
            fix="Look for the project's setting that turns CUDA on. If it has no kernels of its "
            "own, run `cubake wheel --no-gpu-code`, or say in image.yaml `gpu: false`.",
        )


def audit_wheel(wheel: MadeWheel, stack: Stack, knowledge: Knowledge) -> tuple[Report, ...]:
    """Prints the audit for each board, and raises FailedError at the first that has an error."""
    boards = (_as_it_must_run(wheel, stack, board) for board in stack.boards)
    return tuple(_audit_for(wheel, stack, board, knowledge) for board in boards)


def _audit_for(wheel: MadeWheel, stack: Stack, board: Board, knowledge: Knowledge) -> Report:
    from cubake.audit.run import audit  # The rules are slow to import.

    report = audit(wheel.inventory, board, waivers=stack.image.waivers, knowledge=knowledge)
    out.print(report_text(report))
    if report.verdict == "fail":
        raise FailedError(
            f"The audit of the wheel found {counted(report.count('error'), 'error')}.",
            where=wheel.file.name,
            fix="Fix what it lists above. If the project names its own GPUs, look for its setting "
            f"that adds sm_{board.sm}, or patch the list.",
        )
    return report


def _as_it_must_run(wheel: MadeWheel, stack: Stack, board: Board) -> Board:
    """A board whose own driver is a CUDA generation behind is judged under a compat driver."""
    layer = wheel.layer
    if not (layer.recipe.build.gpu and layer.recipe.build.toolchain):
        return board
    release = as_version(stack.toolchain_of(layer).recipe.version)[:2]
    if board.compat.use == "forbidden" or as_version(board.driver.cuda)[:1] >= release[:1]:
        return board
    warn(
        f"The driver of {board.name} is for CUDA {board.driver.cuda}, so the wheel runs there only "
        f"under a CUDA {dotted(release)} compat driver. The audit assumes one."
    )
    facts = {
        "driver": board.driver.model_copy(update={"cuda": dotted(release)}),
        "compute_capability": board.compat.compute_capability or board.compute_capability,
        "compat": Compat(use="allowed"),
    }
    return board.model_copy(update=facts)


def _wrong_tags(wheel: MadeWheel, board: Board) -> Iterator[str]:
    try:
        named = parse_wheel_filename(wheel.file.name)[3]
    except InvalidWheelFilename:
        yield "Its file name is not a wheel's."
        return
    version = as_version(wheel.python)
    arch = board.cpu.arch
    platforms = [
        tag.platform for tag in named if re.fullmatch(rf"\w*linux\w*_{arch}", tag.platform)
    ]
    platforms.append(f"linux_{arch}")
    abis = [f"cp{wheel.python.replace('.', '')}"]
    fitting = {
        *tags.cpython_tags(version, abis, platforms),
        *tags.compatible_tags(version, abis[0], platforms),
    }
    has_binaries = any(binary.machine for _, binary in wheel.inventory.binaries)
    if not any(tag.platform != "any" or not has_binaries for tag in named & fitting):
        yield f"It is tagged {listed(sorted(map(str, named)))}."
    recorded = {tag for package in wheel.inventory.distributions for tag in package.tags}
    if not named & {tag for text in recorded for tag in tags.parse_tag(text)}:
        yield f"Its WHEEL file has other tags than its name: {listed(sorted(recorded)) or 'none'}."


def _wrong_binaries(wheel: MadeWheel, board: Board) -> Iterator[str]:
    suffix = wheel.python.replace(".", ""), board.cpu.arch
    for entry, binary in wheel.inventory.binaries:
        if binary.machine not in ("", board.cpu.arch) and not binary.for_windows:
            yield f"{entry.path} is built for {binary.machine}."
        elif (found := _MODULE_SUFFIX.search(entry.path)) and found.groups() != suffix:
            yield f"{entry.path} is named for another Python, which alone would import it."
        folders = (*binary.rpath, *binary.runpath)
        if stale := [folder or "." for folder in folders if _is_builders(folder, wheel.layer)]:
            yield f"{entry.path} has a path of the builder in its RPATH: {listed(stale)}."


def _is_builders(folder: str, layer: StackComponent) -> bool:
    """What was compiled inside the base may count on the base's own folders."""
    if layer.recipe.build.in_base:
        return bool(_STAGE_PATH.match(folder))
    return not _PORTABLE_PATH.match(folder)
