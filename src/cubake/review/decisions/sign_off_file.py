"""Reads a sign-off, records decisions in it, and writes it again."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal

import yaml

from cubake.errors import InputError, suggest
from cubake.review.decisions.points import ReviewPoint
from cubake.review.licenses.rulings import matches
from cubake.spec.policies.company_policy import CompanyPolicy
from cubake.spec.policies.sign_off import Decision, SignOff
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import MAX_BYTES, YamlList, read_table
from cubake.store import sha256_of_json
from cubake.terminal import warn
from cubake.text import counted, listed, printable

_HEADER = (
    "# Written by `cubake sign-off`, which keeps no comments. To decide a point here, set\n"
    "# `decision` to accept or reject, and fill in `by` and `reason`.\n"
)
_MOST_POINTS = 4000
"""More would be over the limit on values in a YAML file."""


def policy_hash(policy: CompanyPolicy | None) -> str | None:
    """Covers what the policy says, and not its comments or line ends."""
    if policy is None:
        return None
    return sha256_of_json(policy.model_dump(exclude_defaults=True, exclude={"format"}))


def read_sign_off(path: Path) -> SignOff:
    if not path.is_file():
        fix = "Check the path. `cubake sign-off TARGET` writes one."
        raise InputError("There is no such sign-off.", where=str(path), fix=fix)
    table = read_table(path)
    sign_off, seen = parse(SignOff, table), set()
    for number, point in enumerate(sign_off.points):
        if point.id in seen and isinstance(points := table["points"], YamlList):
            raise InputError(
                f"The point on {printable(point.component)} is there twice.",
                where=points[number].where,
                fix="Keep one of the two.",
            )
        seen.add(point.id)
    return sign_off


def sign_off_text(sign_off: SignOff) -> str:
    data = sign_off.model_dump(exclude_none=True, mode="json")
    data["format"] = 1
    for entry in (data, data["target"], *data["points"]):
        for key in [key for key in entry if not entry[key] and key not in ("by", "reason")]:
            del entry[key]
    text = _HEADER + yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
    if len(text.encode()) > MAX_BYTES or len(sign_off.points) > _MOST_POINTS:
        raise InputError(
            f"{len(sign_off.points)} points are too many for one sign-off.",
            fix="Settle most of them in a policy, where one entry can allow many.",
        )
    return text


def open_entry(point: ReviewPoint) -> Decision:
    return Decision(
        component=printable(point.title),
        license=printable(point.license),
        about=printable(_about(point)),
        id=point.id,
    )


def _about(point: ReviewPoint) -> str:
    if not point.rule:
        return point.why
    names = listed(dict.fromkeys(finding.path.rpartition("/")[2] for finding in point.findings), 5)
    return f"[{point.rule}] {point.grade.capitalize()}: {point.why} Files: {names}."


def decide(
    entries: dict[str, Decision],
    points: Sequence[ReviewPoint],
    pattern: str,
    decision: Literal["accept", "reject"],
    by: str,
    reason: str,
) -> None:
    """Record the decision on the points that `pattern` names.

    A wildcard takes only open points, and accepts no prohibition: those are named one by one.
    A component that nothing else speaks against can be rejected, also only by name.
    """
    if "*" in pattern or decision == "accept":
        points = [point for point in points if point.id in entries]
    named = [point for point in points if matches(pattern, point.names)]
    if not named:
        names = {printable(point.names[0]) for point in points}
        raise InputError(f"No point is about {pattern!a}.", fix=suggest(pattern, names))
    if "*" in pattern:
        named = [point for point in named if entries[point.id].decision == "open"]
        if decision == "reject" and not named:
            raise InputError(
                f"Each point on {pattern!a} is decided already, and a wildcard changes none.",
                fix="Name the components one by one.",
            )
        kept = ("prohibited", "forbidden") if decision == "accept" else ()
        if count := sum(point.grade in kept for point in named):
            warn(f"{pattern!a} leaves out {counted(count, 'prohibited or forbidden point')}.")
        named = [point for point in named if point.grade not in kept]
    for point in named:
        if point.grade == "forbidden" and decision == "accept":
            raise InputError(
                printable(f"{point.title} cannot be accepted. {point.why}"),
                fix="Take it out of the image, or allow the component in the policy.",
            )
        entry = entries.get(point.id) or open_entry(point)
        before = entry.before if entry.decision == decision else entry.as_history
        decided = {"decision": decision, "by": by, "reason": reason, "date": date.today()}
        entries[point.id] = entry.model_copy(update=decided | {"before": before})
