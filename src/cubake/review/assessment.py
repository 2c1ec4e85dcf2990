"""Puts a review together: its points with their decisions, the baseline and the scan."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cubake.audit.findings import Finding, one_per_cause
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.review.points import ReviewPoint, review_points
from cubake.review.vulnerabilities import Vulnerability, VulnerabilityScan
from cubake.sbom import Bill, Change, SbomComponent, SbomSummary, changes
from cubake.spec.policies.company_policy import CompanyPolicy
from cubake.spec.policies.sign_off import Decision
from cubake.text import counted, listed

_ORDER = ("prohibited", "forbidden", "rejected", "needs-decision", "question", "accepted")


@dataclass(frozen=True)
class Baseline:
    name: str
    changes: tuple[Change, ...]
    unchanged: frozenset[SbomComponent | str]
    """The components that are the same in both, and the paths of such unattributed binaries."""


@dataclass(frozen=True)
class Assessment:
    parts: tuple[tuple[Bill, LicenseVerdict], ...]
    """All that the board will run, each with the rules' verdict on what is passed on of it.

    The target comes first. A release's extra files are a part of their own.
    """
    policy: CompanyPolicy | None = None
    decision_on: Callable[[ReviewPoint], Decision | None] | None = None
    baseline: Baseline | None = None
    scan: VulnerabilityScan | None = None
    """None if no scan was asked for."""
    notes: Sequence[str] = ()
    """A line for each file that the review applied: the policy, the sign-off, VEX."""
    known: Sequence[Vulnerability] = ()
    """What earlier scans and the project's VEX add to `scan`."""
    doubts: Sequence[str] = ()
    """Why the evidence itself falls short, in a few words each."""

    @cached_property
    def components(self) -> list[SbomComponent]:
        return [component for bill, _ in self.parts for component in bill.components]

    @property
    def remarks(self) -> list[str]:
        """The `notes`, and a line for each `run` step that had the network."""
        manifests = filter(None, (component.manifest for component in self.components))
        unlocked = (
            f"{manifest.recipe} is not reproducible: `{shlex.join(manifest.ran.command)}` ran with "
            "the network, and no lock holds what it downloaded."
            for manifest in manifests
            if manifest.ran and manifest.ran.network
        )
        return [*self.notes, *unlocked]

    @cached_property
    def all_points(self) -> list[ReviewPoint]:
        """Those of the allowed components too."""
        return [
            replace(point, decision=self.decision_on(point)) if self.decision_on else point
            for bill, verdict in self.parts
            for point in review_points(bill, verdict, self.policy)
        ]

    @cached_property
    def points(self) -> list[ReviewPoint]:
        """Those that are decided or to decide, whatever the baseline. The gravest come first."""
        points = (point for point in self.all_points if point.state != "allowed")
        return sorted(points, key=lambda point: _ORDER.index(point.state))

    def is_new(self, part: SbomComponent | str) -> bool:
        return _key(part) not in self._unchanged

    @cached_property
    def _unchanged(self) -> set[str]:
        return set(map(_key, self.baseline.unchanged)) if self.baseline else set()

    @cached_property
    def shown(self) -> list[ReviewPoint]:
        """A baseline hides the points of unchanged components, unless they stop a publish."""
        return [
            point
            for point in self.points
            if point.stops_publishing or self.is_new(point.component or point.title)
        ]

    @property
    def hidden_and_open(self) -> int:
        shown = {point.id for point in self.shown}
        return sum(point.state != "accepted" and point.id not in shown for point in self.points)

    @cached_property
    def verdict(self) -> LicenseVerdict:
        """The rules' verdict on all parts, in which an accepted finding counts as waived."""
        findings = [
            _as_decided(finding, point) for point in self.shown for finding in point.findings
        ]
        notes = [finding for _, verdict in self.parts for finding in verdict.waived]
        verdicts = [verdict for _, verdict in self.parts]
        return replace(
            verdicts[0],
            findings=(*one_per_cause(findings), *notes),
            obligations=tuple(
                dict.fromkeys(duty for each in verdicts for duty in each.obligations)
            ),
            nvidia_files=tuple(
                file
                for each in verdicts
                for file in each.nvidia_files
                if self.is_new(file.component)
            ),
        )

    @property
    def vulnerabilities(self) -> list[Vulnerability]:
        return [*(self.scan.found if self.scan else ()), *self.known]

    @cached_property
    def open_vulnerabilities(self) -> list[Vulnerability]:
        """A baseline hides none: an advisory may be newer than an unchanged package."""
        lowest = (self.policy or CompanyPolicy()).vulnerabilities.needs_decision_from
        return [item for item in self.vulnerabilities if item.needs_decision(lowest)]

    @property
    def scan_summary(self) -> str:
        if not self.known:
            return self._this_scan
        settled = sum(item.decided for item in self.known)
        return (
            f"{self._this_scan.removesuffix('.')}. From earlier scans and VEX: "
            f"{len(self.known)} known, {settled} settled"
        )

    @property
    def _this_scan(self) -> str:
        scan = self.scan
        if not scan:
            return "not run"
        if not scan.searched:
            return f"not run. {scan.problem}"
        decided = sum(item.decided for item in scan.found)
        undecided = len(set(self.open_vulnerabilities) - set(self.known))
        return (
            f"{len(scan.found)} found, {decided} settled by VEX, "
            f"{undecided} to decide ({scan.source}; searched for "
            f"{len(scan.searched)} of {counted(len(self.components), 'component')})"
            + (f". The scan is incomplete: {scan.problem}" if scan.problem else "")
        )

    @property
    def obstacles(self) -> list[str]:
        """What keeps the review from passing, in a few words each."""
        states = [point.state for point in self.shown]
        counts = {
            "prohibited": len(self.verdict.prohibitions),
            "forbidden by the policy": states.count("forbidden"),
            "rejected": states.count("rejected"),
            "to decide": states.count("needs-decision") + len(self.open_vulnerabilities),
        }
        scan = ["no complete scan"] if self.scan and self.scan.problem else []
        counted_ones = [f"{count} {words}" for words, count in counts.items() if count]
        return [*counted_ones, *self.doubts, *scan]

    @property
    def headline(self) -> str:
        if self.obstacles:
            return f"Not passed: {listed(self.obstacles)}"
        questions = sum(point.state == "question" for point in self.shown)
        return "Passed" + (f", with {counted(questions, 'point')} to sign off" if questions else "")


def _key(part: SbomComponent | str) -> str:
    """A component is another object in the bill of what ships than in that of the whole."""
    return part if isinstance(part, str) else part.ref


def _as_decided(finding: Finding, point: ReviewPoint) -> Finding:
    severity = "note" if point.state == "accepted" else finding.severity
    return replace(finding, severity=severity, waiver=point.decision_text or finding.waiver)


def compare_with_baseline(name: str, old: SbomSummary, new: SbomSummary, bill: Bill) -> Baseline:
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
