"""May this be passed on? The rules' findings, after waivers, and the obligations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from cubake.audit import waivers as waiving
from cubake.audit.findings import Finding, Severity, one_per_cause
from cubake.audit.inherited import summarised
from cubake.compliance.bill import Bill
from cubake.compliance.nvidia_files import NvidiaFile, nvidia_files
from cubake.compliance.obligations import Obligation, obligations_of
from cubake.compliance.policy import Destination, Policy
from cubake.compliance.rules import RULES, ReviewSubject
from cubake.errors import InputError, suggest
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.text import counted


@dataclass(frozen=True)
class LicenseVerdict:
    destination: Destination | None
    """None stands for any."""
    findings: tuple[Finding, ...]
    obligations: tuple[Obligation, ...]
    nvidia_files: tuple[NvidiaFile, ...]
    """Less those of a foreign base."""
    inherited: tuple[Finding, ...] = ()
    """What the rules find in a foreign base: a note for each rule."""

    @property
    def prohibitions(self) -> tuple[Finding, ...]:
        """Any of these stops a publish."""
        return self._graded("error")

    @property
    def questions(self) -> tuple[Finding, ...]:
        return self._graded("warning")

    @property
    def waived(self) -> tuple[Finding, ...]:
        """What waivers set aside, and the waivers that match nothing."""
        return self._graded("note")

    @property
    def headline(self) -> str:
        where = f" for {self.destination}" if self.destination else ""
        found = counted(len(self.prohibitions), "prohibition") if self.prohibitions else ""
        if any(one.waiver for one in self.waived):
            where += ", after waivers"
        return f"{found or 'No prohibition'} found{where}"

    def _graded(self, severity: Severity) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == severity)


def judge(
    bill: Bill,
    policy: Policy,
    *,
    today: date,
    destination: Destination | None = None,
    board: Board | None = None,
    waivers: Sequence[Waiver] = (),
) -> LicenseVerdict:
    files = nvidia_files(bill, policy)
    ours = ReviewSubject(
        bill, policy, [one for one in files if not one.is_inherited(bill)], destination
    )
    base = replace(ours, files=[one for one in files if one.is_inherited(bill)], inherited=True)
    waived = waiving.apply(_found(ours), _license_waivers(waivers, bill.name), today)
    inherited = summarised(_found(base), "Read the base image's own licence.")
    return LicenseVerdict(
        destination,
        one_per_cause(waived),
        obligations_of(bill, board),
        tuple(ours.files),
        one_per_cause(inherited),
    )


def _found(case: ReviewSubject) -> Iterator[Finding]:
    return (finding for rule in RULES.values() for finding in rule(case))


def _license_waivers(waivers: Sequence[Waiver], where: str) -> list[Waiver]:
    ours = [waiver for waiver in waivers if waiver.rule.startswith("license-")]
    for waiver in ours:
        if waiver.rule not in RULES:
            fix = suggest(waiver.rule, RULES)
            raise InputError(f"There is no licence rule '{waiver.rule}'.", where=where, fix=fix)
        if not waiver.decided_by:
            raise InputError(
                f"The waiver of {waiver.rule} does not say who decided.",
                where=where,
                fix="Add `decided_by` to it in image.yaml.",
            )
    return ours
