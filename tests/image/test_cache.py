"""The machine's own engine is never pruned: a test has none, or starts one."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from support.engines import running_engine
from support.releases import Maker

from cubake import engine
from cubake.image import engine_cache
from cubake.layers.record import BuiltImage
from cubake.sources.oci import BaseImage
from cubake.store import write_whole


@pytest.fixture(autouse=True)
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


@pytest.fixture
def maker(project, store):
    return Maker(project, store)


def stored(store, text):
    return store.derive(text.encode().hex()[:60], lambda path: path.write_text(text))


def test_prune_takes_an_earlier_layer_and_leaves_what_is_needed(maker, cubake, project, store):
    old, new = (maker.build(version).layers[-1].sha256 for version in "12")
    fetched, base_layer = stored(store, "fetched"), stored(store, "a base's layer")
    project.write("images/later/lock.yaml", f"sha256: {fetched}")
    stored(store, BaseImage(config="{}", layers=(base_layer,)).model_dump_json())
    write_whole(store.root / "scratch/killed/part", "x" * 3_000_000)
    assert "3 MB  Logs, leftovers" in cubake("cache").out
    assert 3_000_000 <= json.loads(cubake("cache", "--json").out)["unused"] < 3_500_000
    assert "Would remove 3 MB" in cubake("cache", "prune", "--dry-run").out
    assert store.has(old)
    assert "Removed 3 MB" in cubake("cache", "prune").out
    assert [store.has(one) for one in (old, new, fetched, base_layer)] == [False, True, True, True]
    assert cubake("release", "mine").code == 0


def test_all_leaves_what_is_not_ours(maker, cubake, project, store):
    release = maker.release()
    theirs = [store.root.parent / "notes", store.root / "mine/a", store.root / "blobs/notes"]
    for path in theirs:
        write_whole(path, "")
    (store.folder("scratch") / "link").symlink_to(project.root)
    assert cubake("cache", "prune", "--all").code == 0
    files = (path for path in store.root.parent.rglob("*") if path.is_file())
    assert {path for path in files if path.parent.name != "locks"} == set(theirs)
    assert cubake("verify", release).code == 0
    assert maker.build() == BuiltImage.load(store, "mine")


def test_prune_takes_nothing_from_under_another_run(store):
    loose = stored(store.in_use(), "being used")
    command = [sys.executable, "-m", "cubake", "cache", "prune"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Another cubake run" in done.stderr) == (3, True)
    assert store.has(loose)


@pytest.fixture
def spare_engine(tmp_path_factory, monkeypatch, no_engine):
    if os.geteuid() or not shutil.which("dockerd"):
        pytest.skip("Starting an engine takes root and dockerd.")
    with running_engine(tmp_path_factory.mktemp("d")) as (address, _):
        monkeypatch.setenv("DOCKER_HOST", address)
        with closing(engine.connect()) as client:
            yield client


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_all_takes_our_images_and_stages_and_nobody_elses(spare_engine, cubake, project):
    def docker_build(tag, dockerfile):
        command = ["env", "DOCKER_BUILDKIT=1", engine.build_client(), "build", "-t", tag, "theirs"]
        project.write("theirs/Dockerfile", dockerfile)
        subprocess.run(command, check=True, timeout=300)

    docker_build("theirs", "FROM scratch\nCOPY Dockerfile /")
    their_records = {one["ID"] for one in spare_engine.df()["BuildCache"]}
    project.image("mine", "[cuda-probe]", "hopper")
    assert cubake("build", "mine").code == 0
    docker_build("on-top", "FROM cubake/mine\nCOPY Dockerfile /")
    assert "cubake/mine" in cubake("cache").out
    assert sum(engine_cache.build_cache(spare_engine).values()) > 500e6

    assert cubake("cache", "prune", "--all").code == 0
    tags = {tag for image in spare_engine.images.list() for tag in image.tags}
    assert tags == {"theirs:latest", "on-top:latest"}
    assert engine_cache.build_cache(spare_engine) == {}
    assert their_records <= {one["ID"] for one in spare_engine.df()["BuildCache"]}
