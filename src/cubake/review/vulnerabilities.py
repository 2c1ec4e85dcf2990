"""Defines a known vulnerability, and the outcome of a scan for them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from cubake.sbom import SbomComponent

Rating = Literal["critical", "high", "unknown", "medium", "low"]
RATINGS: tuple[Rating, ...] = ("critical", "high", "unknown", "medium", "low")
_OTHER_WORDS: dict[str, Rating] = {"moderate": "medium", "negligible": "low", "unimportant": "low"}


def rating_of(word: str) -> Rating:
    word = word.lower()
    return next((rating for rating in RATINGS if rating == word), _OTHER_WORDS.get(word, "unknown"))


@dataclass(frozen=True)
class Vulnerability:
    id: str
    component: SbomComponent
    severity: Rating
    summary: str = ""
    fixed_in: str = ""
    aliases: tuple[str, ...] = ()
    statement: str = ""
    """What a VEX statement says of it."""
    decided: bool = False
    """True if that statement settles it."""

    def needs_decision(self, lowest: str) -> bool:
        """`lowest` is the policy's `needs_decision_from`."""
        if self.decided or lowest == "never":
            return False
        milder = RATINGS[RATINGS.index(rating_of(lowest)) + 1 :]
        return self.severity == "unknown" or self.severity not in milder


@dataclass(frozen=True)
class VulnerabilityScan:
    scanner: str = ""
    database_date: date | None = None
    found: tuple[Vulnerability, ...] = ()
    searched: frozenset[SbomComponent] = frozenset()
    """The components that the database was searched for. Of the others nothing is known."""
    problem: str = ""
    """Why the scan was not run, or not for all that it could have covered."""

    @property
    def source(self) -> str:
        return f"{self.scanner}, database of {self.database_date}" if self.database_date else ""
