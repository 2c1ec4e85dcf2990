"""`cache prune` knows every folder of the store. No engine is pruned here."""

import re
from pathlib import Path

import pytest

from cubake import store as store_module
from cubake.spec.wheel import WheelSettings
from cubake.stage.buildkit import BuildKit
from cubake.store import write_whole
from cubake.wheel.build import WheelBuild
from cubake.wheel.options import WheelOptions
from cubake.workspace import Workspace


@pytest.fixture(autouse=True)
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def test_prune_keeps_what_a_wheels_lock_names_and_all_takes_the_lock(cubake, project, store):
    download = store.derive("key", lambda path: path.write_text("a build requirement"))
    options = WheelOptions(["thor"], WheelSettings(), None, None, False, True, None)
    workspace = Workspace(project.catalog, store)
    lock = WheelBuild("pypi:kernels", options, workspace, BuildKit(store)).lock_file
    write_whole(lock, f"sha256: {download}")
    assert (cubake("cache", "prune").code, store.has(download), lock.exists()) == (0, True, True)
    assert cubake("cache", "prune", "--all").code == 0
    assert (store.has(download), list(store.folder("wheels").iterdir())) == (False, [])


def test_the_code_names_no_folder_that_is_not_declared():
    named = set()
    for file in Path(store_module.__file__).parent.rglob("*.py"):
        code = file.read_text(encoding="utf-8")
        owner = "self" if file.name == "store.py" else "store"
        for word in re.findall(rf'{owner}\.(?:root / |folder\()("[^"]+"|[A-Z_]+\b)', code):
            named.add(word if '"' in word else re.search(rf'{word} = (".+")', code)[1])
    assert {name.strip('"') for name in named} == set(store_module.FOLDERS)


def test_the_store_makes_no_folder_that_is_not_declared(store):
    with pytest.raises(ValueError, match="Declare it"):
        store.folder("forgotten")
    assert not (store.root / "forgotten").exists()
