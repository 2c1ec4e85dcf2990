"""Takes the place of in_stage.py under --shell, so that a step that fails leaves its files behind.

BuildKit throws away what a failed step wrote. This runs in_stage.py, notes a failure, skips the
later steps and exits with 0. Like in_stage.py, it has only the standard library.
"""

import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

FAILED = ".cubake-failed"
"""The file that marks a stage's results as those of a failure."""
PROFILE = "/cubake/failed.sh"
SAVED_TMP = "/cubake/tmp"
_IN_STAGE = "/cubake/real_in_stage.py"


def guard(in_stage: bytes, arguments: list[str]) -> None:
    marker = Path("/stage/out", FAILED)
    if marker.exists():
        return
    Path(_IN_STAGE).write_bytes(in_stage)
    if not (code := subprocess.run([sys.executable, _IN_STAGE, *arguments]).returncode):
        return
    print(f"exit code: {code if code > 0 else 128 - code}")
    marker.parent.mkdir(exist_ok=True)
    marker.touch()
    Path(PROFILE).write_text(_profile(arguments), encoding="utf-8")
    # /tmp is a mount that ends with this step.
    subprocess.run(["cp", "-a", "/tmp", SAVED_TMP])


def _profile(arguments: list[str]) -> str:
    """Writes the Bash that restores the step's variables, and defines `retry`."""
    command, lines = [sys.executable, _IN_STAGE, *arguments], []
    if arguments[0] == "compile":
        with_jobs, command = command[:4], command[4:]
        exports = subprocess.run(
            [*with_jobs, "bash", "-c", "export -p"], capture_output=True, encoding="utf-8"
        )
        lines.append(exports.stdout.partition("\n")[2])  # The first line gives the job count.
        if command[0] == "env":
            settings = list(takewhile(lambda word: "=" in word, command[1:]))
            lines.append(shlex.join(["export", *settings]))
            command = command[1 + len(settings) :]
    retry = f"retry() (cd {shlex.quote(str(Path.cwd()))} && {shlex.join(command)})"
    return "\n".join([*lines, retry, "export -f retry", ""])
