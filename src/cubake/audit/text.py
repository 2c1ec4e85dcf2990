"""Writes a report as text for a terminal, with the verdict first."""

import textwrap
from collections.abc import Sequence

from rich.text import Text

from cubake.audit.findings import SEVERITIES, Finding, Report
from cubake.terminal import out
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
    # A waiver is a decision of the user's, and stays in sight.
    shown = [
        finding
        for finding in report.findings
        if finding.severity != "note" or finding.waiver or finding.is_idle_waiver
    ]
    notes = [finding for finding in report.findings if finding not in shown]
    if len(report.findings) <= _SHORT_REPORT:
        shown, notes = list(report.findings), []
    groups = _by_rule_and_package(shown)
    first, rest = groups[:_FINDINGS_IN_FULL], groups[_FINDINGS_IN_FULL:]
    lines = [_heading(group[0]) for group in rest[:_FINDINGS_IN_A_LINE]]
    left_out = len(shown) - len(first)
    if left_out or notes:
        rules = listed(dict.fromkeys(note.rule for note in notes))
        hidden = [counted(left_out, "more finding")] if left_out else []
        hidden += [f"{counted(len(notes), 'note')} ({rules})"] if notes else []
        lines.append(Text(_wrapped(f"Add `--verbose` to read {listed(hidden)}.", indent="")))
    closing = [Text("\n").join(lines)] if lines else []
    return Text("\n\n").join([headline, *map(_group, first), *closing])


def _by_rule_and_package(findings: list[Finding]) -> list[list[Finding]]:
    if len(findings) <= _FINDINGS_IN_FULL:
        return [[finding] for finding in findings]
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        owner = finding.package or finding.path
        groups.setdefault((finding.severity, finding.rule, owner), []).append(finding)
    return list(groups.values())


def _group(findings: list[Finding]) -> Text:
    first, *others = findings
    if not others:
        return _finding(first)
    more = counted(len(others), f"more {first.severity}")
    return _finding(first).append(
        f"\n  This {'package' if first.package else 'file'} has {more} of this rule."
    )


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
    if out.wraps:
        return indent + printable(paragraph)  # The terminal's own width is used.
    return textwrap.fill(
        printable(paragraph),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
