"""What whoever passes a target on has to do, and which of it the notice does for them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from cubake.compliance.bill import Bill
from cubake.compliance.policy import Duty
from cubake.spec.board import Board
from cubake.text import counted


@dataclass(frozen=True)
class Obligation:
    text: str
    clauses: tuple[str, ...]
    met: bool
    """Whether shipping NOTICE.md with the target is enough."""
    for_board: bool = False


def obligations_of(bill: Bill, board: Board | None) -> tuple[Obligation, ...]:
    duties: dict[tuple[str, bool, bool], list[str]] = {}
    for terms in {one.terms.title: one.terms for one in bill.components if one.terms}.values():
        for duty in terms.obligations:
            if _concerns(duty, board):
                key = (duty.text, duty.met_by == "notice", bool(duty.boards))
                duties.setdefault(key, []).append(f"{terms.title}, {duty.clause}")
    found = [
        Obligation(text, tuple(sorted(clauses)), met, for_board)
        for (text, met, for_board), clauses in duties.items()
    ]
    if bill.inherited_layers:
        found.insert(0, Obligation(base_licence(bill), (), met=False))
    if any(one.texts for one in bill.components):
        text = "The licence texts and copyright notices that came with the components go with them."
        found.append(Obligation(text, (), met=True))
    if count := sum(one.copyleft for one in bill.components):
        packages = counted(count, "copyleft component")
        found += [
            Obligation(f"Recipients get an offer of the source of {packages}.", (), met=True),
            Obligation(
                "Keep the copyleft source, to honour the offer in NOTICE.md.", (), met=False
            ),
        ]
    return tuple(sorted(found, key=lambda one: (not one.for_board, one.met)))


def base_licence(bill: Bill) -> str:
    return (
        f"The base image {bill.base_image}".rstrip()
        + " has a licence of its own, which is not in cubake's policy. It applies to whoever "
        "passes the whole image on."
    )


def _concerns(duty: Duty, board: Board | None) -> bool:
    names = filter(None, (board.name, board.extends)) if board else ()
    return not duty.boards or any(fnmatchcase(name, one) for name in names for one in duty.boards)
