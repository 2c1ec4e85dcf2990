"""Decides whether a target may be redistributed, by applying the licence rules and waivers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from cubake.audit import waivers as waiving
from cubake.audit.findings import Finding, Severity, one_per_cause
from cubake.audit.inherited import summarised
from cubake.errors import InputError, suggest
from cubake.review.licenses.nvidia_files import NvidiaFile, nvidia_files
from cubake.review.licenses.obligations import Obligation, obligations_of
from cubake.review.licenses.rules import RULES, ReviewSubject
from cubake.sbom import Bill
from cubake.spec.board import Board
from cubake.spec.image import Waiver
from cubake.spec.policies.license_policy import Destination, Policy
from cubake.text import counted


@dataclass(frozen=True)
class LicenseVerdict:
    bill: Bill
    """What the rules looked at: the files that are passed on."""
    destination: Destination | None
    """Where the target is to be published. None means that it may be published anywhere."""
    findings: tuple[Finding, ...]
    obligations: tuple[Obligation, ...]
    nvidia_files: tuple[NvidiaFile, ...]
    """NVIDIA's files in the target, except those that came with a foreign base image."""
    inherited: tuple[Finding, ...]
    """What the rules found in a foreign base image, summarised as one note for each rule."""
    unmerged: tuple[Finding, ...]
    """`findings` with one path and one package each."""

    @property
    def prohibitions(self) -> tuple[Finding, ...]:
        """The findings that stop a publish."""
        return self._with_severity("error")

    @property
    def questions(self) -> tuple[Finding, ...]:
        return self._with_severity("warning")

    @property
    def waived(self) -> tuple[Finding, ...]:
        """The findings that waivers set aside, and a note for each waiver that matched nothing."""
        return self._with_severity("note")

    @property
    def headline(self) -> str:
        where = f" for {self.destination}" if self.destination else ""
        prohibitions = counted(len(self.prohibitions), "prohibition") if self.prohibitions else ""
        if any(finding.waiver for finding in self.waived):
            where += ", after waivers"
        return f"{prohibitions or 'No prohibition'} found{where}"

    def _with_severity(self, severity: Severity) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == severity)


def license_verdict(
    bill: Bill,
    policy: Policy,
    *,
    destination: Destination | None,
    board: Board | None,
    waivers: Sequence[Waiver],
) -> LicenseVerdict:
    files = [] if bill.is_stated else nvidia_files(bill, policy)
    own_layers = ReviewSubject(
        bill, policy, [file for file in files if not file.is_inherited(bill)], destination
    )
    base = replace(
        own_layers, files=[file for file in files if file.is_inherited(bill)], inherited=True
    )
    license_waivers = _license_waivers(waivers, bill.name)
    waived = waiving.apply(_apply_rules(own_layers), license_waivers, date.today())
    inherited = summarised(_apply_rules(base), "Read the base image's own licence.")
    return LicenseVerdict(
        bill,
        destination,
        one_per_cause(waived),
        obligations_of(bill, board, policy),
        tuple(own_layers.files),
        one_per_cause(inherited),
        tuple(waived),
    )


def _apply_rules(subject: ReviewSubject) -> Iterator[Finding]:
    rules = () if subject.bill.is_stated else RULES.values()
    return (finding for rule in rules for finding in rule(subject))


def _license_waivers(waivers: Sequence[Waiver], where: str) -> list[Waiver]:
    license_waivers = [waiver for waiver in waivers if waiver.rule.startswith("license-")]
    for waiver in license_waivers:
        if waiver.rule not in RULES:
            fix = suggest(waiver.rule, RULES)
            raise InputError(f"There is no licence rule '{waiver.rule}'.", where=where, fix=fix)
        if not waiver.decided_by:
            raise InputError(
                f"The waiver of {waiver.rule} does not say who decided.",
                where=where,
                fix="Add `decided_by` to the waiver in image.yaml.",
            )
    return license_waivers
