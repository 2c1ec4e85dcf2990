"""A verdict and a difference, for the terminal."""

from collections.abc import Iterable

from cubake.audit.findings import Finding
from cubake.compliance.diff import Change, ComponentFacts, SbomSummary, changes
from cubake.compliance.verdict import LicenseVerdict
from cubake.terminal import human_size
from cubake.text import counted, listed, printable

_PATHS_SHOWN = 20
_INHERITED_PATHS_SHOWN = 3


def verdict_text(verdict: LicenseVerdict) -> str:
    lines = [f"{verdict.headline}; {counted(len(verdict.questions), 'open question')}."]
    for title, findings in (
        ("prohibited", verdict.prohibitions),
        ("question", verdict.questions),
        ("waiver", verdict.waived),
    ):
        lines += [line for finding in findings for line in _finding(title, finding)]
    for finding in verdict.inherited:
        lines += _finding("inherited", finding, _INHERITED_PATHS_SHOWN)
    if yours := [one for one in verdict.obligations if not one.met]:
        lines += ["", "Ship NOTICE.md with it. These obligations remain yours:"]
        lines += [f"  - {one.text}" for one in yours]
    return _joined(lines)


def _finding(title: str, finding: Finding, most: int = _PATHS_SHOWN) -> list[str]:
    paths = [finding.path, *finding.other_paths]
    more = [f"and {len(paths) - most} more"] if len(paths) > most else []
    return [
        "",
        f"{title} [{finding.rule}] {finding.message} {finding.waiver}".rstrip(),
        *(f"    {path}" for path in [*paths[:most], *more]),
        f"  Fix: {finding.fix}",
    ]


def diff_text(old: SbomSummary, new: SbomSummary) -> str:
    found = changes(old, new)
    lines = [_change(change) for change in found]
    added, removed = sum(not one.old for one in found), sum(not one.new for one in found)
    tally = f"{added} added, {removed} removed, {len(found) - added - removed} changed."
    lines += ["", tally] if found else ["No component differs."]
    if old.size is not None and new.size is not None:
        lines.append(f"Size: {_sizes(old.size, new.size)}")
    return _joined(lines)


def _change(change: Change) -> str:
    old, new = change.old, change.new
    if not (old and new):
        return f"{'+' if new else '-'} {change.name} {_whole(new or old)}"
    aspects, parts = change.aspects, []
    if "versions" in aspects:
        parts.append(f"{_words(old.versions)} -> {_words(new.versions)}")
    if "licenses" in aspects:
        parts.append(f"licence {_moves(old.licenses, new.licenses)}")
    if "gpu_targets" in aspects:
        parts.append(f"GPU targets {_moves(old.gpu_targets, new.gpu_targets)}")
    if "size" in aspects:
        parts.append(_sizes(old.size or 0, new.size or 0))
    return f"~ {change.name} {'; '.join(parts) or 'same version, other bytes'}"


def _whole(facts: ComponentFacts | None) -> str:
    assert facts
    parts = [
        ", ".join(sorted(facts.versions)),
        listed(sorted(facts.licenses), 3),
        " ".join(sorted(facts.gpu_targets or ())),
        human_size(facts.size) if facts.size else "",
    ]
    return "; ".join(filter(None, parts))


def _moves(old: frozenset[str] | None, new: frozenset[str] | None) -> str:
    before, after = old or frozenset(), new or frozenset()
    gone, come = sorted(before - after), sorted(after - before)
    return ", ".join([*(f"-{name}" for name in gone), *(f"+{name}" for name in come)])


def _sizes(old: int, new: int) -> str:
    if old == new:
        return f"{human_size(old)}, unchanged"
    step = f"{'+' if new > old else '-'}{human_size(abs(new - old))}"
    return f"{human_size(old)} -> {human_size(new)} ({step})"


def _words(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _joined(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
