"""Wheels that a requirement names by an address or a path, listed hashes, and explicit indexes."""

import hashlib
from pathlib import Path

import pytest
from support.file_server import FileServer
from support.project import wheel_of

from cubake import api
from cubake.errors import InputError
from cubake.image.build import ImageBuild
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.store import Store
from cubake.workspace import Workspace

LOCK = "images/mine/lock.yaml"
SECRET = "s3cret-t0ken"
FILE, CONTENT = wheel_of("private", "1.0")


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("TOKEN", SECRET)
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.write("images/mine/image.yaml", "board: thor\npython: {requirements: [wanted.txt]}")
    for path in (f"/{SECRET}/{FILE}", f"/open/{FILE}", f"/open/{FILE}?token={SECRET}"):
        server.files[path] = CONTENT
    return server


@pytest.fixture
def other():
    server = FileServer()
    yield server
    server.stop()


def locked(project, layer="mine-python"):
    return read_lock(ImageLock, project.root / LOCK).inputs[layer]["board"]


def fetch_again(project, tmp_path, files):
    store = Store.at(tmp_path / "another cache")
    ImageBuild(Workspace(project.catalog, store), "mine", locked=True).fetcher.fetch(files)
    assert all(store.has(file.sha256) for file in files)


@pytest.mark.parametrize(
    "line",
    [
        "private @ http://HOST/${TOKEN}/FILE",
        "http://HOST/open/FILE?token=${TOKEN}",
        f"private @ http://HOST/open/FILE?token={SECRET} ; python_version > '3'",
        "private @ http://me:${TOKEN}@HOST/open/FILE",
        "${WHOLE}",
    ],
)
def test_a_private_address_is_used_and_never_locked(
    cubake, project, index, tmp_path, monkeypatch, line
):
    monkeypatch.setenv("WHOLE", f"{index.url}/{SECRET}/{FILE}")
    project.write("wanted.txt", line.replace("HOST", index.url[7:]).replace("FILE", FILE))
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    assert SECRET not in (project.root / LOCK).read_text() + result.out + result.err
    fetch_again(project, tmp_path, locked(project))
    path, headers = index.requests[-1]
    assert SECRET in path or "Authorization" in headers


@pytest.mark.parametrize("line", [f"URL/${{TOKEN}}/{FILE}", "private @ ${WHOLE}"])
def test_only_a_download_needs_the_variable(cubake, project, index, tmp_path, monkeypatch, line):
    monkeypatch.setenv("WHOLE", f"{index.url}/{SECRET}/{FILE}")
    project.write("wanted.txt", line.replace("URL", index.url))
    cubake("lock", "mine")
    monkeypatch.delenv("WHOLE")
    monkeypatch.delenv("TOKEN")
    assert "Resolving" not in cubake("lock", "mine").err
    with pytest.raises(InputError, match=r"cannot be found without (TOKEN|WHOLE)"):
        fetch_again(project, tmp_path, locked(project))


def test_a_recipe_gets_the_wheel_that_the_image_names_by_its_path(cubake, project, index):
    index.publish(*wheel_of("private", "2.0", ["blas"]))
    index.publish(*wheel_of("blas", "1.0"))
    (project.root / FILE).write_bytes(CONTENT)
    project.recipe("below", "sources: [{pypi: private}]")
    image = "board: thor\nlayers: [below]\npython: {requirements: [wanted.txt]}"
    project.write("images/mine/image.yaml", image)
    project.write("wanted.txt", f"./{FILE}")
    assert cubake("lock", "mine").code == 0
    assert [file.file for file in locked(project, "below")] == [FILE]


def test_a_plain_address_stays_in_the_lock(cubake, project, index):
    project.write("wanted.txt", f"private @ {index.url}/open/{FILE}")
    cubake("lock", "mine")
    assert [file.url for file in locked(project)] == [f"{index.url}/open/{FILE}"]


def test_a_lock_that_holds_a_token_is_written_again(cubake, project, index):
    project.write("wanted.txt", f"private @ http://127.0.0.1:${{PORT}}/${{TOKEN}}/{FILE}")
    # As 0.1.0 wrote it.
    project.write(
        LOCK,
        f"""
        format: 1
        spec: 36accfd5c57533f3287d9b0cf64147ef77425fdb790f5e36d51cf8c1060107fb
        inputs:
          mine-python:
            board:
            - {{kind: wheel, name: private, version: '1.0', file: {FILE}, size: {len(CONTENT)},
               sha256: {hashlib.sha256(CONTENT).hexdigest()}, url: '{index.url}/{SECRET}/{FILE}'}}
        """,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PORT", str(index.server_port))
        assert cubake("lock", "mine").code == 0
    assert SECRET not in (project.root / LOCK).read_text()


def test_a_wheel_cannot_ask_for_a_variable(cubake, project, index):
    name, content = wheel_of("app", "1.0", [f"private @ {index.url}/${{TOKEN}}/{FILE}"])
    index.files[f"/{name}"] = content
    project.write("wanted.txt", f"{index.url}/{name}")
    result = cubake("lock", "mine")
    assert (result.code, SECRET in result.err, (project.root / LOCK).exists()) == (2, False, False)
    assert "Add that requirement" in result.err


@pytest.mark.parametrize(
    "line", ["URL/${TOKEN}/absent-1-py3-none-any.whl", "-r URL/${TOKEN}/a.txt"]
)
@pytest.mark.parametrize("command", ["lock mine", "audit -r wanted.txt --board thor"])
def test_an_error_names_the_variable_and_not_its_value(
    cubake, project, index, monkeypatch, line, command
):
    monkeypatch.setenv("TOKEN", f"{command[0]}{line[0]}ü {SECRET}")
    project.write("wanted.txt", line.replace("URL", index.url))
    result = cubake(*command.split())
    assert result.code in (2, 3)
    assert "/${TOKEN}/" in result.err and SECRET not in result.err


def test_a_refused_address_is_shown_without_its_login(cubake, project, index):
    address = f"https://me:{SECRET * 6}@files.example/a.tar"
    project.recipe("app", f"sources: [{{url: '{address}', sha256: '{'0' * 64}'}}]")
    project.image("mine", "[app]")
    for result in cubake("lock", "mine"), cubake("audit", f"pypi:a @ {address}", "--board", "thor"):
        assert (result.code, SECRET in result.err) == (2, False)
        assert "https://files.example/a.tar" in result.err


@pytest.mark.parametrize("line", [f"${{WHEELS}}/{FILE}", "--find-links ${WHEELS}\nprivate"])
def test_a_folder_that_a_variable_names_is_not_locked(
    cubake, project, index, tmp_path, monkeypatch, line
):
    (tmp_path / SECRET).mkdir()
    (tmp_path / SECRET / FILE).write_bytes(CONTENT)
    monkeypatch.setenv("WHEELS", str(tmp_path / SECRET))
    project.write("wanted.txt", line)
    assert cubake("lock", "mine").code == 0
    assert SECRET not in (project.root / LOCK).read_text()
    assert "Resolving" not in cubake("lock", "mine").err


def test_the_query_of_a_recipes_address_is_used_and_never_locked(cubake, project, index, tmp_path):
    address, sha256 = f"{index.url}/open/{FILE}?token={SECRET}", hashlib.sha256(CONTENT).hexdigest()
    project.recipe("app", f"sources: [{{url: '{address}', sha256: '{sha256}'}}]")
    project.image("mine", "[app]")
    assert cubake("lock", "mine").code == 0
    assert SECRET not in (project.root / LOCK).read_text()
    fetch_again(project, tmp_path, locked(project, "app"))
    assert SECRET in index.requests[-1][0]


@pytest.mark.parametrize(
    ("line", "algorithm"),
    [
        ("./FILE --hash=sha256:", "sha256"),
        ("URL/open/FILE --hash sha256:", "sha256"),
        ("private @ file://${PROJECT_ROOT}/FILE#sha512=", "sha512"),
        ("private==1.0 --hash=sha512:", "sha512"),
        ("./FILE --hash=sha384:", "sha384"),
    ],
)
def test_every_listed_hash_is_compared(cubake, project, index, line, algorithm):
    index.publish(FILE, CONTENT)
    (project.root / FILE).write_bytes(CONTENT)
    line = line.replace("URL", index.url).replace("FILE", FILE)
    right = hashlib.new(algorithm, CONTENT).hexdigest()
    project.write("wanted.txt", line + "0" * len(right))
    for result in cubake("lock", "mine"), cubake("audit", "-r", "wanted.txt", "--board", "thor"):
        assert result.code == 2
        assert f"wanted.txt:1: {FILE} has the {algorithm} {right}" in result.err
    assert not (project.root / LOCK).exists()
    project.write("wanted.txt", line + right)
    assert cubake("lock", "mine").code == 0


def test_an_unknown_hash_is_refused_and_another_machines_is_not_compared(cubake, project, index):
    (project.root / FILE).write_bytes(CONTENT)
    project.write("wanted.txt", f"./{FILE} --hash=sha265:00")
    result = cubake("lock", "mine")
    assert (result.code, "sha265" in result.err) == (2, True)
    other = f"{index.url}/private-1.0-py3-none-win_amd64.whl ; os_name == 'nt' --hash=sha256:00"
    project.write("wanted.txt", f"./{FILE}\n{other}")
    assert cubake("lock", "mine").code == 0


def with_explicit_index(project, url, wanted, sources=""):
    project.write(
        "pyproject.toml",
        f"""
        [project]
        name = "mine"
        version = "1"
        dependencies = {wanted}
        [tool.uv]
        index = [{{name = "cpu", url = "{url}/simple", explicit = true}}]
        sources = {{{sources}}}
        """,
    )
    project.write("images/mine/image.yaml", "board: thor\npython: {project: .}")


def test_an_explicit_index_that_nothing_uses_is_never_asked(
    cubake, project, index, other, tmp_path
):
    index.publish(*wheel_of("engine", "2.0", ["blas"]))
    index.publish(*wheel_of("blas", "1.0"))
    other.publish(*wheel_of("engine", "2.0+cpu"))
    with_explicit_index(project, other.url, ["engine"])
    assert cubake("lock", "mine").code == 0
    assert [(file.name, file.version) for file in locked(project)] == [
        ("blas", "1.0"),
        ("engine", "2.0"),
    ]
    fetch_again(project, tmp_path, locked(project))
    assert other.requests == []


def test_an_explicit_index_is_asked_for_its_own_packages_alone(
    cubake, project, index, other, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_INDEX_CPU_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_CPU_PASSWORD", SECRET)
    index.publish(*wheel_of("blas", "1.0"))
    index.publish(*wheel_of("engine", "2.0"))
    other.publish(*wheel_of("engine", "2.0", ["blas"]))
    other.publish(FILE, CONTENT)
    sources = "engine = {index = 'cpu'}, private = [{index = 'cpu'}]"
    with_explicit_index(project, other.url, ["engine", "private"], sources)
    project.recipe("below", "sources: [{pypi: engine}]")
    project.write("images/mine/image.yaml", "board: thor\nlayers: [below]\npython: {project: .}")
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    assert [file.name for file in locked(project, "below")] == ["blas", "engine"]
    fetch_again(project, tmp_path, locked(project, "below") + locked(project))
    assert "Authorization" in other.requests[-1][1]
    assert [path for path, _ in other.requests if "blas" in path] == []
    assert [path for path, _ in index.requests if "blas" not in path] == []


@pytest.mark.parametrize("how", ["pypi", "newest", "requirements", "sbom"])
def test_the_api_obeys_the_projects_mirrors_from_another_folder(
    project, index, other, store, tmp_path, monkeypatch, how
):
    index.publish(FILE, CONTENT)
    wanted = project.write("wanted.txt", "private")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    Path("mirrors.yaml").write_text(f"pypi: {other.url}/simple")
    Path("uv.toml").write_text(f"[[index]]\nurl = '{other.url}/simple'")
    if how == "sbom":
        api.sbom("pypi:private", board="thor", project=project.root, output=tmp_path / "out")
    elif how == "requirements":
        api.audit(requirements=[wanted], boards=["thor"], project=project.root)
    else:
        api.audit("pypi:private", boards=["thor"], newest=how == "newest", project=project.root)
    assert other.requests == []
    assert store.has(hashlib.sha256(CONTENT).hexdigest())
