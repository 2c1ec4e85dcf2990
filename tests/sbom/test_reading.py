"""Other people's SBOMs, in each form."""

import json
from pathlib import Path

import pytest
from support import packing

from cubake import api
from cubake.sbom.reading import loading

PURL = "pkg:npm/%40acme/core@1.0"
XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<bom xmlns="http://cyclonedx.org/schema/bom/1.4"><components>
<component type="library"><group>@acme</group><name>core</name><version>1.0</version>
<licenses><license><id>SSPL-1.0</id></license></licenses><purl>{PURL}</purl></component>
<component type="library"><name>tests</name><scope>excluded</scope></component>
</components></bom>"""
TAG_VALUE = f"""SPDXVersion: SPDX-2.3
DataLicense: CC0-1.0
SPDXID: SPDXRef-DOCUMENT
DocumentName: theirs
DocumentNamespace: https://example.org/theirs
Creator: Person: Ada
Created: 2026-01-01T00:00:00Z

PackageName: @acme/core
SPDXID: SPDXRef-core
PackageVersion: 1.0
PackageDownloadLocation: NOASSERTION
PackageLicenseDeclared: SSPL-1.0
ExternalRef: PACKAGE-MANAGER purl {PURL}
"""
SPDX_PACKAGE = {
    "SPDXID": "SPDXRef-core",
    "name": "@acme/core",
    "versionInfo": "1.0",
    "licenseDeclared": "MIT",
    "licenseConcluded": "SSPL-1.0",
    "externalRefs": [{"referenceType": "purl", "referenceLocator": PURL}],
}
SPDX = {
    "spdxVersion": "SPDX-2.2",
    "packages": [SPDX_PACKAGE],
    "documentDescribes": ["SPDXRef-core"],
}


def cyclonedx(*components, tool=""):
    metadata = {"tools": [{"name": tool}] if tool else []}
    return json.dumps({"bomFormat": "CycloneDX", "metadata": metadata, "components": components})


def component(purl, *licenses, name="core", **more):
    names = [{"license": {"name": license}} for license in licenses]
    return {"name": name, "purl": purl, "licenses": names} | more


def saved(name, text, **options):
    Path(name).write_text(text, **options)
    return name


@pytest.mark.parametrize(
    "text", [XML, TAG_VALUE, json.dumps(SPDX)], ids=["xml", "tag-value", "spdx"]
)
def test_each_form_is_reviewed_compared_and_a_baseline(cubake, store, text):
    theirs = saved("theirs", text, encoding="utf-8-sig", newline="\r\n")
    [decision] = api.review(theirs).decisions
    assert (decision.about, decision.components) == ("SSPL-1.0", ("@acme/core 1.0",))
    same = saved("same.json", cyclonedx(component(PURL, "SSPL-1.0")), encoding="utf-16")
    assert cubake("diff", theirs, same).out == "No component differs.\n"
    outcome = cubake("review", same, "--baseline", theirs)
    assert (outcome.code, "Passed as far as an SBOM shows" in outcome.out) == (0, True)
    assert "not run, since an SBOM holds no files" in outcome.out


def test_our_own_forms_say_what_the_target_says(
    cubake, packed, store, debian, nvidia_wheel, application, make
):
    own_text = packing.distribution("odd", "1", {"odd/LICENSE": "Pay us."})
    layer = packing.recipe_layer({"bin/tool": make.program()}) | {"stray": make.program()}
    target = packed(debian, nvidia_wheel("libcudart.so.13") | application() | own_text | layer)
    cubake("sbom", target, "--format", "spdx")
    Path("p.yaml").write_text("licenses: {allowed: [MIT], forbidden: [GPL-2.0]}")

    def decisions(of):
        found = api.review(of, policy="p.yaml").decisions
        return {(one.id, one.components) for one in found if not one.about.startswith("license-")}

    assert decisions(target) == decisions("sbom.cdx.json") == decisions("sbom.spdx.json")
    assert cubake("diff", "sbom.spdx.json", target).out == "No component differs.\n"
    assert cubake("sources", "sbom.cdx.json", "-o", "kept").code == 2


def test_licences_whose_texts_are_not_stated_are_not_one_decision(store):
    names = ["LicenseRef-a", "LicenseRef-b"]
    document = {
        "spdxVersion": "SPDX-2.3",
        "packages": [{"name": name[-1], "licenseDeclared": name} for name in names],
        "hasExtractedLicensingInfos": [
            {"licenseId": name, "extractedText": "NOASSERTION"} for name in names
        ],
    }
    found = api.review(saved("theirs.json", json.dumps(document))).decisions
    assert [one.about for one in found] == names
    assert "<pre>" not in Path("review.html").read_text()


DEB = "pkg:deb/debian/tool@"


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (component(PURL), component(PURL.replace("acme", "other")), "1 added, 1 removed"),
        (component("", group="a"), component("", group="b"), "1 added, 1 removed"),
        (component("pkg:pypi/A_b@1", name="A_b"), component("pkg:pypi/a-b@1", name="a-b"), ""),
        (component(f"{DEB}1:2?arch=arm64"), component(f"{DEB}2?epoch=1"), ""),
        (component(f"{DEB}2", "GPL-2+"), component(f"{DEB}2", "GPL-2.0-only", "MIT"), ""),
        (component(f"{DEB}2", "GPL-2+"), component(f"{DEB}2", "MIT"), "+MIT"),
        (component(PURL, "MIT OR ISC"), component(PURL, "ISC", "MIT"), ""),
        (component(PURL, "BSD-3-Clause"), component(PURL, "BSD"), ""),
        (component(PURL, "MIT"), component(PURL), ""),
        (component(PURL, "MIT"), component(PURL, "MIT", "GPL-3.0-only"), "+GPL-3.0-only"),
        (component(PURL, "MIT"), component(PURL, "LicenseRef-Proprietary"), "-MIT"),
    ],
)
def test_two_tools_differ_only_where_they_disagree(cubake, old, new, line):
    files = saved("a.json", cyclonedx(old, tool="a")), saved("b.json", cyclonedx(new, tool="b"))
    assert (line or "No component differs.") in cubake("diff", *files).out


ENTITY = '<!DOCTYPE bom [<!ENTITY a SYSTEM "secret.txt"><!ENTITY b "&a;&a;">]>\n<bom'
REFUSED = {
    "f:2: This is not valid JSON": '{"bomFormat":\n',
    "components.1.name": cyclonedx(component(PURL), {}),
    "packages.0.name": json.dumps(SPDX | {"packages": [{}]}),
    "f:6: This is not valid XML": XML.removesuffix("</bom>"),
    "components/component[2]": XML.replace("excluded", "sometimes"),
    "It has a document type": XML.replace("<bom", ENTITY).replace(">core", ">&b;"),
    "its first element is html": "<html/>",
    "Line: 11": TAG_VALUE.replace("PackageVersion: 1.0", "PackageVersion:"),
    "it is SPDX 3": '{"@context": "https://spdx.org/rdf/3.0.1/spdx-context.jsonld"}',
    "Give it to `cubake review --vex`": '{"@context": "https://openvex.dev/ns/v0.2.0"}',
    "no bomFormat or spdxVersion": "{}",
    "nested too deeply": '{"a":' * 100_000,
    "surrogates not allowed": cyclonedx(component("", name="\ud800")),
    "Nothing was found": cyclonedx(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_damaged_or_unknown_document_is_refused(cubake, words):
    outcome = cubake("review", saved("f", REFUSED[words]))
    assert (outcome.code, words in outcome.err, "f:" in outcome.err) == (2, True, True), outcome
    assert not Path("review.html").exists()


def test_a_huge_document_is_not_read(cubake):
    with Path("big.json").open("wb") as file:
        file.truncate(loading.MAX_BYTES + 1)
    assert "over 100 MB" in cubake("diff", "big.json", "big.json").err
