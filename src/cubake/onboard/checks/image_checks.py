"""Runs the checks that an image carries, each in a container of its own with no network."""

import io
import posixpath
import re
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import machine
from ..basics import BAD_INPUT, Refusal
from ..docker_cli import ContainerRefused, EngineImage, docker
from .carried import FOLDER, CarriedCheck, label_of
from .checking import CHECK_LABEL, GRACE_SECONDS, NO_SUCH_PROGRAM, limited, why_not_for
from .emulation import qemu_flags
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
_SHORT_SECONDS = 120


def check_in_engine(
    reference: str | EngineImage,
    *,
    config: str | None = None,
    boards: Sequence[Mapping[str, Any]] = (),
    scratch: Path | None = None,
    report: Callable[[CheckEntry], None] = print_entry,
) -> Receipt:
    """A failed check is a verdict in the receipt, and raises nothing.

    `config` is the text of the config that the image must have. Each of `boards` is trusted, and
    replaces the image's board of that name. The engine must be able to mount from `scratch`.
    """
    image = EngineImage.named(reference) if isinstance(reference, str) else reference
    carried, files = image.carried()
    digest = image.digest(config)
    trusted = {board["name"]: board for board in boards}
    known = [trusted.get(board["name"], board) for board in carried["boards"]]
    here, why_not = machine.board_here(known, image.engine["Architecture"])
    flags = gpu_flags(here, trusted=here["name"] in trusted) if here else []
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        containers = _Containers(image, carried["wrappers"], Path(folder))
        results = Results(containers.ask_gpu(flags, here) if here else not_run(why_not), report)
        for check in carried["checks"]:
            obstacle = why_not_for(check["boards"], results.board)
            obstacle = obstacle if results.board else why_not or "no usable GPU"
            if check["gpu"] and obstacle:
                outcome = not_run(obstacle)
            else:
                start, options = time.monotonic(), flags if check["gpu"] else []
                outcome = judged(check, *containers.run_check(check, options, files))
                outcome["seconds"] = round(time.monotonic() - start, 1)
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


class _Containers:
    def __init__(self, image: EngineImage, wrappers: Sequence[str], scratch: Path) -> None:
        self._image, self._wrappers = image, list(wrappers)
        # A container ends and removes itself even if we are killed. A crashed PID 1 hangs under
        # QEMU, hence --init.
        self._options = ["--rm", "--init", "--network=none", "--no-healthcheck"]
        if image.emulated:
            self._options += qemu_flags(image, scratch)

    def ask_gpu(self, flags: Sequence[str], board: Mapping[str, Any]) -> CheckEntry:
        """Asks from inside, since the runtime or a compat driver may change the answer."""
        command = [*self._wrappers, "python3", *machine.ASK_THE_DRIVER]
        code, output = self._run(command, _SHORT_SECONDS, flags)
        if code == NO_SUCH_PROGRAM:  # A foreign base need not have Python.
            return gpu_result(machine.gpu_facts(), [board])
        facts = machine.facts_in_answer(code, output, output)
        if code:
            return result_of(False, f"CUDA cannot start in a container: {facts['error']}")
        return gpu_result(facts, [board])

    def run_check(
        self, check: CarriedCheck, flags: Sequence[str], carried: tarfile.TarFile
    ) -> tuple[int, str]:
        options = [*flags, f"--workdir={check['folder']}", f"--label={CHECK_LABEL}={check['name']}"]
        options += ["--user=0"] if check["as_root"] else []
        try:
            files = {check["folder"]: _packed(check["files"], carried)} if check["files"] else {}
        except KeyError as missing:
            return 1, f"The image lacks a file of this check: {missing.args[0]}"
        return self._run([*self._wrappers, *check["run"]], check["timeout"], options, files)

    def _run(
        self,
        command: Sequence[str],
        seconds: int,
        options: Sequence[str] = (),
        files: Mapping[str, bytes] = {},
    ) -> tuple[int, str]:
        """`files` are tars, by the folder to unpack them in."""
        options = [*self._options, *options]
        try:
            with self._image.container(options, limited(seconds, command)) as name:
                for folder, tar in files.items():
                    done = docker("cp", "-", f"{name}:{folder}", send=tar)
                    if done.returncode:
                        raise ContainerRefused(done)
                patience = seconds + GRACE_SECONDS + _SHORT_SECONDS
                done = docker("start", "--attach", name, timeout=patience, merged=True)
        except ContainerRefused as refused:
            return 125, f"The container did not start: {refused.reason}"
        return done.returncode, done.stdout.decode(errors="replace")


def _packed(paths: Sequence[str], carried: tarfile.TarFile) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path in paths:
            member = carried.getmember(f"{FOLDER}/{path}")
            copy = tarfile.TarInfo(posixpath.basename(path))
            copy.size, copy.mode = member.size, member.mode
            tar.addfile(copy, carried.extractfile(member))
    return buffer.getvalue()
