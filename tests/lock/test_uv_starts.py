"""A lock asks uv and the index only what it must. Real uv, against an index on loopback."""

import subprocess
import sys

import pytest
from support.file_server import FileServer
from support.project import wheel_of
from uv import find_uv_bin

from cubake import process
from cubake.errors import FailedError
from cubake.layers import load_stack
from cubake.lock.ancestors import remember_toolchains
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.lock.python.pure_wheels import build_tools
from cubake.lock.resolve import toolchain_questions
from cubake.sources import Fetcher, Indexes, PackageIndex, Platform
from cubake.spec.catalog import shipped_root
from cubake.workspace import Workspace

PACKAGES = {
    "kit": ["blas ; extra == 'blas'", "fft ; extra == 'fft'", "tool ; extra == 'all'"],
    "engine": ["array"],
    "web": ["array", "text[colour] ; sys_platform == 'linux'", "tool ; os_name == 'nt'"],
    "text": ["colour ; extra == 'colour'", "absent ; extra == 'more'"],
    **dict.fromkeys(["blas", "fft", "tool", "array", "colour", "table", "build", "backend"], ()),
}
RECIPES = {
    "runtime": "sources: [{pypi: 'kit[blas]==1.0', loose: ['kit[blas]']}]\npins: ['kit[all]']",
    "math": "sources: [{pypi: 'kit[fft]', loose: ['kit[fft]']}]",
    "engine": "sources: [{pypi: engine}]",
    "probe": "build: {kind: script, toolchain: cuda-toolchain, script: make}\n"
    "files: {keep: [{from: build/probe, to: bin}]}",
}
TOOLCHAIN = (shipped_root() / "recipes/cuda-toolchain.yaml").read_text().partition("sources:")[0]
PYPROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = {}
[build-system]
requires = ["backend"]
build-backend = "backend"
"""


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    for name, requires in PACKAGES.items():
        server.publish(*wheel_of(name, "1.0", requires))
    return server


@pytest.fixture
def asked(monkeypatch):
    """What each start of uv was given on its standard input."""
    inputs, run = [], process.run

    def noting(command, **options):
        if command[0] == find_uv_bin():
            inputs.append(options.get("stdin", ""))
        return run(command, **options)

    monkeypatch.setattr(process, "run", noting)
    return inputs


@pytest.fixture
def parent(cubake, project, index, store):
    """An image that is shaped like `thor-onnx`, and was locked on another machine."""
    for name, text in RECIPES.items():
        project.recipe(name, text)
    toolchain(project, "tool")
    project.write("images/parent/image.yaml", "board: thor\nlayers: [runtime, math, engine, probe]")
    result = cubake("lock", "parent")
    assert result.code == 0, result.err
    for note in store.folder("answers").iterdir():
        note.unlink()


def toolchain(project, requirement):
    """With the usual Debian packages, which are locked already."""
    sources = f"sources: [{{pypi: {requirement}, runs_on: builder}}]"
    project.write("recipes/cuda-toolchain.yaml", TOOLCHAIN + sources)


def locked(cubake, project):
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    inputs = read_lock(ImageLock, project.root / "images/mine/lock.yaml").inputs
    return {
        layer: [file.name for file in files["board"]]
        for layer, files in inputs.items()
        if files.get("board")
    }


def uv_lock(project, index, dependencies):
    project.write("app/pyproject.toml", PYPROJECT.format(dependencies))
    command = [find_uv_bin(), "lock", "--default-index", f"{index.url}/simple"]
    command += ["--python", sys.executable, "--no-cache"]
    subprocess.run(command, cwd=project.root / "app", check=True, timeout=60)


def test_a_first_lock_starts_uv_at_most_five_times(cubake, project, index, parent, asked):
    index.publish(*wheel_of("web", "2.0"))
    index.publish(*wheel_of("array", "2.0"))
    project.write("images/mine/image.yaml", "extends: parent\npython: {packages: [web<2, array]}")
    assert locked(cubake, project) == {
        "runtime": ["blas", "kit"],
        "math": ["fft"],
        "engine": ["array", "engine"],
        "mine-python": ["colour", "text", "web"],
    }
    assert len(asked) <= 5


def test_a_project_with_a_lock_takes_five_and_one_more_package_three(
    cubake, project, index, parent, asked
):
    project.write("images/mine/image.yaml", "extends: parent\npython: {project: app}")
    uv_lock(project, index, ["web"])
    assert locked(cubake, project)["mine-python"] == ["colour", "text", "web"]
    assert len(asked) <= 5

    asked.clear()
    uv_lock(project, index, ["web", "table"])
    assert locked(cubake, project)["mine-python"] == ["colour", "table", "text", "web"]
    assert len(asked) <= 3


def test_one_more_package_does_not_explain_the_others_again(cubake, project, index, asked):
    def lock_with(packages):
        asked.clear()
        project.write("images/mine/image.yaml", f"board: thor\npython: {{packages: [{packages}]}}")
        result = cubake("lock", "mine")
        assert result.code == 0, result.err
        return result.err

    index.publish(*wheel_of("web", "2.0", ["array>1"]))
    assert "web 1.0, not 2.0" in lock_with("web")
    assert "Not the newest" not in lock_with("web, table")
    assert len(asked) <= 3
    assert "web 1.0, not 2.0" in lock_with("web>0, table")


def test_a_verbose_lock_tries_each_newer_release_once(cubake, project, index, asked):
    def trials(name, *flags):
        asked.clear()
        project.write(f"images/{name}/image.yaml", "board: thor\npython: {packages: [web]}")
        assert cubake("lock", name, *flags).err.count("web 1.0, not 2.0") == 1
        return sum("web==2.0" in question for question in asked)

    index.publish(*wheel_of("web", "2.0", ["array>1"]))
    assert trials("verbose", "--verbose") == trials("plain") > 0


def test_tools_are_chosen_again_when_their_recipe_changes(cubake, project, index, parent):
    index.publish(*wheel_of("tool", "2.0"))
    project.write("images/mine/image.yaml", "extends: parent\npython: {packages: [table]}")
    toolchain(project, "tool>1")
    locked(cubake, project)
    tools = read_lock(ImageLock, project.root / "images/mine/lock.yaml").inputs["cuda-toolchain"]
    assert [file.version for files in tools.values() for file in files] == ["2.0", "2.0"]


def test_tools_are_chosen_again_for_other_settings_but_not_for_another_login(
    project, index, store, asked, monkeypatch, tmp_path
):
    def tools(old, mirror):
        project.write("mirrors.yaml", f"pypi: {mirror}/simple")
        fetcher = Fetcher(Workspace(project.catalog, store))
        return build_tools([], Platform("aarch64", "3.13", "2.39"), fetcher, old)

    first = tools({}, index.url)
    asked.clear()
    assert (tools(first, index.url.replace("//", "//me:secret@")), asked) == (first, [])

    other = FileServer()
    other.publish(*wheel_of("build", "2.0"))
    try:
        assert tools(first, other.url)["x86_64"][0].version == "2.0"
    finally:
        other.stop()

    index.publish(*wheel_of("build", "3.0"))
    (tmp_path / "limits.txt").write_text("build>1")
    monkeypatch.setenv("UV_CONSTRAINT", str(tmp_path / "limits.txt"))
    monkeypatch.setenv("UV_NO_CACHE", "1")
    assert tools(first, index.url)["x86_64"][0].version == "3.0"


@pytest.mark.parametrize("place", ["UV_CONSTRAINT", "UV_CONFIG_FILE", "XDG_CONFIG_HOME", "links"])
def test_tools_are_chosen_again_after_an_edit_of_what_uv_reads(
    project, index, store, monkeypatch, tmp_path, place
):
    folder = tmp_path / "mine/uv"
    folder.mkdir(parents=True)

    def allow_only(version):
        if place == "links":
            for old in folder.iterdir():
                old.unlink()
            name, content = wheel_of("linked", version)
            (folder / name).write_bytes(content)
        elif place == "UV_CONSTRAINT":
            (folder / "limits.txt").write_text(f"build=={version}")
        else:
            (folder / "uv.toml").write_text(f"constraint-dependencies = ['build=={version}']")

    def tools(old):
        fetcher = Fetcher(Workspace(project.catalog, store))
        if place == "links":
            fetcher.index = PackageIndex(fetcher.mirrors, Indexes(links=(folder.as_uri(),)))
        requires = ["linked"] if place == "links" else []
        return build_tools(requires, Platform("aarch64", "3.13", "2.39"), fetcher, old)

    index.publish(*wheel_of("build", "2.0"))
    named = {"UV_CONSTRAINT": folder / "limits.txt", "UV_CONFIG_FILE": folder / "uv.toml"}
    if place != "links":
        monkeypatch.setenv(place, str(named.get(place, folder.parent)))
    allow_only("2.0")
    first = tools({})
    allow_only("1.0")
    assert [files["x86_64"][-1].version for files in (first, tools(first))] == ["2.0", "1.0"]


def test_a_toolchains_files_for_the_board_are_not_kept_for_another_python(
    cubake, project, index, parent, store
):
    project.write("recipes/cuda-toolchain.yaml", TOOLCHAIN + "sources: [{pypi: tool}]")
    assert cubake("lock", "parent").code == 0
    path, workspace = project.root / "images/parent/lock.yaml", Workspace(project.catalog, store)
    lock, stack = read_lock(ImageLock, path), load_stack(project.catalog, "parent")
    files = lock.inputs["cuda-toolchain"]["board"]
    [(_, _, question)] = toolchain_questions(stack, Fetcher(workspace).index, store)
    for python, kept in ("3.12", ()), ("3.13", files):
        for note in store.folder("answers").iterdir():
            note.unlink()
        remember_toolchains(workspace, stack, path, lock.model_copy(update={"python": python}))
        assert question.answer(files, tuple) == kept


def test_a_wheel_is_not_downloaded_for_its_size(cubake, project, index, store, asked):
    index.tells_sizes = True
    project.write("images/mine/image.yaml", "board: thor\npython: {packages: [web]}")
    locked(cubake, project)
    wheels = read_lock(ImageLock, project.root / "images/mine/lock.yaml").files
    assert [wheel.size for wheel in wheels] == [
        len(index.files[f"/files/{wheel.file}"]) for wheel in wheels
    ]
    assert not any(store.has(wheel.sha256) for wheel in wheels)

    asked.clear()
    *intact, forged = wheels
    index.files[f"/files/{forged.file}"] = wheel_of(forged.name, "1.0", ["other"])[1]
    Fetcher(Workspace(project.catalog, store)).fetch(intact)
    assert len(asked) == 1
    with pytest.raises(FailedError, match=f"{forged.sha256} was expected"):
        Fetcher(Workspace(project.catalog, store)).fetch([forged])
    assert [store.has(wheel.sha256) for wheel in wheels] == [True, True, True, False]
