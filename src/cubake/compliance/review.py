"""What the review page and its spreadsheet print."""

import csv
import io
from collections import defaultdict
from dataclasses import dataclass

from cubake.audit.findings import Finding, Report
from cubake.compliance.bill import Bill
from cubake.compliance.nvidia_files import NvidiaFile
from cubake.compliance.verdict import LicenseVerdict
from cubake.text import printable

_COLUMNS = (
    *("name", "version", "kind", "supplier", "license", "copyleft", "purl", "sha256", "origin"),
    *("inside", "gpu_targets", "size_bytes", "depends_on", "ships", "inherited"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class FileRow:
    file: NvidiaFile
    clause: str
    integrity: str
    outcome: str
    findings: tuple[Finding, ...]


def review_facts(bill: Bill, verdict: LicenseVerdict, audit: Report | None) -> dict[str, object]:
    """The names that the template sees. With no audit, the page says that it was not run."""
    about: dict[str, list[Finding]] = defaultdict(list)
    for finding in verdict.findings:
        for path in (finding.path, *finding.other_paths):
            about[path].append(finding)
    return {
        "bill": bill,
        "verdict": verdict,
        "audit": audit,
        "nvidia_rows": [_row(file, about[file.path]) for file in verdict.nvidia_files],
        "largest_layer": max([1, *(layer.size for layer in bill.layers)]),
    }


def _row(one: NvidiaFile, findings: list[Finding]) -> FileRow:
    severities = {finding.severity for finding in findings}
    outcomes = (("error", "prohibited"), ("warning", "question"), ("note", "waived"))
    outcome = next((word for severity, word in outcomes if severity in severities), "listed")
    clause = one.grant.clause if one.grant else one.terms.unlisted if one.terms else ""
    if one.file is None:
        integrity = "linked statically"
    elif one.file.recorded:
        integrity = "differs from its package" if one.file.changed else "matches its package"
    else:
        integrity = "not checked"
    return FileRow(one, clause, integrity, outcome, tuple(findings))


def components_csv(bill: Bill) -> bytes:
    rows: list[dict[str, object]] = [
        {
            "name": one.name,
            "version": one.version,
            "kind": one.kind,
            "supplier": one.supplier,
            "license": "; ".join(one.licenses),
            "copyleft": "yes" if one.copyleft else "no",
            "purl": one.purl,
            "sha256": one.sha256,
            "origin": one.origin,
            "inside": one.host.name if one.host else "",
            "gpu_targets": " ".join(one.gpu_targets),
            "size_bytes": one.size,
            "depends_on": "; ".join(other.name for other in one.depends_on),
            "ships": "in an earlier layer" if one.hidden else "yes",
            "inherited": "yes" if one.inherited else "no",
        }
        for one in bill.components
    ]
    rows += [
        {"name": file.path, "kind": "unattributed", "sha256": file.entry.sha256}
        | {"size_bytes": file.entry.size, "ships": "in an earlier layer" if file.hidden else "yes"}
        | {"inherited": "yes" if bill.inherits(file) else "no"}
        for file in bill.unattributed
    ]
    rows += [
        {"name": tool.input.name, "version": tool.input.version, "kind": "build tool"}
        | {"purl": tool.purl, "sha256": tool.input.sha256, "ships": "no"}
        for tool in bill.build_tools
    ]
    text = io.StringIO()
    # Quoted throughout, for the spreadsheets that also split at a semicolon.
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    # Without the byte order mark, Excel reads the file in the system's code page.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> str:
    text = printable(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
