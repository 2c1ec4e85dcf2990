"""What scanners and checkers make of the SBOM, in both of its forms."""

import hashlib
import json
import os

import pytest
from support import packing, sbom_judges
from support.compilers import run
from support.sbom_judges import reference_problems, schema_problems

COMPANY = "company: {name: Example Ltd, address: 1 Example Street, contact: sbom@example.org}\n"


@pytest.fixture
def image(packed, debian, application, make):
    """Its Debian package `tool` holds a Python package, and needs a library of a wheel's."""
    inner = packing.distribution("inner", "1", {}, "usr/lib/python3")
    listing = debian["var/lib/dpkg/info/tool.list"] + "".join(f"/{path}\n" for path in inner)
    system = debian | inner | {"var/lib/dpkg/info/tool.list": listing}
    library = make.library("libw.so.1")
    system["usr/bin/tool"] = make.program(library)
    wheel = packing.distribution("w", "1", {"w/libw.so.1": library}, "site")
    return packed(system, application() | wheel | {"bin/mystery": make.program()})


@pytest.fixture
def written(cubake, tmp_path):
    def both(target, *flags):
        outcome = cubake("sbom", target, "--format", "spdx", *flags)
        assert outcome.code == 0, outcome.err
        return tmp_path / "sbom.cdx.json", tmp_path / "sbom.spdx.json", outcome.out

    return both


@pytest.mark.parametrize("form", ["image", "bundle", "wheel"])
def test_ntias_minimum_is_met(written, image, packed, make, tmp_path, form):
    wheel = tmp_path / "p-1-py3-none-any.whl"
    files = {"p/core.so": make.library("")}
    wheel.write_bytes(
        packing.zip_of(packing.distribution("p", "1", files, metadata="License: Odd"))
    )
    if form != "wheel":
        (tmp_path / "cubake.yaml").write_text(COMPANY)
    bundle = packed(packing.recipe_layer(files) | packing.recipe_layer({}, "other"))
    cyclonedx, spdx, out = written({"image": image, "bundle": bundle, "wheel": wheel}[form])
    assert (
        schema_problems(cyclonedx.read_bytes()) == reference_problems(cyclonedx.read_bytes()) == []
    )
    assert sbom_judges.unreached(json.loads(cyclonedx.read_bytes())) == set()
    assert sbom_judges.sbomaudit_finds_ntia_met(cyclonedx)
    assert sbom_judges.ntia_checker_problems(spdx) == []
    assert "NTIA" not in out


def test_a_supplier_that_nobody_names_is_reported_and_not_invented(written, image):
    cyclonedx, spdx, out = written(image)
    assert f"lacks the supplier of {image.name}" in out and "cubake.yaml" in out
    assert not sbom_judges.sbomaudit_finds_ntia_met(cyclonedx)
    assert sbom_judges.ntia_checker_problems(spdx) == ["All component suppliers provided?"]


def test_only_debian_packages_lie_under_the_operating_system(written, image):
    document = json.loads(written(image)[0].read_bytes())
    [system] = [part for part in document["components"] if part["type"] == "operating-system"]
    assert (system["name"], system["version"]) == ("debian", "13")
    edges = {edge["ref"]: edge["dependsOn"] for edge in document["dependencies"]}
    packages = set(edges[system["bom-ref"]])
    assert [ref.partition("@")[0] for ref in sorted(packages)] == [
        "debian:pkg:deb/debian/libplain",
        "debian:pkg:deb/debian/tool",
    ]
    assert {ref for package in packages for ref in edges[package]} <= packages


def test_packages_that_need_each_other_are_reached(dossier):
    files = packing.distribution("a", "1", {}, metadata="Requires-Dist: b")
    files |= packing.distribution("b", "1", {}, metadata="Requires-Dist: a")
    assert sbom_judges.unreached(json.loads(dossier(files).sbom())) == set()


def test_sha512_is_added_on_request_also_after_a_run_without(written, image, debian, tmp_path):
    (tmp_path / "cubake.yaml").write_text(COMPANY)

    def library(*flags):
        document = json.loads(written(image, *flags)[0].read_bytes())
        assert document["metadata"]["manufacturer"]["contact"] == [{"email": "sbom@example.org"}]
        [package] = [part for part in document["components"] if part["name"] == "libplain"]
        return package["components"][0]

    assert [digest["alg"] for digest in library()["hashes"]] == ["SHA-256"]
    file = library("--sha512")
    content = debian["usr/lib/libplain.so.3"].read_bytes()
    assert {"alg": "SHA-512", "content": hashlib.sha512(content).hexdigest()} in file["hashes"]
    assert {prop["name"]: prop["value"] for prop in file["properties"]} == {
        "bsi:component:filename": "libplain.so.3",
        "bsi:component:executable": "executable",
        "bsi:component:archive": "no archive",
        "bsi:component:structured": "unstructured",
    }


def test_one_name_for_two_texts_stays_two_licences_in_spdx(dossier):
    files = {}
    for name in "ab":
        files |= packing.distribution(name, "1", {f"{name}/LICENSE": name}, metadata="License: Own")
    document = json.loads(dossier(files).spdx())
    texts = {
        info["licenseId"]: info["extractedText"] for info in document["hasExtractedLicensingInfos"]
    }
    assert [texts[package["licenseDeclared"]] for package in document["packages"][1:]] == ["a", "b"]


@pytest.mark.parametrize("name", ["<script>", "(x)", "名前", "MIT AND", "LicenseRef-", "a\u2028b"])
def test_odd_names_give_valid_spdx(dossier, tmp_path, name):
    fields = ("Name", "Version", "Author", "License", "Home-page")
    metadata = "".join(f"{field}: {name}\n" for field in fields)
    (tmp_path / "odd.spdx.json").write_bytes(dossier({"x-1.dist-info/METADATA": metadata}).spdx())
    assert sbom_judges.ntia_checker_problems(tmp_path / "odd.spdx.json") == []


def test_an_unknown_format_is_refused(cubake, image):
    outcome = cubake("sbom", image, "--format", "spdy")
    assert (outcome.code, "Did you mean" in outcome.err) == (2, True)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_trivy_finds_the_system_and_its_source_packages(written, image, tmp_path):
    for sbom in written(image)[:2]:
        system, packages = sbom_judges.trivy_reads(sbom, tmp_path / "trivy")
        assert system == {"Family": "debian", "Name": "13"}
        sources = {package["Name"]: package["SrcName"] for package in packages["debian"]}
        assert sources == {"tool": "tools", "libplain": "libplain"}
        assert {package["Name"] for package in packages["python-pkg"]} == {"app", "inner", "w"}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_syft_reads_the_system_and_its_packages(written, image):
    """grype reads an SBOM with syft's code."""
    syft = sbom_judges.from_conda("syft")
    env = os.environ | {"SYFT_CHECK_FOR_APP_UPDATE": "false"}
    converted = json.loads(run(syft, "-q", "convert", written(image)[0], "-o=syft-json", env=env))
    assert (converted["distro"]["id"], converted["distro"]["versionID"]) == ("debian", "13")
    assert "tool" in {package["name"] for package in converted["artifacts"]}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_modules_of_a_real_go_program(written):
    document = json.loads(written(sbom_judges.from_conda("syft"))[0].read_bytes())
    modules = {part.get("purl", "").partition("@")[0] for part in document["components"]}
    assert {"pkg:golang/stdlib", "pkg:golang/github.com/anchore/stereoscope"} <= modules
