"""What makes a remembered pass count, for the real recipes of an app on hand-made layers."""

import json

import pytest

from cubake.checks.definitions import checks_of
from cubake.checks.memory import PassMemory
from cubake.checks.runner import CheckRunner
from cubake.files.tree import File, Link
from cubake.layers import BuiltLayer, assemble, load_stack
from cubake.sources.local import stored_tree

SHIPPED, OWN = "onnxruntime/right-numbers", "mine-files/imports"
SITE = "opt/cubake/python"
NATIVE = {"Architecture": "aarch64", "NCPU": 2, "ID": "a", "DefaultRuntime": "runc"}
IMAGE = {
    "extends": "thor-onnx",
    "python": {"packages": ["six"]},
    "copy": [{"from": "app", "to": "/app"}],
    "run": [{"name": "step", "command": ["true"]}],
    "checks": [{"name": "imports", "run": ["python3", "-c", "import main"]}],
}


@pytest.fixture
def places(project, store):
    """Gives where each check's pass would be kept. A keyword adds files to that layer."""
    project.write("app/main.py", "")

    def find(main="one", folder="app", container=None, engine=None, mounts=None, **added):
        image = IMAGE | {"container": container or {}}
        project.write("images/mine/image.yaml", json.dumps(image))
        stack = load_stack(project.catalog, "mine")
        [step] = (layer.name for layer in stack.own if "step" in layer.name)
        names = {"base": "debian", "wheels": "mine-python", "copy": "mine-files", "step": step}
        manifest = "opt/cubake/share/cubake/mine-files.json"
        added["copy"] = {f"{folder}/main.py": main, manifest: f"../../app {main}"} | added.get(
            "copy", {}
        )
        layers = []
        for kind, name in names.items():
            tree = {
                path: File.of(entry.encode()) if isinstance(entry, str) else entry
                for path, entry in added.get(kind, {}).items()
            }
            role = "base" if kind == "base" else "files"
            layers += [BuiltLayer(recipe=name, sha256=stored_tree(tree, store), size=0, role=role)]
        runner = CheckRunner("id", stack, NATIVE | (engine or {}), store)
        memory = PassMemory(runner, assemble(stack, layers), stack, store)
        return {
            f"{recipe}/{check.name}": memory.place_of(
                runner.plan(recipe, check, files, mounts or {})
            )
            for recipe, check, files in checks_of(project.catalog, stack)
        }

    return find


@pytest.mark.parametrize("folder", ["app", "opt/mine", "usr/src/app"])
def test_an_edit_of_the_app_counts_only_for_its_own_check(places, folder):
    bystanders = {
        "base": {"usr/bin/tool": "/app", "etc/ld.so.conf": "/application", "bin": Link("usr/bin")},
        "step": {"etc/passwd": "app:x:1000:1000::/home/app:/bin/sh"},
    }
    before, after = (places(main, folder, **bystanders) for main in ("one", "two"))
    assert before[SHIPPED]
    assert [label for label in before if before[label] != after[label]] == [OWN]


@pytest.mark.parametrize(
    "change",
    [
        {"copy": {f"{SITE}/numpy/__init__.py": ""}},
        {"copy": {"opt/cubake/lib/libcudart.so.13": ""}},
        {"copy": {"tmp/numpy.py": ""}},
        {"copy": {"app/numpy.py": ""}},
        {"copy": {"app/main.py": File.of(b"one", mode=0o755)}},
        {"wheels": {f"{SITE}/sitecustomize.py": ""}},
        {"step": {f"{SITE}/a.pth": ""}},
        {"container": {"env": {"OMP_NUM_THREADS": "1"}}},
        {"container": {"user": "1000"}},
        {"engine": {"ID": "b"}},
        {"engine": {"KernelVersion": "7"}},
    ],
)
def test_what_runs_every_check_again(places, change):
    assert {place for place in places().values() if place}.isdisjoint(places(**change).values())


@pytest.mark.parametrize(
    "way",
    [
        {"container": {"env": {"PYTHONPATH": "/app"}}},
        {"container": {"env": {"PYTHONPATH": "/"}}},
        {"container": {"env": {"LD_LIBRARY_PATH": "/usr/lib:../app/lib"}}},
        {"container": {"env": {"NVCC_PREPEND_FLAGS": "-I/app/include"}}},
        {"step": {"usr/local/bin/nvcc": "exec nvcc.real -L/app/lib"}},
        {"copy": {f"{SITE}/sitecustomize.py": "sys.path.insert(0, os.sep + 'app')"}},
        {"wheels": {f"{SITE}/a.pth": "../../../app\n"}},
        {"wheels": {f"{SITE}/sitecustomize.py": "import sys; sys.path.insert(0, '/app')"}},
        {"wheels": {f"{SITE}/numpy.py": Link("../../../app/main.py")}},
        {"base": {"etc/ld.so.conf.d/a.conf": "/app/lib"}},
        {"base": {"app/libc.so.6": ""}},
        {"base": {"usr/top": Link("..")}},
        {"step": {"usr/local/bin/python3": "#!/bin/sh\n. /app/main.py"}},
        {"copy": {f"{SITE}/numpy.py": "exec(open('/app/main.py').read())"}},
        {"folder": "tmp"},
        {"folder": SITE},
        {"folder": "usr/local/lib/python3.13/dist-packages"},
        {"folder": "root/.local/lib/python3.13/site-packages"},
    ],
    ids=str,
)
def test_with_a_way_into_the_app_an_edit_counts_for_every_check(places, way):
    assert places("one", **way)[SHIPPED] != places("two", **way)[SHIPPED]


def test_a_check_with_a_file_of_the_project_may_look_anywhere(places, project):
    shipped = places()[SHIPPED]
    project.write("recipes/onnxruntime/run_model.py", "")
    assert len({shipped, places("one")[SHIPPED], places("two")[SHIPPED]}) == 3


def test_nothing_is_kept_that_may_depend_on_a_gpu_a_driver_or_a_mount(places, project):
    assert places()["cuda-probe/kernel-launch"] is None
    assert set(places(engine={"DefaultRuntime": "nvidia"}).values()) == {None}
    assert set(places(mounts={"/data": project.root}).values()) == {None}


def test_another_emulator_runs_it_again_and_an_unknown_one_always(places, monkeypatch):
    found = []
    for answer in ("qemu-aarch64 version 7.2", "qemu-aarch64 version 10.0", ""):
        monkeypatch.setattr(CheckRunner, "_execute", lambda *_, answer=answer: (0, answer))
        found.append(places(engine={"Architecture": "x86_64"})[SHIPPED])
    assert (len(set(found)), found[2]) == (3, None)
