import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
from support import packing, scanners
from support.sbom_judges import schema_problems
from support.scanners import DAY, Advisory

from cubake import api

ADVISORIES = [
    Advisory("CVE-2099-1", "tools", "1:2.0-2", debian="13", severity="critical"),
    Advisory("CVE-2099-2", "app", "2.1"),
    Advisory("CVE-2099-3", "tools", "1:2.0-2", debian="12"),
    Advisory("CVE-2099-4", "libplain", "3", debian="13"),
]
DECIDED = ("--by", "Security", "--reason", "We never call it.")
slow = pytest.mark.slow


@pytest.fixture
def database(tmp_path, monkeypatch):
    def write(advisories=ADVISORIES, scanner="osv-scanner", name="db"):
        monkeypatch.setenv("PATH", scanners.folder_of(scanner), prepend=os.pathsep)
        return scanners.write_database(scanner, tmp_path / name, advisories)

    return write


@pytest.fixture
def target(packed, debian):
    def of(version="2.0"):
        content = {"app/LICENSE": "Ours."}
        wheel = packing.distribution("app", version, content, site="s", metadata="License: MIT\n")
        return packed(debian, wheel, labels={"io.cubake.image": "mine"})

    return of


def cells(column):
    with Path("components.csv").open(encoding="utf-8-sig") as file:
        return {row["name"]: row[column] for row in csv.DictReader(file)}


def unsettled(target, **options):
    found = api.review(target, **options).vulnerabilities
    return [item.id for item in found if not item.settled]


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "scanner", ["osv-scanner", pytest.param("trivy", marks=slow), pytest.param("grype", marks=slow)]
)
def test_a_debian_package_and_a_wheel_are_reported_and_vex_silences_one(
    cubake, database, target, scanner
):
    image, options = target(), ("--vulnerabilities", "--database", database(scanner=scanner))
    outcome = cubake("review", image, *options)
    assert (outcome.code, "Not passed: 2 to decide" in outcome.out) == (1, True), outcome
    assert cells("vulnerabilities") == {
        "tool": "CVE-2099-1 (critical, fixed in 1:2.0-2)",
        "app": "CVE-2099-2 (high, fixed in 2.1)",
        "libplain": "none found",
    }
    assert set(cells("vulnerability_database").values()) == {f"{scanner}, database of {DAY}"}
    page = Path("review.html").read_text()
    assert all(words in page for words in ("CVE-2099-1", "CVE-2099-2", f"database of {DAY}"))

    why = ("--justification", "code_not_reachable", *DECIDED)
    assert cubake("vex", image, "CVE-2099-1", "--component", "tools", *why).code == 0
    assert schema_problems(Path("reviews/mine/vex.cdx.json").read_bytes()) == []
    outcome = cubake("review", image, *options)
    assert ("CVE-2099-1" in outcome.out, "CVE-2099-2" in outcome.out) == (False, True)
    assert "not affected, code not reachable, by Security" in cells("vulnerabilities")["tool"]


@slow
@pytest.mark.timeout(600)
def test_trivy_itself_obeys_our_vex(cubake, database, target):
    image, folder = target(), database(scanner="trivy")
    cubake("sbom", image)
    cubake("vex", image, "CVE-2099-2", "--component", "app", *DECIDED)
    offline = ["--skip-db-update", "--offline-scan", "--disable-telemetry", "--skip-version-check"]
    command = ["trivy", "sbom", f"--cache-dir={folder}", *offline, "--format=json"]
    report = subprocess.check_output([*command, "--vex=reviews/mine/vex.cdx.json", "sbom.cdx.json"])
    assert (b"CVE-2099-1" in report, b"CVE-2099-2" in report) == (True, False)


@slow
@pytest.mark.timeout(600)
def test_grype_finds_a_library_inside_a_wheel_by_its_cpe(database, packed, make, store):
    library = make.library("libssl.so.3", source='const char v[] = "OpenSSL 3.0.1 14 Dec 2021";')
    image = packed(packing.distribution("p", "1", {"p.libs/libssl-1234abcd.so.3": library}))
    folder = database([Advisory("CVE-2099-7", "openssl", "3.0.2", vendor="openssl")], "grype")
    [found] = api.review(image, database=folder).vulnerabilities
    assert (found.id, found.component) == ("CVE-2099-7", "OpenSSL 3.0.1 (in p)")


def test_a_statement_holds_for_its_version_until_another_replaces_it(cubake, database, target):
    image, folder = target(), database([Advisory("CVE-2099-2", "app", "3"), ADVISORIES[3]])
    state = ("vex", image, "CVE-2099-2", "--component", "app", *DECIDED)
    cubake(*state)
    assert cubake("review", image, "--database", folder).code == 0
    assert unsettled(target("2.5"), database=folder) == ["CVE-2099-2"]
    cubake(*state, "--state", "exploitable")
    assert unsettled(image, database=folder) == ["CVE-2099-2"]
    cubake(*state, "--state", "exploitable", "--response", "will_not_fix")
    assert unsettled(image, database=folder) == []
    assert len(json.loads(Path("reviews/mine/vex.cdx.json").read_text())["vulnerabilities"]) == 1


@pytest.mark.parametrize(
    ("affects", "settled"),
    [
        ({"ref": "pkg:pypi/app@2.0"}, True),
        ({"ref": "their-ref"}, True),
        ({"ref": "pkg:pypi/app", "versions": [{"version": "1.0"}]}, False),
        ({"ref": "pkg:pypi/app", "versions": [{"range": "vers:pypi/<1"}]}, False),
        ({"ref": "pkg:pypi/other@2.0"}, False),
    ],
)
@slow
def test_another_tools_vex_by_an_alias(database, target, affects, settled):
    statement = {"id": "PYSEC-2099-2", "analysis": {"state": "false_positive"}}
    document = {
        "bomFormat": "CycloneDX",
        "components": [{"bom-ref": "their-ref", "name": "app", "purl": "pkg:pypi/app@2.0"}],
        "vulnerabilities": [statement | {"affects": [affects]}],
    }
    Path("theirs.json").write_text(json.dumps(document), encoding="utf-8-sig")
    left = unsettled(target(), database=database(), vex=["theirs.json"])
    assert left == ["CVE-2099-1", *([] if settled else ["CVE-2099-2"])]


@slow
def test_a_policy_sets_the_severity_and_a_baseline_hides_no_finding(cubake, database, target):
    unrated = Advisory("CVE-2099-5", "app", "9", severity="")
    Path("policy.yaml").write_text("vulnerabilities: {needs_decision_from: critical}")
    image, folder = target(), database([*ADVISORIES, unrated])
    out = cubake(
        "review", image, "--database", folder, "--policy", "policy.yaml", "--baseline", image
    ).out
    assert [number for number in "125" if f"CVE-2099-{number}" in out] == ["1", "5"]


def test_without_a_scanner_or_a_database_it_is_not_run(cubake, database, target, monkeypatch):
    image, folder = target(), database()

    def says(*options):
        outcome = cubake("review", image, "--vulnerabilities", *options)
        assert (outcome.code, set(cells("vulnerabilities").values())) == (3, {"not run"})
        assert "Not run." in Path("review.html").read_text()
        return outcome.out

    assert "holds no database" in says("--database", "absent")
    for archive in folder.rglob("all.zip"):
        archive.write_bytes(archive.read_bytes()[:50])
    assert "no usable database for Debian and PyPI" in says("--database", folder)
    monkeypatch.setenv("PATH", "")
    assert "are not installed" in says()
    packing.folder(Path("bin"), {"trivy": "#!/bin/sh\necho no route >&2; exit 1"})
    Path("bin/trivy").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    assert "trivy failed: no route" in says()


def test_half_a_database_is_no_pass(cubake, database, target):
    outcome = cubake("review", target(), "--database", database(ADVISORIES[3:]))
    assert (outcome.code, "no usable database for PyPI" in outcome.out) == (3, True)
    assert cells("vulnerabilities")["app"] == "not searched"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{\n"bomFormat": "CycloneDX",\n', "v.json:3: This is not valid JSON"),
        (
            '{"bomFormat": "CycloneDX"}',
            "v.json: It is not CycloneDX VEX or OpenVEX: vulnerabilities",
        ),
        (
            '{"bomFormat": "CycloneDX", '
            '"vulnerabilities": [{"id": "A-1", "analysis": {"state": 1}}]}',
            "vulnerabilities.0.analysis.state",
        ),
    ],
)
def test_a_damaged_vex_is_refused_and_kept(cubake, target, text, place):
    Path("v.json").write_text(text)
    for command in (["review"], ["vex", "--component", "app", *DECIDED]):
        more = ["CVE-1-1"] if command[0] == "vex" else []
        outcome = cubake(*command, target(), *more, "--vex", "v.json")
        assert (outcome.code, place in outcome.err, Path("v.json").read_text()) == (2, True, text)
