"""Runs one check in a container of its own, with no network, and always removes the container."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.errors import DockerException
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from cubake.checks import gpu
from cubake.checks.definitions import as_carried, check_wrappers
from cubake.checks.results import CheckResult, Status
from cubake.onboard.checks.checking import (
    CHECK_LABEL,
    GRACE_SECONDS,
    QEMU_CPU,
    WITHOUT_SME,
    arm_cpuinfo,
    judge,
    limited,
    why_not_for,
)
from cubake.spec.recipe import Check
from cubake.spec.stack import Stack
from cubake.store import Store, write_whole


class CheckRunner:
    def __init__(
        self, image_id: str, stack: Stack, engine: Mapping[str, Any], store: Store
    ) -> None:
        """`engine` is the engine's `info`."""
        # Ryuk, testcontainers' clean-up service, is an image that would have to be pulled.
        testcontainers_config.ryuk_disabled = True
        self.image_id = image_id
        self.stack, board = stack, stack.board
        self.emulated = engine["Architecture"] != board.cpu.arch
        here, self.why_no_gpu = gpu.board_here(stack.boards, engine["Architecture"])
        self.board = here or board
        self.cpuinfo = None
        self._can_drop_sme: bool | None = None
        if self.emulated and board.cpu.arch == "aarch64":
            self.cpuinfo = store.root / "checks" / "cpuinfo"
            write_whole(self.cpuinfo, arm_cpuinfo(engine["NCPU"]))

    def run(
        self, recipe: str, check: Check, files: list[Path], mounts: Mapping[str, Path] = {}
    ) -> CheckResult:
        """`mounts` are folders of this machine, by their path in the container."""
        start = time.monotonic()
        status: Status
        obstacle = self.why_no_gpu or why_not_for(check.boards, self.board.name)
        if check.gpu and obstacle:
            status, detail = "not run", obstacle
        else:
            try:
                code, output = self._execute(recipe, check, files, mounts)
                status, detail = judge(check.expect, check.timeout, code, output)
            except DockerException as error:
                reason = getattr(error, "explanation", None) or error
                status, detail = "failed", f"The container did not start: {reason}"
        return CheckResult(
            recipe=recipe,
            name=check.name,
            gpu=check.gpu,
            status=status,
            detail=detail,
            seconds=round(time.monotonic() - start, 1),
        )

    def _execute(
        self, recipe: str, check: Check, files: list[Path], mounts: Mapping[str, Path]
    ) -> tuple[int, str]:
        options = gpu.container_options(self.board) if check.gpu else {}
        setting = as_carried(self.stack, recipe, check)
        folder = setting["folder"]
        if setting["as_root"]:
            options["user"] = "0"
        # The container ends and removes itself even if we are killed. A crashed PID 1 hangs under
        # QEMU, hence `init`.
        container = DockerContainer(self.image_id).with_kwargs(
            entrypoint=["sleep", str(check.timeout + GRACE_SECONDS)],
            auto_remove=True,
            init=True,
            network_mode="none",
            platform=self.board.platform,
            working_dir=folder,
            healthcheck={"test": ["NONE"]},
            labels={CHECK_LABEL: check.name},
            **options,
        )
        if self.cpuinfo:
            container.with_volume_mapping(self.cpuinfo, "/proc/cpuinfo")
            container.with_env("QEMU_CPU", QEMU_CPU)
        for path, source in mounts.items():
            container.with_volume_mapping(source, path)
        for file in files:
            container.with_copy_into_container(file, f"{folder}/{file.name}")
        try:
            container.start()
            command = limited(check.timeout, [*check_wrappers(self.stack), *check.run])
            code, output = container.exec([*self._cpu_choice(container), *command])
            assert isinstance(output, bytes)
            return -1 if code is None else code, output.decode(errors="replace")
        finally:
            with suppress(DockerException):  # It may have removed itself.
                container.stop()

    def _cpu_choice(self, container: DockerContainer) -> list[str]:
        if self._can_drop_sme is None:
            self._can_drop_sme = (
                bool(self.cpuinfo) and not container.exec([*WITHOUT_SME, "true"])[0]
            )
        return WITHOUT_SME if self._can_drop_sme else []


@dataclass(frozen=True)
class OtherOsRunner:
    """Reports every check as not run, for an OS that no container here can provide."""

    os: str
    emulated: bool = False

    def run(self, recipe: str, check: Check, files: list[Path]) -> CheckResult:
        reason = f"It needs {self.os}."
        return CheckResult(
            recipe=recipe, name=check.name, gpu=check.gpu, status="not run", detail=reason
        )
