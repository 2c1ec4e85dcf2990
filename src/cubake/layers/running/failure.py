"""Words what became of a command in the image, from its exit code and its output."""

import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from cubake.errors import CubakeError, FailedError, MachineError
from cubake.onboard.checks.checking import KILLED, NO_SUCH_PROGRAM

_LINES_SHOWN = 20
_NO_NETWORK = re.compile(
    r"could not resolve|temporary failure (in name )?resol|name or service not known|EAI_AGAIN"
    r"|ENOTFOUND|ENETUNREACH|network is unreachable|unable to resolve host|bad address '",
    re.IGNORECASE,
)
LOCK_IT = (
    "Have cubake download it, with `apt`, `python`, `models` or a `url` under `copy`. Or give the "
    "step `network: true`, which makes it not reproducible."
)


@dataclass
class Outcome:
    log: Path
    code: int | None = None
    """None if the command was stopped at its time limit."""
    last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=_LINES_SHOWN))
    missed_network: bool = False

    def note(self, line: str) -> None:
        self.last_lines.append(line[:300])
        self.missed_network |= bool(_NO_NETWORK.search(line))

    def error(self, title: str, where: str, seconds: int, *, network: bool) -> CubakeError:
        tail = "".join(f"\n  {line}" for line in self.last_lines)
        kind: type[CubakeError] = FailedError
        what, fix = f"ended with code {self.code}", ""
        if self.code is None:
            what = f"was stopped at its limit of {seconds} seconds"
            fix = "If it needs longer, raise its `timeout`."
        if self.missed_network and not network:
            what, fix = f"{what}. It wants the network, and has none", LOCK_IT
        elif "no space left on device" in tail.lower():
            kind, fix = MachineError, "The engine's disk is full. `docker system df` shows why."
        elif "FATAL tini" in tail and "exec format error" in tail.lower():
            kind, fix = MachineError, "Run `cubake setup`, which registers QEMU."
        elif self.code == NO_SUCH_PROGRAM:
            fix = "Install the program with `apt`. For a shell's syntax, write [sh, -ec, SCRIPT]."
        elif self.code == KILLED:
            fix = "It was killed, as happens when memory runs out."
        output = f"Its last lines:{tail}" if tail else "It printed nothing."
        return kind(
            f"{title} {what}. {output}", where=where, fix=f"{fix}\nThe log is {self.log}".strip()
        )
