"""Runs a project's checks through testcontainers, as `onboard.checks.checking` describes them."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from docker.errors import DockerException
from docker.types import DeviceRequest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from cubake.checks.definitions import as_carried, check_wrappers
from cubake.checks.results import CheckResult, Status
from cubake.errors import InputError
from cubake.files.tree import File
from cubake.onboard import machine
from cubake.onboard.checks import checking
from cubake.onboard.checks.checking import (
    CheckContainer,
    CheckFile,
    gpu_obstacle,
    judge,
    qemu_choices,
)
from cubake.spec.recipe import Check
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint, sha256_of

# The kernel may hold another QEMU than any file of this machine, so the one that runs is asked.
_ASK_QEMU = ("env", "QEMU_VERSION=1", "true")
_ENGINE_FACTS = (
    *("ID", "Name", "ServerVersion", "Driver", "DefaultRuntime", "SecurityOptions"),
    *("KernelVersion", "Architecture", "NCPU"),
)


@dataclass(frozen=True, eq=False)
class PlannedCheck:
    recipe: str
    check: Check
    files: Sequence[Path]
    container: CheckContainer
    obstacle: str = ""
    """Why it cannot be run here."""


class _Emulation(NamedTuple):
    container: CheckContainer
    emulator: str
    """What QEMU gives as its version. Empty for another emulator, or none."""


class CheckRunner:
    def __init__(
        self, image_id: str, stack: Stack, engine: Mapping[str, Any], store: Store
    ) -> None:
        """`engine` is the engine's `info`."""
        # Ryuk, testcontainers' clean-up service, is an image that would have to be pulled.
        testcontainers_config.ryuk_disabled = True
        self._image_id, self._stack, self._engine, self._store = image_id, stack, engine, store
        self.emulated = engine["Architecture"] != stack.board.cpu.arch
        boards = [board.model_dump(mode="json") for board in stack.boards]
        here, self._why_no_gpu = machine.board_here(boards, engine["Architecture"])
        self._board: str = here["name"] if here else ""
        self._gpu_flags: Sequence[str] = here["docker_run"] if here else ()
        self._running: set[DockerContainer] = set()

    def run(
        self, recipe: str, check: Check, files: list[Path], mounts: Mapping[str, Path] = {}
    ) -> CheckResult:
        """`mounts` are folders of this machine, by their path in the container."""
        return self.carry_out(self.plan(recipe, check, files, mounts))

    def plan(
        self, recipe: str, check: Check, paths: list[Path], mounts: Mapping[str, Path] = {}
    ) -> PlannedCheck:
        carried = as_carried(self._stack, recipe, check)
        obstacle = gpu_obstacle(carried, self._board, self._why_no_gpu)
        if check.gpu and obstacle:
            return PlannedCheck(recipe, check, paths, CheckContainer(), obstacle)
        files = [CheckFile(path.name, path.read_bytes(), File.at(path).mode) for path in paths]
        base = self._emulation.container
        base = replace(base, mounts={**base.mounts, **mounts})
        container = base.for_check(carried, check_wrappers(self._stack), files)
        return PlannedCheck(recipe, check, paths, container)

    def carry_out(self, planned: PlannedCheck) -> CheckResult:
        start = time.monotonic()
        status, detail = self._outcome(planned)
        seconds = round(time.monotonic() - start, 1)
        return CheckResult.of(planned.recipe, planned.check, status, detail, seconds)

    def has_gpu(self, planned: PlannedCheck) -> bool:
        """Where NVIDIA's runtime is the default, every container gets the GPU and its driver."""
        return planned.check.gpu or "nvidia" in self._engine.get("DefaultRuntime", "")

    def conditions(self, planned: PlannedCheck) -> str | None:
        """Hashes all that decides a result, apart from the image. None if that cannot be done."""
        if self.has_gpu(planned):
            return None
        container, (base, emulator) = planned.container, self._emulation
        if container.mounts != base.mounts or (self.emulated and not emulator):
            return None
        return fingerprint(
            planned.recipe,
            planned.check.model_dump(mode="json"),
            repr(container),
            emulator,
            [self._engine.get(fact) for fact in _ENGINE_FACTS],
            [sha256_of(Path(source)) for source in (__file__, checking.__file__)],
        )

    def kill_containers(self) -> None:
        """Ends the checks of other threads, which Ctrl-C does not reach."""
        for started in list(self._running):
            with suppress(DockerException):
                started.get_wrapped_container().kill()

    def _outcome(self, planned: PlannedCheck) -> tuple[Status, str]:
        if planned.obstacle:
            return "not run", planned.obstacle
        try:
            return judge(planned.check.model_dump(), *self._execute(planned.container))
        except DockerException as error:
            reason = getattr(error, "explanation", None) or error
            return "failed", f"The container did not start: {reason}"

    @cached_property
    def _emulation(self) -> _Emulation:
        """If none of QEMU's settings works, each check says why."""
        if not self.emulated:
            return _Emulation(CheckContainer(gpu_flags=self._gpu_flags), "")
        arch, folder = self._stack.board.cpu.arch, self._store.folder("checks")
        with self._store.lock("cpuinfo", "describing the emulated CPU"):
            choices = qemu_choices(arch, self._engine["NCPU"], folder)
        for choice in choices:
            with suppress(DockerException):
                code, version = self._execute(replace(choice, run=_ASK_QEMU))
                if not code:
                    return _Emulation(choice, version)
        return _Emulation(choices[-1], "")

    def _execute(self, container: CheckContainer) -> tuple[int, str]:
        started = DockerContainer(self._image_id).with_kwargs(
            entrypoint=["sleep", str(container.lifetime)],
            auto_remove=True,
            init=True,
            network_mode="none",
            healthcheck={"test": ["NONE"]},
            platform=self._stack.board.platform,
            user=container.user or None,
            working_dir=container.folder or None,
            labels=dict(container.labels),
            **sdk_options(container.gpu_flags, self._board),
        )
        started.with_envs(**container.env)
        for path, source in container.mounts.items():
            started.with_volume_mapping(source, path, "ro")
        for name, content, mode in container.files:
            started.with_copy_into_container(content, f"{container.folder}/{name}", mode)
        try:
            started.start()
            self._running.add(started)
            code, output = started.exec(container.command)
            assert isinstance(output, bytes)
            return -1 if code is None else code, output.decode(errors="replace")
        finally:
            self._running.discard(started)
            with suppress(DockerException):  # It may have removed itself.
                started.stop()


def sdk_options(flags: Sequence[str], board: str) -> dict[str, Any]:
    """Translates a board's `docker run` flags into arguments of Docker's SDK."""
    options: dict[str, Any] = {}
    words = iter(part for flag in flags for part in _split(flag))
    for flag in words:
        if flag == "--privileged":
            options["privileged"] = True
        elif flag == "--runtime":
            options["runtime"] = next(words, "")
        elif flag == "--gpus" and next(words, "") == "all":
            options["device_requests"] = [DeviceRequest(count=-1, capabilities=[["gpu"]])]
        elif flag == "--device":
            options.setdefault("devices", []).append(next(words, ""))
        else:
            raise InputError(
                f"Checks cannot pass {flag} from the docker_run of {board}.",
                fix="Use --runtime NAME, --gpus all, --device PATH or --privileged.",
            )
    return options


def _split(flag: str) -> list[str]:
    return flag.split("=", 1) if flag.startswith("--") else [flag]
