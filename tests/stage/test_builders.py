import platform

import pytest
from support.registry import running_registry

from cubake.stage.buildkit import BuildKit, cache_for
from cubake.stage.failure import explain


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("host:5000/cache", "host:5000/cache:probe"),
        ("type=registry,ref=a/b:v1", "a/b:v1-probe"),
        ("type=registry,ref=a/b:v1,mode=max", "type=registry,ref=a/b:v1-probe,mode=max"),
        ('type=local,"dest=/a,b"', 'type=local,"dest=/a,b/probe"'),
        ("type=gha", "type=gha,scope=cubake-probe"),
    ],
)
def test_each_stage_has_a_cache_of_its_own(given, used):
    assert cache_for("probe", given) == used


@pytest.mark.docker
@pytest.mark.needs("docker-registry")
def test_the_engine_asks_the_registry_and_a_missing_cache_is_reported(store, tmp_path, capsys):
    with running_registry(tmp_path) as registry:
        buildkit = BuildKit(store, cache_from=[f"{registry}/me/cache"])
        stage = ("FROM scratch AS copy\nCOPY file /", "copy", {"file": b""})
        buildkit.export(*stage, tmp_path / "result", print, platform="")
    assert "/v2/me/cache/manifests/copy" in (tmp_path / "requests.log").read_text()
    assert "could not read a --cache-from for copy" in capsys.readouterr().err


@pytest.mark.parametrize(
    "said",
    [
        "unknown flag: --cache-to",
        "ERROR: failed to build: Cache export is not supported for the docker driver.",
    ],
    ids=["docker-20.10", "buildx-0.34"],
)
def test_a_builder_that_writes_no_cache_is_the_machines_fault(said, tmp_path):
    error = explain("probe", [said], tmp_path)
    assert (error.exit_code, "containerd image store" in error.fix) == (3, True)


@pytest.mark.docker
@pytest.mark.skipif(platform.machine() != "x86_64", reason="This machine is an Arm builder")
def test_with_no_arm_builder_the_wheel_is_refused_before_any_download(cubake, project, store):
    result = cubake("build", "gb10-wheel-ngc")
    assert result.code == 3
    assert ("--builder" in result.err, "from_source" in result.err) == (True, True)
    assert not (store.root / "blobs").exists()
