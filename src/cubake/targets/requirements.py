"""Downloads and reads the packages that a lock would choose for some requirements files."""

from collections.abc import Sequence
from pathlib import Path

from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.inventory.read import installed_together, read_path
from cubake.lock import BoardWheels, Choice, Locker, OtherPythonError, indexes_of
from cubake.sources import Fetcher, RequirementSet, facts_of, kind_of, require_listed_hashes
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Image, PythonChoice
from cubake.spec.layer import About, OwnLayer, PythonRequirements
from cubake.spec.stack import Stack, load_component
from cubake.stage.buildkit import BuildKit
from cubake.stage.native_python import NativePython
from cubake.terminal import warn
from cubake.text import listed
from cubake.workspace import Workspace

_NAME = "requirements"


def read_requirements(
    files: Sequence[Path], board: Board, python: str, workspace: Workspace
) -> Inventory:
    for file in files:
        if not file.is_file():
            raise InputError("There is no such file.", where=str(file), fix="Check the path.")
    store, names = workspace.store, listed(map(str, files))
    stack = _stack(workspace.catalog, board, python, files)
    fetcher = Fetcher(workspace, indexes=indexes_of(stack, workspace.mirrors))
    buildkit = BuildKit(store)
    with store.scratch() as scratch:
        base = _stack(workspace.catalog, board, None, ())
        sets = Locker(Catalog(scratch), base, fetcher, buildkit).debian_sets()
        chooser = BoardWheels(
            stack, fetcher, {}, buildkit, NativePython.of_base(base, sets, store), scratch
        )
        chooser.pure.only_resolves = True
        try:
            choice = chooser.choose()
        except OtherPythonError as error:
            error.fix = f"Give --python {error.fitting[-1]}, or allow another version."
            raise
        if not choice.files:
            raise InputError(
                f"It requires no wheel on {board.name}.",
                where=names,
                fix="Check the file's content.",
            )
        lines = (line for part in choice.parts for line in part.lines)
        require_listed_hashes(lines, choice.files, fetcher)
        _warn_of_old_releases(chooser, choice)
        sources = (file for file in choice.files.values() if kind_of(file).is_direct)
        if native := listed(file.name for file in sources if facts_of(file, store).has_native_code):
            warn(f"{native} would be built from source, and so was not audited.")
        fetcher.fetch(file for file in choice.files.values() if file.kind == "wheel")
        wheels = ((package.wheels[0], choice.files[package.name]) for package in choice.packages)
        return installed_together(
            f"{names} ({len(choice.files)} wheels, Python {python})",
            [
                read_path(wheel.path or store.blob(file.sha256), store, target=wheel.name)
                for wheel, file in wheels
            ],
        )


def _stack(catalog: Catalog, board: Board, python: str | None, files: Sequence[Path]) -> Stack:
    """An image that has only these requirements. Its Python need not be one that cubake ships."""
    choice = PythonChoice().model_copy(update={"version": python})
    image = Image(name=_NAME, board=board.name).model_copy(update={"python": choice})
    asked = PythonRequirements(listed(map(str, files)), tuple(map(Path.absolute, files)), ())
    layers = [
        OwnLayer(about=About(_NAME, ""), file=file, where=asked.where, requirements=asked)
        for file in files[:1]
    ]
    return Stack(image, board, load_component(catalog, image.base.recipe, board), tuple(layers), {})


def _warn_of_old_releases(chooser: BoardWheels, choice: Choice) -> None:
    """A resolver goes back to old releases in silence, and those may have no GPU code at all."""
    request = sum((part.request for part in choice.parts), RequirementSet())
    for package in chooser.solver.packages(request, chooser.platform, dependencies=False):
        version = choice.solution.versions.get(package.name, package.version)
        is_locked = any(package.name in lock.versions for lock in choice.locks)
        if version != package.version and not is_locked:
            warn(
                f"{package.name} resolves to {version}, not to {package.version}, because of its "
                f"dependencies or of the other requirements. Pin {package.version} to see which."
            )
