"""Decides whether the licences let files go to a destination."""

from collections.abc import Iterable

from cubake.compliance.assessment import Assessment
from cubake.compliance.bill import Bill
from cubake.compliance.text import points_text, verdict_text
from cubake.compliance.verdict import LicenseVerdict
from cubake.errors import FailedError
from cubake.spec.company_policy import CompanyPolicy
from cubake.spec.sign_off import SignOff
from cubake.terminal import out, warn
from cubake.text import listed, printable


def apply_policy(
    parts: Iterable[tuple[Bill, LicenseVerdict]],
    destination: str,
    policy: CompanyPolicy | None,
    approval: SignOff | None,
) -> None:
    stopping = []
    for bill, verdict in parts:
        assessment = Assessment(((bill, verdict),), policy, approval)
        out.print(f"{printable(bill.label)}: {verdict_text(assessment.verdict)}\n")
        stopping += [point for point in assessment.points if point.stops_publishing]
        undecided = [point for point in assessment.points if point.state == "needs-decision"]
        if undecided and not approval:
            titles = printable(listed((point.title for point in undecided), 5))
            warn(f"No sign-off was required, and these need a decision: {titles}.")
    if forbidden := [point for point in stopping if not point.rule]:
        out.print(f"{points_text(forbidden)}\n")
    if stopping:
        raise FailedError(
            "The licence policy prohibits it.",
            where=destination,
            fix="Nothing was sent there. Fix what is listed above, or record a waiver.",
        )
