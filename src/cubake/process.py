"""Starts other programs for the rest of cubake, from argument lists and never through a shell."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubake.errors import MachineError
from cubake.terminal import (
    detail,
    is_stdout_reserved,
    is_verbose,
    without_credentials,
    without_secrets,
)

Command = Sequence[str | Path]

_STDERR = 2
# The settings of a BuildKit cache may hold a secret under any name.
_CACHE_SETTINGS = re.compile(r"(?<=^--cache-)(from|to)=.*", re.DOTALL)

_streaming: set[subprocess.Popen[str]] = set()


@dataclass(frozen=True)
class ProcessResult:
    code: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The last lines of stderr, or of stdout if stderr is empty, with credentials removed."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return without_credentials("\n".join(lines[-12:]))


def shell_line(command: Command) -> str:
    return shlex.join(map(str, command))


def announce(command: Command) -> None:
    """Shows the command with --verbose. Its environment, in which logins travel, is not shown."""
    if is_verbose():
        words = (_CACHE_SETTINGS.sub(r"\1=...", str(word)) for word in command)
        detail(f"$ {shlex.join(map(without_secrets, words))}")


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    timeout: float = 600,
) -> ProcessResult:
    """Run a command until it exits, and capture its output. `env` adds to our environment."""
    pipe = subprocess.PIPE
    with _start(command, env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            stdout, stderr = child.communicate(stdin, timeout=timeout)
        except subprocess.TimeoutExpired:
            _stop(child)
            raise MachineError(
                f"{Path(command[0]).name} did not finish within {timeout:.0f} seconds.",
                fix="Check the network and the machine's load, then run the command again.",
            ) from None
        except BaseException:
            _stop(child)
            raise
    return ProcessResult(child.returncode, stdout, stderr)


def stream(
    command: Command,
    on_line: Callable[[str], None],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> int:
    """Run a command with no time limit, and return its exit code.

    `on_line` is called with each line of stdout and stderr as it arrives.
    """
    with _start(
        command,
        env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as child:
        _streaming.add(child)
        try:
            for line in child.stdout or ():
                on_line(line.rstrip("\r\n"))
        except BaseException:
            _stop(child)
            raise
        finally:
            _streaming.discard(child)
    return child.returncode


def stop_streams() -> None:
    """Stop the programs that other threads started with `stream`.

    This is needed because Ctrl-C interrupts only the main thread.
    """
    for child in list(_streaming):
        _stop(child)


def attach(command: Command) -> int:
    """Run a command on the user's terminal, so that sudo can ask for a password."""
    with _start(command, None, stdout=_STDERR if is_stdout_reserved() else None) as child:
        return child.wait()


def _start(
    command: Command, env: Mapping[str, str] | None, **options: Any
) -> subprocess.Popen[str]:
    announce(command)
    try:
        return subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(env or {})},
            encoding="utf-8",
            errors="replace",
            **options,
        )
    except FileNotFoundError:
        raise MachineError(
            f"The program {command[0]} is not installed.",
            fix="Install it. `cubake doctor` lists what a build needs.",
        ) from None


def _stop(child: subprocess.Popen[str]) -> None:
    # Send SIGINT first, so that the Docker client can cancel the work it started in the engine.
    child.send_signal(signal.SIGINT)
    try:
        child.wait(timeout=10)
    except subprocess.TimeoutExpired:
        child.kill()
