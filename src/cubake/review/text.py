"""Formats a review, or the difference between two SBOMs, for the terminal."""

from collections.abc import Iterable

from cubake.audit.findings import Finding
from cubake.review.assessment import Assessment
from cubake.review.grouping import AdvisoryGroup, PointGroup, group_points
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.review.points import ReviewPoint
from cubake.sbom import Change, Comparison, ComponentFacts
from cubake.terminal import human_size
from cubake.text import counted, listed, printable

_PATHS_SHOWN = 20
_DECISIONS_SHOWN = 30
_MEMBERS_SHOWN = 5
_INHERITED_PATHS_SHOWN = 3
_HOW_TO_DECIDE = (
    "The page has the texts. Decide each with `cubake sign-off TARGET --accept ID`, or --reject."
)


def verdict_text(verdict: LicenseVerdict) -> str:
    """What the rules on passing files on have found, as a gate reports it."""
    questions = f"; {counted(len(verdict.questions), 'open question')}" if verdict.questions else ""
    lines = [f"{verdict.headline}{questions}."]
    for title, findings in (("prohibited", verdict.prohibitions), ("question", verdict.questions)):
        lines += [line for finding in findings for line in _finding_lines(title, finding)]
    lines += _set_aside_lines(verdict)
    if unmet := [obligation for obligation in verdict.obligations if not obligation.met]:
        lines += ["", "Ship NOTICE.md with it. These obligations remain yours:"]
        lines += [f"  - {obligation.text}" for obligation in unmet]
    return _join_printable(lines)


def _set_aside_lines(verdict: LicenseVerdict) -> list[str]:
    lines = [line for finding in verdict.waived for line in _finding_lines("waiver", finding)]
    for finding in verdict.inherited:
        lines += _finding_lines("inherited", finding, _INHERITED_PATHS_SHOWN)
    return lines


def assessment_text(assessment: Assessment) -> str:
    """Whether it passed, what needs action, and then what the review rests on."""
    verdict, groups = assessment.verdict, assessment.open_groups
    failing = [group for group in groups if group.state != "question"]
    blocks = [
        [f"{assessment.headline}."],
        _groups_lines(failing),
        _first([[advisory_line(group)] for group in assessment.open_advisories]),
        _groups_lines(groups[len(failing) :]),
        [_HOW_TO_DECIDE] if any(group.state != "forbidden" for group in groups) else [],
        _set_aside_lines(verdict)[1:],
    ]
    if baseline := assessment.baseline:
        since = f"Since {baseline.name}: {baseline_summary(assessment)}"
        blocks.append([since, *map(change_line, baseline.changes)])
    closing = [rules_summary(assessment), *assessment.remarks]
    closing.append(f"Vulnerabilities: {assessment.scan_summary}")
    if unmet := [duty for duty in verdict.obligations if not duty.met]:
        closing.append(f"Obligations: {len(unmet)} beyond shipping NOTICE.md; the page lists them")
    return "\n\n".join(map(_join_printable, filter(None, [*blocks, closing])))


def rules_summary(assessment: Assessment) -> str:
    verdict = assessment.verdict
    if verdict.bill.is_stated:
        return "Rules on passing files on: not run, since an SBOM holds no files"
    where = f" for {verdict.destination}" if verdict.destination else ""
    # The headline counts decisions, and a second count of findings would contradict it.
    found = f"Prohibitions found{where}" if verdict.prohibitions else verdict.headline
    return f"Rules on passing files on: {found}"


def baseline_summary(assessment: Assessment) -> str:
    count = len(assessment.baseline.changes) if assessment.baseline else 0
    hidden = assessment.hidden_and_open
    left_out = f" Not shown: {counted(hidden, 'open decision')} on unchanged ones."
    return f"{counted(count, 'component')} new, changed or removed.{left_out if hidden else ''}"


def points_text(points: Iterable[ReviewPoint]) -> str:
    return _join_printable(_groups_lines(group_points(points)))


def advisory_line(group: AdvisoryGroup) -> str:
    state = "settled" if group.decided else "vulnerable"
    line = f"{state} [{group.severity}] {group.id} in {listed(group.members, _MEMBERS_SHOWN)}"
    line += f", fixed in {group.fixed_in}" if group.fixed_in else ""
    return ": ".join([line, *group.statements])


def _groups_lines(groups: Iterable[PointGroup]) -> list[str]:
    return _first(list(map(_group_lines, groups)))


def _group_lines(group: PointGroup) -> list[str]:
    paths = group.paths
    more = [f"and {len(paths) - _MEMBERS_SHOWN} more"] if paths[_MEMBERS_SHOWN:] else []
    return [
        f"{group.state} [{group.title}] {listed(group.members, _MEMBERS_SHOWN)}",
        f"  {group.id}: {' '.join(group.decision_texts) or group.why}",
        *(f"    {path}" for path in [*paths[:_MEMBERS_SHOWN], *more]),
        *(f"  Fix: {fix}" for fix in group.fixes),
    ]


def _first(entries: list[list[str]]) -> list[str]:
    more = len(entries) - _DECISIONS_SHOWN
    shown = [*entries[:_DECISIONS_SHOWN], [f"and {more} more"]] if more > 1 else entries
    return [line for entry in shown for line in entry]


def _finding_lines(title: str, finding: Finding, most: int = _PATHS_SHOWN) -> list[str]:
    paths = [finding.path, *finding.other_paths]
    more = [f"and {len(paths) - most} more"] if len(paths) > most else []
    return [
        "",
        f"{title} [{finding.rule}] {finding.message} {finding.waiver}".rstrip(),
        *(f"    {path}" for path in [*paths[:most], *more]),
        f"  Fix: {finding.fix}",
    ]


def diff_text(comparison: Comparison) -> str:
    old, new, differences = comparison.old, comparison.new, comparison.changes()
    lines = [change_line(change) for change in differences]
    added, removed = (
        sum(not change.old for change in differences),
        sum(not change.new for change in differences),
    )
    tally = f"{added} added, {removed} removed, {len(differences) - added - removed} changed."
    lines += ["", tally] if differences else ["No component differs."]
    if differences and old.tools and new.tools and not comparison.is_by_one_tool:
        tools = " and by ".join(listed(sorted(sbom.tools)) for sbom in (old, new))
        lines.append(f"They were written by {tools}. What only one lists may be in both targets.")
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
        listed(sorted(facts.licenses or ()), 3),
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
