"""Works out the `docker run` line or the Compose file that starts an image on this machine."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from cubake.checks.in_engine import engine_image, refusals_as_errors
from cubake.errors import InputError, MachineError
from cubake.onboard import machine
from cubake.onboard.checks.carried import BoardFacts, NoChecksCarried
from cubake.onboard.checks.checking import qemu_choices
from cubake.onboard.checks.image_checks import carried_by, flags_for, gpu_flags, working_qemu
from cubake.onboard.containers import obstacles
from cubake.onboard.docker_cli import EngineImage
from cubake.spec.catalog import Catalog
from cubake.spec.compose import compose_text
from cubake.spec.docker_run import NEEDS_LABEL, ContainerNeeds
from cubake.spec.launch import Launch, OwnersChoices
from cubake.spec.manifest import BOARD_LABEL
from cubake.terminal import warn
from cubake.text import printable
from cubake.workspace import Workspace


@dataclass(frozen=True)
class RunRequest:
    choices: OwnersChoices
    board: str | None
    terminal: bool
    only_print: bool


def run_line(name: str, request: RunRequest, workspace: Workspace) -> list[str]:
    words = run_flags_and_command(name, request, workspace)
    return ["docker", "run", "--rm", "--init", "-it" if request.terminal else "-i", *words]


def run_flags_and_command(name: str, request: RunRequest, workspace: Workspace) -> list[str]:
    launch, board_flags = _launch(name, request, workspace)
    return [*launch.flags(board_flags), launch.reference, *request.choices.command]


def require_docker_image(name: str, outputs: Sequence[str]) -> None:
    if "image" not in outputs:
        raise InputError(f"{name} makes no Docker image.", fix="Add `image` to its `outputs`.")


def compose_file(name: str, request: RunRequest, workspace: Workspace) -> str:
    return compose_text(*_launch(name, request, workspace))


def _launch(name: str, request: RunRequest, workspace: Workspace) -> tuple[Launch, list[str]]:
    """Also gives the flags that the machine needs."""
    models = request.choices.models
    if models and not models.is_dir():
        raise InputError("There is no such folder.", where=str(models), fix="Check --models.")
    with refusals_as_errors():
        image = engine_image(name, workspace.catalog) or _loaded_build(name, workspace)
        if not request.only_print:
            obstacles.require_room(image.engine, obstacles.ROOM_TO_START, "A container")
        launch = Launch.of(image.reference, image.inspected["Config"], request.choices)
        boards, examples = _carried(image, workspace.catalog)
        if NEEDS_LABEL not in image.labels:
            launch = replace(launch, needs=ContainerNeeds.model_validate({"examples": examples}))
        launch.require_granted(workspace.catalog)
        board_flags = _board_flags(image, boards, request, workspace)
        flags = launch.flags(board_flags)
        is_local = obstacles.is_local(image.engine)
        if not request.only_print:
            obstacles.require_gpu_support(image.engine, flags)
        if is_local and not request.only_print:
            obstacles.require_devices_and_folders(flags)
            obstacles.require_free_ports(flags)
    # What is printed for a --board may be meant for another machine, with other groups.
    if is_local and not (request.only_print and request.board):
        board_flags += obstacles.device_groups(flags)
    return launch, board_flags


def _loaded_build(name: str, workspace: Workspace) -> EngineImage:
    from cubake import engine
    from cubake.image.identity import find_build
    from cubake.layers import ensure_loaded

    require_docker_image(name, workspace.catalog.image(name).outputs)
    try:
        built = find_build(workspace, name).require_current().built
    except InputError as error:
        error.fix += f" `cubake run cubake/{name}` starts whatever Docker has under that name."
        raise
    with closing(engine.connect()) as client:
        ensure_loaded(client, built, workspace.store)
    return EngineImage.named(built.tag)


def _carried(image: EngineImage, catalog: Catalog) -> tuple[list[BoardFacts], object]:
    try:
        carried, _ = carried_by(image)
    except NoChecksCarried:
        name = image.labels.get(BOARD_LABEL, "")
        return [_facts(catalog, name)] if name in catalog.files("board") else [], ()
    return carried["boards"], carried["examples"]


def _facts(catalog: Catalog, board: str) -> BoardFacts:
    return catalog.board(board).model_dump(mode="json")


def _board_flags(
    image: EngineImage, carried: list[BoardFacts], request: RunRequest, workspace: Workspace
) -> list[str]:
    catalog = workspace.catalog
    ours = catalog.files("board")
    boards = {
        board["name"]: _facts(catalog, board["name"]) if board["name"] in ours else board
        for board in carried
    }
    here: Mapping[str, Any] | None
    if request.board:
        here = boards.get(request.board) or _facts(catalog, request.board)
        _require_same_cpu(image, here, request)
    elif not boards:
        raise InputError(f"The board of {image.reference} is unknown here.", fix="Give --board.")
    else:
        here, why_not = machine.board_here([*boards.values()], image.engine["Architecture"])
    if here:
        return gpu_flags(here, trusted=here["name"] in ours)
    how = "under QEMU, with no GPU" if image.emulated else "with no GPU, unless you give --board"
    names = machine.names_of([*boards.values()])
    why_not = why_not.replace("needs", "the image needs")
    warn(printable(f"This machine is not {names}: {why_not}. The image runs {how}."))
    if not image.emulated:
        return []
    folder = workspace.store.folder("checks")
    if request.only_print:
        qemu = qemu_choices(image.arch, image.engine["NCPU"], folder)[0]
    else:
        qemu = working_qemu(image, folder)
    return [f"--platform={image.platform}", *flags_for(qemu)]


def _require_same_cpu(image: EngineImage, board: Mapping[str, Any], request: RunRequest) -> None:
    if board["cpu"]["arch"] != image.arch:
        raise InputError(
            f"The image is for {image.arch}, and {board['name']} is {board['cpu']['arch']}.",
            fix="Name another --board.",
        )
    if image.emulated and not request.only_print:
        raise MachineError(
            f"This machine is {image.engine['Architecture']}, so it cannot be {board['name']}.",
            fix="Leave out --board to run under QEMU, or add --print to get that board's line.",
        )
