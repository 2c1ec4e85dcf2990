"""Lists the points of a review that a person must decide, each with a hash of what it is about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cubake.audit.findings import Finding
from cubake.review.licenses.rulings import (
    Grade,
    judge_component,
    judge_unattributed,
)
from cubake.review.licenses.verdict import LicenseVerdict
from cubake.sbom import Bill, ComponentFile, SbomComponent
from cubake.spec.policies.company_policy import CompanyPolicy
from cubake.spec.policies.sign_off import Decision
from cubake.store import fingerprint
from cubake.text import printable

_ABOUT_THE_LICENSE = ("license-undeclared", "license-unattributed")


@dataclass(frozen=True)
class ReviewPoint:
    id: str
    grade: Grade | Literal["prohibited"]
    title: str
    """The component with its version, or the path of a binary that belongs to none."""
    license: str
    why: str
    rule: str = ""
    """The rule whose findings this is about. Empty if it is about the component's licence."""
    findings: tuple[Finding, ...] = ()
    component: SbomComponent | None = None
    decision: Decision | None = None
    licenses: tuple[str, ...] = ()
    """Those of the component's licences that raise the point."""

    @property
    def names(self) -> list[str]:
        return self.component.names if self.component else [self.title]

    def is_decided_by(self, entry: Decision) -> bool:
        """Whether the entry is about these very files and texts, however it names them.

        A conclusion, or a newer cubake, may name a component or its licence differently.
        """
        component = self.component
        if entry.id == self.id or not component:
            return entry.id == self.id
        # Code inside a package has no files of its own, which would show a change of its licence.
        if not (component.files or self.has_license(entry.license)):
            return False
        licenses = tuple(filter(None, entry.license.split("; ")))
        name, _, host = entry.component.partition(" (in ")
        then = replace(component, licenses=licenses)
        if host and component.host and name in (component.name, *component.aliases):
            version = f"{component.host.name}-{component.host.version}"
            then = replace(then, name=name, version=version, version_of_host=True)
        return entry.id == _point_id(then, self.findings if self.rule else ())

    def has_license(self, written: str) -> bool:
        """Whether a sign-off's `license` is this one, however it is named now."""
        component, names = self.component, set(written.split("; "))
        if written == printable(self.license) or not component:
            return written == printable(self.license)
        as_written = {component.written_as.get(name, name) for name in component.licenses}
        # Sign-offs of cubake 0.1 list all the licences of a Debian package's source.
        return names == as_written or (component.kind == "debian" and names >= as_written)

    @property
    def state(self) -> str:
        """`accepted`, `rejected`, or else the grade. What a policy forbids cannot be accepted."""
        if self.grade == "forbidden" or not self.decision or self.decision.decision == "open":
            return self.grade
        return f"{self.decision.decision}ed"

    @property
    def stops_publishing(self) -> bool:
        return self.state in ("prohibited", "forbidden", "rejected")

    @property
    def decision_text(self) -> str:
        if not self.decision or self.state == self.grade:
            return ""
        when = f" on {self.decision.date}" if self.decision.date else ""
        return f"{self.state.capitalize()} by {self.decision.by}{when}: {self.decision.reason}"


def review_points(
    bill: Bill, verdict: LicenseVerdict, policy: CompanyPolicy | None
) -> list[ReviewPoint]:
    """`bill` has all that the board will run, and the verdict is on the part that is passed on.

    Each component has a point, also an allowed one, since a reviewer may reject it.
    """
    by_license = {
        point.component.ref if point.component else point.title: point
        for point in _license_points(bill, policy)
    }
    allowed = [
        by_license.pop(key) for key in list(by_license) if by_license[key].grade == "allowed"
    ]
    by_rule: dict[tuple[SbomComponent, str, str], list[Finding]] = defaultdict(list)
    owners, by_ref = _Owners(verdict.bill), {part.ref: part for part in bill.components}
    for finding in (finding for finding in verdict.unmerged if finding.severity != "note"):
        owner = owners.of(finding)
        owner = by_ref.get(owner.ref, owner) if owner else None
        key = owner.ref if owner else finding.path
        # One decision on a licence that is not known also answers the question of which it is.
        if key in by_license and finding.rule in _ABOUT_THE_LICENSE and not _is_known(owner):
            by_license[key] = replace(
                by_license[key], findings=(*by_license[key].findings, finding)
            )
        elif owner:
            by_rule[owner, finding.rule, finding.severity].append(finding)
    rule_points = [_rule_point(owner, findings) for (owner, *_), findings in by_rule.items()]
    return [*rule_points, *by_license.values(), *allowed]


def _is_known(component: SbomComponent | None) -> bool:
    return bool(component and component.licenses)


def _license_points(bill: Bill, policy: CompanyPolicy | None) -> Iterator[ReviewPoint]:
    for component in bill.components:
        judged = judge_component(component, policy)
        point = _point(component, _point_id(component, ()), judged.grade, judged.why)
        yield replace(point, licenses=judged.licenses)
    for file in bill.unattributed:
        judged = judge_unattributed(file.path, policy)
        grade = judged.grade if policy or not bill.inherits(file) else "allowed"
        yield ReviewPoint(_file_identity(file), grade, file.path, "", judged.why)


def _rule_point(component: SbomComponent, findings: list[Finding]) -> ReviewPoint:
    first = findings[0]
    point = _point(
        component,
        _point_id(component, findings),
        "prohibited" if first.severity == "error" else "question",
        " ".join(dict.fromkeys(finding.message for finding in findings)),
    )
    return replace(point, rule=first.rule, findings=tuple(findings))


def _point(
    component: SbomComponent, point_id: str, grade: Grade | Literal["prohibited"], why: str
) -> ReviewPoint:
    licenses = "; ".join(component.licenses)
    why = why or "Its licence is allowed."
    return ReviewPoint(point_id, grade, component.title, licenses, why, component=component)


def _point_id(component: SbomComponent, findings: Sequence[Finding]) -> str:
    if not findings:
        return fingerprint(_identity(component))
    paths = sorted(finding.path for finding in findings)
    return fingerprint(_identity(component), findings[0].rule, findings[0].severity, paths)


def _identity(component: SbomComponent) -> list[object]:
    """What must be unchanged for a decision to carry over."""
    return [
        [component.kind, component.title, component.version, component.inherited],
        sorted(component.licenses),
        sorted(text.sha256 for text in component.texts),
        # A layer's hash also covers the packages in it, which are decided on their own.
        component.sha256 if component.kind != "layer" else "",
        sorted(file.entry.sha256 for file in component.files),
    ]


def _file_identity(file: ComponentFile) -> str:
    return fingerprint(file.path, file.entry.sha256)


class _Owners:
    """Finds the component that a finding is about. One file may hold the code of several."""

    def __init__(self, bill: Bill) -> None:
        self._by_path: dict[tuple[str, str], SbomComponent] = {}
        for component in bill.components:
            for path in (".", *component.inside, *(file.path for file in component.files)):
                self._by_path.setdefault((component.label, path), component)

    def of(self, finding: Finding) -> SbomComponent | None:
        return self._by_path[finding.package, finding.path] if finding.package else None
