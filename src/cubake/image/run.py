"""Works out the `docker run` line that starts an image on this machine."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import pairwise
from pathlib import Path
from typing import Any

from cubake.checks.in_engine import engine_image, refusals_as_errors
from cubake.errors import InputError, MachineError
from cubake.onboard import machine
from cubake.onboard.checks.carried import BoardFacts, NoChecksCarried
from cubake.onboard.checks.checking import qemu_choices
from cubake.onboard.checks.image_checks import carried_by, flags_for, gpu_flags, working_qemu
from cubake.onboard.docker_cli import EngineImage, bind_mount
from cubake.spec.catalog import Catalog
from cubake.spec.docker_run import state_path, volume_flags
from cubake.spec.manifest import BOARD_LABEL
from cubake.spec.reading.model import NAME_PATTERN
from cubake.terminal import warn
from cubake.text import printable
from cubake.workspace import Workspace

_Examples = Sequence[Mapping[str, Sequence[str]]]
_PORT = re.compile(r"(\d{1,5})(?:/tcp|(/udp))?")
_MODEL_FOLDER = re.compile(r"/path/to/models?:(/[\w./-]+)")
_STATE = re.compile(rf"[\w.-]+:{state_path('')}({NAME_PATTERN})")
_SIZE = re.compile(r"\d+[kmg]")


@dataclass(frozen=True)
class RunRequest:
    command: Sequence[str]
    board: str | None
    models: Path | None
    listen: str | None
    """None publishes no port."""
    flags: Sequence[str]
    """Each is split as a shell would split it."""
    terminal: bool
    only_print: bool


def run_line(name: str, request: RunRequest, workspace: Workspace) -> list[str]:
    """The image may be a stranger's, so only ports, sizes and mount points are taken from it."""
    users_flags = [word for text in request.flags for word in _split(text)]
    address = None if request.listen is None else _address(request.listen)
    if request.models and not request.models.is_dir():
        raise InputError(
            "There is no such folder.", where=str(request.models), fix="Check --models."
        )
    with refusals_as_errors():
        image = engine_image(name, workspace.catalog) or _loaded_build(name, workspace)
        boards, examples = _carried(image, workspace.catalog)
        flags = ["--rm", "--init", "-it" if request.terminal else "-i"]
        flags += _board_flags(image, boards, request, workspace)
    sizes = [size for size in _values(examples, "--shm-size") if _SIZE.fullmatch(size)]
    # Docker's own 64 MB are too few for PyTorch's loaders and for NCCL.
    flags += ["--shm-size", sizes[-1] if sizes else "1g"]
    for port, protocol in _ports(image, examples, request.command) if address else ():
        flags += ["-p", f"{address}:{port}:{port}{protocol}"]
    if request.models:
        mounts = filter(None, map(_MODEL_FOLDER.fullmatch, _values(examples, "-v", "--volume")))
        targets = dict.fromkeys(mount[1] for mount in mounts) or ["/models"]
        flags += [bind_mount(request.models, target) for target in targets]
    flags += _volumes(image, examples, users_flags)
    return ["docker", "run", *flags, *users_flags, image.reference, *request.command]


def _loaded_build(name: str, workspace: Workspace) -> EngineImage:
    from cubake import engine
    from cubake.image.identity import find_build
    from cubake.layers import ensure_loaded

    if "image" not in workspace.catalog.image(name).outputs:
        raise InputError(f"{name} makes no Docker image.", fix="Add `image` to its `outputs`.")
    try:
        built = find_build(workspace, name).require_current().built
    except InputError as error:
        error.fix += f" `cubake run cubake/{name}` starts whatever Docker has under that name."
        raise
    with closing(engine.connect()) as client:
        ensure_loaded(client, built, workspace.store)
    return EngineImage.named(built.tag)


def _carried(image: EngineImage, catalog: Catalog) -> tuple[list[BoardFacts], _Examples]:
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
    why_not = why_not.replace("needs", "it needs")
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


def _ports(
    image: EngineImage, examples: _Examples, command: Sequence[str]
) -> list[tuple[str, str]]:
    """A recipe's port is left alone for another program, which can then run beside the server."""
    program = Path(command[0]).name if command else ""
    served = [
        example
        for example in examples
        if not program or program in re.findall(r"[\w.+-]+", " ".join(example["command"]))
    ]
    written = [*(image.inspected["Config"].get("ExposedPorts") or ())]
    written += [value.rpartition(":")[2] for value in _values(served, "-p", "--publish")]
    ports = filter(None, map(_PORT.fullmatch, written))
    return list(dict.fromkeys((port[1], port[2] or "") for port in ports))


def _volumes(image: EngineImage, examples: _Examples, users_flags: Sequence[str]) -> list[str]:
    """The volumes are named after the reference, so that an image cannot ask for another's."""
    found = filter(None, map(_STATE.fullmatch, _values(examples, "-v")))
    given = [{"docker_flags": users_flags}]
    mounts = _values(given, "-v", "--volume", "--mount", "--tmpfs")
    # Docker refuses a second mount on one folder.
    taken = {word.rstrip("/") for mount in mounts for word in re.split("[:,=]", mount)}
    state = dict.fromkeys(match[1] for match in found if state_path(match[1]) not in taken)
    users = [image.inspected["Config"].get("User") or "", *_values(given, "-u", "--user")]
    return volume_flags(image.reference, users[-1], state)


def _values(examples: _Examples, *names: str) -> list[str]:
    """The values that the examples give to a flag, written as FLAG VALUE or FLAG=VALUE."""
    flags = (flag for example in examples for flag in example["docker_flags"])
    words = [word for flag in flags for word in (flag.split("=", 1) if flag[:1] == "-" else [flag])]
    return [value for name, value in pairwise(words) if name in names]


def _address(text: str) -> str:
    try:
        address = ip_address(text)
    except ValueError:
        raise InputError(
            f"--listen cannot be {text!r}.", fix="Give an IP address. 0.0.0.0 means all of them."
        ) from None
    return f"[{address}]" if address.version == 6 else str(address)


def _split(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--docker {text!r} cannot be read: {error}.", fix="Correct it.") from None
    # Docker would take any other word as the image's name, and try to pull it.
    if words and not words[0].startswith("-"):
        raise InputError(f"--docker {text!r} is no flag.", fix="Put the command after `--`.")
    return words
