"""Builds with a second engine's BuildKit over TCP, and with a registry as BuildKit's cache."""

import os
import subprocess
import sys

import pytest
from support.engines import CONTAINERD_STORE, newer_engine, running_engine
from support.registry import running_registry
from support.small_compile import write_image, write_recipe

from cubake.host.setup import conda_program
from cubake.image.identity import locked_steps
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage
from cubake.store import Store
from cubake.workspace import Workspace

pytestmark = [
    pytest.mark.slow,
    pytest.mark.docker,
    pytest.mark.timeout(1500),
    pytest.mark.skipif(os.geteuid() != 0, reason="Starting an engine takes root."),
]
TOOLCHAIN = """
kind: toolchain
os: windows
debian: {suite: bookworm, python: "3.11", glibc: "2.36", packages: [python3, mawk, usr-is-merged]}
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def beside_builder(tmp_path_factory, shared_cache, monkeypatch):
    """Makes the builder `second`, and gives the words that run a command in its network.

    It is Debian 13's engine, since only one with the containerd store writes a registry cache.
    """
    home = tmp_path_factory.mktemp("d")
    programs = newer_engine(Store.at(shared_cache), home)
    plugin = home / "client/cli-plugins/docker-buildx"
    plugin.parent.mkdir(parents=True)
    plugin.symlink_to(conda_program("docker-buildx", home))
    monkeypatch.setenv("DOCKER_CONFIG", str(home / "client"))
    address = "tcp://127.0.0.1:2375"
    run("docker", "context", "create", "second", "--docker", f"host={address}")
    flags = (f"--host={address}", "--tls=false")
    with running_engine(home, *flags, settings=CONTAINERD_STORE, programs=programs) as (_, inside):
        yield inside
    run("rm", "-rf", "--one-file-system", home)


def test_a_stage_runs_there_and_an_empty_builder_takes_it_from_the_registry(
    beside_builder, project, shared_cache, tmp_path
):
    # Each run of the script gives another number, so the same layer means that it did not run.
    script = f"cat /proc/sys/kernel/random/uuid > ../build/sums; : {os.urandom(8).hex()}"
    project.recipe("cuda-toolchain", TOOLCHAIN)
    write_recipe(project, "code", {"kind": "script", "script": script})
    write_image(project, "mine", ["code"])
    store = Store.at(shared_cache)

    def cubake(*words, inside=()):
        variable = f"CUBAKE_CACHE={shared_cache}"
        return run(*inside, "env", variable, sys.executable, "-m", "cubake", *words)

    def build(flag):
        said = cubake("build", "mine", "--offline", "--builder=second", flag, inside=beside_builder)
        assert ("code: compile" in said, "warning" in said) == (True, False), said
        assert '"second" instance' in max(store.root.glob("logs/code-2*.log")).read_text()
        built = BuiltImage.load(store, "mine", project.root)
        for step in locked_steps(
            Workspace(project.catalog, store), load_stack(project.catalog, "mine")
        ):
            store.forget(step.key)
            store.forget(step.stage_key)
        return built.digest

    cubake("fetch", "mine")
    with running_registry(tmp_path, beside_builder) as registry:
        cache = f"{registry}/me/cache"
        first = build(f"--cache-to={cache}")
        run(*beside_builder, "docker", "--context=second", "builder", "prune", "--all", "--force")
        assert build(f"--cache-from={cache}") == first
