"""What a lock reads from a foreign base, and what it then leaves out."""

import json

import pytest
from support.file_server import FileServer
from support.packing import Link
from support.project import wheel_of

from cubake.layers import as_locked, assemble, load_stack
from cubake.lock import LockedInputs, write_lock
from cubake.lock.staleness import spec_hash
from cubake.spec.stack_loader import on_base

SITE = "usr/local/lib/python3.13/dist-packages"
DEBIANS_PYTHON = {
    "usr/bin/python3": Link("python3.13"),
    "usr/bin/python3.13": "",
    "usr/lib/python3.13/site.py": "'dist-packages'",
    "usr/lib/python3/dist-packages/PyYAML-6.0.egg-info": "Name: PyYAML\nVersion: 6.0\n",
    "usr/lib/python3/dist-packages/odd.egg-info/PKG-INFO": "Name: odd\nVersion: 1ubuntu2\n",
}
CUDA = {
    "usr/local/cuda/lib64/libcudart.so.13": Link("libcudart.so.13.1.80"),
    "usr/local/cuda/lib64/libcudart.so.13.1.80": "",
    "usr/local/cuda/lib64/libcublas.so.13": "",
}


def installed(name, version, *requires, site=SITE):
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    return {f"{site}/{name}-{version}.dist-info/METADATA": "\n".join(lines)}


def venv(system):
    settings = f"home = /usr/bin\ninclude-system-site-packages = {system}\n"
    files = {"opt/venv/bin/python3": "a copy", "opt/venv/pyvenv.cfg": settings}
    return files | installed("own", "1", site="opt/venv/lib/python3.13/site-packages")


def wheels(lock):
    return {file.name: file.version for file in lock.files if file.kind == "wheel"}


def test_the_facts_are_those_of_the_stacked_files(image):
    below = DEBIANS_PYTHON | CUDA | installed("torch", "2.9.0") | installed("gone", "1")
    above = {f"{SITE}/.wh.gone-1.dist-info": "", f"{SITE}/more.pth": "/opt/more\nimport os\n"}
    image.base(below, above | installed("more", "2", site="opt/more"))
    assert image.locked().base.model_dump(exclude_defaults=True) == {
        "reference": image.reference,
        "platform": "linux/arm64",
        "os": "ubuntu-24.04",
        "glibc": "2.39",
        "python": "3.13",
        "site_packages": SITE,
        "cuda": "13.1",
        "cuda_libraries": ("libcublas.so.13", "libcudart.so.13"),
        "packages": {"more": "2", "pyyaml": "6.0", "torch": "2.9.0"},
    }


CONDA = {"opt/conda/bin/python3": Link("python3.11"), "opt/conda/bin/python3.11": ""}


@pytest.mark.parametrize(
    ("files", "folder", "python", "packages"),
    [
        (venv("false"), "opt/venv", "3.13", ["own"]),
        (venv("true"), "opt/venv", "3.13", ["own", "pyyaml"]),
        (CONDA, "opt/conda", "3.11", []),
    ],
)
def test_the_python_is_the_one_that_path_finds(image, files, folder, python, packages):
    image.base(DEBIANS_PYTHON | files, env=[f"PATH=/{folder}/bin:/usr/bin"])
    facts = image.locked().base
    site = f"{folder}/lib/python{python}/site-packages"
    assert (facts.python, facts.site_packages, list(facts.packages)) == (python, site, packages)


@pytest.mark.parametrize(
    ("library", "words"), [("release version 2.31", "glibc 2.31, and"), ("musl", "no glibc")]
)
def test_too_old_a_glibc_is_named_with_its_line(image, project, library, words):
    image.base({"usr/lib/aarch64-linux-gnu/libc.so.6": library})
    outcome = image.lock()
    assert (outcome.code, f"image.yaml:2: The base has {words}" in outcome.err) == (2, True)
    assert not (project.root / "images/mine/lock.yaml").exists()


@pytest.mark.parametrize("base", [{}, {"image": "a:1", "recipe": "debian"}, {"image": "a b"}])
def test_a_base_is_a_recipe_or_an_image(image, base):
    image.reference = ""
    outcome = image.lock(base=base)
    assert (outcome.code, "image.yaml:2: Bad value for base" in outcome.err) == (2, True)


def test_what_the_base_has_is_not_installed_again_and_pins_the_rest(image, server):
    torch = installed("torch", "2.9.0a0+nv", "absent", "plots; extra == 'board'")
    image.base(DEBIANS_PYTHON | torch | installed("numpy", "1.26"))
    for name, version in (("torch", "2.16"), ("numpy", "2.5"), ("plots", "1")):
        server.publish(*wheel_of(name, version))
    server.publish(*wheel_of("app", "1", ["torch>=2.4", "numpy"]))
    server.publish(*wheel_of("app", "2", ["torch>=2.4", "numpy>=2"]))
    asked = {"packages": ["app", "torch[board]"]}
    assert wheels(image.locked(python=asked, layers=["torch"])) == {"app": "1", "plots": "1"}

    refused = image.lock(python={"packages": ["app==2"]})
    assert (refused.code, "The base has numpy 1.26" in refused.err) == (2, True), refused.err
    overridden = image.locked(python={"packages": ["app==2"], "overrides": ["numpy>=2"]})
    assert wheels(overridden) == {"app": "2", "numpy": "2.5"}


@pytest.mark.parametrize(
    ("files", "layers"),
    [
        (DEBIANS_PYTHON, ["cuda-runtime", "mine"]),
        (DEBIANS_PYTHON | CUDA, ["mine"]),
        (DEBIANS_PYTHON | installed("cuda-toolkit", "13.0"), ["mine"]),
        (CUDA, ["mine", "cpython"]),
    ],
)
def test_a_recipe_gets_only_what_the_base_lacks(image, project, files, layers):
    image.base(files)
    facts = image.locked().base
    project.recipe("mine", "needs: [cuda-runtime]")
    written = {"board": "thor", "base": {"image": image.reference}, "layers": ["mine"]}
    project.write("images/mine/image.yaml", json.dumps(written))
    stack = on_base(project.catalog, load_stack(project.catalog, "mine"), facts)
    assert [layer.name for layer in stack.layers] == layers
    assert (
        "LD_LIBRARY_PATH=/opt/cubake/lib" in json.loads(assemble(stack, []).config)["config"]["Env"]
    )


@pytest.mark.parametrize(("python", "kept"), [({}, True), ({"version": "3.11"}, False)])
def test_the_bases_pythonhome_does_not_mislead_another_python(image, project, python, kept):
    image.base(DEBIANS_PYTHON)
    facts = image.locked().base
    written = {"board": "thor", "base": {"image": image.reference}, "python": python}
    project.write("images/mine/image.yaml", json.dumps(written))
    stack = on_base(project.catalog, load_stack(project.catalog, "mine"), facts)
    built = assemble(stack, [], json.dumps({"config": {"Env": ["PYTHONHOME=/usr"]}}))
    assert ("PYTHONHOME=/usr" in json.loads(built.config)["config"]["Env"]) == kept


def test_a_lock_needs_no_base_to_be_read_and_one_without_facts_still_holds(image, project, store):
    image.base(DEBIANS_PYTHON)
    declared = {"reference": image.reference, "python": "3.12", "glibc": "2.39"}
    project.recipe("old", f"kind: base\nimage: {json.dumps(declared | {'site_packages': 'site'})}")
    lock, path = image.locked(base="old"), project.root / "images/mine/lock.yaml"
    for blob in store.folder("blobs").iterdir():
        blob.unlink()
    assert image.locked(base="old") == lock

    stack = load_stack(project.catalog, "mine")
    earlier = lock.model_copy(update={"base": None, "spec": spec_hash(stack)})
    write_lock(earlier, path)
    assert image.locked(base="old") == earlier
    assert as_locked(project.catalog, stack, LockedInputs(earlier, {})).python == "3.12"
    assert as_locked(project.catalog, stack, LockedInputs(lock, {})).python == "3.13"


def test_a_projects_markers_see_the_bases_python(image, project, server):
    own = FileServer()
    own.publish(*wheel_of("demo", "1.0"))
    server.publish(*wheel_of("demo", "2.0"))
    project.write(
        "app/pyproject.toml",
        f"""project = {{name = "app", dependencies = ["demo; python_version >= '3.10'"]}}
        tool.uv.index = [{{name = "own", url = "{own.url}/simple", explicit = true}}]
        tool.uv.sources.demo.index = "own"
        """,
    )
    image.base(DEBIANS_PYTHON)
    try:
        assert wheels(image.locked(python={"project": "app"})) == {"demo": "1.0"}
    finally:
        own.stop()
