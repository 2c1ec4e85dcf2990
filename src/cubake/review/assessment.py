"""Puts a review together: its points with their decisions, the baseline and the scan."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cubake.audit.findings import Finding, one_per_cause
from cubake.review.grouping import AdvisoryGroup, PointGroup, group_findings, group_points
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.review.points import ReviewPoint, review_points
from cubake.review.vulnerabilities import Vulnerability, VulnerabilityScan
from cubake.sbom import Bill, Change, Comparison, SbomComponent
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

    @cached_property
    def groups(self) -> list[PointGroup]:
        return group_points(self.shown)

    @property
    def open_groups(self) -> list[PointGroup]:
        return [group for group in self.groups if group.state != "accepted"]

    @property
    def hidden_and_open(self) -> int:
        shown = {point.id for point in self.shown}
        hidden = (point for point in self.points if point.id not in shown)
        return sum(group.state != "accepted" for group in group_points(hidden))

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

    @cached_property
    def open_advisories(self) -> list[AdvisoryGroup]:
        return group_findings(self.open_vulnerabilities)

    @property
    def other_advisories(self) -> list[AdvisoryGroup]:
        """Those that VEX settles, or that are too mild for the policy to ask about."""
        is_open = set(self.open_vulnerabilities)
        return group_findings(item for item in self.vulnerabilities if item not in is_open)

    @property
    def scan_summary(self) -> str:
        if not self.known:
            return self._this_scan
        known = group_findings(self.known)
        return (
            f"{self._this_scan.removesuffix('.')}. From earlier scans and VEX: "
            f"{len(known)} known, {sum(group.decided for group in known)} settled"
        )

    @property
    def _this_scan(self) -> str:
        scan = self.scan
        if not scan:
            return "not run"
        if not scan.searched:
            return f"not run. {scan.problem}"
        found = group_findings(scan.found)
        undecided = len(group_findings(set(self.open_vulnerabilities) - set(self.known)))
        return (
            f"{len(found)} found, {sum(group.decided for group in found)} settled by VEX, "
            f"{undecided} to decide ({scan.source}; searched for "
            f"{len(scan.searched)} of {counted(len(self.components), 'component')})"
            + (f". The scan is incomplete: {scan.problem}" if scan.problem else "")
        )

    @property
    def obstacles(self) -> list[str]:
        """What keeps the review from passing, in a few words each."""
        states = [group.state for group in self.groups]
        counts = {
            "prohibited": states.count("prohibited"),
            "forbidden by the policy": states.count("forbidden"),
            "rejected": states.count("rejected"),
            "to decide": states.count("needs-decision") + len(self.open_advisories),
        }
        scan = ["no complete scan"] if self.scan and self.scan.problem else []
        counted_ones = [f"{count} {words}" for words, count in counts.items() if count]
        return [*counted_ones, *self.doubts, *scan]

    @property
    def questions(self) -> list[str]:
        """What only a sign-off waits for, in a few words. Empty if there is nothing."""
        count = sum(group.state == "question" for group in self.groups)
        return [counted(count, "open question")] if count else []

    @property
    def headline(self) -> str:
        if self.obstacles:
            return f"Not passed: {listed([*self.obstacles, *self.questions])}"
        passed = "Passed as far as an SBOM shows" if self.parts[0][0].is_stated else "Passed"
        return ", with ".join([passed, *self.questions])


def _key(part: SbomComponent | str) -> str:
    """A component is another object in the bill of what ships than in that of the whole."""
    return part if isinstance(part, str) else part.ref


def _as_decided(finding: Finding, point: ReviewPoint) -> Finding:
    severity = "note" if point.state == "accepted" else finding.severity
    return replace(finding, severity=severity, waiver=point.decision_text or finding.waiver)


def compare_with_baseline(name: str, comparison: Comparison, bill: Bill) -> Baseline:
    """The newer side of `comparison` is the bill's own SBOM."""
    key_of = comparison.key_of
    # A layer that only groups packages changes with each of them, and so does the version of code
    # that has none but its host's. Neither is news.
    groups = {key_of(part) for part in bill.components if part.only_groups}
    borrowed = {key_of(part) for part in bill.components if part.version_of_host}
    found = comparison.changes()
    news = [
        change
        for change in found
        if not (change.key in groups and change.old)
        and not (change.key in borrowed and change.aspects == ["versions"])
    ]
    changed = {change.key for change in found} - groups | {change.key for change in news}
    same = {key_of(part) for part in comparison.new.components} - changed
    unchanged: list[SbomComponent | str] = [
        *(component for component in bill.components if key_of(component) in same),
        *(file.path for file in bill.unattributed if key_of(file) not in changed),
    ]
    return Baseline(name, tuple(news), frozenset(unchanged))
