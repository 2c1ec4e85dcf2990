#!/usr/bin/env python3
"""Stands in for systemctl, where systemd is not PID 1: it runs and stops the units' ExecStart."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

UNITS, STATE = Path(os.environ["TEST_UNITS"]), Path(__file__).parent
action, *names = sys.argv[1:]
with (STATE / "calls").open("a") as calls:
    print(action, *names, file=calls)
for name in names:
    note = STATE / f"{name}.pid"
    if action in ("stop", "restart") and note.exists():
        with suppress(ProcessLookupError):
            os.kill(int(note.read_text()), signal.SIGKILL)
        note.unlink()
    if action in ("start", "restart"):
        program = re.search(r'^ExecStart="(.*)"', (UNITS / name).read_text(), re.MULTILINE)[1]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        note.write_text(str(subprocess.Popen([program.replace("%%", "%")], **quiet).pid))
    if action == "is-active":
        status = Path(f"/proc/{note.read_text()}/status")
        print("active" if status.exists() and "zombie" not in status.read_text() else "failed")
