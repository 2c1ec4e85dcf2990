"""Runs every rule on an inventory, applies the waivers and returns the report."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from packaging.utils import canonicalize_name

from cubake.audit import inherited, unused
from cubake.audit import waivers as waiving
from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding, Report, one_per_cause
from cubake.audit.rules import RULES
from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.spec.knowledge import Knowledge, matches


def audit(
    inventory: Inventory,
    board: Board,
    *,
    knowledge: Knowledge,
    waivers: Sequence[Waiver] = (),
    library_path: Sequence[str] = (),
    cpu_only: Sequence[str] = (),
    today: date | None = None,
) -> Report:
    return judge(subject_of(inventory, board, knowledge, library_path, cpu_only), waivers, today)


def subject_of(
    inventory: Inventory,
    board: Board,
    knowledge: Knowledge,
    library_path: Sequence[str] = (),
    cpu_only: Sequence[str] = (),
) -> AuditSubject:
    inventory, for_other_os = _set_aside_other_os(inventory, board)
    on_cpu = frozenset(map(canonicalize_name, cpu_only))
    return AuditSubject(inventory, board, tuple(library_path), for_other_os, knowledge, on_cpu)


def judge(subject: AuditSubject, waivers: Sequence[Waiver], today: date | None) -> Report:
    inventory, board, knowledge = subject.inventory, subject.board, subject.knowledge
    own_waivers = waiving.audit_waivers(waivers, RULES, inventory.target)
    # Each finding is about one file until the merge, so that waivers can apply to single files.
    found = (
        _with_advice(finding, knowledge) for check in RULES.values() for finding in check(subject)
    )
    regraded = inherited.regraded(unused.regraded(found, subject), subject)
    per_file = (_with_package(finding, subject) for finding in regraded)
    waived = waiving.apply(per_file, own_waivers, today or date.today())
    return Report(inventory.target, board, one_per_cause(waived))


def _with_package(finding: Finding, subject: AuditSubject) -> Finding:
    path, packages = finding.path, subject.packages
    python = packages.owner(path) or packages.installed.get(path)
    package = python or subject.inventory.debian_package_of(path)
    return replace(finding, package=f"{package.name} {package.version}") if package else finding


def _with_advice(finding: Finding, knowledge: Knowledge) -> Finding:
    advice = [
        known.text
        for known in knowledge.advice
        if known.rule == finding.rule and matches(finding.path, known.paths)
    ]
    return replace(finding, fix=" ".join([finding.fix, *advice]))


def worst(reports: Iterable[Report]) -> Report:
    """Of the reports for several boards, the one for a page that shows a single audit."""
    return max(reports, key=lambda report: (report.count("error"), report.count("warning")))


def _set_aside_other_os(inventory: Inventory, board: Board) -> tuple[Inventory, tuple[str, ...]]:
    """Treat binaries for another OS as data, such as the Windows launchers in a Linux image.

    Return the inventory with them as plain files, and their paths.
    """

    def is_foreign(entry: FileRecord) -> bool:
        binary = entry.binary
        if not binary or not (binary.machine or binary.for_windows):
            return False
        return binary.for_windows != board.is_windows

    paths = tuple(
        entry.path for layer in inventory.layers for entry in layer.entries if is_foreign(entry)
    )
    if not paths:
        return inventory, ()
    layers = tuple(
        replace(
            layer,
            entries=tuple(
                replace(entry, binary=None) if is_foreign(entry) else entry
                for entry in layer.entries
            ),
        )
        for layer in inventory.layers
    )
    return replace(inventory, layers=layers), paths
