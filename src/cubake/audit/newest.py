"""Finds the newest release of a package that runs on a board, and says why newer ones do not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from cubake.audit.findings import Report
from cubake.inventory.model import Inventory
from cubake.spec.board import Board
from cubake.text import printable

MOST_RELEASES = 20
"""A release may be a download of a gigabyte, so the search ends after this many."""


@dataclass(frozen=True)
class RejectedRelease:
    version: str
    reason: str


@dataclass(frozen=True)
class NewestRelease:
    board: str
    version: str | None
    """None if none of the releases that were tried runs on the board."""
    rejected: tuple[RejectedRelease, ...]
    """The newer releases, newest first."""

    def as_json(self) -> dict[str, object]:
        rejected = [{"version": newer.version, "reason": newer.reason} for newer in self.rejected]
        return {"version": self.version, "rejected": rejected}

    def as_text(self, package: str) -> str:
        if self.version:
            head = f"The newest release of {package} that runs on {self.board} is {self.version}."
        elif len(self.rejected) < MOST_RELEASES:
            head = f"No release of {package} runs on {self.board}."
        else:
            head = (
                f"None of the {MOST_RELEASES} newest releases of {package} runs on {self.board}. "
                f"To try older ones, add <{self.rejected[-1].version} to the package's name."
            )
        lines = [head, *(f"  {newer.version}: {newer.reason}" for newer in self.rejected)]
        return "\n".join(map(printable, lines))


def find_newest(
    releases: Iterable[tuple[str, Inventory | None]],
    board: Board,
    audit: Callable[[Inventory], Report],
) -> tuple[NewestRelease, Report | None]:
    """`releases` come newest first, with None for one that has no wheel for the board.

    The report is that of the release that was found, or else of the newest one with a wheel.
    """
    rejected: list[RejectedRelease] = []
    first_report, uses_gpu = None, False
    for version, inventory in islice(releases, MOST_RELEASES):
        if inventory is None:
            reason = f"It has no {board.cpu.arch} {board.os.family.title()} wheel for {board.name}."
        else:
            report = audit(inventory)
            first_report = first_report or report
            has_gpu_code = any(binary.gpu_code for _, binary in inventory.binaries)
            if report.verdict == "fail":
                error = report.findings[0]
                reason = f"[{error.rule}] {error.path}: {error.message}"
            elif uses_gpu and not has_gpu_code:
                reason = "Unlike newer releases, it has no GPU code, so it would use only the CPU."
            else:
                return NewestRelease(board.name, version, tuple(rejected)), report
            uses_gpu |= has_gpu_code
        rejected.append(RejectedRelease(version, reason))
    return NewestRelease(board.name, None, tuple(rejected)), first_report
