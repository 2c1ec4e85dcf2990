"""Gathers the content of the review page, and writes the components as a CSV spreadsheet."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter

from cubake.audit.findings import Finding, Report
from cubake.review.assessment import Assessment
from cubake.review.grouping import group_id
from cubake.review.licenses.nvidia_files import NvidiaFile
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.review.points import ReviewPoint
from cubake.review.quoting import quotes_for, spdx_identifiers
from cubake.review.text import baseline_summary, change_line, rules_summary
from cubake.review.vulnerabilities import Vulnerability
from cubake.sbom import Bill, SbomComponent
from cubake.text import printable

_COLUMNS = (
    *("name", "version", "kind", "supplier", "license", "copyleft", "purl", "sha256", "origin"),
    *("inside", "gpu_targets", "size_bytes", "depends_on", "ships", "inherited"),
    *("review", "decision", "vulnerabilities", "vulnerability_database", "decision_id"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class FileRow:
    file: NvidiaFile
    clause: str
    integrity: str
    outcome: str
    findings: tuple[Finding, ...]


def review_facts(
    bill: Bill, verdict: LicenseVerdict, audit: Report | None, assessment: Assessment | None
) -> dict[str, object]:
    """Return the template's variables. If `audit` is None, the page says that it was not run."""
    assessment = assessment or Assessment(((bill, verdict),))
    baseline = assessment.baseline
    findings_by_path: dict[str, list[Finding]] = defaultdict(list)
    for finding in verdict.findings:
        for path in (finding.path, *finding.other_paths):
            findings_by_path[path].append(finding)
    return {
        "bill": bill,
        "verdict": verdict,
        "audit": audit,
        "assessment": assessment,
        "components": list(filter(assessment.is_new, assessment.components)),
        "license_points": [point for point in assessment.shown if not point.rule],
        "quotes": {
            group.id: quotes_for(group, bill.common_texts) for group in assessment.open_groups
        },
        "identifiers": {group.id: spdx_identifiers(group) for group in assessment.open_groups},
        "waived": [finding for _, part in assessment.parts for finding in part.waived],
        "rules_summary": rules_summary(assessment),
        "baseline_summary": baseline_summary(assessment),
        "changes": list(map(change_line, baseline.changes)) if baseline else [],
        "title_of": attrgetter("title"),
        "nvidia_rows": [
            _file_row(file, findings_by_path[file.path]) for file in verdict.nvidia_files
        ],
        "largest_layer": max([1, *(layer.size for layer in bill.layers)]),
    }


def _file_row(nvidia_file: NvidiaFile, findings: list[Finding]) -> FileRow:
    severities = {finding.severity for finding in findings}
    outcomes = (("error", "prohibited"), ("warning", "question"), ("note", "waived"))
    outcome = next((word for severity, word in outcomes if severity in severities), "listed")
    grant, terms = nvidia_file.grant, nvidia_file.terms
    clause = grant.clause if grant else terms.unlisted if terms else ""
    if nvidia_file.file is None:
        integrity = "linked statically"
    elif nvidia_file.file.recorded:
        integrity = (
            "differs from its package" if nvidia_file.file.changed else "matches its package"
        )
    else:
        integrity = "not checked"
    return FileRow(nvidia_file, clause, integrity, outcome, tuple(findings))


def components_csv(bill: Bill, assessment: Assessment) -> bytes:
    """With a baseline, the rows are what is new, and what is vulnerable or stops a publish."""
    cells = _ReviewCells(assessment)
    bills = [part for part, _ in assessment.parts]
    rows: list[dict[str, object]] = [
        {
            "name": component.name,
            "version": component.version,
            "kind": component.kind,
            "supplier": component.supplier,
            "license": "; ".join(component.licenses),
            "copyleft": "yes" if component.copyleft else "no",
            "purl": component.purl,
            "sha256": component.sha256,
            "origin": component.origin,
            "inside": component.host.name if component.host else "",
            "gpu_targets": " ".join(component.gpu_targets),
            "size_bytes": component.size,
            "depends_on": "; ".join(dependency.name for dependency in component.depends_on),
            "ships": "in an earlier layer" if component.hidden else "yes",
            "inherited": "yes" if component.inherited else "no",
        }
        | cells.of(component)
        for part in bills
        for component in part.components
        if cells.is_shown(component)
    ]
    rows += [
        {"name": file.path, "kind": "unattributed", "sha256": file.entry.sha256}
        | {"size_bytes": file.entry.size, "ships": "in an earlier layer" if file.hidden else "yes"}
        | {"inherited": "yes" if part.inherits(file) else "no"}
        | cells.of(file.path)
        for part in bills
        for file in part.unattributed
        if cells.is_shown(file.path)
    ]
    rows += [
        {"name": tool.input.name, "version": tool.input.version, "kind": "build tool"}
        | {"purl": tool.purl, "sha256": tool.input.sha256, "ships": "no"}
        for tool in bill.build_tools
        if not assessment.baseline
    ]
    text = io.StringIO()
    # Every cell is quoted, because some spreadsheet programs also split cells at a semicolon.
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({key: _safe_cell(value) for key, value in row.items()} for row in rows)
    # Without the byte order mark, Excel reads the file in the system's code page.
    return text.getvalue().encode("utf-8-sig")


class _ReviewCells:
    """Fills in what the review found for a component, or for an unattributed binary's path."""

    def __init__(self, assessment: Assessment) -> None:
        self._assessment = assessment
        self._scan = scan = assessment.scan
        self._points: dict[SbomComponent | str, list[ReviewPoint]] = defaultdict(list)
        self._found: dict[SbomComponent | str, list[Vulnerability]] = defaultdict(list)
        for point in assessment.shown:
            self._points[point.component or point.title].append(point)
        for item in scan.found if scan else ():
            self._found[item.component].append(item)

    def is_shown(self, part: SbomComponent | str) -> bool:
        return self._assessment.is_new(part) or bool(self._points[part] or self._found[part])

    def of(self, part: SbomComponent | str) -> dict[str, object]:
        points, scan = self._points[part], self._scan
        states = "; ".join(dict.fromkeys(point.state for point in points))
        decisions = dict.fromkeys(filter(None, (point.decision_text for point in points)))
        cells: dict[str, object] = {
            "review": states or "allowed",
            "decision": "; ".join(decisions),
            "decision_id": "; ".join(dict.fromkeys(map(group_id, points))),
            "vulnerabilities": "not searched" if scan and scan.searched else "not run",
        }
        if scan and part in scan.searched:
            cells["vulnerabilities"] = "; ".join(map(_describe, self._found[part])) or "none found"
            cells["vulnerability_database"] = scan.source
        return cells


def _describe(item: Vulnerability) -> str:
    facts = (item.severity, item.fixed_in and f"fixed in {item.fixed_in}", item.statement)
    return f"{item.id} ({', '.join(filter(None, facts))})"


def _safe_cell(value: object) -> str:
    """Escape a value so that a spreadsheet program does not run it as a formula."""
    text = printable(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
