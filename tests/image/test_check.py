"""`check` on a project's build: remembered passes, one check by its name, and Ctrl-C."""

import json
import signal
import subprocess
import sys
import time

import pytest
from support import small_image
from support.serving import docker

from cubake import api
from cubake.checks.results import CheckResults
from cubake.checks.runner import CheckRunner
from cubake.onboard.checks.checking import CHECK_LABEL

pytestmark = pytest.mark.docker
small = small_image.small
OWN = {"name": "own", "run": ["cat", "/app/word"], "expect": "good"}
ON_GPU = {"name": "launch", "run": ["cat"], "gpu": True}


@pytest.fixture
def build(small, project, monkeypatch):
    """The project's recipes count as cubake's own."""
    monkeypatch.setattr("cubake.checks.app_folders.shipped_root", lambda: project.root)
    small.base("cat", "sleep", "timeout", files={"tmp/.keep": ""})
    project.write("lib/says", "hello")
    checks = [{"name": "says", "run": ["cat", "/opt/cubake/says"]}, ON_GPU]
    project.recipe("lib", f"sources: [{{path: lib}}]\nchecks: {json.dumps(checks)}")

    def run(word, own=(OWN,)):
        project.write("app/word", word)
        copy = [{"from": "app", "to": "/app"}]
        small.build(layers=["lib"], copy=copy, checks=own, license="MIT")
        return small.built.digest

    return run


def test_a_pass_is_remembered_and_a_release_sees_it_on_its_own_image(build, small, cubake, store):
    def seen_on(**options):
        return {check.name: check.seen_on for check in api.check(small.name, **options).checks}

    first = build("good")
    assert set(seen_on().values()) == {None}
    assert seen_on() == {"says": first, "launch": None, "own": first}
    second = build("good again")
    shown = cubake("check", small.name).out
    assert f"lib/says: remembered from image {first[:12]}" in shown
    assert shown.count("remembered from") == 1
    assert CheckResults.load(store, second).seen_elsewhere == ["lib/says"]

    released = api.release(small.name, run_checks=False).folder
    assert "remembered" not in (released / "checks.json").read_text()
    assert seen_on() == {"says": second, "launch": None, "own": second}
    assert set(seen_on(again=True).values()) == {None}


def test_one_check_is_no_evidence_but_its_failure_counts(build, small, cubake, monkeypatch):
    build("good")
    unknown = cubake("check", small.name, "sais")
    assert (unknown.code, "lib/says, lib/launch, test-start-files/own" in unknown.err) == (2, True)
    for image in (small.name, small.tag):
        found = api.check(image, only="lib/says")
        assert ([check.name for check in found.checks], found.receipt) == (["says"], None)
    assert cubake("check", small.tag, "says", "-o", "receipt.json").code == 2
    assert "has no check results" in cubake("release", small.name).err

    assert cubake("check", small.name).code == 0
    with monkeypatch.context() as patch:
        patch.setattr(CheckRunner, "_execute", lambda *_: (1, "It fails now and then"))
        assert cubake("check", small.name, "says", "--again").code == 1
    assert "The check lib/says failed" in cubake("release", small.name).err
    assert api.check(small.name, only="says").checks[0].seen_on is None


@pytest.mark.slow
def test_ctrl_c_leaves_no_container(build, small):
    build("good", [{"name": "lingers", "run": ["sleep", seconds]} for seconds in ("99", "98")])
    containers = ["ps", "-q", f"--filter=label={CHECK_LABEL}=lingers"]
    with subprocess.Popen([sys.executable, "-m", "cubake", "check", small.name]) as child:
        while not docker(*containers):
            assert child.poll() is None
            time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.wait(timeout=30) == 130
    assert not docker(*containers, "--all")
