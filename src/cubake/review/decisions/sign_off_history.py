"""Keeps every sign-off of an image, and finds in them the decision that holds for a point."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cubake.review.decisions.points import ReviewPoint
from cubake.review.decisions.sign_off_file import open_entry, read_sign_off
from cubake.spec.policies.sign_off import Decision, SignedTarget, SignOff


@dataclass(frozen=True)
class SignOffFile:
    path: Path
    content: SignOff

    def entry_on(self, point: Decision) -> Decision | None:
        """An acceptance is about the bytes, and a rejection about any build of that version."""
        rejections = (entry for entry in self.related(point) if entry.decision == "reject")
        same_version = (entry for entry in rejections if entry.component == point.component)
        return self._by_id.get(point.id) or next(same_version, None)

    def related(self, point: Decision) -> list[Decision]:
        """The entries on any version of the point's component."""
        return self._by_subject.get(_subject(point), [])

    @cached_property
    def _by_id(self) -> dict[str, Decision]:
        return {entry.id: entry for entry in self.content.points}

    @cached_property
    def _by_subject(self) -> dict[tuple[str, ...], list[Decision]]:
        entries: dict[tuple[str, ...], list[Decision]] = {}
        for entry in self.content.points:
            entries.setdefault(_subject(entry), []).append(entry)
        return entries


def _subject(entry: Decision) -> tuple[str, ...]:
    """What stays the same when a component gets a new version: its name, host and rule."""
    rule = entry.about.partition("]")[0] if entry.about.startswith("[") else ""
    return entry.component.partition(" ")[0], entry.component.partition(" (in ")[2], rule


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
        holding = next(filter(None, (file.entry_on(now) for file in self.files)), None)
        own = self.own.entry_on(now) if self.own else None
        # A later release's sign-off may reject what this one's accepts, and changes nothing else.
        if holding and holding.decision != "reject" and own and own.decision != "open":
            holding = own
        latest = next(filter(None, (file.related(now) for file in self.files)), [])
        if not holding or (holding.decision == "open" and holding not in latest):
            # A new version does not undo a rejection, but a new licence may be the remedy.
            rejections = (entry for entry in latest if entry.decision == "reject")
            holding = next((entry for entry in rejections if entry.license == now.license), holding)
        if not holding:
            return now.model_copy(update={"before": latest[0].as_history if latest else ""})
        decided = holding.model_dump(include={"before", "decision", "by", "reason", "date"})
        return now.model_copy(update=decided)
