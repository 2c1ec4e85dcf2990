"""Finds what is new or changed in a target since an earlier release or SBOM."""

from dataclasses import dataclass

from cubake.sbom.bill import Bill, SbomComponent
from cubake.sbom.diff import Change, SbomSummary, changes


@dataclass(frozen=True)
class Baseline:
    name: str
    changes: tuple[Change, ...]
    unchanged: frozenset[SbomComponent | str]
    """The components that are the same in both, and the paths of such unattributed binaries."""


def compare(name: str, old: SbomSummary, new: SbomSummary, bill: Bill) -> Baseline:
    """`new` is the summary of the bill's own SBOM."""
    # A layer that only groups packages changes with each of them, and so does the version of code
    # that has none but its host's. Neither is news.
    groups = {_compared_name(part) for part in bill.components if part.only_groups}
    borrowed = {_compared_name(part) for part in bill.components if part.version_of_host}
    found = changes(old, new)
    news = [
        change
        for change in found
        if not (change.name in groups and change.old)
        and not (change.name in borrowed and change.aspects == ["versions"])
    ]
    same = new.components.keys() - {change.name for change in found} | (
        groups - {change.name for change in news}
    )
    unchanged: list[SbomComponent | str] = [
        *(component for component in bill.components if _compared_name(component) in same),
        *(file.path for file in bill.unattributed if f"{file.path} (file)" in same),
    ]
    return Baseline(name, tuple(news), frozenset(unchanged))


def _compared_name(component: SbomComponent) -> str:
    """The name that `diff` gives the component."""
    if component.kind in ("vendored", "bare") and component.host:
        return f"{component.name} (in {component.host.name})"
    ecosystem = component.purl.removeprefix("pkg:").partition("/")[0]
    return f"{component.name} ({'layer' if component.kind == 'layer' else ecosystem})"
