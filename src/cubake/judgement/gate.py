"""Decides whether an image may go to a board or to other people.

Each gate judges all that the board will run, and relies on no approval whose basis has changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.image.exports import read_built
from cubake.image.identity import find_build
from cubake.judgement.approval import signer_of
from cubake.judgement.records.sign_off import SignOffFile
from cubake.judgement.target import (
    SIGN_OFF_FILE,
    ReviewOptions,
    TargetReview,
    project_policy,
    records_folder,
    trusted_keys,
)
from cubake.release.latest import latest_release
from cubake.release.shipped import UNSEEN_FIX
from cubake.remote.signing import signature_of
from cubake.review import (
    ComplianceDocuments,
    LicenseVerdict,
    ReviewPoint,
    points_text,
    verdict_text,
)
from cubake.spec.policies.license_policy import Destination
from cubake.spec.policies.sign_off import Decision
from cubake.terminal import out, warn
from cubake.text import listed, printable
from cubake.workspace import Workspace

_BY_SIGN_OFF = (
    "A reviewer can also accept it, with `cubake sign-off TARGET --accept ID --approve`. That "
    "counts only if a sign-off is required: by `cubake publish --require-sign-off`, or by "
    "`review.require_sign_off` in cubake.yaml."
)


def require_allowed(workspace: Workspace, name: str, release: Path | None) -> None:
    """Refuses a verified release, or else the last build, if it has anything forbidden or rejected.

    This is the gate to the company's own boards, so it needs no approval.
    """
    if not project_policy(workspace) and not records_folder(workspace.catalog, name).exists():
        return
    if release:
        review = TargetReview(str(release), ReviewOptions(), workspace, checked=False)
    else:
        review = _review_of_build(workspace, name)
    _require_seen(review)
    points = review.judge([part.verdict() for part in review.subject.parts]).points
    if stopping := [point for point in points if point.state in ("forbidden", "rejected")]:
        raise _refusal(stopping, name)


def require_may_pass_on(
    workspace: Workspace,
    name: str,
    sent: ComplianceDocuments,
    places: Mapping[str, Destination | None],
) -> None:
    """Judges the last build, of which the layers in `sent` go to each of these places."""
    release = _release_to_approve(workspace, name)
    approval = None
    if release:
        approval = require_approval(TargetReview(str(release), ReviewOptions(), workspace))
    review, waivers = _review_of_build(workspace, name), workspace.catalog.image(name).waivers
    for place, destination in places.items():
        require_passing(review, [sent.verdict(destination, waivers)], approval, place)


def require_approval(
    review: TargetReview, *, required: bool = False, keys: Sequence[Path] = ()
) -> SignOffFile | None:
    """Gives the release's approved sign-off, if one is required. A void one is always refused."""
    history, keys = review.sign_offs, keys or trusted_keys(review.workspace)
    own = history.own
    required = bool(required or keys or review.options.sign_off)
    required = required or _requires_sign_off(review.workspace)

    def refusal(what: str) -> FailedError:
        fix = f"Nothing was sent. The reviewer runs `cubake sign-off {review.target}`."
        where = own.path if own else review.sign_off_file
        return FailedError(printable(what), where=str(where), fix=fix)

    if own and own.content.approved:
        assessment = review.judge([part.verdict() for part in review.subject.parts])
        if void := review.why_void(own, assessment):
            raise refusal(f"The approval is void. {void}")
    if not required:
        return None
    if not history.files:
        raise refusal("A sign-off is required, and there is none.")
    if not own:
        target, version = history.files[0].content.target, review.subject.identity.version
        theirs = f"{target.name} {target.version}".strip()
        raise refusal(f"It was made for {theirs}, whose digests are not those of {version}.")
    if undecided := [entry.component for entry in own.content.points if entry.decision != "accept"]:
        raise refusal(f"It does not accept {listed(dict.fromkeys(undecided), 5)}.")
    approved = own.content.approved
    if not approved:
        raise refusal("Nobody has approved it.")
    if keys and not signature_of(own.path).exists():
        raise refusal("It is unsigned.")
    signer = signer_of(own.path, keys)
    if keys and not signer:
        raise refusal("Its signature holds for none of the trusted keys.")
    signed = f"the signature holds for {signer}" if signer else "no signature was checked"
    out.print(printable(f"Signed off by {approved.by} on {approved.date}; {signed}."))
    return own


def require_passing(
    review: TargetReview,
    verdicts: Sequence[LicenseVerdict],
    approval: SignOffFile | None,
    place: str,
) -> None:
    """Any sign-off can keep files from `place`, but only `approval` lifts a prohibition."""

    def decision_on(point: ReviewPoint) -> Decision | None:
        entry = review.decision_on(point)
        if entry.decision == "reject":
            return entry
        return approval.acceptance_of(point) if approval else None

    _require_seen(review)
    review.name_idle_entries()
    recorded = review.judge(verdicts)
    assessment = replace(recorded, decision_on=decision_on)
    label = printable(review.subject.documents.bill.label)
    out.print(f"{label}: {verdict_text(assessment.verdict)}\n")
    undecided = [point.title for point in recorded.points if point.state == "needs-decision"]
    undecided += [item.id for item in recorded.open_vulnerabilities]
    if undecided and not approval:
        titles = printable(listed(dict.fromkeys(undecided), 5))
        warn(f"No sign-off was required, and these need a decision: {titles}.")
    if stopping := [point for point in assessment.points if point.stops_publishing]:
        raise _refusal(stopping, place)


def _release_to_approve(workspace: Workspace, name: str) -> Path | None:
    is_required = _requires_sign_off(workspace)
    if not is_required and not (records_folder(workspace.catalog, name) / SIGN_OFF_FILE).exists():
        return None
    try:
        return latest_release(workspace, name)
    except InputError as error:
        if not is_required:
            return None
        error.fix = "The project requires a sign-off, and that is made for a release. "
        error.fix += f"Run `cubake release {name}`, and have it signed off."
        raise


def _review_of_build(workspace: Workspace, name: str) -> TargetReview:
    """As a target, the name could also mean a folder."""
    inventory = read_built(find_build(workspace, name).built, workspace.store)
    return TargetReview(name, ReviewOptions(), workspace, inventory=inventory, checked=False)


def _requires_sign_off(workspace: Workspace) -> bool:
    settings = workspace.settings.review
    return settings.require_sign_off or bool(settings.trusted_keys)


def _require_seen(review: TargetReview) -> None:
    has_rejections = review.sign_offs.has_rejections or review.other_sign_offs.has_rejections
    unseen = review.subject.unseen
    if unseen and (review.policy or has_rejections):
        raise FailedError(
            printable(f"The release does not list {listed(unseen)}, so it cannot be judged."),
            where=review.target,
            fix=f"Nothing was sent. {UNSEEN_FIX}",
        )


def _refusal(stopping: Sequence[ReviewPoint], where: str) -> FailedError:
    # The rules' verdict has listed the prohibitions.
    if others := [point for point in stopping if point.state != "prohibited"]:
        out.print(f"{points_text(others)}\n")
    if rejected := [point.title for point in stopping if point.state == "rejected"]:
        return FailedError(
            printable(f"A reviewer has rejected {listed(dict.fromkeys(rejected), 5)}."),
            where=where,
            fix="Nothing was sent. Take it out of the image, or have the reviewer undo that with "
            "`cubake sign-off TARGET --accept COMPONENT`.",
        )
    way_out = "." if others else f", or record a waiver. {_BY_SIGN_OFF}"
    return FailedError(
        "The licence policy prohibits sending this.",
        where=where,
        fix=f"Nothing was sent there. Fix what is listed above{way_out}",
    )
