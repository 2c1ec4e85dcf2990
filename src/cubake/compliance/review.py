"""Gathers the content of the review page, and writes the components as a CSV spreadsheet."""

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
    """Return the template's variables. If `audit` is None, the page says that it was not run."""
    findings_by_path: dict[str, list[Finding]] = defaultdict(list)
    for finding in verdict.findings:
        for path in (finding.path, *finding.other_paths):
            findings_by_path[path].append(finding)
    return {
        "bill": bill,
        "verdict": verdict,
        "audit": audit,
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


def components_csv(bill: Bill) -> bytes:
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
        for component in bill.components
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
    # Every cell is quoted, because some spreadsheet programs also split cells at a semicolon.
    writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({key: _safe_cell(value) for key, value in row.items()} for row in rows)
    # Without the byte order mark, Excel reads the file in the system's code page.
    return text.getvalue().encode("utf-8-sig")


def _safe_cell(value: object) -> str:
    """Escape a value so that a spreadsheet program does not run it as a formula."""
    text = printable(str(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
