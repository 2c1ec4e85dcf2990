"""`python.project` means what `uv sync` means. Real uv, against indexes on loopback."""

import subprocess
import sys

import pytest
from support.file_server import FileServer
from support.project import wheel_of
from uv import find_uv_bin

from cubake.lock.lockfile import ImageLock, read_lock

LOCK = "images/mine/lock.yaml"
HEAD = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.10'\n"
FOR_X86 = "py3-none-manylinux_2_28_x86_64"


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    for name in ("blas", "extra", "linter"):
        for version in ("1.0", "2.0"):
            server.publish(*wheel_of(name, version))
    server.publish(*wheel_of("engine", "1.0", ["blas"]))
    image(project)
    return server


def image(project, keys=""):
    project.write("images/mine/image.yaml", f"board: thor\npython: {{project: app, {keys}}}\n")


def lock(cubake, project):
    """The locked versions by name, and what was printed."""
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    files = read_lock(ImageLock, project.root / LOCK).inputs["mine-python"]["board"]
    return {file.name: file.version for file in files}, result.err


def uv_lock(project, index):
    command = [find_uv_bin(), "lock", "--default-index", f"{index.url}/simple"]
    command += ["--python", sys.executable, "--no-cache"]
    subprocess.run(command, cwd=project.root / "app", check=True, timeout=60)


def test_settings_and_a_groups_index_count_in_any_folder(cubake, project, index):
    own = FileServer()
    own.publish(*wheel_of("engine", "0.5", ["blas==2.0", "extra", "absent", "app"]))
    project.write(
        "app/pyproject.toml",
        f"""{HEAD}dependencies = ["engine"]
        [dependency-groups]
        cuda = ["engine"]
        [tool.uv]
        default-groups = ["cuda"]
        override-dependencies = ["blas<2"]
        constraint-dependencies = ["extra<2"]
        exclude-dependencies = ["absent"]
        index = [{{name = "own", url = "{own.url}/simple", explicit = true}}]
        sources = {{engine = {{index = "own", group = "cuda"}}}}
        """,
    )
    try:
        versions, said = lock(cubake, project)
        assert versions == {"engine": "0.5", "blas": "1.0", "extra": "1.0"}
        assert "default groups: cuda" in said
        image(project, "overrides: ['blas==2.0', 'engine<9']")
        assert lock(cubake, project)[0] == {"engine": "0.5", "blas": "2.0", "extra": "1.0"}
    finally:
        own.stop()
    assert [path.name for path in (project.root / "app").iterdir()] == ["pyproject.toml"]


def test_the_projects_lock_is_kept_but_for_what_the_board_forces(cubake, project, index):
    index.publish(*wheel_of("fast", "1.0", ["extra"], tag=FOR_X86))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine', 'fast']")
    uv_lock(project, index)
    index.publish(*wheel_of("fast", "1.1", ["blas>=3", "linter"]))
    index.publish(*wheel_of("blas", "3.0"))
    for minor in range(1, 13):
        index.publish(*wheel_of("engine", f"1.{minor}", ["absent"] if minor > 1 else []))
    versions, said = lock(cubake, project)
    assert versions == {"engine": "1.0", "fast": "1.1", "blas": "3.0", "linter": "2.0"}
    assert said.splitlines()[-5:] == [
        "Kept 1 of 4 versions of app/uv.lock. Changed for the board:",
        "  fast 1.0 -> 1.1: fast 1.0 has no wheel for the board",
        "  blas 2.0 -> 3.0: fast 1.1 requires blas>=3",
        "  extra 2.0: no longer required",
        "  linter 2.0: added for fast",
    ]

    own = project.root / "app/uv.lock"
    own.write_bytes(own.read_bytes().replace(b"\n", b"\r\n"))
    assert "Resolving" not in lock(cubake, project)[1]
    own.write_text(own.read_text().replace('"1.0"', '"1.1"').replace("-1.0-", "-1.1-"))
    assert "does not match" in cubake("fetch", "mine", "--locked").err
    index.publish(*wheel_of("fast", "1.2"))
    assert lock(cubake, project)[0]["engine"] == "1.1"


def test_a_reason_is_a_packages_own_range(cubake, project, index):
    project.recipe("runtime", "sources: [{pypi: linter==1.0, loose: [linter]}]")
    index.publish(*wheel_of("engine", "2.0", ["extra>=1"]))
    index.publish(*wheel_of("top", "1.0", ["extra<2"]))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine', 'extra', 'top']")
    project.write(
        "images/mine/image.yaml", "board: thor\nlayers: [runtime]\npython: {project: app}"
    )
    assert "extra 1.0, not 2.0: top 1.0 requires extra<2" in lock(cubake, project)[1]


@pytest.mark.slow
def test_the_projects_lock_chooses_an_older_python(cubake, project, index):
    index.publish(*wheel_of("fast", "1.0", tag="cp312-cp312-manylinux_2_28_aarch64"))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['fast']")
    project.write(
        "app/pylock.toml", 'lock-version = "1.0"\npackages = [{name = "fast", version = "1.0"}]'
    )
    index.publish(*wheel_of("fast", "2.0"))
    versions, said = lock(cubake, project)
    assert versions == {"fast": "1.0"}
    assert "Python 3.12, because fast 1.0 of the project's lock has no wheel" in said


def test_an_image_adds_extras_to_the_project_that_it_extends(cubake, project, index):
    project.write("app/pyproject.toml", f"{HEAD}optional-dependencies = {{more = ['extra']}}")
    project.write("images/parent/image.yaml", "board: thor\npython: {project: app}")
    project.write("images/mine/image.yaml", "extends: parent\npython: {extras: [more]}")
    assert cubake("lock", "mine").code == 0
    assert "extra-2.0-py3-none-any.whl" in (project.root / LOCK).read_text()


def test_a_faulty_project_is_named_and_the_lock_stays(cubake, project, index):
    text = f"{HEAD}dependencies = ['blas']\noptional-dependencies = {{more = []}}"
    project.write("app/pyproject.toml", text)
    uv_lock(project, index)
    lock(cubake, project)
    before = (project.root / LOCK).read_bytes()
    index.requests.clear()

    def refusal():
        result = cubake("lock", "mine")
        assert (result.code, (project.root / LOCK).read_bytes()) == (2, before)
        return result.err

    image(project, "extras: [mor]")
    assert "app/pyproject.toml has no extra named 'mor'.\nDid you mean 'more'?" in refusal()
    image(project)
    project.write("app/pyproject.toml", text.replace("blas", "blas<2"))
    assert "app/uv.lock: This lock does not match its project" in refusal()
    project.write("app/uv.lock", "<<<<<<< HEAD\nversion = 1")
    assert "app/uv.lock: This file cannot be read" in refusal()
    assert index.requests == []


def test_a_lock_that_knows_nothing_of_its_project_still_holds(cubake, project, index):
    """cubake 0.1.0 read neither groups nor a project's lock."""
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['blas']")
    lock(cubake, project)
    lines = (project.root / LOCK).read_text().splitlines(keepends=True)
    project.write(LOCK, "".join(line for line in lines if not line.startswith("projects:")))
    uv_lock(project, index)
    assert "Resolving" not in lock(cubake, project)[1]


def test_a_named_package_far_behind_must_be_pinned(cubake, project, index):
    index.publish(*wheel_of("kernels", "1.0", tag=FOR_X86))
    for minor in range(1, 11):
        index.publish(*wheel_of("engine", f"1.{minor}", ["kernels"]))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine']")
    result = cubake("lock", "mine")
    assert (result.code, (project.root / LOCK).exists()) == (2, False)
    assert "pyproject.toml:5: engine would be 1.0, which is 10 or more releases" in result.err
    assert "kernels 1.0 has no wheel for the board" in result.err
    assert "we can conclude" not in result.err

    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine<1.10']")
    result = cubake("lock", "mine", "--verbose")
    assert result.code == 0
    assert "engine 1.0, not 1.10" in result.err and "we can conclude" in result.err

    # The lock has that version by now, which does not make it meant.
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine']")
    assert [cubake("lock", "mine", *flags).code for flags in ([], ["--verbose"])] == [2, 2]


def test_what_the_author_holds_back_is_no_error(cubake, project, index):
    for minor in range(1, 11):
        index.publish(*wheel_of("engine", f"1.{minor}", ["blas>=2"]))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine', 'blas<2']")
    assert lock(cubake, project)[0] == {"engine": "1.0", "blas": "1.0"}


def test_an_old_release_of_another_package_does_not_blame_the_board(cubake, project, index):
    for minor in range(1, 11):
        index.publish(*wheel_of("engine", f"1.{minor}", ["blas>=2"]))
    index.publish(*wheel_of("ui", "2.0", ["blas<2"]))
    index.publish(*wheel_of("ui", "1.0", tag=FOR_X86))
    project.write("app/pyproject.toml", f"{HEAD}dependencies = ['engine', 'ui']")
    assert lock(cubake, project)[0] == {"engine": "1.0", "blas": "1.0", "ui": "2.0"}
