"""Releases of a stand-in server for this machine's CPU."""

import json
import platform
import socket
from pathlib import Path

import pytest

from cubake.checks.definitions import check_hashes
from cubake.checks.layer import checks_layer
from cubake.checks.results import CheckResult, CheckResults
from cubake.files.tree import File, write_tar
from cubake.image.build import ImageBuild
from cubake.image.identity import origin_of
from cubake.layers.assembly import assemble
from cubake.layers.record import BuiltLayer
from cubake.release.make import make_release
from cubake.workspace import Workspace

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


def stand_in_driver(make, version, capability=(9, 0)):
    major, minor = capability
    source = f"""
        #include <string.h>
        int cuDriverGetVersion(int *v) {{ *v = {version}; return 0; }}
        int cuInit(int flags) {{ return 0; }}
        int cuDeviceGetName(char *name, int size, int n) {{ strcpy(name, "Stand-in"); return 0; }}
        int cuDeviceGetAttribute(int *v, int which, int n) {{
            *v = which == 75 ? {major} : {minor};
            return 0;
        }}
        char ballast[2000000] = {{1}};
        """
    return make.library("libcuda.so.1", source=source, arch=platform.machine()).read_bytes()


class Maker:
    carries_checks = False

    def __init__(self, project, store, name="mine"):
        self.project, self.store, self.name = project, store, name
        self.base = {"etc/base": File.of(b"")}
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
        script = Path(__file__).with_name("service.py").read_text()
        project.write("recipes/server/bin/server", script).chmod(0o755)

    def build(self, version="1", status="passed", sources=()):
        """Real layers on an empty base, which needs no engine, and the record of a check."""
        self.project.write("recipes/server/share/version", version)
        self.project.write(
            f"images/{self.name}/image.yaml", json.dumps(self.image | {"version": version})
        )
        catalog, store = self.project.catalog, self.store
        build = ImageBuild(Workspace(catalog, store), self.name, sources=sources)
        plan = build.plan("x86_64")
        steps = plan.steps
        build.fetcher.fetch(file for step in steps[1:] for file in step.downloads)
        base = store.derive("base", lambda path: write_tar(self.base, path))
        size = store.blob(base).stat().st_size
        layers = [BuiltLayer(recipe="debian", sha256=base, size=size, role="base")]
        for step in steps[1 : len(build.stack.layers) + 1]:
            blob = store.derive(step.key, lambda path, step=step: step.make(path, print))
            size = store.blob(blob).stat().st_size
            layers.append(BuiltLayer(recipe=step.layer.name, sha256=blob, size=size))
        if self.carries_checks:
            layers.append(checks_layer(Workspace(catalog, store), build.stack))
        record = {
            "locks": plan.locks.as_files(),
            "origin": origin_of(Workspace(catalog, store), build.stack, steps),
        }
        built = assemble(build.stack, layers).model_copy(update=record)
        built.save(store)
        if status:
            results = (CheckResult(recipe="server", name="a", gpu=False, status=status, detail=""),)
            checks = check_hashes(catalog, build.stack)
            CheckResults(
                image=self.name, digest=built.digest, emulated=False, results=results, checks=checks
            ).save(store)
        return built

    def release(self, version="1", sources=(), **options):
        self.build(version, sources=sources)
        return make_release(Workspace(self.project.catalog, self.store), self.name, **options)


@pytest.fixture
def maker(project, store):
    return Maker(project, store)
