"""Formats a review, or the difference between two SBOMs, for the terminal."""

from collections.abc import Iterable

from cubake.audit.findings import Finding
from cubake.review.assessment import Assessment
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.review.points import ReviewPoint
from cubake.sbom import Change, ComponentFacts, SbomSummary, changes
from cubake.terminal import human_size
from cubake.text import counted, listed, printable

_PATHS_SHOWN = 20
_POINTS_SHOWN = 30
_INHERITED_PATHS_SHOWN = 3


def verdict_text(verdict: LicenseVerdict) -> str:
    lines = [f"{verdict.headline}; {counted(len(verdict.questions), 'open question')}."]
    for title, findings in (
        ("prohibited", verdict.prohibitions),
        ("question", verdict.questions),
        ("waiver", verdict.waived),
    ):
        lines += [line for finding in findings for line in _finding_lines(title, finding)]
    for finding in verdict.inherited:
        lines += _finding_lines("inherited", finding, _INHERITED_PATHS_SHOWN)
    if unmet := [obligation for obligation in verdict.obligations if not obligation.met]:
        lines += ["", "Ship NOTICE.md with it. These obligations remain yours:"]
        lines += [f"  - {obligation.text}" for obligation in unmet]
    return _join_printable(lines)


def assessment_text(assessment: Assessment) -> str:
    """The rules' verdict, what else the review found, and at the end whether it passed."""
    blocks = [verdict_text(assessment.verdict)]
    if baseline := assessment.baseline:
        lines = [f"Since {baseline.name}: {baseline_summary(assessment)}"]
        blocks.append(_join_printable([*lines, *map(change_line, baseline.changes)]))
    licenses = [point for point in assessment.shown if not point.rule]
    if failing := [point for point in licenses if point.state not in ("accepted", "question")]:
        blocks.append(points_text(failing))
    if titles := [point.title for point in licenses if point.state == "question"]:
        blocks.append(printable(f"A sign-off must also decide the licence of {listed(titles, 5)}."))
    if found := assessment.open_vulnerabilities:
        lines = [
            f"vulnerable [{item.severity}] {item.id} in {item.component.title}"
            + (f", fixed in {item.fixed_in}" if item.fixed_in else "")
            for item in found
        ]
        blocks.append(_join_printable(_first(lines)))
    closing = [*assessment.remarks, f"Vulnerabilities: {assessment.scan_summary}"]
    return "\n\n".join([*blocks, _join_printable([*closing, f"{assessment.headline}."])])


def baseline_summary(assessment: Assessment) -> str:
    count = len(assessment.baseline.changes) if assessment.baseline else 0
    hidden = assessment.hidden_and_open
    left_out = f" Not shown: {counted(hidden, 'open point')} on unchanged ones." if hidden else ""
    return f"{counted(count, 'component')} new, changed or removed.{left_out}"


def points_text(points: Iterable[ReviewPoint]) -> str:
    lines = [
        f"{point.state} [{point.rule or point.license or 'no licence'}] {point.title}: "
        + (point.decision_text or point.why.removeprefix(f"{point.title}: "))
        for point in points
    ]
    return _join_printable(_first(lines))


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _POINTS_SHOWN
    return [*lines[:_POINTS_SHOWN], f"and {more} more"] if more > 1 else lines


def _finding_lines(title: str, finding: Finding, most: int = _PATHS_SHOWN) -> list[str]:
    paths = [finding.path, *finding.other_paths]
    more = [f"and {len(paths) - most} more"] if len(paths) > most else []
    return [
        "",
        f"{title} [{finding.rule}] {finding.message} {finding.waiver}".rstrip(),
        *(f"    {path}" for path in [*paths[:most], *more]),
        f"  Fix: {finding.fix}",
    ]


def diff_text(old: SbomSummary, new: SbomSummary) -> str:
    differences = changes(old, new)
    lines = [change_line(change) for change in differences]
    added, removed = (
        sum(not change.old for change in differences),
        sum(not change.new for change in differences),
    )
    tally = f"{added} added, {removed} removed, {len(differences) - added - removed} changed."
    lines += ["", tally] if differences else ["No component differs."]
    if old.size is not None and new.size is not None:
        lines.append(f"Size: {_size_change(old.size, new.size)}")
    return _join_printable(lines)


def change_line(change: Change) -> str:
    old, new = change.old, change.new
    if not (old and new):
        return f"{'+' if new else '-'} {change.name} {_describe_component(new or old)}"
    aspects, parts = change.aspects, []
    if "versions" in aspects:
        parts.append(f"{_comma_separated(old.versions)} -> {_comma_separated(new.versions)}")
    if "licenses" in aspects:
        parts.append(f"licence {_removed_and_added(old.licenses, new.licenses)}")
    if "gpu_targets" in aspects:
        parts.append(f"GPU targets {_removed_and_added(old.gpu_targets, new.gpu_targets)}")
    if "size" in aspects:
        parts.append(_size_change(old.size or 0, new.size or 0))
    return f"~ {change.name} {'; '.join(parts) or 'same version, other bytes'}"


def _describe_component(facts: ComponentFacts | None) -> str:
    assert facts
    parts = [
        ", ".join(sorted(facts.versions)),
        listed(sorted(facts.licenses), 3),
        " ".join(sorted(facts.gpu_targets or ())),
        human_size(facts.size) if facts.size else "",
    ]
    return "; ".join(filter(None, parts))


def _removed_and_added(old: frozenset[str] | None, new: frozenset[str] | None) -> str:
    before, after = old or frozenset(), new or frozenset()
    removed, added = sorted(before - after), sorted(after - before)
    return ", ".join([*(f"-{name}" for name in removed), *(f"+{name}" for name in added)])


def _size_change(old: int, new: int) -> str:
    if old == new:
        return f"{human_size(old)}, unchanged"
    step = f"{'+' if new > old else '-'}{human_size(abs(new - old))}"
    return f"{human_size(old)} -> {human_size(new)} ({step})"


def _comma_separated(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _join_printable(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
