"""Images on conda-forge's Python, built from real packages and run under QEMU."""

import json
import shutil
import subprocess
from contextlib import closing

import pytest

from cubake import engine

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.timeout(1800)]

NAME = "python-own"
PYPROJECT = """
    [project]
    name = "hello"
    version = "1.0"
    requires-python = ">=3.10,<3.13"
    dependencies = ["docopt", "idna"]
    scripts = {hello = "hello:main"}
    [build-system]
    requires = ["setuptools"]
    """
HELLO = """
    import os, ssl, sys, sysconfig, zoneinfo
    import docopt, idna

    def main():
        assert ssl.create_default_context().get_ca_certs()
        assert zoneinfo.ZoneInfo("Asia/Tokyo")
        assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
        assert os.path.exists(idna.__cached__)
        print("hello from %d.%d" % sys.version_info[:2])
    """
# A .pyc that Python refuses would be written again.
USES_BYTECODE = "! python -v -c 'import idna, docopt, hello' 2>&1 | grep -E 'stale|bad magic'"


@pytest.fixture
def app(cubake, project, shared_cache, monkeypatch):
    """Builds and checks the project with these further keys of `python` and of the image."""
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    project.write("app/pyproject.toml", PYPROJECT)
    project.write("app/hello.py", HELLO)

    def build(version, python=(), checks=(), **keys):
        commands = {
            "hello": f"hello | grep -x 'hello from {version}'",
            "pip": f"pip --version | grep -F '(python {version})'",
            "bytecode": USES_BYTECODE,
            "terminal": "python -c 'import curses, readline; curses.setupterm(\"xterm\")'",
            "others-keep-their-libraries": "! ldd /usr/bin/openssl | grep /opt/cubake",
        }
        listed = [
            {"name": name, "run": ["sh", "-c", run]}
            for name, run in (commands | dict(checks)).items()
        ]
        image = {
            "board": "thor",
            "python": {"project": "app", **dict(python)},
            "checks": listed,
            **keys,
        }
        project.write(f"images/{NAME}/image.yaml", json.dumps(image))
        for command in ("build", "check"):
            done = cubake(command, NAME)
            assert done.code == 0, done.out + done.err
        return done.out

    yield build
    with closing(engine.connect()) as client:
        for image in client.images.list(f"cubake/{NAME}"):
            image.remove(force=True)


def test_onnxruntime_runs_on_the_python_that_the_project_requires(app):
    assert "passed  onnxruntime/right-numbers" in app("3.12", layers=["onnxruntime"])


def test_the_oldest_python_runs(app):
    assert "passed  cpython/standard-modules-load" in app("3.10", {"version": "3.10"})


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_the_other_pythons_lock(cubake, project, version):
    python = {"version": version, "packages": ["numpy"]}
    project.write("images/other/image.yaml", json.dumps({"board": "gb10", "python": python}))
    assert cubake("lock", "other").code == 0
    lock = (project.root / "images/other/lock.yaml").read_text()
    assert f"linux-aarch64/python-{version}." in lock
    assert f"-cp{version.replace('.', '')}-" in lock


def test_an_extension_is_built_for_it(app):
    python = {"build": [{"name": "markupsafe", "gpu": False}]}
    app("3.12", python, {"extension": "python -c 'import markupsafe._speedups'"})


def test_it_is_released_whole_thin_and_as_a_bundle(app, cubake, project, monkeypatch, tmp_path):
    app("3.12", outputs=["image", "bundle"])
    assert cubake("sbom", NAME, "-o", tmp_path / "sbom").code == 0
    [bill] = (tmp_path / "sbom").glob("*.cdx.json")
    parts = [
        part
        for top in json.loads(bill.read_text())["components"]
        for part in (top, *top.get("components", ()))
    ]
    of_conda = {part["name"]: part for part in parts if "pkg:conda/" in part.get("purl", "")}
    assert {"python", "openssl", "libffi", "libsqlite"} <= set(of_conda)
    assert all(part["licenses"] and part["hashes"] for part in of_conda.values())

    for flags, folder in (([], "whole"), (["--thin"], "thin")):
        released = cubake("release", NAME, *flags, "-o", tmp_path / folder)
        assert released.code == 0, released.out + released.err
    [thin] = (path.parent for path in (tmp_path / "thin").rglob("release.json"))
    monkeypatch.setenv("CUBAKE_CACHE", str(tmp_path / "another machine"))
    filled = cubake("fill", shutil.copytree(thin, tmp_path / "filled"))
    assert filled.code == 0, filled.out + filled.err
    assert cubake("verify", tmp_path / "filled").code == 0

    # The image stands in for the board. Its own copy is hidden, so that only the bundle can run.
    script = "python3 /release/board.pyz install --home /data --any-board --no-systemd"
    script += f" && . /data/current/env && {USES_BYTECODE} && hello"
    command = ["docker", "run", "--rm", "--platform", "linux/arm64", "--tmpfs", "/opt/cubake"]
    command += ["-v", f"{tmp_path / 'filled'}:/release:ro", f"cubake/{NAME}", "bash", "-c", script]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ran.stdout.endswith("hello from 3.12\n"), ran.stdout + ran.stderr
