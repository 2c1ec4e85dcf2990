"""Releases of a stand-in server for this machine's CPU, and a folder that stands for the board."""

import json
import platform
import shutil
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from cubake.build.buildkit import BuildKit
from cubake.build.built import BuiltLayer
from cubake.build.image import assemble
from cubake.build.steps import Planner
from cubake.checks.results import CheckResult, CheckResults
from cubake.onboard import services
from cubake.onboard.home import Home
from cubake.pipeline.build import ImageBuild
from cubake.pipeline.release import release
from cubake.sources.tree import File, write_tar

SERVER = """
    sources: [{path: server}]
    serve:
      command: [server, "{host}", "{port}"]
      with: {model: [-m, "{model}"], draft_model: [-d, "{draft_model}"]}
      on_gpu: [--gpu]
      health: /health
      request: {path: /ask, body: "{}", tokens_per_second: speed}
    checks: [{name: launch, run: ["false"], gpu: true}]
    """


class Maker:
    def __init__(self, project, store):
        self.project, self.store = project, store
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            self.ports = {"chat": a.getsockname()[1], "vision": b.getsockname()[1]}
        self.image = {
            "board": "here",
            "layers": ["server"],
            "outputs": ["bundle"],
            "services": {
                "vision": {"port": self.ports["vision"], "after": ["chat"], "health_timeout": 60},
                "chat": {"port": self.ports["chat"], "model": "m.gguf", "health_timeout": 60},
            },
            "models": {"m.gguf": {"source": "hf:someone/m"}},
        }
        project.write("boards/here.yaml", f"extends: hopper\ncpu: {{arch: {platform.machine()}}}")
        project.recipe("server", SERVER)
        script = Path(__file__).with_name("server.py").read_text()
        project.write("recipes/server/bin/server", script).chmod(0o755)

    def build(self, version="1", status="passed", sources=()):
        """Real layers on an empty base, which needs no engine, and the record of a check."""
        self.project.write("recipes/server/share/version", version)
        self.project.write("images/mine/image.yaml", json.dumps(self.image | {"version": version}))
        catalog, store = self.project.catalog, self.store
        build = ImageBuild(catalog, "mine", store, sources=sources)
        pins = build.locker.pins()
        steps = Planner(catalog, build.stack, pins, "x86_64", BuildKit(store)).steps()
        base = store.derive("base", lambda path: write_tar({"etc/base": File.of(b"")}, path))
        layers = [BuiltLayer(recipe="debian", sha256=base, size=1, role="base")]
        for step in steps[1 : len(build.stack.layers) + 1]:
            blob = store.derive(step.key, lambda path, step=step: step.make(path, print))
            size = store.blob(blob).stat().st_size
            layers.append(BuiltLayer(recipe=step.component.name, sha256=blob, size=size))
        built = assemble(build.stack, layers).model_copy(update={"locks": pins.as_files()})
        built.save(store)
        if status:
            results = (CheckResult(recipe="server", name="a", gpu=False, status=status, detail=""),)
            CheckResults(image="mine", digest=built.digest, emulated=False, results=results).save(
                store
            )
        return built

    def release(self, version="1", sources=(), **options):
        self.build(version, sources=sources)
        return release(self.project.catalog, "mine", self.store, **options)


class Board:
    def __init__(self, root, ports):
        self.home, self.units, self.ports = root / "home 100%", root / "units", ports
        self.flags = ["--no-systemd", "--units", self.units]
        (self.home / "models").mkdir(parents=True)
        (self.home / "models/m.gguf").write_text("weights")

    def command(self, release, *words):
        # -I and -S: nothing but the standard library is there.
        words = [*words, "--home", self.home, *(self.flags if words[0] == "install" else ())]
        return [sys.executable, "-IS", release / "board.pyz", *words]

    def run(self, release, *words):
        return subprocess.run(
            self.command(release, *words), capture_output=True, text=True, timeout=100
        )

    def ok(self, release, *words):
        done = self.run(release, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, service="chat"):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{self.ports[service]}", timeout=10
        ) as answer:
            return json.load(answer)

    def serving(self):
        return {self.ask(service)["version"] for service in self.ports}

    def cut_the_power(self):
        for name in services.running(Home(self.home)):
            services.stop(Home(self.home), name)
        shutil.rmtree(self.units, ignore_errors=True)


@pytest.fixture
def maker(project, store):
    return Maker(project, store)


@pytest.fixture
def board(tmp_path, maker):
    board = Board(tmp_path, maker.ports)
    yield board
    board.cut_the_power()


@pytest.fixture
def mount():
    """Puts a small tmpfs on a folder."""
    mounted = []

    def on(folder, options):
        folder.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("Mounting a tmpfs needs root")
        mounted.append(folder)

    yield on
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)
