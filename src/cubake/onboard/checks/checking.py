"""Holds what every runner of checks shares: the time limit, QEMU's settings, and the judgement."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ..home import Install

CHECK_LABEL = "io.cubake.check"
GRACE_SECONDS = 30
LINES_SHOWN = 15
NO_SUCH_PROGRAM = 127
# Emulate every instruction, but with a cheap cipher for pointer authentication.
QEMU_CPU = "max,pauth-impdef=on"
# No board has Arm's matrix extension, and with QEMU 7.2's, NumPy's matrix products are wrong.
# A QEMU that is too old to have the extension refuses the switch for it.
WITHOUT_SME = ["env", f"QEMU_CPU={QEMU_CPU},sme=off"]

_TIMED_OUT = (124, 137)
_ARM_CPU = """processor\t: {}
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd0c
CPU revision\t: 0

"""


def arm_cpuinfo(cores: int) -> str:
    """Under an older QEMU a program reads the host's file, and onnxruntime crashes on x86's."""
    return "".join(map(_ARM_CPU.format, range(cores)))


def limited(seconds: int, command: Sequence[str]) -> list[str]:
    return ["timeout", "-k", "5", str(seconds), *command]


def judge(
    expect: str, timeout: int, code: int, output: str
) -> tuple[Literal["passed", "failed"], str]:
    """Gives the status, with the last line of the output or with what went wrong."""
    lines = output.strip().splitlines()
    if code in _TIMED_OUT:
        problem = f"It was killed, or did not finish within {timeout} seconds."
    elif code:
        problem = f"It ended with code {code}."
    elif not re.search(expect, output, re.MULTILINE):
        problem = f"Its output does not match {expect}"
    else:
        return "passed", lines[-1] if lines else ""
    return "failed", "\n".join([problem, *lines[-LINES_SHOWN:]])


def why_not_for(boards: Sequence[str], here: str) -> str:
    """Says why a GPU check that is limited to `boards` does not run on the board `here`."""
    return f"it is for {' and '.join(boards)}" if boards and here not in boards else ""


def run_without_engine(
    install: Install, check: Mapping[str, Any], folder: Path, env: Mapping[str, str]
) -> tuple[int, str]:
    """Gives the exit code and the output. Whatever the check started ends with it."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                install.command(check["run"]),
                cwd=folder,
                env={**env, "PYTHONDONTWRITEBYTECODE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return NO_SUCH_PROGRAM, str(error)
        try:
            code = process.wait(check["timeout"])
        except subprocess.TimeoutExpired:
            code = _TIMED_OUT[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return 128 - code if code < 0 else code, output.read().decode(errors="replace")
