"""Produces one inventory's SBOM, notice, verdict and review, and writes them into a folder."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from cubake.audit.findings import Report
from cubake.errors import InputError
from cubake.files.folders.own_output import written_in
from cubake.inventory.model import Inventory
from cubake.results import BSI_FILE, NOTICE_FILE, SBOM_FILE, SPDX_FILE
from cubake.review.assessment import Assessment
from cubake.review.licenses.verdict import LicenseVerdict, license_verdict
from cubake.review.notice import fenced, markdown_text, notice_facts
from cubake.review.page import components_csv, review_facts
from cubake.sbom import (
    Bill,
    Party,
    bill_of,
    header_of,
    ntia_gaps,
    readings_kept_in,
    sbom_bytes,
    web_address,
)
from cubake.spec.board import Board
from cubake.spec.catalog import shipped_root
from cubake.spec.image import Waiver
from cubake.spec.policies.license_policy import Destination
from cubake.spec.reading.templates import Templates
from cubake.spec.settings import SETTINGS_FILE
from cubake.store import Store, fingerprint, sha256_of, write_whole
from cubake.terminal import human_size, out, warn
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace


class ComplianceDocuments:
    def __init__(
        self, content: Inventory | Bill, workspace: Workspace, board: Board | None = None
    ) -> None:
        """If `board` is given, the obligations that apply only to that board are included."""
        self._templates = Templates(
            workspace.catalog,
            md=markdown_text,
            fenced=fenced,
            size=human_size,
            counted=counted,
            listed=listed,
        )
        self._board, self._workspace = board, workspace
        self._policy = workspace.license_policy
        self._environment: Mapping[str, str] = {}
        if isinstance(content, Bill):
            self.bill = content
        else:
            with readings_kept_in(workspace.store):
                self.bill = replace(bill_of(content, self._policy), release=content.release)
            self._environment = content.config.environment if content.config else {}
        self._publisher = _publisher(self.bill, workspace)

    def of_release(self, version: str) -> "ComplianceDocuments":
        documents = copy.copy(self)
        documents.bill = replace(self.bill, release=version)
        return documents

    def sbom(self, timestamp: datetime | None = None) -> bytes:
        return sbom_bytes(self.bill, timestamp=timestamp, publisher=self._publisher)

    def spdx(self, timestamp: datetime | None = None) -> bytes:
        from cubake.sbom.formats.spdx import spdx_bytes

        return spdx_bytes(self.bill, timestamp=timestamp, publisher=self._publisher)

    def sbom_files(self, formats: Sequence[str], timestamp: datetime | None) -> dict[str, bytes]:
        """The CycloneDX SBOM, the notice, and the SBOM in each further one of `formats`."""
        files = {
            SBOM_FILE: self.sbom(timestamp),
            NOTICE_FILE: self.notice(None, timestamp).encode(),
        }
        if "spdx" in formats:
            files[SPDX_FILE] = self.spdx(timestamp)
        if "bsi" in formats:
            files[BSI_FILE] = self._bsi(files[SBOM_FILE], timestamp)
        return files

    def _bsi(self, sbom: bytes, timestamp: datetime | None) -> bytes:
        from cubake.sbom.formats.bsi import BsiSbom

        header = header_of(self.bill, timestamp, self._publisher)
        made = BsiSbom(json.loads(sbom), self.bill, header)
        content, gaps = made.as_bytes(), made.gaps
        if not timestamp:
            gaps.append("its own time, which SOURCE_DATE_EPOCH gives")
        if gaps:
            warn(printable(f"Of the fields of BSI TR-03183-2, the SBOM lacks {listed(gaps, 8)}."))
        return content

    def print_summary(self) -> None:
        """Says how much the SBOM lists, and what it lacks."""
        bill = self.bill
        out.print(
            printable(f"{bill.label}: {counted(len(bill.components), 'component')}, ")
            + f"{counted(len(bill.build_tools), 'build tool')}."
        )
        if bill.unattributed:
            paths = listed((file.path for file in bill.unattributed), 5)
            warn(printable(f"No component claims {paths}."))
        if gaps := list(ntia_gaps(bill, header_of(bill, None, self._publisher))):
            out.print(printable(f"Of NTIA's minimum elements, the SBOM lacks {listed(gaps, 5)}."))
            if any("supplier" in gap for gap in gaps):
                out.print(f"If you are the supplier, name your company in {SETTINGS_FILE}.")

    def notice(
        self, environment: Mapping[str, str] | None = None, date: datetime | None = None
    ) -> str:
        """`environment` is what a bundle's scripts set. An image has its own."""
        company = self._workspace.settings.company
        environment = self._environment or environment
        supplier = header_of(self.bill, None, self._publisher).supplier
        facts = notice_facts(self.bill, self._board, self._policy, company, environment, supplier)
        return self._templates.render("NOTICE.md.j2", facts | {"date": date and date.date()})

    def verdict(
        self, destination: Destination | None = None, waivers: Sequence[Waiver] = ()
    ) -> LicenseVerdict:
        """Apply the licence rules for publishing to `destination`.

        Without a destination, a file that may be published only in certain places is prohibited.
        """
        return license_verdict(
            self.bill, self._policy, destination=destination, board=self._board, waivers=waivers
        )

    def review(
        self, verdict: LicenseVerdict, audit: Report | None, assessment: Assessment | None = None
    ) -> str:
        facts = review_facts(self.bill, verdict, audit, assessment)
        return self._templates.render("review.html.j2", facts)

    def csv(self, assessment: Assessment) -> bytes:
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
    seconds = os.environ.get("SOURCE_DATE_EPOCH")
    if not seconds:
        return None
    try:
        return datetime.fromtimestamp(int(seconds), UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"'{seconds}' is not a time.",
            where="SOURCE_DATE_EPOCH",
            fix="Give whole seconds since 1970, or unset it.",
        ) from None


def write_documents(
    folder: Path, files: Mapping[str, str | bytes], store: Store, *, generated: bool = False
) -> None:
    """Writes all or none, and replaces only what cubake wrote.

    `generated` marks a folder of cubake's, which git may have updated.
    """
    paths = [folder / name for name in files]
    for path in paths:
        if path.exists() and not _is_ours(path, store, generated):
            raise InputError(
                "cubake did not write this file, or it has been edited since. Nothing was written.",
                where=str(path),
                fix="Move it away, or name another folder with -o.",
            )
    for path in paths:
        write_whole(path, files[path.name])
        write_whole(_note(path, store), sha256_of(path))
    out.print(f"Wrote {listed(map(str, paths))}.")


def _is_ours(path: Path, store: Store, generated: bool) -> bool:
    if not path.is_file():
        return False
    note = _note(path, store)
    if note.is_file():
        is_unchanged = note.read_text(errors="replace") == sha256_of(path)
        if is_unchanged or not generated:
            return is_unchanged
    # It may have been written on another machine, or with another cache.
    return bool(written_in(path.parent, {path.name}, with_wheels=False))


def _note(path: Path, store: Store) -> Path:
    return store.root / "written" / fingerprint(str(path.parent.resolve() / path.name))
