"""Runs the steps of `review`, `sign-off`, `conclude`, `vex` and `sources` in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.judgement.decisions import SignOffRequest, record_decisions, record_statement
from cubake.judgement.records.conclusions import add_conclusion, checked_license, text_meant
from cubake.judgement.records.sign_off import read_sign_off
from cubake.judgement.records.vex.reading import VexAnalysis
from cubake.judgement.subject import read_subject
from cubake.judgement.target import VEX_FILE, ReviewOptions, TargetReview, record_lock
from cubake.release.shipped import UNSEEN_FIX
from cubake.remote.signing import sign_file
from cubake.results import (
    CSV_FILE,
    REVIEW_FILE,
    KnownVulnerability,
    OpenDecision,
    OpenPoint,
    ReviewResult,
)
from cubake.review import (
    Assessment,
    KeptSource,
    assessment_text,
    keep_offered,
    write_documents,
    write_index,
)
from cubake.sources import Fetcher
from cubake.spec.policies.conclusions import CONCLUSIONS_FILE, Conclusion
from cubake.terminal import human_size, out
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace


@dataclass(frozen=True)
class SourcesResult:
    index: Path
    sources: Sequence[KeptSource]


def review_target(
    target: str, folder: Path | None, options: ReviewOptions, workspace: Workspace
) -> ReviewResult:
    review = TargetReview(target, options, workspace)
    page, spreadsheet = ((folder or Path()) / name for name in (REVIEW_FILE, CSV_FILE))
    review.subject.require_outside_release(page)
    if options.sign_off:
        read_sign_off(options.sign_off)  # Only `sign-off` may name one that is not there yet.
    assessment = review.assess()
    verdict, documents = assessment.verdict, review.subject.documents
    out.print(f"{printable(documents.bill.label)}: {assessment_text(assessment)}\n")
    files: dict[str, str | bytes] = {
        REVIEW_FILE: documents.review(verdict, review.subject.audit(), assessment),
        CSV_FILE: documents.csv(assessment),
    }
    write_documents(page.parent, files, workspace.store)
    return _result(assessment, page, spreadsheet)


def _result(assessment: Assessment, page: Path, spreadsheet: Path) -> ReviewResult:
    verdict, scan = assessment.verdict, assessment.scan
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
                item.id, item.component.title, item.severity, item.fixed_in, item.decided
            )
            for item in scan.found
        )
        if scan and scan.searched
        else None,
        scan_problem=scan.problem if scan else "",
        decisions=tuple(
            OpenDecision(group.id, group.title, group.state, group.why, tuple(group.members))
            for group in assessment.open_groups
        ),
    )


def sign_off(
    target: str, options: ReviewOptions, request: SignOffRequest, workspace: Workspace
) -> None:
    request = request.checked()
    review = TargetReview(target, options, workspace)
    review.subject.require_outside_release(review.sign_off_file)
    with record_lock(workspace, review.sign_off_file):
        file, obstacles = record_decisions(review, request)
        if request.key and not obstacles:
            out.print(f"The signature is {sign_file(file, request.key)}.")
    if request.approve and obstacles:
        raise FailedError(
            f"The target cannot be approved: {listed(obstacles)}.",
            where=str(file),
            fix="Decide each point with --accept or in this file, and each vulnerability with "
            "`cubake vex`. What is forbidden or rejected has to leave the image.",
        )


def conclude_license(
    target: str, text: str, expression: str, by: str, reason: str, workspace: Workspace
) -> None:
    if not (by.strip() and reason.strip()):
        raise InputError("A conclusion needs a name and a reason.", fix="Give --by and --reason.")
    expression = checked_license(expression)
    subject = read_subject(target, workspace)
    file = workspace.project / CONCLUSIONS_FILE
    subject.require_outside_release(file)
    digest, components = text_meant(text, subject.components)
    titles = printable(listed(dict.fromkeys(component.title for component in components), 5))
    conclusion = Conclusion(
        text=digest, license=expression, seen_in=titles, by=by, reason=reason, date=date.today()
    )
    with record_lock(workspace, file):
        add_conclusion(file, conclusion)
    out.print(printable(f"{file}: the text {digest[:12]}, of {titles}, is {expression}."))


def record_vex(
    target: str,
    vulnerability: str,
    patterns: Sequence[str],
    analysis: VexAnalysis,
    by: str,
    file: Path | None,
    workspace: Workspace,
) -> None:
    if not (by.strip() and analysis.detail.strip()):
        raise InputError("A statement needs a name and a reason.", fix="Give --by and --reason.")
    review = TargetReview(target, ReviewOptions(), workspace, checked=False)
    file = file or review.record(VEX_FILE)
    review.subject.require_outside_release(file)
    components = record_statement(review, file, vulnerability, patterns, analysis, by)
    titles = printable(listed(dict.fromkeys(component.title for component in components)))
    out.print(f"{file}: {vulnerability} is {analysis.state.replace('_', ' ')} for {titles}.")


def keep_sources(
    target: str, folder: Path, supplied: Sequence[str], workspace: Workspace
) -> SourcesResult:
    """The notice makes its offer for the whole image, also for what a release leaves out."""
    subject = read_subject(target, workspace)
    subject.require_outside_release(folder)
    if not subject.inventory:
        fix = "Name the release or the image."
        raise InputError("An SBOM does not pin the sources.", where=target, fix=fix)
    if subject.unseen:
        what = f"The release does not list {listed(subject.unseen)}, so its sources are unknown."
        raise FailedError(printable(what), where=target, fix=UNSEEN_FIX)
    kept = keep_offered(
        (part.bill for part in subject.whole),
        folder,
        supplied,
        Fetcher(workspace),
        release=subject.release,
        inventory=subject.inventory,
    )
    index = write_index(folder, subject.identity, kept)
    return _report_sources(kept, folder, index)


def _report_sources(kept: Sequence[KeptSource], folder: Path, index: Path) -> SourcesResult:
    result = SourcesResult(index, kept)
    lacking = [source for source in kept if source.missing]
    for source in lacking:
        state, why = ("elsewhere", source.place) if source.place else ("missing", source.missing)
        out.print(printable(f"{state}: {', '.join(source.components)}: {why}"))
    paths = (folder / source.folder / file.name for source in kept for file in source.files)
    size = human_size(sum(path.stat().st_size for path in paths))
    out.print(f"Kept {len(kept) - len(lacking)} of {counted(len(kept), 'source')}, {size}: {index}")
    if lacking:
        raise FailedError(
            "The folder lacks some of the sources that the notice offers.",
            where=str(folder),
            fix="Get each missing source from its supplier; add it with --supply COMPONENT=FILE.",
            result=result,
        )
    return result
