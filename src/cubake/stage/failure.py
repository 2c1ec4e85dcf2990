"""Works out from BuildKit's log why a stage failed."""

import re
from itertools import takewhile
from pathlib import Path

from cubake.errors import CubakeError, FailedError, MachineError

OUTPUT_LINE = re.compile(r"#\d+ \d+\.\d+ (.*)")
_KILLED = re.compile(
    r"Killed signal terminated|died due to signal 9|\bKilled$|exit code: 137\b|code=137\b"
    r"|Error 137\b|out of memory allocating|virtual memory exhausted|Cannot allocate memory"
)
_NO_CACHE_EXPORT = re.compile(r"unknown flag: --cache-to|[Cc]ache export .*not supported")
_LINES_SHOWN = 20
_COMPILER_ERROR = re.compile(
    r"(:\d+|\(\d+\)): (fatal |catastrophic )?error\b"  # GCC's form of a place, and nvcc's.
    r"|\b(nvcc|ptxas|nvlink|fatbinary)\b.* (fatal|error) +: "
    r"|\b(cc1\w*|gcc|g\+\+)[\d-]*: (fatal )?error: "
    r"|\.[sS]:\d+: Error: |^error\[E\d+\]: |^error: linking with "  # The assembler, and rustc.
    r"|: undefined reference to |: multiple definition of |: relocation truncated to fit"
    r"|\bld(\.\w+)?: (cannot|error|unrecognized|.*(error adding symbols|can not be used))"
    r"|^CMake Error|meson\.build:[\d:]+ ERROR: "
)
_FAILED_STEP = "FAILED: "
_CONFIGURED = "-- Build files have been written to: "
_TRACEBACK_FRAME = re.compile(r'  File ".*", line \d+|    |Traceback \(most recent|$')
_LINES_OF_AN_ERROR = 6
_LAST_LINES = 3


def explain(stage: str, log: list[str], log_path: Path) -> CubakeError:
    output = [found[1] for line in log if (found := OUTPUT_LINE.match(line))]
    said = dict(
        line.split(": ", 1) for line in output if re.match("cubake-(stop|cause|fix): ", line)
    )
    errors = [line for line in log if re.match(r"#\d+ ERROR", line)]
    # The error lines repeat the command, whose text must not be taken for a cause.
    evidence = [*output, *(line[-120:] for line in errors or log[-3:])]
    where, see = f"stage {stage}", f"The log is {log_path}"
    if not output and any(map(_NO_CACHE_EXPORT.search, log)):
        return MachineError(
            "This builder cannot write a BuildKit cache.",
            where=where,
            fix="--cache-to needs buildx, and a builder from `docker buildx create` or an engine "
            "with the containerd image store. `cubake cache push` needs neither.",
        )
    if "cubake-stop" in said:
        fix = f"{said.get('cubake-fix', '')}\n{see}".lstrip()
        return FailedError(said["cubake-stop"], where=where, fix=fix)
    if "cubake-cause" in said:
        return FailedError(
            f"{said['cubake-cause']} {_excerpt(output)}",
            where=where,
            fix=f"{said.get('cubake-fix', '')}\n{see}",
        )
    if any("no space left on device" in line.lower() for line in evidence):
        return MachineError(
            "The disk is full.",
            where=where,
            fix=f"Free some space; `docker builder prune` clears Docker's build cache.\n{see}",
        )
    if any("exec format error" in line for line in evidence):
        return MachineError(
            "The engine cannot run programs for the board's CPU.",
            where=where,
            fix=f"Run `cubake setup`, which registers QEMU.\n{see}",
        )
    if any(map(_KILLED.search, evidence)):
        return FailedError(
            f"A compiler was killed, as happens when memory runs out. {_excerpt(output or log)}",
            where=where,
            fix="Allow fewer jobs, with `cubake build --jobs` or `cubake wheel --jobs`; or raise "
            f"the recipe's memory_per_job.\n{see}",
        )
    return FailedError(f"The build failed. {_excerpt(output or log)}", where=where, fix=see)


def _excerpt(lines: list[str]) -> str:
    """A traceback, or the output of other jobs, often pushes the error out of the last lines."""

    def indented(part: list[str]) -> str:
        return "\n".join(f"  {line[:300]}" for line in part)

    lines = [line for line in lines if not line.startswith("cubake-")]
    errors = (
        at for at in range(_end_of_probes(lines), len(lines)) if _COMPILER_ERROR.search(lines[at])
    )
    first = next(errors, None)
    if first is None:
        return f"Its last lines:\n{indented(lines[-_LINES_SHOWN:])}"
    error = list(takewhile(lambda line: not line.startswith("Traceback ("), lines[first:]))
    error = error[:_LINES_OF_AN_ERROR]
    rest = [line for line in lines[first + len(error) :] if not _TRACEBACK_FRAME.match(line)]
    last = f"\nIts last lines:\n{indented(rest[-_LAST_LINES:])}" if rest else ""
    return f"The first error:\n{indented(error)}{last}"


def _end_of_probes(lines: list[str]) -> int:
    """Probes of the compiler expect errors. They are over when Ninja blames a step, and also when
    CMake has configured.
    """
    for mark in (_FAILED_STEP, _CONFIGURED):
        for at, line in enumerate(lines):
            if line.startswith(mark):
                return at
    return 0
