"""Lists what a redistributor of a target must do, and which of it NOTICE.md already does."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from cubake.sbom import Bill
from cubake.spec.board import Board
from cubake.spec.policies.license_policy import Duty
from cubake.text import counted

_KEEP_SOURCE = (
    "Keep the copyleft source, to honour the offer in NOTICE.md. `cubake sources` fetches it."
)


@dataclass(frozen=True)
class Obligation:
    text: str
    clauses: tuple[str, ...]
    met: bool
    """True if shipping NOTICE.md with the target is enough to meet the obligation."""
    for_board: bool = False
    """True if the obligation applies only to certain boards."""
    in_notice: bool = False
    """True if NOTICE.md states the obligation at its head."""


def obligations_of(bill: Bill, board: Board | None) -> tuple[Obligation, ...]:
    duties: dict[tuple[str, bool, bool, bool], list[str]] = {}
    for terms in {
        component.terms.title: component.terms for component in bill.components if component.terms
    }.values():
        for duty in terms.obligations:
            if _applies_to_board(duty, board):
                key = (duty.text, duty.met_by == "notice", bool(duty.boards), duty.in_notice)
                duties.setdefault(key, []).append(f"{terms.title}, {duty.clause}")
    obligations = [
        Obligation(text, tuple(sorted(clauses)), met, for_board, in_notice or for_board)
        for (text, met, for_board, in_notice), clauses in duties.items()
    ]
    if bill.inherited_layers:
        obligations.insert(0, Obligation(base_licence(bill), (), met=False))
    if any(component.texts for component in bill.components):
        text = "The licence texts and copyright notices that came with the components go with them."
        obligations.append(Obligation(text, (), met=True))
    if count := sum(component.copyleft for component in bill.components):
        packages = counted(count, "copyleft component")
        obligations += [
            Obligation(f"Recipients get an offer of the source of {packages}.", (), met=True),
            Obligation(_KEEP_SOURCE, (), met=False),
        ]
    return tuple(
        sorted(obligations, key=lambda obligation: (not obligation.for_board, obligation.met))
    )


def base_licence(bill: Bill) -> str:
    return (
        f"The base image {bill.base_image}".rstrip()
        + " has a licence of its own, which is not in cubake's policy. It applies to whoever "
        "passes the whole image on."
    )


def _applies_to_board(duty: Duty, board: Board | None) -> bool:
    members = board.each if board else ()
    names = [name for member in members for name in (member.name, member.extends) if name]
    return not duty.boards or any(
        fnmatchcase(name, pattern) for name in names for pattern in duty.boards
    )
