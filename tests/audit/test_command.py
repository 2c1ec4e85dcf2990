import json
from datetime import date, timedelta
from pathlib import Path

import pytest
from support import packing

from cubake.errors import FailedError, InputError
from cubake.image.build import audit_built
from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.spec.catalog import Catalog
from cubake.spec.image import Waiver
from cubake.targets.python_packages import PackageReader
from cubake.workspace import Workspace

PROBE = "opt/cubake/bin/probe"


@pytest.fixture(autouse=True)
def _in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def for_gb10(make):
    return make.cuda_library("sm_121")


@pytest.fixture
def built(store, base, for_gb10):
    """A build for Thor in the store, whose one program was compiled for GB10."""
    tars = [packing.tar(base()), packing.tar(packing.recipe_layer({"bin/probe": for_gb10}))]
    for data in tars:
        (store.folder("blobs") / packing.sha256(data)).write_bytes(data)
    layers = [BuiltLayer(recipe="x", sha256=packing.sha256(data), size=len(data)) for data in tars]
    config = packing.image_config(tars, labels={"io.cubake.board": "thor"})
    return BuiltImage(name="demo", version="1", board="thor", config=config, layers=layers)


def waiver(rule="gpu-code", days=2, **more):
    return Waiver(rule=rule, reason="Never run.", expires=date.today() + timedelta(days), **more)


def test_the_verdict_comes_first(cubake, for_gb10):
    failed = cubake("audit", for_gb10, "--board", "thor")
    assert (failed.code, failed.err) == (1, "") and failed.out.startswith("FAIL")
    assert all(word in failed.out for word in ("[gpu-code]", "sm_121", "sm_110", "Fix:"))
    passed = cubake("audit", for_gb10, "--board", "gb10")
    assert passed.code == 0 and passed.out.startswith("PASS")


def test_a_warning_is_no_failure(cubake, make):
    outcome = cubake("audit", make.program(), "--board", "thor")
    assert outcome.code == 0 and outcome.out.startswith("WARN")


def test_json(cubake, for_gb10):
    report = json.loads(cubake("audit", for_gb10, "--board", "thor", "--json").out)
    [finding] = report.pop("findings")
    assert report == {"schema": 1, "target": str(for_gb10), "board": "thor", "verdict": "fail"}
    assert list(finding) == ["rule", "severity", "path", "message", "fix"]
    both = cubake("audit", for_gb10, "--board", "gb10", "--board", "thor", "--json")
    assert [report["verdict"] for report in json.loads(both.out)] == ["pass", "fail"]
    assert both.code == 1


def test_without_a_board_there_is_a_table(cubake, make, for_gb10):
    outcome = cubake("audit", for_gb10)
    rows = {line.split()[0]: line for line in outcome.out.splitlines() if line}
    assert "PASS" in rows["gb10"] and "FAIL" in rows["thor"] and "gpu-code" in rows["thor"]
    assert outcome.code == 0
    assert cubake("audit", make.cuda_library("sm_120a")).code == 1


def test_each_board_gets_its_platform_of_an_archive(cubake, tmp_path):
    (tmp_path / "oci").write_bytes(packing.tar(packing.oci_layout({"arm64": [], "amd64": []})))
    reports = json.loads(cubake("audit", "oci", "--json").out)
    verdicts = {report["board"]: report["verdict"] for report in reports}
    assert verdicts.pop("windows") == "fail"
    assert set(verdicts.values()) == {"warn"}


def test_an_image_of_ours_has_its_own_board_and_waivers(cubake, store, built, tmp_path):
    spec = "board: thor\nlayers: [cuda-probe]\n"
    packing.folder(tmp_path, {"images/demo/image.yaml": spec})
    assert "cubake build demo" in cubake("audit", "demo").err
    built.save(store)
    report = json.loads(cubake("audit", "demo", "--json").out)
    assert (report["board"], report["verdict"]) == ("thor", "fail")
    spec += "waivers:\n  - {rule: gpu-code, reason: Never run., expires: 2999-01-01}\n"
    packing.folder(tmp_path, {"images/demo/image.yaml": spec})
    waived = cubake("audit", "demo")
    assert waived.code == 0 and "until 2999-01-01: Never run." in waived.out
    assert cubake("audit", "demo", "--board", "drive-thor").code == 1


def test_a_build_fails_unless_a_waiver_holds(built, board, store, capsys):
    workspace = Workspace(Catalog(Path.cwd()), store)
    thor = board("thor")
    for useless, said in (
        ([], "FAIL"),
        ([waiver(days=-2)], "waiver expired"),
        ([waiver(path="usr/*")], "matches no finding"),
        ([waiver("page-size"), waiver("license-unlisted")], "matches no finding"),
    ):
        with pytest.raises(FailedError, match="1 error"):
            audit_built(built, [thor], useless, workspace)
        assert said in capsys.readouterr().out
    [report] = audit_built(built, [thor], [waiver(path=f"/{PROBE}")], workspace)
    assert report.verdict == "pass"
    assert "Never run." in capsys.readouterr().out
    with pytest.raises(InputError, match="Did you mean 'gpu-code'"):
        audit_built(built, [thor], [waiver("gpu-cod")], workspace)


def test_a_waiver_covers_files_not_their_cause(findings, for_gb10):
    last_day = Waiver(rule="gpu-code", path="a", reason="Unused.", expires=date(2030, 1, 1))
    found = findings("gpu-code", {"a": for_gb10, "b": for_gb10}, waivers=[last_day])
    assert [(each.severity, each.path) for each in found] == [("error", "b"), ("note", "a")]


def test_pypi_audits_the_wheel_of_each_board(cubake, monkeypatch, tmp_path, for_gb10):
    path = tmp_path / "blob"
    path.write_bytes(packing.zip_of(packing.distribution("demo", "1", {"k.so": for_gb10})))

    def download(reader, requirement, board):
        assert requirement == "demo==1"
        if board.cpu.arch != "aarch64":
            raise InputError("There is no such wheel.")
        return path, "demo-1-py3-none-any.whl"

    monkeypatch.setattr(PackageReader, "download", download)
    assert cubake("audit", "pypi:demo==1", "--board", "thor").code == 1
    assert cubake("audit", "pypi:demo==1", "--board", "hopper").code == 2
    survey = cubake("audit", "pypi:demo==1")
    assert "hopper was not audited" in survey.err and "hopper" not in survey.out


def test_names_cannot_steer_the_terminal(cubake, tmp_path, for_gb10):
    archive = packing.tar({"\x1b[2J\nPASS[bold]": for_gb10})
    for data in (archive, archive[:1024]):
        (tmp_path / "t").write_bytes(data)
        outcome = cubake("audit", "t", "--board", "thor")
        assert "\\x1b[2J\\nPASS[bold]" in outcome.out + outcome.err
        assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.whl"], "no such file"),
        (["./absent"], "no such file"),
        ([""], "no such file"),
        ([".", "--board", "thro"], "Did you mean 'thor'"),
        ([".", "--library-path", "absent"], "no folder absent"),
        (["thor-onxx"], "Did you mean 'thor-onnx'"),
    ],
)
def test_bad_arguments(cubake, arguments, complaint):
    outcome = cubake("audit", *arguments)
    assert (outcome.code, outcome.out) == (2, "") and complaint in outcome.err
