"""Defines what the functions of `cubake.api` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubake.audit.findings import Finding, Report
from cubake.audit.newest import NewestRelease
from cubake.errors import CubakeError

SBOM_FILE = "sbom.cdx.json"
SPDX_FILE = "sbom.spdx.json"
BSI_FILE = "sbom.bsi.cdx.json"
NOTICE_FILE = "NOTICE.md"
REVIEW_FILE = "review.html"
CSV_FILE = "components.csv"


@dataclass(frozen=True, kw_only=True)
class BaseResult:
    warnings: tuple[str, ...] = ()
    """What the command line would have printed after `warning:`."""


@dataclass(frozen=True)
class AuditResult(BaseResult):
    reports: tuple[Report, ...]
    """One for each board."""
    is_survey: bool = False
    """True if no board was named and the target has none of its own, so all were tried."""
    newest: tuple[NewestRelease, ...] = ()
    """For each board, what `newest=True` found."""

    @property
    def passed(self) -> bool:
        """Whether no board has an error. In a survey, one board without an error is enough."""
        passed = [report.verdict != "fail" for report in self.reports]
        passed += [search.version is not None for search in self.newest]
        return any(passed) if self.is_survey else all(passed)


@dataclass(frozen=True)
class ListedComponent:
    name: str
    version: str
    purl: str
    licenses: tuple[str, ...]
    """All of them apply. Each is an SPDX expression, or else the licence's name."""


@dataclass(frozen=True)
class SbomResult(BaseResult):
    components: tuple[ListedComponent, ...]
    sbom: Path
    """In CycloneDX."""
    notice: Path
    spdx: Path | None = None
    bsi: Path | None = None


@dataclass(frozen=True)
class OpenPoint:
    component: str
    license: str
    state: str
    """prohibited, forbidden, rejected, needs-decision or question."""
    why: str


@dataclass(frozen=True)
class OpenDecision:
    """The points that one text raises."""

    id: str
    """What `cubake sign-off --accept` takes."""
    about: str
    """The licence, or the rule."""
    state: str
    why: str
    components: tuple[str, ...]


@dataclass(frozen=True)
class KnownVulnerability:
    id: str
    component: str
    severity: str
    fixed_in: str
    settled: bool
    """Whether a VEX statement settles it."""


@dataclass(frozen=True)
class ReviewResult(BaseResult):
    prohibitions: tuple[Finding, ...]
    questions: tuple[Finding, ...]
    obligations: tuple[str, ...]
    """What remains to be done beyond shipping NOTICE.md."""
    page: Path
    spreadsheet: Path
    obstacles: tuple[str, ...] = ()
    """What keeps the review from passing, in a few words each."""
    points: tuple[OpenPoint, ...] = ()
    """What a sign-off has not accepted."""
    vulnerabilities: tuple[KnownVulnerability, ...] | None = None
    """None if no scan was run."""
    scan_problem: str = ""
    """Why a scan that was asked for was not run, or is incomplete."""
    decisions: tuple[OpenDecision, ...] = ()

    @property
    def passed(self) -> bool:
        return not (self.prohibitions or self.obstacles)


@dataclass(frozen=True)
class BuildResult(BaseResult):
    image: str
    board: str
    digest: str
    """The sha256 of the image's config, which covers every layer."""
    size: int
    """The size of all layers, uncompressed, in bytes."""
    tag: str | None
    """The image's tag in Docker, or None if `image` is not among its outputs."""
    files: tuple[Path, ...]
    """The wheels or the zip that were written."""
    boards: tuple[str, ...] = ()
    """All the boards that it is for. `board` is the first."""


@dataclass(frozen=True)
class WheelResult(BaseResult):
    wheel: Path
    sbom: Path
    lock: Path
    """Pins every input. Give it as `lock` to build the same bytes elsewhere."""
    report: Report
    """The wheel's audit for the board, or for the first of several."""
    imported: bool
    """False if the import was not run."""
    reports: tuple[Report, ...] = ()
    """Its audit for each board."""


@dataclass(frozen=True)
class WheelOutcome:
    name: str
    version: str
    board: str
    state: Literal["built", "kept", "failed"]
    """A wheel is kept if the index had it already."""
    wheel: Path | None = None
    error: CubakeError | None = None


@dataclass(frozen=True)
class WheelIndexResult(BaseResult):
    wheels: tuple[WheelOutcome, ...]
    """One for each board and each package that had no wheel to fit it."""
    page: Path | None
    """None while the folder has never had a wheel."""

    @property
    def passed(self) -> bool:
        return not any(outcome.error for outcome in self.wheels)


@dataclass(frozen=True)
class CheckOutcome:
    recipe: str
    name: str
    status: Literal["passed", "failed", "not run"]
    detail: str
    """The check's last output, or why it was not run."""
    seen_on: str | None = None
    """If the pass is remembered, the digest of the image on which the check ran."""


@dataclass(frozen=True)
class ChecksResult(BaseResult):
    checks: tuple[CheckOutcome, ...]
    emulated: bool
    """Whether the containers ran under QEMU."""
    receipt: Path | None = None
    """Written for an image that was given by its reference."""


@dataclass(frozen=True)
class ReleaseResult(BaseResult):
    folder: Path
    version: str
    """The image's version, and a short hash of the release's content."""
