"""Reports binaries whose segments cannot be mapped with the board's page size."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding

NAME = "page-size"


def check(subject: AuditSubject) -> Iterator[Finding]:
    board = subject.board
    page = board.cpu.page_size
    for entry, binary in subject.inventory.binaries:
        if binary.machine == board.cpu.arch and 0 < binary.load_alignment < page:
            yield Finding(
                NAME,
                "error",
                entry.path,
                f"Its segments are aligned to {binary.load_alignment / 1024:g} KiB, and "
                f"{board.name} has pages of {page // 1024} KiB. It will not load.",
                f"Link it with `-Wl,-z,max-page-size={page}`.",
            )
