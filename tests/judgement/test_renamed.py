"""A decision outlasts a change in how cubake names a component or its licence."""

from dataclasses import replace
from pathlib import Path

import pytest

from cubake.judgement.records.sign_off import SignOffFile, SignOffHistory, open_entry
from cubake.review.points import ReviewPoint, _point_id
from cubake.sbom import SbomComponent
from cubake.spec.policies.sign_off import SignedTarget, SignOff

GPL = "GPL-3.0-or-later"
HOST = SbomComponent("python", "maths", "1", "pkg:pypi/maths@1")
BASH = SbomComponent("debian", "bash", "5", "pkg:deb/debian/bash@5", licenses=(GPL,))
PART = SbomComponent(
    "vendored",
    "libgomp",
    "8.5",
    "pkg:generic/libgomp@8.5",
    licenses=(GPL,),
    host=HOST,
    evidence="notice",
    aliases=("GCC runtime library",),
)
OLD_BASH = replace(BASH, licenses=("BSD-4-Clause", GPL))
OLD_PART = replace(PART, name="GCC runtime library", version="maths-1", version_of_host=True)


def point(component):
    licenses = "; ".join(component.licenses)
    point_id = _point_id(component, ())
    return ReviewPoint(
        point_id, "needs-decision", component.title, licenses, "", component=component
    )


@pytest.mark.parametrize(
    ("then", "decision", "now", "expected"),
    [
        (OLD_BASH, "accept", BASH, "accept"),
        (OLD_BASH, "accept", replace(BASH, sha256="a" * 64), "open"),
        (OLD_BASH, "reject", replace(BASH, version="6"), "reject"),
        (OLD_PART, "accept", PART, "accept"),
        (OLD_PART, "reject", PART, "reject"),
        (PART, "accept", replace(PART, licenses=("AGPL-3.0-only",)), "open"),
    ],
)
def test_what_carries_over(then, decision, now, expected):
    decided = {"decision": decision, "by": "Legal", "reason": "Read."}
    entry = open_entry(point(then)).model_copy(update=decided)
    earlier, later = (SignedTarget(name="a", digests={"image": digit * 64}) for digit in "01")
    file = SignOffFile(Path(), SignOff(format=1, target=earlier, points=(entry,)))
    assert SignOffHistory(later, [file]).entry_for(point(now)).decision == expected
