"""Reads and writes sign-offs, and finds in an image's earlier ones the decision that holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

import yaml

from cubake.errors import InputError, suggest
from cubake.review import ReviewPoint, group_points
from cubake.spec.policies.company_policy import CompanyPolicy
from cubake.spec.policies.sign_off import Decision, SignedTarget, SignOff
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import MAX_BYTES, YamlList, read_table
from cubake.store import sha256_of_json
from cubake.terminal import warn
from cubake.text import counted, listed, matches_wildcard, printable

_HEADER = (
    "# Written by `cubake sign-off`, which keeps no comments. To decide a point here, set\n"
    "# `decision` to accept or reject, and fill in `by` and `reason`.\n"
)
_MOST_POINTS = 4000
"""More would be over the limit on values in a YAML file."""


def policy_hash(policy: CompanyPolicy | None) -> str | None:
    """Covers what the policy says, and not its comments or line ends."""
    if policy is None:
        return None
    return sha256_of_json(policy.model_dump(exclude_defaults=True, exclude={"format"}))


def read_sign_off(path: Path) -> SignOff:
    if not path.is_file():
        fix = "Check the path. `cubake sign-off TARGET` writes one."
        raise InputError("There is no such sign-off.", where=str(path), fix=fix)
    table = read_table(path)
    sign_off, seen = parse(SignOff, table), set()
    for number, point in enumerate(sign_off.points):
        if point.id in seen and isinstance(points := table["points"], YamlList):
            raise InputError(
                f"The point on {printable(point.component)} is there twice.",
                where=points[number].where,
                fix="Keep one of the two.",
            )
        seen.add(point.id)
    return sign_off


def sign_off_text(sign_off: SignOff) -> str:
    data = sign_off.model_dump(exclude_none=True, mode="json")
    data["format"] = 1
    for entry in (data, data["target"], *data["points"]):
        for key in [key for key in entry if not entry[key] and key not in ("by", "reason")]:
            del entry[key]
    text = _HEADER + yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
    if len(text.encode()) > MAX_BYTES or len(sign_off.points) > _MOST_POINTS:
        raise InputError(
            f"{len(sign_off.points)} points are too many for one sign-off.",
            fix="Settle most of them in a policy, where one entry can allow many.",
        )
    return text


def open_entry(point: ReviewPoint) -> Decision:
    return Decision(
        component=printable(point.title),
        license=printable(point.license),
        about=printable(_about(point)),
        id=point.id,
    )


def _about(point: ReviewPoint) -> str:
    if not point.rule:
        return point.why
    names = listed(dict.fromkeys(finding.path.rpartition("/")[2] for finding in point.findings), 5)
    return f"[{point.rule}] {point.grade.capitalize()}: {point.why} Files: {names}."


def decide(
    entries: dict[str, Decision],
    points: Sequence[ReviewPoint],
    pattern: str,
    decision: Literal["accept", "reject"],
    by: str,
    reason: str,
) -> None:
    """Record the decision on the points that `pattern` names: a component's, or those of a group.

    A wildcard takes only open points, and accepts no prohibition: those are named one by one.
    A component that nothing else speaks against can be rejected, also only by name.
    """
    if "*" in pattern or decision == "accept":
        points = [point for point in points if point.id in entries]
    named = [point for point in points if matches_wildcard(pattern, point.names)]
    named = named or _points_of_group(pattern, [point for point in points if point.id in entries])
    if not named:
        names = {printable(point.names[0]) for point in points}
        raise InputError(f"No point is about {pattern!a}.", fix=suggest(pattern, names))
    if "*" in pattern:
        named = [point for point in named if entries[point.id].decision == "open"]
        if decision == "reject" and not named:
            raise InputError(
                f"Each point on {pattern!a} is decided already. A wildcard changes nothing.",
                fix="Name the components one by one.",
            )
        kept = ("prohibited", "forbidden") if decision == "accept" else ()
        if count := sum(point.grade in kept for point in named):
            warn(f"{pattern!a} leaves out {counted(count, 'prohibited or forbidden point')}.")
        named = [point for point in named if point.grade not in kept]
    for point in named:
        if point.grade == "forbidden" and decision == "accept":
            raise InputError(
                printable(f"{point.title} cannot be accepted. {point.why}"),
                fix="Take it out of the image, or allow the component in the policy.",
            )
        entry = entries.get(point.id) or open_entry(point)
        before = entry.before if entry.decision == decision else entry.as_history
        decided = {"decision": decision, "by": by, "reason": reason, "date": date.today()}
        entries[point.id] = entry.model_copy(update=decided | {"before": before})


def _points_of_group(word: str, points: Sequence[ReviewPoint]) -> list[ReviewPoint]:
    """`word` is a group's identifier, or the licence that it is about."""
    groups = [
        group
        for group in group_points(points)
        if word.lower() in map(str.lower, (group.id, *(() if group.rule else [group.title])))
    ]
    if len(identifiers := dict.fromkeys(group.id for group in groups)) > 1:
        raise InputError(
            f"{word!a} stands for {len(identifiers)} texts or questions.",
            fix=f"Name each by itself: {listed(identifiers)}.",
        )
    return [point for group in groups for point in group.points]


@dataclass(frozen=True)
class SignOffFile:
    path: Path
    content: SignOff

    def entry_on(self, point: ReviewPoint) -> Decision | None:
        """An acceptance is about the bytes, and a rejection about any build of that version."""
        rejections = (entry for entry in self.related(point) if entry.decision == "reject")
        same_version = (entry for entry in rejections if entry.component in _titles(point))
        return self.same_bytes(point) or next(same_version, None)

    def same_bytes(self, point: ReviewPoint) -> Decision | None:
        return self._by_id.get(point.id) or next(
            filter(point.is_decided_by, self.related(point)), None
        )

    def acceptance_of(self, point: ReviewPoint) -> Decision | None:
        """The sign-off must be the target's own."""
        entry = self.same_bytes(point) or self._on_copies(point)
        return entry if entry and entry.decision == "accept" else None

    def _on_copies(self, point: ReviewPoint) -> Decision | None:
        """cubake 0.1 listed each copy of NVIDIA's loose libraries by itself, with no licence."""
        related = self.related(point) if point.component and point.component.kind == "bare" else []
        is_accepted = all(entry.decision == "accept" and not entry.license for entry in related)
        about = _about(point).partition(":")[0]
        alike = (entry for entry in related if entry.about.startswith(about))
        return next(alike, None) if is_accepted else None

    def related(self, point: ReviewPoint) -> list[Decision]:
        """The entries on any version of the point's component."""
        rule = f"[{point.rule}" if point.rule else ""
        subjects = dict.fromkeys(_subject(title, rule) for title in _titles(point))
        return [entry for subject in subjects for entry in self._by_subject.get(subject, [])]

    @cached_property
    def _by_id(self) -> dict[str, Decision]:
        return {entry.id: entry for entry in self.content.points}

    @cached_property
    def _by_subject(self) -> dict[tuple[str, ...], list[Decision]]:
        entries: dict[tuple[str, ...], list[Decision]] = {}
        for entry in self.content.points:
            rule = entry.about.partition("]")[0] if entry.about.startswith("[") else ""
            entries.setdefault(_subject(entry.component, rule), []).append(entry)
        return entries


def _titles(point: ReviewPoint) -> list[str]:
    """A part that is now recognised by its bytes may have been listed under a record's name."""
    part = point.component
    if not (part and part.host and part.evidence):
        return [printable(point.title)]
    others = (f"{name} (in {part.host.name})" for name in (part.name, *part.aliases))
    return [printable(title) for title in (point.title, *others)]


def _subject(title: str, rule: str) -> tuple[str, ...]:
    """What stays the same when a component gets a new version: its name, host and rule."""
    return title.partition(" ")[0], title.partition(" (in ")[2], rule


def earlier_folder(file: Path) -> Path:
    """Where a sign-off goes when another takes its place. The files in it are numbered."""
    return file.with_name(f"{file.stem}.earlier")


def number_of(earlier: Path) -> int:
    number = earlier.name.partition("-")[0]
    return int(number) if number.isdecimal() else 0


@dataclass(frozen=True)
class SignOffHistory:
    target: SignedTarget
    files: Sequence[SignOffFile]
    """The newest comes first."""

    @classmethod
    def read(cls, file: Path, target: SignedTarget) -> "SignOffHistory":
        earlier = earlier_folder(file).glob("[!.]*.yaml")
        paths = sorted(earlier, key=lambda path: (number_of(path), path.name), reverse=True)
        if file.exists():
            paths.insert(0, file)
        return cls(target, [SignOffFile(path, read_sign_off(path)) for path in paths])

    @cached_property
    def own(self) -> SignOffFile | None:
        """The newest that was made for this very target."""
        digests = self.target.digests
        return next((file for file in self.files if file.content.target.digests == digests), None)

    @property
    def has_rejections(self) -> bool:
        entries = (entry for file in self.files for entry in file.content.points)
        return any(entry.decision == "reject" for entry in entries)

    def entry_for(self, point: ReviewPoint) -> Decision:
        """The point's entry in a new sign-off, with the decision that still holds for it."""
        now = open_entry(point)
        holding = next(filter(None, (file.entry_on(point) for file in self.files)), None)
        own = (self.own.entry_on(point) or self.own.acceptance_of(point)) if self.own else None
        holding = holding or own
        # A later release's sign-off may reject what this one's accepts, and changes nothing else.
        if holding and holding.decision != "reject" and own and own.decision != "open":
            holding = own
        latest = next(filter(None, (file.related(point) for file in self.files)), [])
        if not holding or (holding.decision == "open" and holding not in latest):
            # A new version does not undo a rejection, but a new licence may be the remedy.
            rejections = (entry for entry in latest if entry.decision == "reject")
            holding = next(
                (entry for entry in rejections if point.has_license(entry.license)), holding
            )
        if not holding:
            return now.model_copy(update={"before": latest[0].as_history if latest else ""})
        decided = holding.model_dump(include={"before", "decision", "by", "reason", "date"})
        return now.model_copy(update=decided)
