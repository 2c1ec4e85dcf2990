"""Follows docs/start/on-the-board.md, on a machine that has only its board's file and a key."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.compilers import run
from support.pages import script_of, steps_of
from support.releases import Maker, stand_in_driver

from cubake.files.tree import File
from cubake.onboard import machine
from cubake.spec.catalog import shipped_root

pytestmark = [
    pytest.mark.docker,
    pytest.mark.needs("cosign"),
    pytest.mark.skipif(machine.has_gpu_device(), reason="There is a GPU"),
]


@pytest.fixture
def my_app(project, store):
    """For a board that is this machine. Its base has only the programs that the page runs."""
    maker = Maker(project, store, "my-app")
    maker.image |= {"outputs": ["image"], "services": {}, "models": {}}
    maker.image["container"] = {"command": ["ls"]}
    maker.carries_checks = True
    maker.base["app/main.py"] = File.of(b"")
    for program in map(shutil.which, ("timeout", "ls")):
        for path in (program, *re.findall(r"/\S+", run("ldd", program))):
            maker.base[path[1:]] = File.of(Path(path).read_bytes(), mode=0o755)
    maker.base["usr/bin/apt-get"] = File.of(Path(shutil.which("true")).read_bytes(), mode=0o755)
    board = project.root / "boards/here.yaml"
    facts = "compute_capability: '9.9'\ndocker_run: []\nrecognise: [{file: /etc/os-release}]"
    board.write_text(f"{board.read_text()}\n{facts}")
    check = "{name: files, run: [ls, /app], gpu: true}"
    project.recipe("server", f"sources: [{{path: server}}]\nchecks: [{check}]")
    yield maker
    subprocess.run(["docker", "rmi", "--force", "cubake/my-app"], capture_output=True)


def test_the_page(my_app, hubs, cubake, make, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "")
    run("cosign", "generate-key-pair")
    my_app.release(key="cosign.key")
    assert cubake("publish", "my-app", "--to", "hf:acme/my-app").code == 0

    home = tmp_path / "board"
    shutil.copytree("boards", home / "boards")
    shutil.copy("cosign.pub", home)
    (home / "libcuda.so.1").write_bytes(stand_in_driver(make, 13000, (9, 9)))
    variables = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(home),
        "CUBAKE_CACHE": str(tmp_path / "store"),
    }
    done = subprocess.run(
        ["bash", "-c", script_of(steps_of(shipped_root() / "docs/start/on-the-board.md"))],
        cwd=home,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=110,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for words in ("the signature holds", "Start it:", "passed  server/files", "main.py"):
        assert words in done.stdout
    [receipt] = home.glob("dist/my-app/receipts/*")
    assert json.loads(receipt.read_text())["verdict"] == "passed"
