"""Compiles of several runs share one store and one machine."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from cubake import terminal
from cubake.image.build import ImageBuild
from cubake.layers.workshop import Workshop
from cubake.lock import ImageLock, LockedInputs
from cubake.stage import buildkit, compile_lanes
from cubake.store import is_abandoned
from cubake.workspace import Workspace

GB = 10**9
pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def beside_a_long_compile(project, store, monkeypatch):
    """Gives the job limit that a second run's stage got, or None if it waited; and what it said.

    The machine has 4 cores and 10 GB, and no stage really runs.
    """
    started, finish, limits, said = threading.Event(), threading.Event(), [], []

    def run_stage(command, stage, *_):
        if stage == "long":
            started.set()
            finish.wait(30)
        else:
            limits.append(int(Path(command[-1].partition("src=")[2].strip('"')).read_text()))
        return 0

    monkeypatch.setattr(buildkit, "_run_stage", run_stage)
    monkeypatch.setattr(compile_lanes, "engine_capacity", lambda _: (4, 10 * GB))

    def stage(name, gigabytes):
        build = (
            f"{{kind: script, script: x, toolchain: cuda-toolchain, memory_per_job: {gigabytes}GB}}"
        )
        project.recipe(name, f"build: {build}\nfiles: {{keep: [{{from: build/x, to: bin}}]}}")
        project.image(name, f"[{name}]")
        image = ImageBuild(Workspace(project.catalog, store), name)
        locks = LockedInputs(ImageLock(spec=""), image.locker.debian_sets())
        tools = Workshop(project.catalog, image.stack, locks, "x86_64", image.buildkit, None)
        settings = image.stack.layers[0].recipe.build
        return lambda: tools.export(name, {}, project.root / name, print, settings)

    def run(long, short):
        first, second = stage("long", long), stage("short", short)
        (thread := threading.Thread(target=first)).start()
        assert started.wait(60)
        token = is_abandoned.set(lambda: any("Waiting" in line for line in said))
        with terminal.reporting_to(said.append), suppress(InterruptedError):
            second()
        is_abandoned.reset(token)
        finish.set()
        thread.join()
        return (limits or [None])[0], "\n".join(said)

    return run


@pytest.mark.docker
@pytest.mark.parametrize(
    ("long", "short", "jobs"), [(1, 1, 4), (1, 2, 2), (1.5, 2, None), (2, 1, None)]
)
def test_a_compile_runs_beside_another_runs_if_memory_allows(
    beside_a_long_compile, project, long, short, jobs
):
    limit, said = beside_a_long_compile(long, short)
    assert limit == jobs
    assert f"long (process {os.getpid()} in {project.root})" in said


@pytest.mark.parametrize(("flag", "key"), [("--cache-to", "dest"), ("--cache-from", "src")])
def test_a_folder_is_not_taken_for_an_image(cubake, project, flag, key):
    project.image("mine", "[cuda-probe]")
    result = cubake("build", "mine", "--offline", flag, "./layers")
    assert (result.code, f"type=local,{key}=./layers" in result.err) == (2, True)
