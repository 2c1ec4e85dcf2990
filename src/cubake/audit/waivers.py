"""Turns the findings that a valid waiver covers into notes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from cubake.audit.findings import Finding
from cubake.errors import InputError, suggest
from cubake.spec.image import Waiver

_LICENSE_RULES = "license-"


def audit_waivers(waivers: Sequence[Waiver], rules: Collection[str], where: str) -> list[Waiver]:
    """Return the waivers that are not for the licence review, and refuse an unknown rule."""
    ours = [waiver for waiver in waivers if not waiver.rule.startswith(_LICENSE_RULES)]
    for waiver in ours:
        if waiver.rule not in rules:
            raise InputError(
                f"A waiver names the rule '{waiver.rule}', which does not exist.",
                where=where,
                fix=suggest(waiver.rule, rules),
            )
    return ours


def apply(findings: Iterable[Finding], waivers: Sequence[Waiver], today: date) -> list[Finding]:
    findings = list(findings)
    idle = [waiver for waiver in waivers if not any(_covers(waiver, found) for found in findings)]
    return [
        *(_waived(finding, waivers, today) for finding in findings),
        *(_idle(waiver, today) for waiver in idle),
    ]


def _covers(waiver: Waiver, finding: Finding) -> bool:
    same_rule = waiver.rule == finding.rule and finding.severity != "note"
    return same_rule and fnmatchcase(finding.path, waiver.path.lstrip("/"))


def _waived(finding: Finding, waivers: Sequence[Waiver], today: date) -> Finding:
    covering = [waiver for waiver in waivers if _covers(waiver, finding)]
    if not covering:
        return finding
    waiver = max(covering, key=lambda waiver: waiver.expires)
    if waiver.expires < today:
        return replace(finding, waiver=f"Its waiver expired on {waiver.expires}: {waiver.reason}")
    by = f" by {waiver.decided_by}" if waiver.decided_by else ""
    said = f"This {finding.severity} is waived{by} until {waiver.expires}: {waiver.reason}"
    return replace(finding, severity="note", waiver=said)


def _idle(waiver: Waiver, today: date) -> Finding:
    term = "expired on" if waiver.expires < today else "holds until"
    return Finding(
        waiver.rule,
        "note",
        waiver.path,
        f"This waiver, which {term} {waiver.expires}, matches no finding: {waiver.reason}",
        "Correct its rule or path in image.yaml, or remove it.",
        is_idle_waiver=True,
    )
