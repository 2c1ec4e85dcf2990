"""Runs the steps of `sbom`, `review` and `diff` in order."""

from collections.abc import Sequence
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.image.reviewed_target import read_summary, read_target
from cubake.image.targets import names_built_image
from cubake.inventory import sha512
from cubake.judgement.target import ReviewOptions, TargetReview
from cubake.results import KnownVulnerability, ListedComponent, OpenPoint, ReviewResult, SbomResult
from cubake.review.decisions.sign_off_file import read_sign_off
from cubake.review.documents import ComplianceDocuments, source_date
from cubake.review.licenses.rulings import title_of
from cubake.review.own_files import write_documents
from cubake.review.text import assessment_text, diff_text
from cubake.sbom.file_names import (
    BSI_FILE,
    CSV_FILE,
    NOTICE_FILE,
    REVIEW_FILE,
    SBOM_FILE,
    SPDX_FILE,
)
from cubake.spec.settings import SETTINGS_FILE
from cubake.terminal import out, warn
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace

SBOM_FORMATS = ("cyclonedx", "spdx", "bsi")


def write_sbom(
    target: str,
    folder: Path | None,
    board_name: str | None,
    workspace: Workspace,
    *,
    formats: Sequence[str] = (),
    with_sha512: bool = False,
) -> SbomResult:
    for name in formats:
        if name not in SBOM_FORMATS:
            raise InputError(f"'{name}' is not a format of SBOM.", fix=suggest(name, SBOM_FORMATS))
    timestamp = source_date()
    generated = folder is None and names_built_image(target, workspace.catalog)
    folder = workspace.project / "sboms" / target if generated else folder or Path()
    with sha512.wanted(with_sha512 or "bsi" in formats):
        inventory, board = read_target(target, board_name, workspace)
    documents = ComplianceDocuments(inventory, workspace, board)
    bill = documents.bill
    out.print(
        printable(f"{bill.label}: {counted(len(bill.components), 'component')}, ")
        + f"{counted(len(bill.build_tools), 'build tool')}."
    )
    if bill.unattributed:
        paths = listed((file.path for file in bill.unattributed), 5)
        warn(printable(f"No component claims {paths}."))
    if gaps := documents.ntia_gaps():
        out.print(printable(f"Of NTIA's minimum elements, the SBOM lacks {listed(gaps, 5)}."))
        if any("supplier" in gap for gap in gaps):
            out.print(f"If you are the supplier, name your company in {SETTINGS_FILE}.")
    files = {SBOM_FILE: documents.sbom(timestamp), NOTICE_FILE: documents.notice().encode()}
    if "spdx" in formats:
        files[SPDX_FILE] = documents.spdx(timestamp)
    if "bsi" in formats:
        files[BSI_FILE], gaps = documents.bsi(timestamp)
        gaps += [] if timestamp else ["its own time, which SOURCE_DATE_EPOCH gives"]
        if gaps:
            warn(printable(f"Of the fields of BSI TR-03183-2, the SBOM lacks {listed(gaps, 8)}."))
    write_documents(folder, files, workspace.store, generated=generated)
    written = {name: folder / name for name in files}
    components = tuple(
        ListedComponent(component.name, component.version, component.purl, component.licenses)
        for component in bill.components
    )
    sbom, notice = written[SBOM_FILE], written[NOTICE_FILE]
    return SbomResult(components, sbom, notice, written.get(SPDX_FILE), written.get(BSI_FILE))


def review_target(
    target: str, folder: Path | None, options: ReviewOptions, workspace: Workspace
) -> ReviewResult:
    review = TargetReview(target, options, workspace)
    page, spreadsheet = ((folder or Path()) / name for name in (REVIEW_FILE, CSV_FILE))
    review.require_outside_release(page)
    if options.sign_off:
        read_sign_off(options.sign_off)  # Only `sign-off` may name one that is not there yet.
    assessment = review.assess()
    verdict, documents, scan = assessment.verdict, review.documents, assessment.scan
    out.print(f"{printable(documents.bill.label)}: {assessment_text(assessment)}\n")
    files: dict[str, str | bytes] = {
        REVIEW_FILE: documents.review(verdict, review.audit(), assessment),
        CSV_FILE: documents.csv(assessment),
    }
    write_documents(page.parent, files, workspace.store)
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


def print_diff(old: str, new: str, workspace: Workspace) -> None:
    out.print(diff_text(read_summary(old, workspace), read_summary(new, workspace)))
