"""Which of many releases and SBOMs hold a component or a flaw."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from support import packing, scanners
from support.releases import Maker
from support.scanners import Advisory


def listed(outcome):
    return re.findall(r"^\S.* \((.*)\)$", outcome.out, re.MULTILINE)


@pytest.fixture
def shipped(make, cubake, packed):
    """Three products in other tools' forms, and one of ours with a library inside a wheel."""

    def sbom(name, *purls, **more):
        parts = [{"name": re.split("[/@]", purl)[-2], "purl": purl} | more for purl in purls]
        metadata = {"component": {"name": name, "version": "1"}}
        return json.dumps({"bomFormat": "CycloneDX", "metadata": metadata, "components": parts})

    files = {
        "old/arm.json": sbom(
            "arm", "pkg:deb/debian/libssl3@3.0.1?distro=debian-13.2&upstream=openssl"
        ),
        "old/cart.cdx.json": sbom("cart", "pkg:pypi/app@2.0"),
        "new/cart.cdx.json": sbom("cart", "pkg:pypi/app@3.0"),
        "notes.json": "{}",
    }
    library = {"p.libs/libfoo-1234abcd.so.5": make.library("libfoo-1234abcd.so.5")}
    library["p/libbar.so.1"] = make.library("libbar.so.1")
    cubake("sbom", packed(packing.distribution("p", "1", library)), "-o", "shipped/ours")
    return packing.folder(Path("shipped"), files)


def test_by_component(cubake, shipped):
    expected = {
        "app": ["new/cart.cdx.json", "old/cart.cdx.json"],
        "app<3": ["old/cart.cdx.json"],
        "pkg:pypi/app@3.0": ["new/cart.cdx.json"],
        "OpenSSL>=3,<3.1": ["old/arm.json"],
        "openssl<3": [],
        "libfoo<2": ["ours"],
        "libbar": ["ours"],
        "libbar<2": ["ours"],
    }
    for pattern, paths in expected.items():
        outcome = cubake("review", shipped, "--component", pattern)
        assert listed(outcome) == [f"shipped/{path}" for path in paths], pattern
        assert (outcome.code, f"in {len(paths)} of 4" in outcome.out) == (bool(paths), True)
    assert "Did you mean 'libssl3'" in cubake("review", shipped, "--component", "libsl3").err
    found = json.loads(cubake("review", shipped, "--component", "app<3", "--json").out)
    assert [one["components"] for one in found["products"] if one["affected"]] == [["app 2.0"]]
    assert (found["exit_code"], found["error"]) == (1, None)


def test_by_the_name_and_version_that_an_advisory_gives(cubake):
    file = {"type": "file", "name": "p.libs/liblzma-1234abcd.so.5"}
    debian = {"name": "liblzma5", "purl": "pkg:deb/debian/liblzma5?upstream=xz-utils"}
    products = {
        "bad.json": debian | {"version": "5.6.1-1"},
        "mended.json": debian | {"version": "5.6.1+really5.4.5-1", "components": [file]},
        "wheel.json": {"name": "p", "purl": "pkg:pypi/p@1", "components": [file]},
    }
    for name, part in products.items():
        Path(name).write_text(json.dumps({"bomFormat": "CycloneDX", "components": [part]}))
    for pattern in ("xz@5.6.1", "xz>=5.6", "liblzma==5.6.1"):
        outcome = cubake("review", *products, "--component", pattern)
        assert listed(outcome) == ["bad.json", "wheel.json"], pattern


def test_a_suppliers_range_is_never_taken_for_clean(cubake, shipped):
    affects = [{"ref": "pkg:pypi/app", "versions": [{"range": "vers:pypi/<3"}]}]
    statement = {"id": "CVE-2099-1", "analysis": {"state": "exploitable"}, "affects": affects}
    Path("v.json").write_text(
        json.dumps({"bomFormat": "CycloneDX", "vulnerabilities": [statement]})
    )
    outcome = cubake("review", shipped, "--advisory=CVE-2099-1", "--vex=v.json", "--database=none")
    assert (outcome.code, "shipped/old/cart.cdx.json" in listed(outcome)) == (1, True)


def test_by_advisory(cubake, shipped, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", scanners.folder_of("osv-scanner"), prepend=os.pathsep)
    known = [Advisory("CVE-2099-1", "app", "2.1"), Advisory("CVE-2099-1", "openssl", "3.1", "13")]
    database = scanners.write_database("osv-scanner", tmp_path / "db", known)
    cubake(
        "vex", "shipped/old/arm.json", "CVE-2099-1", "--component=openssl", "--by=A", "--reason=B"
    )
    outcome = cubake("review", shipped, "--advisory", "cve-2099-1", "--database", database)
    assert listed(outcome) == ["shipped/old/arm.json", "shipped/old/cart.cdx.json"]
    assert re.findall(r"(\w+) \[high\]", outcome.out) == ["settled", "vulnerable"]
    assert (outcome.code, "in 1 of 4" in outcome.out) == (1, True)
    outcome = cubake("review", shipped, "--advisory", "CVE-2099-1", "--database", "absent")
    assert (outcome.code, "The scan was not run" in outcome.out) == (3, True)


def test_a_damaged_one_is_never_taken_for_clean_and_hides_no_other(cubake, shipped):
    Path("shipped/lost.spdx.json").write_text("{")
    outcome = cubake("review", shipped, "--component", "app")
    assert (outcome.code, len(listed(outcome))) == (2, 2)
    assert "lost.spdx.json:1: This is not valid JSON" in outcome.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "something to search for"),
        (["--component", "a<"], "no valid range"),
        (["--component", "a", "--policy", "p"], "review of one target"),
        (["--component", "a"], "holds no release or SBOM"),
    ],
)
def test_a_bad_question(cubake, options, words):
    outcome = cubake("review", ".", ".", *options)
    assert (outcome.code, words in outcome.err) == (2, True)


def test_releases_have_their_own_identity_and_need_no_layers(cubake, project, store, server):
    maker = Maker(project, store)
    maker.image |= {"layers": ["wheels"], "outputs": ["image"], "services": {}, "models": {}}
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    for version in "12":
        wheel = packing.distribution("app", version, {}, metadata="License: MIT\n")
        server.publish(f"app-{version}-py3-none-any.whl", packing.zip_of(wheel))
    releases = []
    for version in "12":
        project.recipe("wheels", f"sources: [{{pypi: app=={version}}}]")
        releases.append(maker.release())
    for folder in releases:
        subject = json.loads((folder / "sbom.image.cdx.json").read_text())["metadata"]["component"]
        assert subject["purl"] == f"pkg:generic/mine@{folder.name}"
        assert json.loads((folder / "sbom.image.spdx.json").read_text())["name"].endswith(
            folder.name
        )
        assert cubake("review", folder).out.startswith(f"mine {folder.name}: ")
        shutil.rmtree(folder / "layers")
    outcome = cubake("review", "dist", "--component", "app<2")
    assert [Path(path).resolve() for path in listed(outcome)] == [releases[0].resolve()]
    (releases[0] / "sbom.image.cdx.json").write_bytes(
        (releases[1] / "sbom.image.cdx.json").read_bytes()
    )
    assert "differs from its hash" in cubake("review", *releases, "--component", "app<2").err


def test_releases_of_an_older_cubake(cubake, tmp_path):
    with tarfile.open(Path(__file__).with_name("written-by-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path / "old")
    releases = sorted(str(file.parent) for file in Path("old").rglob("release.json"))
    outcome = cubake("review", "old", "--component", "*")
    assert releases and (outcome.code, sorted(listed(outcome))) == (1, releases)
