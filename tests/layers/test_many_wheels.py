"""More wheels than a process may have files open."""

import platform
import resource
import shutil
from contextlib import contextmanager

import pytest
from support.project import tar_of, wheel_of
from support.releases import Maker

from cubake.files.tree import File
from cubake.files.unpacking import Unpacker

NAMES = [f"p{number}" for number in range(150)]


@contextmanager
def few_open_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("in_a_tree", [False, True])
def test_every_wheel_can_be_read_after_all_were_listed(tmp_path, in_a_tree):
    tree = {}
    with few_open_files(), Unpacker(tmp_path) as unpacker:
        for name in NAMES:
            file, content = wheel_of(name, "1", files={f"{name}/data": name})
            (path := tmp_path / file).write_bytes(content)
            tree |= unpacker.installed(File.at(path)) if in_a_tree else unpacker.read(path, file)
        assert [tree[f"python/{name}/data"].read().decode() for name in NAMES] == NAMES


@pytest.mark.timeout(30)
def test_wheels_can_be_read_out_of_a_plain_tar_as_a_stage_exports_it(tmp_path):
    wheels = dict(wheel_of(name, "1", files={f"{name}/data": name}) for name in NAMES)
    (tmp_path / "exported").write_bytes(tar_of(wheels))
    tree = {}
    with Unpacker(tmp_path) as unpacker:
        for wheel in unpacker.read(tmp_path / "exported", "exported.tar").values():
            tree |= unpacker.installed(wheel)
        assert [tree[f"python/{name}/data"].read().decode() for name in NAMES] == NAMES


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_they_are_built_left_out_and_filled_in(cubake, project, store, server, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(store.root.parent / "uv"))
    for name in NAMES:
        server.publish(*wheel_of(name, "1", files={f"{name}/data": name * 5000}))
    maker = Maker(project, store)
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    cpu = f"cpu: {{arch: {platform.machine()}}}"
    project.write("boards/here.yaml", f"extends: hopper\n{cpu}\nos: {{python: '3.13'}}")
    project.recipe("many", f"sources: {[{'pypi': name} for name in NAMES]}")
    maker.image |= {"layers": ["many"], "outputs": ["image"], "services": {}, "models": {}}
    with few_open_files():
        folder = maker.release(thin=True)
        layer = maker.build().layers[-1].sha256
        store.blob(layer).unlink()
        shutil.rmtree(store.folder("keys"))
        filled = cubake("fill", folder)
    assert (filled.code, store.has(layer)) == (0, True), filled.err
