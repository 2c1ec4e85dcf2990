"""Reports code that uses SVE instructions on a board whose CPU has none."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding

NAME = "cpu-feature"


def check(subject: AuditSubject) -> Iterator[Finding]:
    board = subject.board
    if board.cpu.sve is not False:
        return
    for entry, binary in subject.inventory.binaries:
        # The C library offers SVE versions of its functions, for callers that have asked.
        if binary.sve == "unguarded" and not subject.knowledge.has(binary.soname, "in-every-os"):
            yield Finding(
                NAME,
                "error" if subject.is_compiled_by_recipe(entry.path) else "warning",
                entry.path,
                f"It has SVE instructions, which the CPU of {board.name} lacks, and shows no sign "
                "of asking the CPU first. It will stop with 'Illegal instruction' if it runs one.",
                f"Take a build for this board, or compile with `-march={board.cpu.march}`.",
            )
