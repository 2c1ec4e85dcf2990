"""A release holds what the project has now, and nothing else. Only commands are used."""

import hashlib
import json
import platform
import shutil
import subprocess
import tarfile
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from docker.errors import NotFound
from support.project import Project, tar_of

from cubake import engine

pytestmark = pytest.mark.docker

NAME = "test-identity"
APP = "sources: [{path: app, to: share/app}]\n"
GPU_CHECK = "checks: [{name: launch, run: [sh, launch], files: [launch], gpu: true}]\n"


def base_archive():
    """A base of one file, as `docker save` writes it, so that a build takes a second."""
    layer = tar_of({"etc/base": b""})
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}])
    files = {"config.json": json.dumps(config).encode(), "manifest.json": index.encode()}
    return tar_of(files | {"layer.tar": layer})


class Shipper(Project):
    def __init__(self, root, cubake, monkeypatch, says="old"):
        super().__init__(root)
        self.cubake, self.monkeypatch = cubake, monkeypatch
        self.base = root.parent / "base.tar"
        self.base.write_bytes(base_archive())
        self.write("app/says.txt", says)
        self.recipe("app", APP)
        image = "{reference: 'example.org/a:1', python: '3.12', glibc: '2.39', site_packages: site}"
        self.recipe("tiny", f"kind: base\nimage: {image}")
        # No GPU has this compute capability, so GPU checks are never run.
        board = f"extends: hopper\ncompute_capability: 9.9\ncpu: {{arch: {platform.machine()}}}"
        self.write("boards/here.yaml", board)
        self.settings()

    def settings(self, **more):
        image = {"board": "here", "base": "tiny", "layers": ["app"], "outputs": ["bundle"]}
        self.write(f"images/{NAME}/image.yaml", json.dumps(image | more))

    def run(self, command, *words):
        self.monkeypatch.chdir(self.root)
        base = ("--source", f"tiny={self.base}") if command == "build" else ()
        return self.cubake(command, NAME, *base, *words)

    def ok(self, *commands):
        for command in commands:
            result = self.run(command)
            assert result.code == 0, result.err
        return result

    def refusal(self, command, *words):
        result = self.run(command, *words)
        assert result.code in (1, 2, 3), result.out
        assert "did not expect" not in result.err
        return result.err

    def released(self):
        """The files of a new release's layers, by path under the prefix."""
        self.folder = self.root / "out"
        shutil.rmtree(self.folder, ignore_errors=True)
        result = self.run("release", "-o", self.folder)
        assert result.code == 0, result.err
        files = {}
        for layer in self.folder.glob("layers/*.tar.gz"):
            with tarfile.open(layer) as archive:
                for member in filter(tarfile.TarInfo.isfile, archive):
                    name = member.name.removeprefix("opt/cubake/")
                    files[name] = archive.extractfile(member).read().decode()
                    files[f"mode of {name}"] = member.mode
        return files

    def ship(self):
        self.ok("build", "check")
        return self.released()

    def git(self, *words, folder="."):
        subprocess.run(["git", *words], cwd=self.root / folder, check=True, capture_output=True)


@pytest.fixture
def mine(tmp_path, cubake, monkeypatch):
    yield Shipper(tmp_path / "a", cubake, monkeypatch)
    with closing(engine.connect()) as client:
        for image in client.images.list(filters={"label": f"io.cubake.image={NAME}"}):
            with suppress(NotFound):
                image.remove(force=True)


def flip(path, position=-1):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)


def test_two_projects_with_one_name_keep_their_own_builds(mine, cubake, monkeypatch, tmp_path):
    theirs = Shipper(tmp_path / "b", cubake, monkeypatch, says="theirs")
    mine.ok("build", "check")
    for command in ("check", "sbom", "release", "audit"):
        assert f"cubake build {NAME}" in theirs.refusal(command)
    theirs.ok("build", "check")
    assert mine.released()["share/app/says.txt"] == "old"
    assert theirs.released()["share/app/says.txt"] == "theirs"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda mine: mine.write("app/says.txt", "new"), "app: inputs[app].sha256"),
        (lambda mine: mine.write("app/more.txt", ""), "app: inputs[app].sha256"),
        (lambda mine: (mine.root / "app/says.txt").chmod(0o755), "app: inputs[app].sha256"),
        (lambda mine: mine.recipe("app", APP + "files: {drop: [a]}"), "app: files.drop"),
        (lambda mine: mine.recipe("app", APP + "env: {A: b}"), "the image: env.app.A"),
        (lambda mine: mine.recipe("app", "sources: [{pypi: six}]"), "lock.yaml: The lock"),
        (lambda mine: mine.settings(description="Other"), "the image: description"),
        (lambda mine: mine.base.write_bytes(base_archive() + bytes(512)), "tiny: inputs"),
    ],
    ids=["edit", "new-file", "mode", "drop", "env", "lock", "description", "base"],
)
def test_a_stale_build_is_refused_with_what_changed(mine, edit, words):
    mine.ok("build", "check", "release")
    edit(mine)
    for command in (["check"], ["sbom"], ["release"], ["publish", "--to=hf:a/b", "--dry-run"]):
        refusal = mine.refusal(*command)
        assert words in refusal and f"cubake build {NAME}" in refusal
    assert words in mine.ok("audit").err


def test_saving_again_or_a_comment_changes_nothing(mine):
    first = mine.ok("build", "check", "release").out
    mine.write("app/says.txt", "old")
    mine.recipe("app", f"# Why\n{APP}")
    again = mine.ok("release")
    assert "warning" not in again.err
    assert again.out == first.replace("Released", "Unchanged:")


def test_a_rebuild_names_the_field_that_changed(mine):
    assert "changed:" not in mine.ok("build").err
    mine.recipe("app", APP + "files: {drop: [a]}")
    assert "unpack (changed: files.drop)" in mine.ok("build").err


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (lambda mine: mine.write("launch", "edited"), "app/launch"),
        (lambda mine: mine.recipe("app", APP), "app/launch"),
        (lambda mine: mine.recipe("app", APP + GPU_CHECK.replace("sh,", "bash,")), "app/launch"),
        (lambda mine: mine.recipe("app", APP + "checks: [{name: no, run: ['false']}]"), "app/no"),
    ],
    ids=["its-file", "removed", "its-command", "added"],
)
def test_results_count_only_for_the_checks_that_were_run(mine, edit, check):
    mine.write("launch", "true")
    mine.recipe("app", APP + GPU_CHECK)
    mine.ok("build", "check", "release")
    edit(mine)
    refusal = mine.refusal("release")
    assert check in refusal and f"cubake check {NAME}" in refusal
    assert check in mine.refusal("publish", "--to=hf:a/b", "--dry-run")


def test_publish_sends_no_release_that_lacks_an_edit_of_extra_files(mine):
    mine.settings(extra_files=["notes"])
    mine.write("notes/a.md", "old")
    mine.ship()
    mine.ok("release")
    assert mine.run("publish", "--to=hf:a/b", "--dry-run").code == 0
    mine.write("notes/a.md", "new")
    assert "notes/a.md" in mine.refusal("publish", "--to=hf:a/b", "--dry-run")
    named = mine.run("publish", "--to=hf:a/b", "--dry-run", "--release", mine.folder)
    assert (named.code, "notes/a.md" in named.err) == (0, True)


def test_a_source_given_for_one_build_may_be_deleted_afterwards(mine):
    mine.write("../elsewhere/says.txt", "elsewhere")
    assert mine.run("build", "--source", f"app={mine.root.parent / 'elsewhere'}").code == 0
    shutil.rmtree(mine.root.parent / "elsewhere")
    mine.base.unlink()
    assert "elsewhere, which is no longer there" in mine.ok("check").err
    assert mine.released()["share/app/says.txt"] == "elsewhere"


def test_an_edit_during_the_download_never_reaches_the_layer(mine):
    class EditWhileServing(BaseHTTPRequestHandler):
        def do_GET(self):
            mine.write("app/says.txt", "edited")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"data")

    with HTTPServer(("127.0.0.1", 0), EditWhileServing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, sha256 = (
            f"http://127.0.0.1:{server.server_port}/f",
            hashlib.sha256(b"data").hexdigest(),
        )
        download = f"{{url: '{url}', sha256: {sha256}, size: 4}}"
        mine.recipe("app", f"sources: [{{path: app, to: share/app}}, {download}]")
        mine.ok("build")
        server.shutdown()
    assert (mine.root / "app/says.txt").read_text() == "edited"
    mine.write("app/says.txt", "old")
    assert mine.ship()["share/app/says.txt"] == "old"


@pytest.mark.parametrize("cut", [False, True], ids=["flipped", "cut"])
def test_a_damaged_compressed_layer_is_made_again(mine, store, cut):
    files = mine.ship()
    [layer] = mine.folder.glob("layers/*.tar.gz")
    intact, blob = layer.read_bytes(), store.blob(hashlib.sha256(layer.read_bytes()).hexdigest())
    flip(blob, 40)
    if cut:
        blob.write_bytes(intact[:-30])
    assert mine.released() == files
    assert layer.read_bytes() == intact


@pytest.mark.parametrize("command", ["check", "release"])
def test_a_damaged_layer_stays_in_the_store_and_the_next_build_mends_it(mine, store, command):
    mine.ok("build", *["check"][: command == "release"])
    layer = json.loads((store.root / f"images/{NAME}.json").read_text())["layers"][-1]["sha256"]
    flip(store.blob(layer), store.blob(layer).read_bytes().index(b"old\0"))
    assert "cubake build" in mine.refusal(command)
    assert mine.ship()["share/app/says.txt"] == "old"


def test_a_damaged_download_is_fetched_again_before_a_layer_is_made(mine, store, server):
    sha256 = hashlib.sha256(b"data").hexdigest()
    server.files["/f"] = b"data"
    source = f"sources: [{{url: '{server.url}/f', sha256: {sha256}}}]\n"
    mine.recipe("app", source)
    mine.ok("build")
    flip(store.blob(sha256))
    mine.recipe("app", source + "files: {drop: [a]}")
    assert mine.ship()["f"] == "data"


@pytest.mark.parametrize(
    ("records", "content", "asks_for"),
    [
        (f"images/{NAME}.json", b"", "cubake build"),
        ("images/*.json", b"\xff\xfe\0", "cubake build"),
        ("checks/*.json", b"", "cubake check"),
        ("checks/*.json", b"{}", "cubake check"),
        ("local-locks/*", b"", "cubake build"),
        ("local-locks/*", b"\xff\xfe\0", "cubake build"),
        ("keys/*", b"\xff\xfe\0", ""),
        ("inventories/*/*.json", b"", ""),
        ("blobs/*", b"", "cubake build"),
    ],
)
def test_a_damaged_record_is_replaced_or_named(mine, store, records, asks_for, content):
    files = mine.ship()
    paths = list(store.root.glob(records))
    assert paths
    for path in paths:
        path.chmod(0o644)
        path.write_bytes(content)
    with mine.monkeypatch.context() as patch:  # A busy engine takes minutes to list its cache.
        patch.setenv("DOCKER_HOST", f"unix://{store.root}/none.sock")
        assert mine.cubake("cache").code == 0
    if asks_for:
        assert asks_for in mine.refusal("release")
    assert mine.ship() == files


def test_a_record_without_an_origin_opens_and_is_compared_by_its_layers(mine, store):
    """The form in which cubake 0.1.0 stored builds and check results."""
    mine.ok("build", "check")
    for path in [*store.root.glob("images/*.json"), *store.root.glob("checks/*.json")]:
        record = json.loads(path.read_text())
        path.unlink()
        if "@" not in path.name:
            kept = {key: value for key, value in record.items() if key not in ("origin", "checks")}
            path.write_text(json.dumps(kept))
    mine.recipe("app", APP + "checks: [{name: added, run: ['false']}]")
    warnings = mine.ok("release").err
    assert "earlier cubake" in warnings and "no result of app/added" in warnings
    mine.write("app/says.txt", "new")
    assert "app: the source app" in mine.refusal("release")


def test_what_git_ignores_stays_out_at_any_depth(mine):
    mine.git("init")
    mine.write(".gitignore", ".env\n*.log\nbuild/\n")
    mine.write("app/vendor/.gitignore", "secret\n")
    mine.git("init", folder="app/vendor")
    mine.write("app/deep/.gitignore", "token\n")
    ignored = [
        "app/.env",
        "app/deep/token",
        "app/deep/er/a.log",
        "app/build/a",
        "app/vendor/secret",
    ]
    wanted = ["app/deep/er/a", "app/vendor/code", "app/tracked.log", "build/a.log", "build/.keep"]
    for name in [*ignored, *wanted, "build/.env", "tools/.env", "tools/a", "only/.env", "one.log"]:
        mine.write(name, "text")
    mine.git("add", "-f", "app/tracked.log")
    mine.recipe("app", "sources: [{path: app, to: app}, {path: build, to: build}]")
    mine.settings(extra_files=["tools", "only", "one.log"])
    shipped = {name for name, content in mine.ship().items() if content == "text"}
    assert shipped == set(wanted)
    extra = {path.name for path in mine.folder.glob("extra/**/*") if path.is_file()}
    assert extra == {"a", "one.log"}


def test_the_executable_bit_is_shipped_and_is_part_of_the_version(mine):
    start, tool = mine.write("tools/start.sh", "#!/bin/sh"), mine.write("tool", "#!/bin/sh")
    mine.write("tools/notes", "")
    mine.recipe("app", "sources: [{path: tool, to: bin}]")
    mine.settings(extra_files=["tools"])
    assert mine.ship()["mode of bin/tool"] == 0o644
    first = mine.ok("release").out
    start.chmod(0o755)
    assert "Unchanged" not in mine.ok("release").out.replace(first, "Unchanged")
    tool.chmod(0o755)
    assert mine.ship()["mode of bin/tool"] == 0o755
    modes = {path.name: path.stat().st_mode & 0o100 for path in mine.folder.glob("extra/tools/*")}
    assert modes == {"start.sh": 0o100, "notes": 0}
