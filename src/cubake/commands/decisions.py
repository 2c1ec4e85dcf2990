"""Runs the steps of `sign-off` and `vex`, which record what a reviewer has decided."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Literal

from cubake.errors import FailedError, InputError, suggest
from cubake.judgement.approval import replace_sign_off
from cubake.judgement.target import VEX_FILE, ReviewOptions, TargetReview
from cubake.remote.signing import sign_file
from cubake.review.assessment import Assessment
from cubake.review.decisions import vex
from cubake.review.decisions.sign_off_file import decide
from cubake.review.decisions.sign_off_history import SignOffHistory
from cubake.review.licenses.rulings import matches, names_of, title_of
from cubake.review.text import points_text
from cubake.spec.policies.sign_off import Approval, SignOff
from cubake.store import write_whole
from cubake.terminal import out
from cubake.text import counted, listed, printable
from cubake.workspace import Workspace


def sign_off(
    target: str,
    options: ReviewOptions,
    workspace: Workspace,
    *,
    accept: Sequence[str] = (),
    reject: Sequence[str] = (),
    by: str = "",
    reason: str = "",
    approve: bool = False,
    key: str | None = None,
) -> Path:
    """Write the sign-off for this target, keeping each earlier decision that still holds."""
    by, reason, approve = _one_line(by), _one_line(reason), approve or bool(key)
    if (accept or reject or approve) and not by:
        raise InputError("A decision needs a name.", fix="Say who decides, with --by NAME.")
    if (accept or reject) and not reason:
        raise InputError("A decision needs a reason.", fix="Say why, with --reason TEXT.")
    review = TargetReview(target, options, workspace)
    file = review.sign_off_file
    review.require_outside_release(file)
    with review.lock(file):
        history = review.sign_offs
        _require_same_subject(history, review)
        assessment = review.assess()
        kept = {point.id: history.entry_for(point) for point in assessment.points}
        entries = dict(kept)
        # Names come before wildcards, which take only what is still open.
        choices: list[tuple[str, Literal["accept", "reject"]]] = [(it, "reject") for it in reject]
        choices += [(name, "accept") for name in accept]
        for pattern, decision in sorted(choices, key=lambda choice: "*" in choice[0]):
            decide(entries, assessment.all_points, pattern, decision, by, reason)
        approved = history.own if history.own and history.own.content.approved else None
        holds = approved and not review.why_void(approved, assessment)
        assessment = replace(
            assessment,
            decision_on=lambda point: review.project_rejection(point) or entries.get(point.id),
            doubts=review.unseen_doubts,
        )
        obstacles = _obstacles(assessment)
        written = review.basis.model_copy(
            update={
                "vulnerabilities": printable(assessment.scan_summary),
                "below_policy": _below_policy(assessment),
                "approved": Approval(by=by, date=date.today())
                if approve and not obstacles
                else None,
                "points": tuple(entries.values()),
            }
        )
        if approved and holds and entries == kept and not written.approved:
            file, written = approved.path, approved.content
        else:
            replace_sign_off(file, written)
        _report(assessment, written, file)
        if key and not obstacles:
            out.print(f"Signed it: {sign_file(file, key)}.")
    if approve and obstacles:
        raise FailedError(
            f"It cannot be approved: {listed(obstacles)}.",
            where=str(file),
            fix="Decide each point with --accept or in that file, and each vulnerability with "
            "`cubake vex`. What is forbidden or rejected has to leave the image.",
        )
    return file


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _require_same_subject(history: SignOffHistory, review: TargetReview) -> None:
    """A forgotten option would otherwise leave out the points that it brings."""
    earlier = history.files[0] if history.files else None
    if earlier and earlier.content.policy and not review.policy:
        raise InputError(
            "This sign-off was made under a policy, and none is given now.",
            where=str(earlier.path),
            fix="Give --policy FILE, or remove the `policy` line to go on without one.",
        )


def _below_policy(assessment: Assessment) -> tuple[str, ...]:
    unsettled = {item for item in assessment.vulnerabilities if not item.decided}
    return tuple(sorted({item.id for item in unsettled - set(assessment.open_vulnerabilities)}))


def _obstacles(assessment: Assessment) -> list[str]:
    questions = sum(point.state == "question" for point in assessment.points)
    return [*assessment.obstacles, *([counted(questions, "open question")] if questions else [])]


def _report(assessment: Assessment, written: SignOff, file: Path) -> None:
    undecided = [point for point in assessment.points if point.state != "accepted"]
    if undecided:
        out.print(points_text(undecided) + "\n")
    if found := assessment.open_vulnerabilities:
        names = (f"{item.id} in {title_of(item.component)}" for item in found)
        out.print(printable(f"No VEX statement settles {listed(names, 30)}."))
    accepted = len(assessment.points) - len(undecided)
    state = f"approved by {written.approved.by}" if written.approved else "not approved yet"
    out.print(f"Vulnerabilities: {written.vulnerabilities}")
    out.print(
        f"{file}: {accepted} of {counted(len(assessment.points), 'point')} accepted; {state}."
    )


def record_vex(
    target: str,
    vulnerability: str,
    patterns: Sequence[str],
    analysis: vex.VexAnalysis,
    by: str,
    file: Path | None,
    workspace: Workspace,
) -> Path:
    if not (by.strip() and analysis.detail.strip()):
        raise InputError("A statement needs a name and a reason.", fix="Give --by and --reason.")
    review = TargetReview(target, ReviewOptions(), workspace, checked=False)
    file = file or review.record(VEX_FILE)
    review.require_outside_release(file)
    everything = review.components
    components = []
    for pattern in patterns:
        named = [
            component
            for component in everything
            if matches(pattern, [*names_of(component), *(component.source_package or ())[:1]])
        ]
        if not named:
            names = {printable(component.name) for component in everything}
            raise InputError(f"It has no {pattern!a}.", where=target, fix=suggest(pattern, names))
        components += named
    serial = json.loads(review.documents.sbom())["serialNumber"]
    with review.lock(file):
        earlier = vex.read_vex(file) if file.exists() else None
        stated = vex.with_new_statement(earlier, vulnerability, components, analysis, by, serial)
        write_whole(file, stated)
    titles = printable(listed(dict.fromkeys(map(title_of, components))))
    out.print(f"{file}: {vulnerability} is {analysis.state.replace('_', ' ')} for {titles}.")
    return file
