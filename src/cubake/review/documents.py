"""Produces the SBOM, notice, licence verdict, review page and spreadsheet of one inventory."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime

from cubake.audit.findings import Report
from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.review.assessment import Assessment
from cubake.review.licenses.verdict import LicenseVerdict, license_verdict
from cubake.review.notice import fenced, markdown_text, notice_facts
from cubake.review.page import components_csv, review_facts
from cubake.sbom.bill import Bill
from cubake.sbom.collect import bill_of
from cubake.sbom.formats.cyclonedx import sbom_bytes
from cubake.sbom.formats.facts import Party, header_of, ntia_gaps, web_address
from cubake.spec.board import Board
from cubake.spec.catalog import shipped_root
from cubake.spec.image import Waiver
from cubake.spec.policies.license_policy import Destination
from cubake.spec.reading.templates import Templates
from cubake.terminal import human_size
from cubake.text import counted
from cubake.workspace import Workspace


class ComplianceDocuments:
    def __init__(
        self, inventory: Inventory, workspace: Workspace, board: Board | None = None
    ) -> None:
        """If `board` is given, the obligations that apply only to that board are included."""
        self._templates = Templates(
            workspace.catalog, md=markdown_text, fenced=fenced, size=human_size, counted=counted
        )
        self._board, self._workspace = board, workspace
        self._environment = inventory.config.environment if inventory.config else {}
        self._policy = workspace.license_policy
        self.bill = bill_of(inventory, self._policy)
        self._publisher = _publisher(self.bill, workspace)

    def sbom(self, timestamp: datetime | None = None) -> bytes:
        return sbom_bytes(self.bill, timestamp=timestamp, publisher=self._publisher)

    def spdx(self, timestamp: datetime | None = None) -> bytes:
        from cubake.sbom.formats.spdx import spdx_bytes

        return spdx_bytes(self.bill, timestamp=timestamp, publisher=self._publisher)

    def bsi(self, timestamp: datetime | None = None) -> tuple[bytes, list[str]]:
        """Also gives the required fields that it lacks."""
        from cubake.sbom.formats.bsi import BsiSbom

        header = header_of(self.bill, timestamp, self._publisher)
        made = BsiSbom(json.loads(self.sbom(timestamp)), self.bill, header)
        return made.as_bytes(), made.gaps

    def ntia_gaps(self) -> list[str]:
        return list(ntia_gaps(self.bill, header_of(self.bill, None, self._publisher)))

    def notice(self, environment: Mapping[str, str] | None = None) -> str:
        """`environment` is what a bundle's scripts set. An image has its own."""
        company = self._workspace.settings.company
        environment = self._environment or environment
        facts = notice_facts(self.bill, self._board, self._policy, company, environment)
        return self._templates.render("NOTICE.md.j2", facts)

    def verdict(
        self, destination: Destination | None = None, waivers: Sequence[Waiver] = ()
    ) -> LicenseVerdict:
        """Apply the licence rules for publishing to `destination`.

        Without a destination, a file that may be published only in certain places is prohibited.
        """
        return license_verdict(
            self.bill,
            self._policy,
            today=date.today(),
            destination=destination,
            board=self._board,
            waivers=waivers,
        )

    def review(
        self, verdict: LicenseVerdict, audit: Report | None, assessment: Assessment | None = None
    ) -> str:
        facts = review_facts(self.bill, verdict, audit, assessment)
        return self._templates.render("review.html.j2", facts)

    def csv(self, assessment: Assessment | None = None) -> bytes:
        return components_csv(self.bill, assessment)


def _publisher(bill: Bill, workspace: Workspace) -> Party | None:
    """Return the project's company, or cubake's project for an image that cubake defines."""
    if company := workspace.settings.company:
        has_email = "@" in company.contact
        name = f"{company.name} <{company.contact}>" if has_email else company.name
        return Party(name, web_address(company.contact))
    definition = workspace.catalog.files("image").get(bill.name)
    is_ours = definition and definition.is_relative_to(shipped_root() / "images")
    return Party("The cubake project") if is_ours else None


def source_date() -> datetime | None:
    """Reads the SBOM's timestamp from SOURCE_DATE_EPOCH."""
    if not (seconds := os.environ.get("SOURCE_DATE_EPOCH")):
        return None
    try:
        return datetime.fromtimestamp(int(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"'{seconds}' is not a time.",
            where="SOURCE_DATE_EPOCH",
            fix="Give whole seconds since 1970, or unset it.",
        ) from None
