"""Runs the steps of `review` in order. `sign-off` and `vex` begin with the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from cubake.audit.findings import Report
from cubake.compliance import baseline
from cubake.compliance.assessment import Assessment
from cubake.compliance.diff import summarise
from cubake.compliance.documents import ComplianceDocuments
from cubake.compliance.file_names import CSV_FILE, REVIEW_FILE
from cubake.compliance.offered_sources import safe_name
from cubake.compliance.policy import Destination
from cubake.compliance.rulings import idle_entries, read_company_policy, title_of
from cubake.compliance.scanners import require_scanner_name, scan_for_vulnerabilities
from cubake.compliance.sign_off_file import policy_hash, read_sign_off
from cubake.compliance.targets import read_summary, read_target
from cubake.compliance.text import assessment_text
from cubake.compliance.vex import read_vex, with_statements
from cubake.errors import InputError
from cubake.inventory.release import read_shipped
from cubake.inventory.targets import names_built_image
from cubake.onboard.manifest import left_out, unfilled
from cubake.release.approval import release_target
from cubake.release.shipped import further_parts, is_release, thin_manifest, thin_notes
from cubake.release.signing import signature_of
from cubake.results import KnownVulnerability, OpenPoint, ReviewResult
from cubake.spec.catalog import Catalog
from cubake.spec.company_policy import CompanyPolicy
from cubake.spec.settings import load_settings
from cubake.spec.sign_off import SignedTarget, SignOff
from cubake.store import Store, write_whole
from cubake.terminal import out, warn
from cubake.text import listed, printable

SIGN_OFF_FILE, VEX_FILE = "sign-off.yaml", "vex.cdx.json"


@dataclass(frozen=True)
class ReviewOptions:
    board: str | None = None
    to: str | None = None
    policy: Path | None = None
    baseline: str | None = None
    vulnerabilities: bool = False
    scanner: str | None = None
    database: Path | None = None
    vex: Sequence[Path] = ()
    sign_off: Path | None = None


def records_folder(catalog: Catalog, name: str) -> Path:
    """Where a target's sign-off and VEX are kept, unless an option names other files."""
    return catalog.project / "reviews" / safe_name(name)


def project_policy(catalog: Catalog, named: Path | None = None) -> Path | None:
    written = load_settings(catalog.project).review.policy
    return named or (catalog.project / written if written else None)


class TargetReview:
    """The small files are read first, so that a mistake in one does not wait for the target."""

    def __init__(self, target: str, options: ReviewOptions, catalog: Catalog, store: Store) -> None:
        self.target, self.options, self.catalog, self.store = target, options, catalog, store
        self.destination = Destination.parse(options.to) if options.to is not None else None
        require_scanner_name(options.scanner)
        self.policy_file = project_policy(catalog, options.policy)
        self.policy = read_company_policy(self.policy_file) if self.policy_file else None
        self.vex = {path: read_vex(path) for path in options.vex}
        self.release = Path(target) if is_release(Path(target)) else None
        self.thin = thin_manifest(Path(target))
        shipped = read_shipped(Path(target), self.thin, store) if self.thin else None
        self.inventory, self.board = read_target(target, options.board, catalog, store, shipped)
        further = further_parts(self.release, store) if self.release else []
        self.parts = [
            ComplianceDocuments(inventory, catalog, self.board)
            for inventory in (self.inventory, *further)
        ]
        self.documents = self.parts[0]
        if not (self.documents.bill.components or self.documents.bill.unattributed):
            raise InputError(
                "Nothing was found in it, so there is nothing to review.",
                where=target,
                fix="Name an image, a release's folder, a package, or a folder of installed files.",
            )

    @cached_property
    def signed_target(self) -> SignedTarget:
        if self.release:
            return release_target(self.release)
        bill = self.documents.bill
        digests = {bill.form: bill.digest or bill.content_digest}
        return SignedTarget(name=printable(bill.name), version=bill.version, digests=digests)

    def record(self, name: str) -> Path:
        return records_folder(self.catalog, self.signed_target.name) / name

    def require_outside_release(self, path: Path) -> None:
        if self.release and path.resolve().is_relative_to(self.release.resolve()):
            raise InputError(
                "Writing into the release would break its checksums.",
                where=str(path),
                fix="Run the command from another folder, or name a place outside the release.",
            )

    def assess(self, sign_off_file: Path | None) -> Assessment:
        options, catalog = self.options, self.catalog
        is_own = names_built_image(self.target, catalog)
        waivers = catalog.image(self.target).waivers if is_own else ()
        sign_off = read_sign_off(sign_off_file) if sign_off_file else None
        notes = [f"Policy: {_shown(self.policy_file, catalog) or 'the built-in one'}"]
        if sign_off and sign_off_file:
            state = self._state_of(sign_off, sign_off_file)
            notes.append(f"Sign-off: {_shown(sign_off_file, catalog)}, {state}")
        assessment = Assessment(
            tuple((part.bill, part.verdict(self.destination, waivers)) for part in self.parts),
            self.policy,
            sign_off,
            self._baseline(options.baseline) if options.baseline is not None else None,
        )
        if self.thin:
            notes += thin_notes(self.thin["layers"], (verdict for _, verdict in assessment.parts))
            if self.release and unfilled(self.release, self.thin) != left_out(self.thin):
                notes.append(
                    "The folder also has filled-in layers, which are no part of the release."
                )
        for message in idle_entries(self.policy, assessment.components) if self.policy else ():
            warn(message)
        is_required = (self.policy or CompanyPolicy()).vulnerabilities.required
        if (
            options.vulnerabilities
            or options.scanner
            or options.database
            or self.vex
            or is_required
        ):
            if not self.vex and (kept := self.record(VEX_FILE)).exists():
                self.vex = {kept: read_vex(kept)}
            scan = scan_for_vulnerabilities(self.parts, options.scanner, options.database)
            found = with_statements(scan.found, list(self.vex.values()), self.documents.bill)
            assessment = replace(assessment, scan=replace(scan, found=found))
            notes += [f"VEX: {_shown(path, catalog)}" for path in self.vex]
        return replace(assessment, notes=notes)

    def audit(self) -> Report | None:
        from cubake.audit.run import audit, worst
        from cubake.pipeline.audit import waivers_for

        if not self.board or self.thin:  # An audit of half an image would miss its libraries.
            return None
        knowledge = self.catalog.knowledge()
        return worst(
            audit(
                self.inventory,
                board,
                today=date.today(),
                waivers=waivers_for(self.target, board, self.catalog),
                knowledge=knowledge,
            )
            for board in self.board.each
        )

    def _baseline(self, old: str) -> baseline.Baseline:
        if thin := thin_manifest(Path(old)):
            shipped = ComplianceDocuments(read_shipped(Path(old), thin, self.store), self.catalog)
            before = summarise(shipped.sbom(), old)
        else:
            before = read_summary(old, self.catalog, self.store)
        if not before.components:
            raise InputError("The baseline has no components.", where=old, fix="Name another.")
        now = summarise(self.documents.sbom(), self.target)
        return baseline.compare(old, before, now, self.documents.bill)

    def _state_of(self, sign_off: SignOff, file: Path) -> str:
        if sign_off.target.digests != self.signed_target.digests:
            theirs = f"{sign_off.target.name} {sign_off.target.version}".strip()
            return (
                f"made for other digests ({theirs}); decisions on unchanged components carry over"
            )
        if not sign_off.approved:
            return "not approved yet"
        other = "" if sign_off.policy == policy_hash(self.policy) else " under another policy"
        signed = "signed (`publish` checks by whom)" if signature_of(file).exists() else "unsigned"
        return f"approved by {sign_off.approved.by} on {sign_off.approved.date}{other}, {signed}"


def _shown(path: Path | None, catalog: Catalog) -> str:
    is_inside = path and path.is_relative_to(catalog.project)
    return str(path.relative_to(catalog.project) if path and is_inside else path or "")


def review_target(
    target: str, folder: Path | None, options: ReviewOptions, catalog: Catalog, store: Store
) -> ReviewResult:
    review = TargetReview(target, options, catalog, store)
    page, spreadsheet = ((folder or Path()) / name for name in (REVIEW_FILE, CSV_FILE))
    review.require_outside_release(page)
    kept = review.record(SIGN_OFF_FILE)
    assessment = review.assess(options.sign_off or (kept if kept.exists() else None))
    verdict, documents, scan = assessment.verdict, review.documents, assessment.scan
    out.print(f"{printable(documents.bill.label)}: {assessment_text(assessment)}\n")
    write_whole(page, documents.review(verdict, review.audit(), assessment))
    write_whole(spreadsheet, documents.csv(assessment))
    out.print(f"Wrote {listed([str(page), str(spreadsheet)])}.")
    return ReviewResult(
        verdict.prohibitions,
        verdict.questions,
        tuple(duty.text for duty in verdict.obligations if not duty.met),
        page,
        spreadsheet,
        obstacles=tuple(assessment.obstacles),
        points=tuple(
            OpenPoint(point.title, point.license, point.state, point.why)
            for point in assessment.shown
            if point.state != "accepted"
        ),
        vulnerabilities=tuple(
            KnownVulnerability(
                item.id, title_of(item.component), item.severity, item.fixed_in, item.decided
            )
            for item in scan.found
        )
        if scan and scan.searched
        else None,
        scan_problem=scan.problem if scan else "",
    )
