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
_FINDINGS_IN_FULL = 4
_FINDINGS_IN_A_LINE = 10
_SHORT_REPORT = 2


def report_text(report: Report, *, verbose: bool = False) -> Text:
    """Without `verbose`, only the gravest findings are in full, so that it fits a screen."""
    board = report.board
    subject = printable(f"{report.target} on {board.name} ({board.description})")
    headline = Text.assemble(_verdict(report), f"  {subject}: {_tally(report)}")
    if verbose:
        in_full = (_finding(finding, verbose=True) for finding in report.findings)
        return Text("\n\n").join([headline, *in_full])
    # A waived finding is a decision of the user's, and stays in sight.
    shown = [finding for finding in report.findings if finding.severity != "note" or finding.waiver]
    notes = [finding for finding in report.findings if finding not in shown]
    if len(report.findings) <= _SHORT_REPORT:
        shown, notes = list(report.findings), []
    first, rest = shown[:_FINDINGS_IN_FULL], shown[_FINDINGS_IN_FULL:]
    lines = [_heading(finding) for finding in rest[:_FINDINGS_IN_A_LINE]]
    if rest or notes:
        rules = listed(dict.fromkeys(note.rule for note in notes))
        hidden = [counted(len(rest), "more finding")] * bool(rest)
        hidden += [f"{counted(len(notes), 'note')} ({rules})"] * bool(notes)
        lines.append(Text(_wrapped(f"Add `--verbose` to read {listed(hidden)}.", indent="")))
    closing = [Text("\n").join(lines)] if lines else []
    return Text("\n\n").join([headline, *map(_finding, first), *closing])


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


def _heading(finding: Finding) -> Text:
    packages = f"{listed(finding.packages, _PATHS_SHOWN)}: " if finding.packages else ""
    return Text.assemble(
        (finding.severity, _STYLES[finding.severity]),
        printable(f" [{finding.rule}] {packages}{finding.path}"),
    )


def _finding(finding: Finding, *, verbose: bool = False) -> Text:
    others = finding.other_paths
    paragraphs = [finding.message, finding.waiver]
    if verbose:
        paragraphs += (f"Also: {path}" for path in others)
    elif others:
        names = dict.fromkeys(path.rpartition("/")[2] for path in others)
        more = counted(len(others), "more file")
        paragraphs.append(f"Also in {more}: {listed(names, _PATHS_SHOWN)}")
    paragraphs.append(f"Fix: {finding.fix}")
    return Text.assemble(
        _heading(finding), *(f"\n{_wrapped(paragraph)}" for paragraph in paragraphs if paragraph)
    )


def _wrapped(paragraph: str, indent: str = "  ") -> str:
    return textwrap.fill(
        printable(paragraph),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
