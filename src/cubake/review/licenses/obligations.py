"""Lists what a redistributor of a target must do, and which of it NOTICE.md already does."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from cubake.sbom import Bill, is_bound_by
from cubake.spec.board import Board
from cubake.spec.policies.license_policy import Duty, Policy
from cubake.text import counted, matches_wildcard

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
    """True if NOTICE.md states the obligation."""
    components: tuple[str, ...] = ()
    """Those whose open-source licence sets it."""
    to_customer: str = ""
    """What NOTICE.md says of the right that follows from it."""


def obligations_of(bill: Bill, board: Board | None, policy: Policy) -> tuple[Obligation, ...]:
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
    obligations += _open_source_duties(bill, policy)
    if bill.inherited_layers:
        obligations.insert(0, Obligation(base_licence(bill), (), met=False))
    if bill.is_stated or any(component.texts for component in bill.components):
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


def _open_source_duties(bill: Bill, policy: Policy) -> Iterator[Obligation]:
    for duty in policy.duties:
        titles = tuple(
            component.title
            for component in bill.components
            if not component.only_groups
            if is_bound_by(component.licenses, partial(_is_among, duty.licenses))
        )
        if titles:
            yield Obligation(
                duty.text, (duty.clause,), False, components=titles, to_customer=duty.to_customer
            )


def _is_among(patterns: tuple[str, ...], name: str) -> bool:
    return any(matches_wildcard(pattern, [name]) for pattern in patterns)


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
