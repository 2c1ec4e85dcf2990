"""Turns findings in a foreign base's files into notes, unless our layers load those files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import SEVERITIES, Finding
from cubake.text import counted


def regraded(findings: Iterable[Finding], subject: AuditSubject) -> Iterator[Finding]:
    aside = []
    for finding in findings:
        entry = subject.inventory.tree.entry(finding.path)
        # A finding about a folder is about the image as a whole.
        if not entry or entry.kind == "folder" or not subject.inventory.is_inherited(entry.path):
            yield finding
        elif finding.severity != "note" and subject.concerns_us(entry.path):
            fix = f"It is the base's, and our layers load it: try another base. {finding.fix}"
            yield replace(finding, fix=fix)
        else:
            aside.append(finding)
    yield from summarised(aside, "None needed, unless you use these files of the base yourself.")


def summarised(findings: Iterable[Finding], fix: str) -> Iterator[Finding]:
    """Give all files of a rule the same note, which quotes the gravest of their findings."""
    by_rule: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        by_rule.setdefault(finding.rule, []).append(finding)
    for rule, same in by_rule.items():
        paths = dict.fromkeys(finding.path for finding in same)
        message = (
            f"Inherited from the base image, in {counted(len(paths), 'file')}. "
            f"The first: {same[0].message}"
        )
        yield from (Finding(rule, "note", path, message, fix) for path in paths)
