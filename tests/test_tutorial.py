"""cubake as a stranger has it: installed from a wheel, and used in an empty folder."""

import os
import re
import subprocess
import sys
from contextlib import closing

import pytest
from support.compilers import run
from uv import find_uv_bin

from cubake import engine
from cubake.spec.catalog import shipped_root

ROOT = shipped_root()
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` of an environment that has the wheel and its dependencies, and nothing else."""
    folder, uv = tmp_path_factory.mktemp("installed"), find_uv_bin()
    python = ("--no-python-downloads", "--python")
    run(uv, "build", "--wheel", *python, sys.executable, "--out-dir", folder, ROOT)
    run(uv, "venv", *python, sys.executable, folder / "env")
    install = (uv, "pip", "install", *python, folder / "env")
    run(*install, "--require-hashes", "-r", ROOT / "requirements/run.txt")
    run(*install, "--no-deps", *folder.glob("*.whl"))
    return folder / "env/bin"


def test_the_wheel_brings_the_data(installed, project, store):
    assert str(ROOT) not in run(installed / "cubake", "show", "thor")
    run(installed / "cubake", "render", "thor-full", "--check")
    run(installed / "cubake", "lock", "thor")
    assert list(project.root.iterdir()) == []


@pytest.mark.docker
def test_the_tutorial(installed, project, shared_cache):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    env = {"PATH": f"{installed}:{os.environ['PATH']}", "CUBAKE_CACHE": str(shared_cache)}
    done = subprocess.run(
        ["timeout", "800", "bash", "-euc", "".join(blocks)],
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    with closing(engine.connect()) as client:
        for image in client.images.list("cubake/doubler-thor"):
            image.remove(force=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for words in ("cubake/doubler-thor doubler", "As expected", "doubler/links", "is intact"):
        assert words in done.stdout
    assert "prohibition" not in done.stderr
    [sbom] = project.root.glob("dist/doubler-thor/*/sbom.image.cdx.json")
    assert "Example Ltd" in sbom.read_text()


@pytest.mark.docker
def test_the_python_pages_examples_run_and_pass_mypy(installed, project, shared_cache):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    scripts = [project.write(f"example{n}.py", block) for n, block in enumerate(blocks)]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["CUBAKE_CACHE"] = str(shared_cache)
    python = installed / "python"
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, *scripts, env=env)
    try:
        runs = [
            subprocess.run([python, script], env=env, capture_output=True, text=True, timeout=800)
            for script in scripts
        ]
    finally:
        with closing(engine.connect()) as client:
            for image in client.images.list("cubake/probe"):
                image.remove(force=True)
    assert [(done.returncode, done.stderr) for done in runs] == [(0, "")] * 3
    audited, built, failed = (done.stdout.splitlines() for done in runs)
    assert audited[0] == "thor pass"
    assert (len(built), built[0].split()[0]) == (3, "cubake/probe")
    assert failed == ["There is no image named 'thor-onx'. Did you mean 'thor-onnx'?"]
    [release] = project.root.glob("my-project/dist/probe/*")
    assert '"passed"' in (release / "checks.json").read_text()
