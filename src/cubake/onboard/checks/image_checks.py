"""Runs the checks that an image carries, through the `docker` program."""

import io
import re
import tarfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import machine
from ..basics import BAD_INPUT, MACHINE, Refusal
from ..docker_cli import ContainerRefused, EngineImage, bind_mount, docker
from ..manifest import PREFIX
from .carried import (
    FOLDER,
    INDEX,
    CarriedCheck,
    CarriedChecks,
    NoChecksCarried,
    label_of,
    parse_carried,
)
from .checking import NO_SUCH_PROGRAM, CheckContainer, CheckFile, gpu_obstacle, qemu_choices
from .receipts import (
    CheckEntry,
    Receipt,
    Results,
    gpu_result,
    judged,
    not_run,
    print_entry,
    result_of,
)

_GPU_FLAGS = re.compile(
    r"((--runtime[=\0]nvidia|--gpus[=\0]all|--device[=\0](nvidia\.com/gpu=\w+|/dev/nv[\w-]+))\0)*"
)
_SECONDS_TO_START = 120


def check_in_engine(
    image: EngineImage,
    *,
    boards: Sequence[Mapping[str, Any]],
    scratch: Path,
    config: str | None = None,
    report: Callable[[CheckEntry], None] = print_entry,
    choose: Callable[[list[str]], list[str]] = list,
) -> Receipt:
    """A failed check is a verdict in the receipt, and raises nothing.

    `config` is the text of the config that the image must have. Each of `boards` is trusted, and
    replaces the image's board of that name. The engine must be able to mount from `scratch`.
    `choose` picks from the labels of the checks. A receipt of only some must not be kept.
    """
    carried, archive = carried_by(image)
    chosen = choose([label_of(check) for check in carried["checks"]])
    digest = image.digest(config)
    trusted = {board["name"]: board for board in boards}
    known = [trusted.get(board["name"], board) for board in carried["boards"]]
    here, why_not = machine.board_here(known, image.engine["Architecture"])
    flags = gpu_flags(here, trusted=here["name"] in trusted) if here else []
    base = working_qemu(image, scratch) if image.emulated else CheckContainer(gpu_flags=flags)

    def run(check: CarriedCheck) -> CheckEntry:
        try:
            files = _files_of(check, archive)
        except KeyError as missing:
            return judged(check, 1, f"The image lacks a file of this check: {missing.args[0]}")
        return judged(check, *_execute(image, base.for_check(check, carried["wrappers"], files)))

    question = replace(base, run=[*carried["wrappers"], "python3", *machine.ASK_THE_DRIVER])
    results = Results(_ask_gpu(image, question, here) if here else not_run(why_not), report)
    for check in (check for check in carried["checks"] if label_of(check) in chosen):
        obstacle = gpu_obstacle(check, results.board, why_not)
        if check["gpu"] and obstacle:
            outcome = not_run(obstacle)
        else:
            start = time.monotonic()
            outcome = run(check) | {"seconds": round(time.monotonic() - start, 1)}
        results.note(label_of(check), outcome)
    receipt = results.receipt(carried["image"], digest, "engine")
    receipt["emulated"], receipt["checks"] = image.emulated, carried["hashes"]
    return receipt


def gpu_flags(board: Mapping[str, Any], *, trusted: bool) -> list[str]:
    """Flags that only an image asks for may give it the GPU, and no more of this machine."""
    flags = list(board["docker_run"])
    if trusted or _GPU_FLAGS.fullmatch("".join(f"{flag}\0" for flag in flags)):
        return flags
    raise Refusal(
        f"The image asks for `docker run` flags that give it more than the GPU: {flags!a}.",
        f"If you trust them, put the file of the board {board['name']!a} into boards/ here.",
        BAD_INPUT,
    )


def carried_by(image: EngineImage) -> tuple[CarriedChecks, tarfile.TarFile]:
    """Gives checks.json, and a tar of the folder that holds it. Nothing of the image runs."""
    with image.container((), ["true"]) as name:
        done = docker("cp", f"{name}:/{PREFIX}/{FOLDER}", "-")
    if done.returncode and not re.search(rb"(?i)no such|not find", done.stderr):
        raise ContainerRefused(done)
    with suppress(KeyError, tarfile.TarError):
        archive = tarfile.TarFile(fileobj=io.BytesIO(done.stdout))
        if index := archive.extractfile(f"{FOLDER}/{INDEX}"):
            return parse_carried(index.read(), image.reference), archive
    raise NoChecksCarried(image.reference)


def working_qemu(image: EngineImage, folder: Path) -> CheckContainer:
    """Gives the first of the settings for QEMU with which the image starts."""
    for choice in qemu_choices(image.arch, image.engine["NCPU"], folder):
        with image.container(["--network=none", *flags_for(choice)], choice.run) as name:
            done = docker("start", "--attach", name, merged=True)
        if not done.returncode:
            return choice
    reason = done.stdout.decode(errors="replace").strip()
    raise Refusal(
        f"This machine cannot run a container for {image.platform}: {reason!a}",
        "Run `cubake setup`, which installs QEMU, or use the image on its board.",
        MACHINE,
    )


def flags_for(container: CheckContainer) -> list[str]:
    flags = [f"{bind_mount(source, path)},readonly" for path, source in container.mounts.items()]
    flags += [f"--env={name}={value}" for name, value in container.env.items()]
    flags += [f"--label={name}={value}" for name, value in container.labels.items()]
    flags += [f"--workdir={container.folder}"] if container.folder else []
    flags += [f"--user={container.user}"] if container.user else []
    return [*flags, *container.gpu_flags]


def _ask_gpu(image: EngineImage, question: CheckContainer, board: Mapping[str, Any]) -> CheckEntry:
    """Asks from inside, since the runtime or a compat driver may change the answer."""
    code, output = _execute(image, question)
    if code == NO_SUCH_PROGRAM:  # A foreign base need not have Python.
        return gpu_result(machine.gpu_facts(), [board])
    facts = machine.facts_in_answer(code, output, output)
    if code:
        return result_of(False, f"CUDA cannot start in a container: {facts['error']}")
    return gpu_result(facts, [board])


def _files_of(check: CarriedCheck, archive: tarfile.TarFile) -> list[CheckFile]:
    files = []
    for path in check["files"]:
        member = archive.getmember(f"{FOLDER}/{path}")
        content = archive.extractfile(member)
        files.append(CheckFile(Path(path).name, content.read() if content else b"", member.mode))
    return files


def _execute(image: EngineImage, container: CheckContainer) -> tuple[int, str]:
    options = ["--rm", "--init", "--network=none", "--no-healthcheck", *flags_for(container)]
    try:
        with image.container(options, container.command) as name:
            if container.files:
                done = docker("cp", "-", f"{name}:{container.folder}", send=_tar(container.files))
                if done.returncode:
                    raise ContainerRefused(done)
            patience = container.lifetime + _SECONDS_TO_START
            done = docker("start", "--attach", name, timeout=patience, merged=True)
    except ContainerRefused as refused:
        return 125, f"The container did not start: {refused.reason}"
    return done.returncode, done.stdout.decode(errors="replace")


def _tar(files: Sequence[CheckFile]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file in files:
            member = tarfile.TarInfo(file.name)
            member.size, member.mode = len(file.content), file.mode
            tar.addfile(member, io.BytesIO(file.content))
    return buffer.getvalue()
