"""git, conda, lists of downloads, and --source, each through to a layer."""

import hashlib
import json
import shutil
import socket

import pytest
import zstandard
from support.layers import files_in, last_step, made
from support.project import tar_of, wheel_of, zip_of
from support.repositories import commit, git

from cubake.errors import FailedError, InputError

REPOSITORY = "https://github.com/someone/code"


@pytest.fixture
def github(project, server, tmp_path):
    root = tmp_path / "github"
    rewrite = {"https://github.com/": f"{root.as_uri()}/", "https://example.org/": f"{server.url}/"}
    project.write("mirrors.yaml", json.dumps({"rewrite": rewrite, "conda": f"{server.url}/forge"}))
    project.image("mine", "[r]")
    return root / "someone"


def layer(project, store, *sources):
    files = files_in(made(project, last_step(project, store, sources)))
    return json.loads(files.pop("share/cubake/r.json")), files


def test_a_branch_is_locked_to_its_commit_with_its_submodules(project, store, github):
    commit(github / "inner", {"inner.c": "inner"})
    commit(github / "code", {"main.c": "first\n", ".gitignore": "*.c", "kept": "1"})
    git(github / "code", "add", "--force", "main.c")
    git(github / "code", "submodule", "add", "../inner", "third/inner")
    first = commit(github / "code")
    project.recipe("r", f"sources: [{{git: '{REPOSITORY}', ref: main}}]")
    manifest, files = layer(project, store)
    assert (files["main.c"], files["third/inner/inner.c"]) == (b"first\n", b"inner")
    assert not [path for path in files if ".git" in path.split("/")]
    assert manifest["commit"] == first
    assert str(github.parent) not in (project.root / "images/mine/lock.yaml").read_text()

    commit(github / "code", {"kept": "2"})
    shutil.rmtree(store.root)
    assert layer(project, store) == (manifest, files)


def test_a_ref_that_is_not_there_is_bad_input(cubake, project, github):
    commit(github / "code", {"a": ""})
    project.recipe("r", f"sources: [{{git: '{REPOSITORY}', ref: v9}}]")
    result = cubake("lock", "mine")
    assert (result.code, "has no 'v9'" in result.err) == (2, True)


@pytest.mark.parametrize(
    "source", [f"git: '{REPOSITORY}', ref: main", f"url: '{REPOSITORY}.tar', sha256: {'a' * 64}"]
)
def test_an_unreachable_source_names_the_ways_round_it(cubake, project, github, source):
    project.recipe("r", f"sources: [{{{source}}}]")
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        mirror = f"http://me:hunter2@127.0.0.1:{nobody_listens.getsockname()[1]}/"
        project.write("mirrors.yaml", json.dumps({"rewrite": {"https://github.com/": mirror}}))
        result = cubake("fetch", "mine")
    assert result.code == 3
    assert ("mirrors.yaml" in result.err, "--source" in result.err) == (True, True)
    assert "hunter2" not in result.err


LISTING = f"""
    sources:
      - git: {REPOSITORY}
        ref: main
        lists:
          file: deps.txt
          line: '(?P<name>\\w+);(?P<url>.+);(?P<sha1>\\w+)'
          skip: [win*]
          to: m
    """


def deps(server, content, claimed=None):
    server.files["/a/b.zip"] = content
    sha1 = hashlib.sha1(claimed or content).hexdigest()
    return {"deps.txt": f"# a;b;c\nb;https://example.org/a/b.zip;{sha1}\nwin64;https://x/y;0\n"}


def test_listed_downloads_are_locked_and_stay_packed(project, store, server, github):
    commit(github / "code", deps(server, b"zipped"))
    project.recipe("r", LISTING)
    assert layer(project, store)[1]["m/example.org/a/b.zip"] == b"zipped"
    lock = (project.root / "images/mine/lock.yaml").read_text()
    assert hashlib.sha256(b"zipped").hexdigest() in lock

    # A working tree has a list of its own, and leaves the tracked lock alone.
    commit(project.root / "tree", deps(server, b"newer"))
    assert layer(project, store, "r=tree")[1]["m/example.org/a/b.zip"] == b"newer"
    assert (project.root / "images/mine/lock.yaml").read_text() == lock


def test_a_listed_download_with_another_hash_is_fatal(project, store, server, github):
    commit(github / "code", deps(server, b"zipped", claimed=b"other"))
    project.recipe("r", LISTING)
    with pytest.raises(FailedError, match="its list says"):
        layer(project, store)


def test_a_conda_package_of_the_boards_cpu_is_unpacked(project, store, server, github):
    parts = {"pkg-thing.tar.zst": {"lib/a": b"a"}, "info-thing.tar.zst": {"info/LICENSE": b"l"}}
    package = zip_of({name: zstandard.compress(tar_of(files)) for name, files in parts.items()})
    record = {"name": "thing", "version": "1.0", "build": "0", "build_number": 0, "depends": []}
    record |= {"size": len(package), "sha256": hashlib.sha256(package).hexdigest()}
    for folder, packages in {"linux-aarch64": {"thing-1.0-0.conda": record}, "noarch": {}}.items():
        index = {"info": {"subdir": folder}, "packages": {}, "packages.conda": packages}
        server.files[f"/forge/{folder}/repodata.json"] = json.dumps(index).encode()
    server.files["/forge/linux-aarch64/thing-1.0-0.conda"] = package
    project.recipe("r", "sources: [{conda: thing==1.0}]")
    assert layer(project, store)[1] == {"lib/a": b"a", "info/LICENSE": b"l"}
    project.recipe("r", "sources: [{conda: thing==2.0}]")
    with pytest.raises(InputError, match=r"no thing==2\.0 for aarch64"):
        layer(project, store)


def test_a_local_source_needs_no_upstream_and_is_recorded_by_hash(project, store, github):
    project.recipe("r", f"commit: abc\nsources: [{{git: '{REPOSITORY}', ref: main}}]")
    archive = tar_of({"code-1.0/main.c": b"packed"}, "gz")
    (project.root / "code.tar.gz").write_bytes(archive)
    manifest, files = layer(project, store, "r=code.tar.gz")
    assert (files, manifest["commit"]) == ({"main.c": b"packed"}, "")
    assert manifest["sources"][0]["sha256"] == hashlib.sha256(archive).hexdigest()
    assert not (project.root / "images/mine/lock.yaml").exists()

    commit(project.root / "tree", {"main.c": "old", ".gitignore": "build"})
    for name in ("main.c", "new.c", "build/main.o"):
        project.write(f"tree/{name}", "edited")
    _, files = layer(project, store, "r=tree")
    assert files == {"main.c": b"edited", "new.c": b"edited", ".gitignore": b"build"}


def test_a_local_wheel_replaces_its_namesake(project, store, server):
    server.publish(*wheel_of("engine", "1.0", ["blas"]))
    server.publish(*wheel_of("blas", "1.0"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.recipe("r", "sources: [{pypi: engine}]")
    project.image("mine", "[r]")
    name, wheel = wheel_of("engine", "2.0")
    (project.root / name).write_bytes(wheel)
    _, files = layer(project, store, f"r={name}")
    assert (b"2.0" in files["python/engine/__init__.py"], "python/blas/__init__.py" in files) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("argument", "words"), [("llama=.", "Did you mean 'llama-cpp'?"), ("llama-cpp=no", "no file")]
)
def test_a_wrong_source_argument_is_named(cubake, project, argument, words):
    result = cubake("fetch", "thor-llama", "--source", argument)
    assert (result.code, words in result.err) == (2, True)
