"""Requirements from git, a folder or an sdist's address, with real uv and git but no stage."""

import pytest
from support.project import tar_of, wheel_of
from support.repositories import GitServer, commit, git

from cubake.errors import FailedError
from cubake.files.unpacking import Unpacker
from cubake.image.build import ImageBuild
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.lock.python.direct_sources import _at
from cubake.lock.python.pure_wheels import PureWheels
from cubake.release.thin.plan import is_download
from cubake.sources import Fetcher, RequirementLine, is_unchanged, lock_path
from cubake.store import Store
from cubake.workspace import Workspace

LOCK = "images/mine/lock.yaml"
SECRET = "s3cret-t0ken"


def pyproject(name, dependencies=(), more=""):
    return f"[project]\nname = '{name}'\nversion = '1.0'\ndependencies = {[*dependencies]}\n{more}"


@pytest.fixture(autouse=True)
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setattr(PureWheels, "tools_for", lambda *_: {"x86_64": (), "aarch64": ()})
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.write("images/mine/image.yaml", "board: thor\npython: {requirements: [app/r.txt]}")
    server.publish(*wheel_of("blas", "1.0"))
    return server


def lock(cubake, project):
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    assert SECRET not in result.err + (project.root / LOCK).read_text()
    files = read_lock(ImageLock, project.root / LOCK).inputs["mine-python"]
    return {file.name: file for file in (*files["board"], *files["sdists"])}


def fetched_again(project, tmp_path, source):
    store = Store.at(tmp_path / "another cache")
    ImageBuild(Workspace(project.catalog, store), "mine", locked=True).fetcher.fetch([source])
    with Unpacker(store.folder("scratch")) as unpacker:
        return set(unpacker.read(store.blob(source.sha256), source.file))


def test_a_repository_keeps_its_commit_and_never_shows_its_login(
    cubake, project, tmp_path, monkeypatch
):
    repository = tmp_path / "repository"
    first = commit(repository, {"lib/pyproject.toml": pyproject("tool", ["blas"]), "README": ""})
    git(repository, "config", "uploadpack.allowAnySHA1InWant", "true")
    monkeypatch.setenv("TOKEN", SECRET)
    with GitServer(repository) as host:
        address = f"127.0.0.1:{host.server_port}/tool.git"
        line = f"-e git+http://me:${{TOKEN}}@{address}@main#egg=tool&subdirectory=lib\n"
        project.write("app/r.txt", line)
        tool = lock(cubake, project)["tool"]
        assert (tool.version, tool.commit, tool.url) == ("1.0", first, f"http://{address}#main")
        commit(repository, {"later": ""})
        project.write("app/r.txt", line + "blas")
        assert lock(cubake, project)["tool"] == tool
        names = fetched_again(project, tmp_path, tool)
    assert "README" in names and "later" not in names
    assert not is_download(tool)  # So a thin release holds its files.


def test_a_commit_does_not_change_a_folder_whose_version_comes_from_git(project, store):
    commit(project.root, {"app/setup.py": "setup(name='app', use_scm_version=True)"})
    git(project.root, "tag", "v1.2")
    locked = lock_path(project.root / "app", "file:app", Fetcher(Workspace(project.catalog, store)))
    assert locked.describe.startswith("v1.2-0-g")
    commit(project.root, {LOCK: ""})
    assert is_unchanged(locked, project.root, store)


@pytest.mark.parametrize("more", ["", "[tool.setuptools_scm]"])
def test_nor_one_that_states_its_version_and_asks_git_for_its_files(project, store, more):
    tables = pyproject("app", more=f"[build-system]\nrequires = ['setuptools-scm']\n{more}")
    commit(project.root, {"app/pyproject.toml": tables})
    locked = lock_path(project.root / "app", "file:app", Fetcher(Workspace(project.catalog, store)))
    commit(project.root, {LOCK: ""})
    assert is_unchanged(locked, project.root, store)


def test_what_a_folder_leaves_out_is_said_once(project, store, capsys):
    project.write("app/pyproject.toml", pyproject("app"))
    project.write("app/.gitignore", "notes")
    project.write("app/notes", "")
    fetcher = Fetcher(Workspace(project.catalog, store))
    for _ in ("3.13", "3.12"):
        lock_path(project.root / "app", "file:app", fetcher)
    assert capsys.readouterr().err.count("Left out of app/") == 1


def test_an_edit_of_a_folder_counts_beside_a_replaced_source(project, store):
    def locked():
        sources = [f"tool={project.root / 'tool'}"]
        build = ImageBuild(Workspace(project.catalog, store), "mine", sources=sources)
        return build.current_locks().of("mine-python", "sdists")

    project.recipe("tool", "sources: [{git: 'https://git.example/tool', ref: v1}]")
    project.write("tool/README", "")
    python = "python: {requirements: [app/r.txt]}"
    project.write("images/mine/image.yaml", f"board: thor\nlayers: [tool]\n{python}")
    project.write("app/pyproject.toml", pyproject("app"))
    project.write("app/r.txt", "./app")
    before = locked()
    project.write("app/app.py", "")
    assert locked() != before


def test_no_hook_of_a_fetched_repository_runs(cubake, project, tmp_path, monkeypatch):
    settings = project.write("gitconfig", "[core]\nhooksPath = .hooks")
    hook = project.write("tool/.hooks/post-checkout", f"#!/bin/sh\ntouch '{tmp_path}/ran'")
    hook.chmod(0o755)
    commit(project.root / "tool", {"pyproject.toml": pyproject("tool")})
    project.write("app/r.txt", f"git+{(project.root / 'tool').as_uri()}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    assert list(lock(cubake, project)) == ["tool"]
    assert not (tmp_path / "ran").exists()


def test_two_private_archives_may_have_one_file_name(cubake, project, index, tmp_path):
    for name in "ab":
        files = {f"{name}/pyproject.toml": pyproject(name).encode()}
        index.files[f"/{name}/main.tar.gz"] = tar_of(files, "gz")
    host = index.url.replace("://", f"://me:{SECRET}@")
    project.write("app/r.txt", f"a @ {host}/a/main.tar.gz\nb @ {host}/b/main.tar.gz")
    assert "a/pyproject.toml" in fetched_again(project, tmp_path, lock(cubake, project)["a"])


def test_a_folder_is_locked_by_content_with_the_sources_that_its_extra_needs(
    cubake, project, index, tmp_path
):
    files = {"far-main/pyproject.toml": pyproject("far", ["blas"]).encode()}
    index.files["/main.tar.gz"] = tar_of(files, "gz")
    extras = f"""
        optional-dependencies.fast = ['far @ {index.url}/main.tar.gz']
        optional-dependencies.dev = ['absent @ {index.url}/absent.tar.gz']
        """
    project.write("app/pyproject.toml", pyproject("app", more=extras))
    project.write("app/.env", f"TOKEN={SECRET}")
    project.write("app/r.txt", "-e .[fast]\n./absent ; os_name == 'nt'")
    locked = lock(cubake, project)
    assert {name: (file.kind, file.url) for name, file in locked.items()} == {
        "app": ("python-folder", "file:app"),
        "far": ("python-archive", f"{index.url}/main.tar.gz"),
        "blas": ("wheel", ""),
    }
    assert fetched_again(project, tmp_path, locked["app"]) == {"pyproject.toml", "r.txt"}
    assert "Resolving" not in cubake("lock", "mine").err
    project.write("app/app.py", "")
    assert "does not match" in cubake("fetch", "mine", "--locked").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-e ./absent", "no folder with a pyproject.toml"),
        ("other @ URL/far.tar.gz", "gives far, and not other"),
        ("URL/far.tar.gz", "far asks for mine by a path on this machine"),
        ("URL/far.tar.gz#sha256=00", "has the sha256"),
        ("git+URL/${UNSET}/a.git", "needs UNSET"),
    ],
)
def test_a_source_that_cannot_be_used_is_named_with_its_line(cubake, project, index, line, words):
    project.write("mine/pyproject.toml", pyproject("mine"))
    wants = [] if "#" in line else [f"mine @ {(project.root / 'mine').as_uri()}"]
    index.files["/far.tar.gz"] = tar_of(
        {"a/pyproject.toml": pyproject("far", wants).encode()}, "gz"
    )
    project.write("app/r.txt", "blas\n" + line.replace("URL", index.url))
    result = cubake("lock", "mine")
    assert (result.code, "r.txt:2: " in result.err, words in result.err) == (2, True, True), result
    assert not (project.root / LOCK).exists()


@pytest.mark.parametrize(("file", "fix"), [("requirements.txt", "lacks"), ("nvcc", "The usual")])
def test_a_build_that_misses_its_own_file_is_not_told_to_add_tools(file, fix):
    with pytest.raises(FailedError) as raised, _at(RequirementLine("a", ""), "The usual"):
        raise FailedError(f"FileNotFoundError: [Errno 2] No such file or directory: '{file}'")
    assert fix in raised.value.fix
