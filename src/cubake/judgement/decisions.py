"""Records what a reviewer has decided: a sign-off, or a VEX statement."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal, Self

from cubake.errors import InputError, suggest
from cubake.judgement.approval import replace_sign_off
from cubake.judgement.records.sign_off import decide
from cubake.judgement.records.vex.reading import VexAnalysis, read_vex
from cubake.judgement.records.vex.writing import with_new_statement
from cubake.judgement.target import TargetReview, record_lock
from cubake.review import Assessment, advisory_line, points_text
from cubake.sbom import SbomComponent
from cubake.spec.policies.sign_off import Approval, SignOff
from cubake.store import write_whole
from cubake.terminal import out
from cubake.text import counted, matches_wildcard, printable


@dataclass(frozen=True)
class SignOffRequest:
    accept: Sequence[str]
    reject: Sequence[str]
    by: str
    reason: str
    approve: bool
    key: str | None
    """A cosign private key. Signing approves."""

    def checked(self) -> Self:
        by, reason = _one_line(self.by), _one_line(self.reason)
        approve = self.approve or bool(self.key)
        if (self.accept or self.reject or approve) and not by:
            raise InputError("A decision needs a name.", fix="Say who decides, with --by NAME.")
        if (self.accept or self.reject) and not reason:
            raise InputError("A decision needs a reason.", fix="Say why, with --reason TEXT.")
        return replace(self, by=by, reason=reason, approve=approve)

    @property
    def choices(self) -> list[tuple[str, Literal["accept", "reject"]]]:
        """Names come before wildcards, which take only what is still open."""
        choices: list[tuple[str, Literal["accept", "reject"]]] = []
        choices += [(pattern, "reject") for pattern in self.reject]
        choices += [(pattern, "accept") for pattern in self.accept]
        return sorted(choices, key=lambda choice: "*" in choice[0])


def record_decisions(review: TargetReview, request: SignOffRequest) -> tuple[Path, list[str]]:
    """Writes the target's sign-off, keeping each earlier decision that still holds.

    Gives the sign-off's file, and what keeps it from being approved.
    """
    file, history = review.sign_off_file, review.sign_offs
    _require_policy_as_before(review)
    assessment = review.assess()
    kept = {point.id: history.entry_for(point) for point in assessment.points}
    entries = dict(kept)
    for pattern, decision in request.choices:
        decide(entries, assessment.all_points, pattern, decision, request.by, request.reason)
    approved = history.own if history.own and history.own.content.approved else None
    holds = approved and not review.why_void(approved, assessment)
    assessment = replace(
        assessment,
        decision_on=lambda point: review.project_rejection(point) or entries.get(point.id),
        doubts=review.subject.doubts,
    )
    obstacles = [*assessment.obstacles, *assessment.questions]
    approves = request.approve and not obstacles
    written = review.basis.model_copy(
        update={
            "vulnerabilities": printable(assessment.scan_summary),
            "below_policy": _below_policy(assessment),
            "approved": Approval(by=request.by, date=date.today()) if approves else None,
            "points": tuple(entries.values()),
        }
    )
    if approved and holds and entries == kept and not approves:
        file, written = approved.path, approved.content
    else:
        replace_sign_off(file, written)
    _report(assessment, written, file)
    return file, obstacles


def record_statement(
    review: TargetReview,
    file: Path,
    vulnerability: str,
    patterns: Sequence[str],
    analysis: VexAnalysis,
    by: str,
) -> list[SbomComponent]:
    """Adds a VEX statement to `file`, and gives the components that it is about."""
    components = [named for pattern in patterns for named in _components_named(review, pattern)]
    components = components or _components_found(review, vulnerability)
    serial = json.loads(review.subject.documents.sbom())["serialNumber"]
    with record_lock(review.workspace, file):
        earlier = read_vex(file) if file.exists() else None
        stated = with_new_statement(earlier, vulnerability, components, analysis, by, serial)
        write_whole(file, stated)
    return components


def _components_found(review: TargetReview, vulnerability: str) -> list[SbomComponent]:
    found = [
        item.component
        for item in review.known_vulnerabilities()
        if vulnerability.upper() in map(str.upper, (item.id, *item.aliases))
    ]
    if not found:
        raise InputError(
            f"No scan has found {vulnerability!a} in the target.",
            where=review.target,
            fix="Run `cubake review --vulnerabilities` first, or name a --component.",
        )
    return list(dict.fromkeys(found))


def _components_named(review: TargetReview, pattern: str) -> list[SbomComponent]:
    named = [
        component
        for component in review.subject.components
        if matches_wildcard(pattern, [*component.names, *(component.source_package or ())[:1]])
    ]
    if not named:
        names = {printable(component.name) for component in review.subject.components}
        fix = suggest(pattern, names)
        raise InputError(f"The target has no {pattern!a}.", where=review.target, fix=fix)
    return named


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _require_policy_as_before(review: TargetReview) -> None:
    """A forgotten option would otherwise leave out the points that it brings."""
    earlier = next(iter(review.sign_offs.files), None)
    if earlier and earlier.content.policy and not review.policy:
        raise InputError(
            "This sign-off was made under a policy, and none is given now.",
            where=str(earlier.path),
            fix="Give --policy FILE, or remove the `policy` line to go on without one.",
        )


def _below_policy(assessment: Assessment) -> tuple[str, ...]:
    unsettled = {item for item in assessment.vulnerabilities if not item.decided}
    return tuple(sorted({item.id for item in unsettled - set(assessment.open_vulnerabilities)}))


def _report(assessment: Assessment, written: SignOff, file: Path) -> None:
    undecided = [point for point in assessment.points if point.state != "accepted"]
    if undecided:
        out.print(points_text(undecided) + "\n")
    if advisories := assessment.open_advisories:
        out.print("No VEX statement settles these:")
        out.print(*(printable(advisory_line(group)) for group in advisories), sep="\n")
    total = len(assessment.groups)
    accepted = total - len(assessment.open_groups)
    state = f"approved by {written.approved.by}" if written.approved else "not approved yet"
    out.print(f"Vulnerabilities: {written.vulnerabilities}")
    out.print(f"{file}: {accepted} of {counted(total, 'decision')} accepted; {state}.")
