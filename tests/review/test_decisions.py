"""One decision for each text or advisory, with that text on the page."""

import html
import json
import re
from pathlib import Path

import pytest
from support import packing

from cubake import api
from cubake.spec.catalog import shipped_root

LEGAL = ("--by", "Legal", "--reason", "We have read it.")
APACHE = (shipped_root() / "LICENSE").read_text()


def wheel(name, license="", text="Text."):
    metadata = f"License-Expression: {license}\n" if license else ""
    return packing.distribution(name, "1", {f"{name}/LICENSE": text}, metadata=metadata)


def decisions(target, **options):
    return {one.components: one for one in api.review(target, **options).decisions}


@pytest.fixture
def target(packed, store, nvidia_wheel, application):
    files = wheel("a", "SSPL-1.0") | wheel("b", "SSPL-1.0") | wheel("c", "SSPL-1.0 AND BUSL-1.1")
    files |= wheel("d", text="Pay <b>us</b>.") | wheel("e", text="Pay  <b>us</b>.\n")
    files |= wheel("f", text="Ask us.")
    files |= nvidia_wheel("libcudart.so.13") | application()
    return packed(files | nvidia_wheel("libnvJitLink.so.13", name="nvidia-link"))


def test_rows_under_one_text_are_one_decision_and_all_counts_agree(cubake, target):
    assert {members: one.state for members, one in decisions(target).items()} == {
        ("nvidia-link 1.0",): "prohibited",
        ("a 1", "b 1"): "needs-decision",
        ("c 1",): "needs-decision",
        ("d 1", "e 1"): "needs-decision",
        ("f 1",): "needs-decision",
        ("nvidia-demo 1.0", "nvidia-link 1.0"): "question",
    }
    out, page = cubake("review", target).out, Path("review.html").read_text()
    headline = "Not passed: 1 prohibited, 4 to decide and 1 open question"
    assert (headline in out.splitlines()[0], headline in page) == (True, True)
    states = ["prohibited", *["needs-decision"] * 4, "question"]
    assert re.findall(r"^(\S+) \[", out, re.MULTILINE) == states
    assert re.findall(r'class="decision (\S+)"', page) == states
    assert out.index("question [") < out.index("Obligations")
    quoted = [html.unescape(text) for text in re.findall("(?s)<pre>(.*?)</pre>", page)]
    assert (quoted.count("Pay <b>us</b>."), "<b>us" in page) == (1, False)
    assert "Attachment A" in quoted[-1]


def test_a_decision_is_made_once_and_settles_nothing_else(cubake, target):
    before = decisions(target)
    terms = before["nvidia-demo 1.0", "nvidia-link 1.0"].about
    words = (before["d 1", "e 1"].id, "sspl-1.0", terms)
    outcome = cubake("sign-off", target, *(f"--accept={word}" for word in words), *LEGAL)
    assert "3 of 6 decisions accepted" in outcome.out
    assert decisions(target) == {
        members: before[members] for members in (("nvidia-link 1.0",), ("c 1",), ("f 1",))
    }


def test_nvidias_files_with_no_text_are_one_question_to_each_carrier(packed, store, make):
    def carrier(name):
        sonames = ("libcudart.so.13", "libcublas.so.13")
        files = {f"{name}/{soname}": make.library(soname) for soname in sonames}
        files |= {f"{name}/core.so": make.library("", *files.values()), f"{name}/LICENSE": "Ours."}
        return packing.distribution(name, "1", files, metadata="License: MIT\n")

    found = decisions(packed(carrier("a") | carrier("b")))
    assert [[member[-6:] for member in members] for members in found] == [
        ["(in a)"] * 2,
        ["(in b)"] * 2,
    ]
    assert all("without their licence text" in one.why for one in found.values())


def test_a_name_that_stands_for_two_texts_decides_neither(cubake, packed):
    target = packed(wheel("a", "LicenseRef-x", "Pay us.") | wheel("b", "LicenseRef-x", "Ask us."))
    outcome = cubake("sign-off", target, "--accept", "LicenseRef-x", *LEGAL)
    assert (outcome.code, "stands for 2 texts" in outcome.err) == (2, True)


def test_of_a_long_notice_only_the_licence_in_question_is_quoted(packed, store):
    Path("p.yaml").write_text("licenses: {needs_decision: [Apache-2.0]}")
    api.review(packed(wheel("p", "Apache-2.0", f"Thanks to Ada.\n\n{APACHE}")), policy="p.yaml")
    [quote] = re.findall("(?s)<pre>(.*?)</pre>", Path("review.html").read_text())
    assert ("Grant of Patent License" in quote, "Ada" in quote) == (True, False)


def test_an_exception_is_quoted_with_its_licence(packed, store):
    Path("p.yaml").write_text("licenses: {needs_decision: [Apache-2.0]}")
    softened = wheel("p", "Apache-2.0 WITH Swift-exception", f"{APACHE}\nAs an exception, relax.")
    api.review(packed(softened), policy="p.yaml")
    assert "As an exception, relax." in Path("review.html").read_text()


def test_an_advisory_is_one_decision_for_all_its_packages(cubake, packed):
    target = packed(wheel("a", "MIT") | wheel("b", "MIT"), labels={"io.cubake.image": "mine"})
    finding = {"severity": "high", "scanner": "trivy"}
    findings = [
        finding | {"id": "CVE-2099-1", "purl": "pkg:pypi/a@1"},
        finding | {"id": "GHSA-1", "aliases": ["CVE-2099-1"], "purl": "pkg:pypi/b@1"},
    ]
    packing.folder(Path("reviews/mine"), {"findings.json": json.dumps({"findings": findings})})
    out = cubake("review", target).out
    assert ("Not passed: 1 to decide" in out, "CVE-2099-1 in a 1 and b 1" in out) == (True, True)
    assert cubake("vex", target, "CVE-2099-2", *LEGAL).code == 2
    assert cubake("vex", target, "CVE-2099-1", *LEGAL).code == 0
    assert cubake("review", target).code == 0


@pytest.mark.parametrize(
    ("license", "duties"),
    [
        ("GPL-3.0-or-later", ["installation information"]),
        ("LGPL-2.1-only", ["relink"]),
        ("LGPL-3.0-only", ["installation information", "relink"]),
        ("GPL-2.0-only OR LGPL-3.0-only", []),
    ],
)
def test_the_duties_of_open_licences(dossier, license, duties):
    texts = " ".join(duty.text for duty in dossier(wheel("p", license)).verdict().obligations)
    assert re.findall("installation information|relink", texts) == duties


def test_nvidia_asks_for_material_functionality(dossier, nvidia_wheel):
    duties = dossier(nvidia_wheel("libcudart.so.13")).verdict().obligations
    assert any("material additional functionality" in duty.text for duty in duties)


@pytest.mark.parametrize(("files", "count"), [({}, 0), ({"app/main.py": "pass"}, 1)])
def test_only_a_layer_that_brings_files_needs_a_licence(packed, store, files, count):
    layer = packing.recipe_layer(files, "mine-user")
    path = "opt/cubake/share/cubake/mine-user.json"
    unknown = {"license": "NOASSERTION", "license_files": []}
    target = packed({**layer, path: json.dumps(json.loads(layer[path]) | unknown)})
    assert len(decisions(target)) == count
