"""The audit from end to end."""

from collections.abc import Sequence
from datetime import date

from cubake.audit import inherited, other_os
from cubake.audit import waivers as waiving
from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Report, one_per_cause
from cubake.audit.rules import RULES
from cubake.inventory.model import Inventory
from cubake.spec.board import Board
from cubake.spec.image import Waiver


def audit(
    inventory: Inventory,
    board: Board,
    *,
    today: date,
    waivers: Sequence[Waiver] = (),
    library_path: Sequence[str] = (),
) -> Report:
    inventory, strangers = other_os.set_aside(inventory, board)
    subject = AuditSubject(inventory, board, tuple(library_path), strangers)
    ours = waiving.audit_waivers(waivers, RULES, inventory.target)
    # Rules speak of one file at a time, so that whatever re-grades by file comes before the merge.
    found = (finding for check in RULES.values() for finding in check(subject))
    per_file = inherited.regraded(found, subject)
    return Report(inventory.target, board, one_per_cause(waiving.apply(per_file, ours, today)))
