"""The choice of an image's Python, with real uv and rattler against indexes on loopback."""

import hashlib
import json

import pytest
from support.project import tar_of, wheel_of

from cubake.image.identity import locked_steps
from cubake.layers import load_stack
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.workspace import Workspace

LOCK = "images/mine/lock.yaml"
RELEASES = {
    "linux-aarch64": ["3.10.9", "3.11.9", "3.12.9", "3.14.0"],
    "linux-64": ["3.10.9", "3.11.9", "3.12.9", "3.12.10", "3.14.0"],
}


def conda_index(folder, packages):
    records = {
        f"{name}-{version}-0.conda": {
            **{"name": name, "version": version, "build": "0", "build_number": 0, "size": 1},
            "depends": depends,
            "sha256": hashlib.sha256(f"{folder}{name}{version}".encode()).hexdigest(),
        }
        for name, version, depends in packages
    }
    return json.dumps({"info": {"subdir": folder}, "packages.conda": records}).encode()


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple\nconda: {server.url}/forge")
    for folder, releases in RELEASES.items():
        packages = [("python", release, ["openssl", "libgomp"]) for release in releases]
        packages += [("openssl", "3.0", []), ("libgomp", "1", [])]
        server.files[f"/forge/{folder}/repodata.json"] = conda_index(folder, packages)
    server.files["/forge/noarch/repodata.json"] = conda_index("noarch", [("pip", "1", ["python"])])
    server.publish(*wheel_of("plain", "1.0"))
    for name, minors in {"old": (10, 11, 12), "older": (10,), "new": (14,)}.items():
        for minor in minors:
            tag = f"cp3{minor}-cp3{minor}-manylinux_2_28_aarch64"
            server.publish(*wheel_of(name, "1.0", tag=tag))
    server.publish("old-1.0.tar.gz", tar_of({"old-1.0/setup.py": b"raise SystemExit"}, "gz"))
    return server


def image(project, python, requires=None, needs="plain"):
    project.write("images/mine/image.yaml", f"board: thor\npython: {python}\n")
    if requires is not None:
        facts = f'name = "app"\nversion = "1"\nrequires-python = "{requires}"'
        project.write("app/pyproject.toml", f'[project]\n{facts}\ndependencies = ["{needs}"]\n')


def lock_of(project):
    return read_lock(ImageLock, project.root / LOCK)


def test_the_lock_follows_requires_python(cubake, project, index, store):
    def keys():
        steps = locked_steps(Workspace(project.catalog, store), load_stack(project.catalog, "mine"))
        return {step.name: step.key for step in steps}

    image(project, "{project: app}", ">=3.12")
    assert "Python 3" not in cubake("lock", "mine").err
    on_base = keys()
    assert "cpython" not in on_base

    image(project, "{project: app}", ">=3.10.4,<3.13")
    assert "Python 3.12, because the project requires Python" in cubake("lock", "mine").err
    assert lock_of(project).python == "3.12"
    for packages in lock_of(project).inputs["cpython"].values():
        versions = {package.name: package.version for package in packages}
        assert versions == {"openssl": "3.0", "pip": "1", "python": "3.12.9"}
    assert "Resolving" not in cubake("lock", "mine").err
    on_own = keys()
    assert on_own["debian"] == on_base["debian"]
    assert on_own["mine-python"] != on_base["mine-python"]
    assert list(on_own).index("cpython") < list(on_own).index("mine-python")


@pytest.mark.parametrize(("package", "python"), [("old", "3.12"), ("new", "3.14")])
def test_a_package_with_wheels_for_other_pythons_chooses_the_newest(
    cubake, project, index, package, python
):
    image(project, f"{{packages: [{package}]}}")
    assert f"Python {python}, because {package}" in cubake("lock", "mine").err
    [wheel] = lock_of(project).inputs["mine-python"]["board"]
    assert f"cp{python.replace('.', '')}" in wheel.file
    assert not any(path.endswith(".tar.gz") for path, _ in index.requests)


def test_a_written_version_wins_over_the_one_that_the_lock_chose(cubake, project, index):
    image(project, "{packages: [old]}")
    cubake("lock", "mine")
    before = (project.root / LOCK).read_text()
    image(project, "{version: 3.13, packages: [old]}")
    refused = cubake("lock", "mine")
    assert (refused.code, (project.root / LOCK).read_text()) == (2, before)
    assert "old 1.0 has no wheel for Python 3.13" in refused.err
    assert "`python.version` to 3.12" in refused.err

    image(project, "{version: 3.10, packages: [old]}")
    assert cubake("lock", "mine").code == 0
    assert "cp310" in lock_of(project).inputs["mine-python"]["board"][0].file


@pytest.mark.parametrize(
    ("python", "requires", "needs", "said"),
    [
        ("{project: app}", "<3.9", "plain", ["pyproject.toml", "Python <3.9"]),
        ("{project: app}", "three", "plain", ["pyproject.toml", "three"]),
        ("{project: app, version: 3.11}", ">=3.12", "plain", ["pyproject.toml", "has 3.11"]),
        ("{project: app}", ">=3.11", "older", ["pyproject.toml", "older has no wheel"]),
        ("{version: 3.9}", None, "", ["image.yaml:2", "3.10"]),
    ],
)
def test_a_python_that_nothing_fits_is_named_before_any_download(
    cubake, project, index, python, requires, needs, said
):
    image(project, python, requires, needs)
    refused = cubake("lock", "mine")
    assert refused.code == 2
    assert all(words in refused.err for words in said), refused.err
    assert not (project.root / LOCK).exists()
    assert not any(path.endswith((".conda", ".tar.gz")) for path, _ in index.requests)


def test_a_source_that_is_marked_for_the_chosen_python_counts(cubake, project, index):
    name, index.files["/own/plain-0.5-py3-none-any.whl"] = wheel_of("plain", "0.5")
    digest = hashlib.sha256(index.files[f"/own/{name}"]).hexdigest()
    index.files["/own/plain/"] = f'<a href="/own/{name}#sha256={digest}">{name}</a>'.encode()
    image(project, "{project: app}", "<3.13")
    with (project.root / "app/pyproject.toml").open("a") as file:
        file.write(f"""[tool.uv]
            index = [{{name = "own", url = "{index.url}/own", explicit = true}}]
            sources.plain = {{index = "own", marker = "python_version < '3.13'"}}""")
    assert cubake("lock", "mine").code == 0
    assert lock_of(project).inputs["mine-python"]["board"][0].version == "0.5"


def test_new_writes_a_current_lock_with_the_python_that_it_chose(cubake, project, index):
    project.write("app/requirements.txt", "old")
    assert cubake("new", "image", "mine", "--source", "app").code == 0
    assert project.catalog.image("mine").python.version == "3.12"
    assert "Resolving" not in cubake("lock", "mine").err
