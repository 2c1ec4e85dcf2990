"""Runs a project's checks through testcontainers, as `onboard.checks.checking` describes them."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from docker.errors import DockerException
from docker.types import DeviceRequest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from cubake.checks.definitions import as_carried, check_wrappers
from cubake.checks.results import CheckResult, Status
from cubake.errors import InputError
from cubake.files.tree import File
from cubake.onboard import machine
from cubake.onboard.checks.carried import CarriedCheck
from cubake.onboard.checks.checking import (
    CheckContainer,
    CheckFile,
    gpu_obstacle,
    judge,
    qemu_choices,
)
from cubake.spec.recipe import Check
from cubake.spec.stack import Stack
from cubake.store import Store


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

    def run(
        self, recipe: str, check: Check, files: list[Path], mounts: Mapping[str, Path] = {}
    ) -> CheckResult:
        """`mounts` are folders of this machine, by their path in the container."""
        start = time.monotonic()
        status, detail = self._outcome(as_carried(self._stack, recipe, check), files, mounts)
        return CheckResult.of(recipe, check, status, detail, round(time.monotonic() - start, 1))

    def _outcome(
        self, check: CarriedCheck, paths: list[Path], mounts: Mapping[str, Path]
    ) -> tuple[Status, str]:
        obstacle = gpu_obstacle(check, self._board, self._why_no_gpu)
        if check["gpu"] and obstacle:
            return "not run", obstacle
        files = [CheckFile(path.name, path.read_bytes(), File.at(path).mode) for path in paths]
        base = replace(self._base, mounts={**self._base.mounts, **mounts})
        container = base.for_check(check, check_wrappers(self._stack), files)
        try:
            return judge(check, *self._execute(container))
        except DockerException as error:
            reason = getattr(error, "explanation", None) or error
            return "failed", f"The container did not start: {reason}"

    @cached_property
    def _base(self) -> CheckContainer:
        """QEMU's last choice is not tried: if that fails too, each check says why."""
        if not self.emulated:
            return CheckContainer(gpu_flags=self._gpu_flags)
        arch, folder = self._stack.board.cpu.arch, self._store.folder("checks")
        with self._store.lock("cpuinfo", "describing the emulated CPU"):
            *better, last = qemu_choices(arch, self._engine["NCPU"], folder)
        for choice in better:
            with suppress(DockerException):
                if self._execute(choice)[0] == 0:
                    return choice
        return last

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
            code, output = started.exec(container.command)
            assert isinstance(output, bytes)
            return -1 if code is None else code, output.decode(errors="replace")
        finally:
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
