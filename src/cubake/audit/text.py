"""Writes a report as text for a terminal, with the verdict first."""

import textwrap
from collections.abc import Sequence

from rich.text import Text

from cubake.audit.findings import SEVERITIES, Finding, Report
from cubake.text import counted, listed, printable

_STYLES = {
    "fail": "bold red",
    "error": "bold red",
    "warn": "bold yellow",
    "warning": "bold yellow",
    "pass": "bold green",
    "note": "cyan",
}
_WIDTH = 100
_PATHS_SHOWN = 3


def report_text(report: Report) -> Text:
    board = report.board
    subject = printable(f"{report.target} on {board.name} ({board.description})")
    headline = Text.assemble(_verdict(report), f"  {subject}: {_tally(report)}")
    return Text("\n\n").join([headline, *map(_finding, report.findings)])


def table_text(reports: Sequence[Report]) -> Text:
    """Write a table with one row for each board."""
    width = max(len(name) for name in ["Board", *(report.board.name for report in reports)])
    rows = [Text(f"{'Board':{width}}  GPU     Verdict  Why", style="bold")]
    for report in reports:
        start = f"{report.board.name:{width}}  sm_{report.board.sm:3}  "
        rows.append(Text.assemble(start, _verdict(report), f"     {_reason(report)}"))
    hint = Text("\nAdd `--board NAME` for the files and the fixes.")
    return Text("\n").join([Text(printable(reports[0].target) + "\n"), *rows, hint])


def _verdict(report: Report) -> Text:
    return Text(report.verdict.upper(), style=_STYLES[report.verdict])


def _tally(report: Report) -> str:
    counts = [counted(report.count(kind), kind) for kind in SEVERITIES if report.count(kind)]
    return ", ".join(counts) or "nothing found"


def _reason(report: Report) -> str:
    if report.verdict == "pass":
        return _tally(report)
    gravest = report.findings[0].severity
    rules = dict.fromkeys(
        finding.rule for finding in report.findings if finding.severity == gravest
    )
    return f"{_tally(report)}: {', '.join(rules)}"


def _finding(finding: Finding) -> Text:
    others = finding.other_paths
    paragraphs = [
        finding.message,
        finding.waiver,
        f"Also: {listed(others, _PATHS_SHOWN)}" if others else "",
        f"Fix: {finding.fix}",
    ]
    return Text.assemble(
        (finding.severity, _STYLES[finding.severity]),
        f" [{finding.rule}] {printable(finding.path)}",
        *(f"\n{_wrapped(paragraph)}" for paragraph in paragraphs if paragraph),
    )


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(
        printable(paragraph),
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
