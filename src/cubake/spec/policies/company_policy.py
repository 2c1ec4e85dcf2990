"""Defines a company's own policy, which `cubake review --policy` applies."""

from typing import Literal

from pydantic import Field

from cubake.spec.reading.model import Model

Ruling = Literal["allowed", "needs-decision", "forbidden"]
RULINGS: tuple[Ruling, ...] = ("allowed", "needs-decision", "forbidden")
"""From the most lenient to the strictest."""


class PolicyLists(Model):
    """* is a wildcard, and case does not matter.

    If several entries match, those without a wildcard come first, and then the strictest.
    """

    allowed: tuple[str, ...] = ()
    needs_decision: tuple[str, ...] = ()
    """A person must accept it in a sign-off."""
    forbidden: tuple[str, ...] = ()
    """No sign-off can accept it."""

    @property
    def entries(self) -> list[tuple[str, Ruling]]:
        lists = zip((self.allowed, self.needs_decision, self.forbidden), RULINGS, strict=True)
        return [(entry, ruling) for entries, ruling in lists for entry in entries]


class VulnerabilityPolicy(Model):
    required: bool = False
    """Whether every review scans, as if --vulnerabilities were given."""
    needs_decision_from: Literal["low", "medium", "high", "critical", "never"] = "low"
    """The lowest severity that needs a VEX statement. An unrated finding needs one too, unless this
    is `never`.
    """


class CompanyPolicy(Model):
    format: Literal["1", 1] = "1"
    licenses: PolicyLists = Field(default_factory=lambda: PolicyLists())
    """SPDX identifiers, or the names that the review page shows."""
    components: PolicyLists = Field(default_factory=lambda: PolicyLists())
    """NAME, NAME@VERSION, NAME<VERSION or a purl. It comes before the component's licences."""
    unlisted: Ruling | Literal["built-in"] | None = None
    """What holds for a licence in none of the lists. By default `needs-decision` if
    `licenses.allowed` is given, and otherwise `built-in`: as if there were no policy.
    """
    vulnerabilities: VulnerabilityPolicy = Field(default_factory=lambda: VulnerabilityPolicy())
