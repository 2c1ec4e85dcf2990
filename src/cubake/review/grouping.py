"""Joins the points that one text raises, and the findings of one advisory, into one decision."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from cubake.review.points import ReviewPoint
from cubake.review.vulnerabilities import RATINGS, Rating, Vulnerability
from cubake.sbom import SbomComponent, is_spdx, same_text_as, text_hash
from cubake.store import fingerprint


@dataclass(frozen=True)
class PointGroup:
    """Points in one state that a person settles by reading one text, or asking one supplier."""

    id: str
    """What `sign-off --accept` takes. It is the same in every target that raises the question."""
    points: tuple[ReviewPoint, ...]

    @property
    def state(self) -> str:
        return self.points[0].state

    @property
    def rule(self) -> str:
        return ", ".join(_once(point.rule for point in self.points))

    @property
    def licenses(self) -> list[str]:
        return _once(name for point in self.points for name in point.licenses)

    @property
    def title(self) -> str:
        return self.rule or "; ".join(self.licenses) or self.points[0].license or "no licence"

    @property
    def members(self) -> list[str]:
        return _once(point.title for point in self.points)

    @property
    def components(self) -> list[SbomComponent]:
        return [point.component for point in self.points if point.component]

    @property
    def why(self) -> str:
        """Each reason once, without the name of the component that it was given for."""
        if not self.rule:
            return " ".join(_once(point.why for point in self.points))
        return " ".join(_once(message for point in self.points for message in _messages(point)))

    @property
    def paths(self) -> list[str]:
        findings = (finding for point in self.points if point.rule for finding in point.findings)
        return _once(finding.path for finding in findings if finding.path != ".")

    @property
    def fixes(self) -> list[str]:
        return _once(finding.fix for point in self.points for finding in point.findings)

    @property
    def decision_texts(self) -> list[str]:
        return _once(point.decision_text for point in self.points)


@dataclass(frozen=True)
class AdvisoryGroup:
    findings: tuple[Vulnerability, ...]

    @property
    def id(self) -> str:
        return min(self.names, key=lambda name: not name.startswith("CVE-"))

    @property
    def names(self) -> list[str]:
        return _once(name for item in self.findings for name in (item.id, *item.aliases))

    @property
    def severity(self) -> Rating:
        return min((item.severity for item in self.findings), key=RATINGS.index)

    @property
    def decided(self) -> bool:
        return all(item.decided for item in self.findings)

    @property
    def members(self) -> list[str]:
        return _once(item.component.title for item in self.findings)

    @property
    def fixed_in(self) -> str:
        return ", ".join(_once(item.fixed_in for item in self.findings))

    @property
    def summary(self) -> str:
        return next(iter(_once(item.summary for item in self.findings)), "")

    @property
    def statements(self) -> list[str]:
        return _once(item.statement for item in self.findings)


def group_points(points: Iterable[ReviewPoint]) -> list[PointGroup]:
    groups: dict[tuple[str, str], list[ReviewPoint]] = {}
    for point in points:
        groups.setdefault((group_id(point), point.state), []).append(point)
    return [PointGroup(name, tuple(members)) for (name, _), members in groups.items()]


def group_id(point: ReviewPoint) -> str:
    # With the grade in it, accepting a question never accepts a prohibition. The letter keeps
    # a spreadsheet program from taking it for a number.
    return "D-" + fingerprint(point.grade, _subject(point))[:8]


def _subject(point: ReviewPoint) -> list[str]:
    component = point.component
    if not component:
        return [point.why, posixpath.dirname(point.title)]
    supplier = component.host.name if component.host else ""
    has_text = component.terms or component.texts
    is_carried = supplier and component.proprietary_nvidia and not has_text
    if is_carried and point.grade == "question":
        # Which terms apply, and whether the files are NVIDIA's own, only their carrier can say.
        return ["NVIDIA's files in", supplier]
    if point.rule and component.terms:
        questions = _messages(point) if point.grade == "question" else []
        return [point.rule, component.terms.title, *questions]
    if point.rule:
        return [point.rule, supplier, *sorted(text.sha256 for text in component.texts)]
    if point.licenses:
        return sorted({_text_of(name, component) for name in point.licenses})
    # With licences that are not in question, it is the policy that names the component.
    return [point.why, "" if component.licenses else supplier or component.name]


def _messages(point: ReviewPoint) -> list[str]:
    messages = []
    for finding in point.findings:
        rest = finding.message.removeprefix(f"{finding.package}: ")
        messages.append(rest if rest == finding.message else rest[:1].upper() + rest[1:])
    return _once(messages)


def _text_of(name: str, component: SbomComponent) -> str:
    """Outside SPDX's list, one name may stand for several texts. `See PATH` is no name."""
    if component.terms and name == component.terms.title:
        return name
    text = component.license_texts.get(name)
    if not text or is_spdx(name):
        return same_text_as(name)
    return text_hash(text) + ("" if name.startswith("See ") else name)


def group_findings(findings: Iterable[Vulnerability]) -> list[AdvisoryGroup]:
    """Findings are of one advisory if one is known by the other's name. The gravest come first."""
    groups: dict[tuple[str, bool], list[Vulnerability]] = {}
    first_names: dict[str, str] = {}
    for item in findings:
        names = [name.upper() for name in (item.id, *item.aliases)]
        first = next((first_names[name] for name in names if name in first_names), names[0])
        first_names |= dict.fromkeys(names, first)
        groups.setdefault((first, item.decided), []).append(item)
    advisories = (AdvisoryGroup(tuple(members)) for members in groups.values())
    return sorted(advisories, key=lambda group: (group.decided, RATINGS.index(group.severity)))


def _once(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, words)))
