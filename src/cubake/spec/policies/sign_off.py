"""Defines a sign-off: who decided what about a target, and why."""

import datetime
from typing import Literal, Self

from pydantic import model_validator

from cubake.spec.reading.model import Model, Prose, Sha256


class SignedTarget(Model):
    name: str
    version: str = ""
    digests: dict[str, Sha256]
    """The sign-off holds only for a target that has exactly these."""


class Decision(Model):
    """One point of a review, and what was decided. `decision`, `by` and `reason` are to fill in."""

    component: str
    license: str = ""
    about: str
    """Why a person has to decide."""
    id: Sha256
    """A hash of the component, its content, its licence and the rule. An acceptance carries over
    to another release only while that is the same.
    """
    before: str = ""
    """What was decided earlier, or on another version of the component."""
    decision: Literal["open", "accept", "reject"] = "open"
    by: str = ""
    reason: str = ""
    date: datetime.date | None = None

    @model_validator(mode="after")
    def _is_explained(self) -> Self:
        if self.decision != "open" and not (self.by.strip() and self.reason.strip()):
            raise ValueError("a decision needs both `by` and `reason`")
        return self

    @property
    def as_history(self) -> str:
        if self.decision == "open":
            return self.before
        under = f" under {self.license}" if self.license else ""
        return f"{self.by} {self.decision}ed {self.component}{under}: {self.reason}"


class Approval(Model):
    by: Prose
    date: datetime.date


class SignOff(Model):
    format: Literal["1", 1]
    target: SignedTarget
    policy: Sha256 | None = None
    """A hash of the company's policy. Absent if there was none."""
    policy_file: str = ""
    """The file that --policy named, relative to the project."""
    vulnerabilities: str = "not run"
    """The scanner, its database's date and what it found."""
    below_policy: tuple[str, ...] = ()
    """The known vulnerabilities for which the policy asked no statement."""
    vex: tuple[Sha256, ...] = ()
    """The hashes of the VEX files that were read."""
    vex_files: tuple[str, ...] = ()
    """The files that --vex named, relative to the project."""
    statements: Sha256 | None = None
    """A hash of those files, and of what the project's own VEX says of this target."""
    approved: Approval | None = None
    """Written by `cubake sign-off` once no point is open or rejected."""
    points: tuple[Decision, ...] = ()
