"""Thin releases: real wheels from an index on loopback, real .pyc files, and a stand-in hub."""

import base64
import gzip
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.file_server import FileServer
from support.project import Project, tar_of, wheel_of
from support.releases import Maker

from cubake import engine
from cubake.errors import FailedError, InputError
from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import kept_file, left_out, plan_file
from cubake.release.latest import latest_release
from cubake.release.make import make_release
from cubake.release.thin import restore
from cubake.release.thin.plan import BytecodePython
from cubake.sources.fetch import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.mirrors import Mirrors
from cubake.store import Store
from cubake.workspace import Workspace

pytestmark = pytest.mark.timeout(600)
NAME, TO = "slim", "hf:me/mine"
HERE = f"extends: hopper\ncpu: {{arch: {platform.machine()}}}\nos: {{python: '3.13'}}"
SECRET = os.urandom(50_000).hex().encode()
DRIVER = tar_of({"pkg/lib/driver.bin": SECRET, "pkg/notes": b"Not kept"}, "gz")
DRIVER_RECIPE = """
    description: Files that may not be passed on, and a script of ours
    version: "1"
    supplier: NVIDIA Corporation
    license: LicenseRef-NVIDIA-Driver
    sources: [{{url: "{url}/driver.tar.gz", sha256: "{sha256}"}}, {{path: driver}}]
    files: {{keep: [{{from: pkg/lib/*, to: compat}}, {{from: launch, to: bin}}]}}
    claims: {{vendored: [{{name: launch, supplier: Us, license: MIT, inside: [bin/launch]}}]}}
    """


def maths_wheel():
    """Its RECORD is right about one file, wrong about another, and silent on the rest."""
    files = {
        "maths/table.bin": SECRET[::-1],
        "maths/edited.txt": b"after",
        "maths/sets.py": b"def odd(x):\n    return x in {1, 3.5, 'five', None, 2**0.5}\n",
        "maths/nan.py": b"NAN = 1e999 * 0\n",
        "maths/template.py": b"{% not Python %}",
        "maths/数学.txt": b"",
        "maths/include/dropped.h": b"dropped",
        "maths-1.0.data/scripts/tool": b"#!python\n",
        "maths-1.0.dist-info/entry_points.txt": b"[console_scripts]\nmaths = maths:main\n",
    }
    stated = {"maths/table.bin": files["maths/table.bin"], "maths/edited.txt": b"before"}
    files["maths-1.0.dist-info/RECORD"] = "".join(
        f"{path},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode()[:-1]},1\n"
        for path, data in stated.items()
    )
    return wheel_of("maths", "1.0", files=files)


WHEEL, WHEEL_BYTES = maths_wheel()


@pytest.fixture(scope="module")
def give_python(shared_cache):
    """Links Debian's Python into a store, because extracting it takes longer than these tests."""
    shared = Store.at(shared_cache)
    wanted = BytecodePython(version="3.13", suite="trixie", packages=("python3", "python3.13"))
    python = restore.native_python(
        wanted, Fetcher(Workspace(Catalog(Path.cwd()), shared).with_mirrors(Mirrors()))
    )
    tar = python.system(platform.machine()).name
    keys = [key for key in shared.folder("keys").glob("[!.]*") if key.read_text() == tar]

    def give(store):
        for blob in {tar, *(package.sha256 for package in python.downloads)}:
            os.link(shared.blob(blob), store.folder("blobs") / blob)
        for key in keys:
            shutil.copy(key, store.folder("keys"))

    return give


@pytest.fixture(scope="module")
def made(tmp_path_factory, give_python):
    """One build and its thin release. A test that changes either works on a copy."""
    index, project = FileServer(), Project(tmp_path_factory.mktemp("publisher"))
    index.publish(WHEEL, WHEEL_BYTES)
    index.files["/driver.tar.gz"] = DRIVER
    maker = Maker(project, Store.at(tmp_path_factory.mktemp("cache")), NAME)
    give_python(maker.store)
    project.write("mirrors.yaml", f"pypi: {index.url}/simple")
    sha256 = hashlib.sha256(DRIVER).hexdigest()
    project.write("recipes/driver.yaml", DRIVER_RECIPE.format(url=index.url, sha256=sha256))
    project.write("recipes/driver/launch", "#!/bin/sh\n").chmod(0o755)
    layout = "{drop: [python/maths/include], link: [{from: python/maths/*.bin, to: lib}]}"
    project.recipe("maths", f"sources: [{{pypi: maths}}]\nfiles: {layout}")
    maker.image |= {"layers": ["driver", "maths", "server"], "outputs": ["image", "bundle"]}
    maker.image |= {"services": {}, "models": {}}
    project.write("boards/here.yaml", HERE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", str(tmp_path_factory.mktemp("uv")))
        built = maker.build()
        folder = make_release(Workspace(project.catalog, maker.store), NAME, thin=True)
        yield SimpleNamespace(
            index=index, project=project, store=maker.store, built=built, folder=folder
        )
    index.stop()


@pytest.fixture
def as_publisher(made, cubake, monkeypatch):
    def run(*words):
        with monkeypatch.context() as patch:
            patch.chdir(made.project.root)
            patch.setenv("CUBAKE_CACHE", str(made.store.root.parent))
            return cubake(*words)

    return run


@pytest.fixture
def published(made, as_publisher):
    result = as_publisher("publish", NAME, "--release", made.folder, "--to", TO)
    assert result.code == 0, result.out + result.err
    return result


@pytest.fixture
def puller(made, project, store, give_python):
    """A project with no recipe, and a cache that has nothing of the image but Debian's Python."""
    project.write("mirrors.yaml", f"pypi: {made.index.url}/simple")
    project.write("boards/here.yaml", HERE)
    give_python(store)
    return project


@pytest.fixture
def copy(made, puller):
    return shutil.copytree(made.folder, puller.root / "copy")


def layer_of(folder, recipe):
    return next(layer for layer in manifest_of(folder)["layers"] if layer["recipe"] == recipe)


def kept_names(folder, recipe):
    with tarfile.open(folder / kept_file(layer_of(folder, recipe))) as kept:
        return {member.name.removeprefix("opt/cubake/") for member in kept if not member.isdir()}


def edit_plan(folder, recipe, change):
    path = folder / plan_file(layer_of(folder, recipe))
    plan = json.loads(gzip.decompress(path.read_bytes()))
    change(plan)
    path.write_bytes(gzip.compress(json.dumps(plan).encode()))


def test_it_keeps_only_what_no_download_has(made):
    manifest = manifest_of(made.folder)
    assert manifest["format"] == 2
    assert [layer["recipe"] for layer in left_out(manifest)] == ["driver", "maths"]
    assert kept_names(made.folder, "driver") == {"bin/launch", "share/cubake/driver.json"}
    assert kept_names(made.folder, "maths") == {
        "lib/table.bin",
        "python/maths/__pycache__/nan.cpython-313.pyc",
        "share/cubake/maths.json",
    }
    content = b"".join(gzip.decompress(path.read_bytes()) for path in made.folder.rglob("*.gz"))
    assert (SECRET in content, SECRET[::-1] in content) == (False, False)
    plan = gzip.decompress((made.folder / plan_file(layer_of(made.folder, "maths"))).read_bytes())
    assert (WHEEL.encode() in plan, b"127.0.0.1" in plan) == (True, False)


def test_the_gate_passes_it_and_refuses_the_full_release(made, as_publisher, published, hubs):
    assert "It holds no file of NVIDIA's." in published.out
    assert "cubake fill ." in hubs["hf"].content("me/mine", "README.md").decode()
    assert as_publisher("release", NAME).code == 0
    assert (
        manifest_of(latest_release(Workspace(made.project.catalog, made.store), NAME))["format"]
        == 1
    )
    refused = as_publisher("publish", NAME, "--to", TO, "--dry-run")
    assert (refused.code, "compat/driver.bin" in refused.out) == (1, True)
    assert "Unchanged" in as_publisher("release", NAME, "--thin").out
    assert latest_release(Workspace(made.project.catalog, made.store), NAME) == made.folder


def test_review_needs_no_download_and_the_audit_asks_for_the_layers(made, copy, cubake, puller):
    made.index.requests.clear()
    result = cubake("review", copy)
    assert (result.code, "needs-decision [no licence] maths 1.0" in result.out) == (1, True)
    result = cubake("review", copy, "--baseline", copy)
    assert (result.code, "It holds no file of NVIDIA's." in result.out) == (0, True)
    assert "downloaded files of driver and maths are left out" in result.out
    assert "0 components new" in result.out
    assert "The release is thin" in (copy / "review.html").read_text()
    assert "maths" in (copy / "sbom.image.cdx.json").read_text()
    refused = cubake("audit", copy)
    assert (refused.code, "cubake fill" in refused.err, made.index.requests) == (2, True, [])


def test_verify_tells_thin_from_missing(copy, cubake):
    result = cubake("verify", copy)
    assert (result.code, "It is thin: it leaves out driver and maths" in result.out) == (0, True)
    names = [plan_file(layer_of(copy, "maths")), layer_of(copy, "server")["file"]]
    for name in names:
        (copy / name).unlink()
    result = cubake("verify", copy)
    assert (result.code, set(result.out.splitlines())) == (1, {f"missing: {n}" for n in names})


def test_a_filled_folder_installs_and_is_still_the_same_release(made, copy, cubake, tmp_path):
    def install():
        words = ["install", "--home", tmp_path / "home", "--no-systemd", "--any-board"]
        command = [sys.executable, "-IS", copy / "board.pyz", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=100)

    refused = install()
    assert (refused.returncode, "thin, and leaves out driver, maths" in refused.stderr) == (2, True)
    assert cubake("fill", copy).code == 0
    assert (copy / "release.json").read_bytes() == (made.folder / "release.json").read_bytes()
    done = install()
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "home/current/compat/driver.bin").read_bytes() == SECRET
    assert cubake("sbom", copy, "-o", "sbom").code == 0
    sbom = (copy.parent / "sbom/sbom.cdx.json").read_bytes()
    assert sbom == (copy / "sbom.image.cdx.json").read_bytes()

    filled = f"layers/{layer_of(copy, 'driver')['sha256']}.tar.gz"
    (copy / filled).write_bytes(gzip.compress(b"other"))
    assert f"damaged: {filled}" in cubake("verify", copy).out
    assert cubake("fill", copy).code == 0
    assert "has been filled" in cubake("verify", copy).out


@pytest.mark.docker
def test_pull_gives_the_image_that_was_built(made, published, puller, cubake):
    result = cubake("pull", TO, "--board", "here")
    assert result.code == 0, result.err
    with closing(engine.connect()) as client:
        image = client.images.get(made.built.tag)
        client.images.remove(made.built.tag)
        # Docker's containerd store has another kind of ID.
        if not engine.uses_containerd_store(client):
            assert image.id == f"sha256:{made.built.digest}"
    assert image.attrs["RootFS"]["Layers"] == json.loads(made.built.config)["rootfs"]["diff_ids"]


@pytest.mark.parametrize(
    ("path", "content", "code", "words"),
    [
        ("/simple/maths/", None, 3, f"no longer has {WHEEL}"),
        (f"/files/{WHEEL}", wheel_of("maths", "1.0")[1], 1, f"{WHEEL} has the sha256"),
        ("/driver.tar.gz", None, 3, "does not have driver.tar.gz"),
    ],
    ids=["vanished", "changed", "vanished-url"],
)
def test_a_download_that_has_vanished_or_changed_is_named(
    made, copy, cubake, store, monkeypatch, path, content, code, words
):
    monkeypatch.setitem(made.index.files, path, content)
    result = cubake("fill", copy)
    assert (result.code, words in result.err) == (code, True), result.err
    assert "ask the publisher for a full release" in result.err
    assert not any(store.has(layer["sha256"]) for layer in left_out(manifest_of(copy)))
    assert "It is thin: it leaves out" in cubake("verify", copy).out


def test_a_layer_with_another_digest_is_refused(copy, store, puller):
    def swap(plan):
        plan["members"]["opt/cubake/compat/driver.bin"]["member"] = "pkg/notes"

    edit_plan(copy, "driver", swap)
    with pytest.raises(FailedError, match=r"compat/driver\.bin, from driver\.tar\.gz, differs"):
        restore.restore_layers(copy, Workspace(Catalog(puller.root), store))
    assert not store.has(layer_of(copy, "driver")["sha256"])


@pytest.mark.parametrize(
    "change",
    [
        lambda plan: plan.update(format=3),
        lambda plan: plan.pop("python"),
        lambda plan: plan.update(downloads=[]),
        lambda plan: plan["downloads"][0].update(sha256="../keys"),
        lambda plan: plan["downloads"][0].update(version="1.0\nother"),
        lambda plan: plan["downloads"][0].update(kind="git"),
        lambda plan: plan["python"].update(packages=["--help"]),
    ],
)
def test_a_faulty_plan_is_refused_before_any_download(made, copy, store, change):
    edit_plan(copy, "maths", change)
    made.index.requests.clear()
    with pytest.raises(InputError, match="plan of a left-out layer cannot be read"):
        restore.restore_layers(copy, Workspace(Catalog(Path.cwd()), store).with_mirrors(Mirrors()))
    assert made.index.requests == []


def test_what_cannot_be_thin_is_refused(maker, cubake):
    maker.build()
    result = cubake("release", "mine", "--thin")
    assert (result.code, "Take out --thin" in result.err) == (2, True)
    result = cubake("release", "mine", "--thin", "--without-compat")
    assert (result.code, "Take out --without-compat" in result.err) == (2, True)


@pytest.mark.slow
def test_a_wheel_that_only_the_images_own_index_has_stays_in(
    made, maker, project, server, cubake, give_python
):
    give_python(maker.store)
    server.publish(*wheel_of("private", "2.0"))
    project.write("mirrors.yaml", f"pypi: {made.index.url}/simple")
    local, content = wheel_of("local", "3.0")
    (project.root / local).write_bytes(content)
    project.write("requirements.txt", f"maths\nprivate\n./{local}\n")
    maker.image["python"] = {
        "requirements": ["requirements.txt"],
        "indexes": {"ours": f"{server.url}/simple"},
    }
    maker.build()
    result = cubake("release", "mine", "--thin", "-o", "out")
    assert "own indexes have private" in result.err
    kept = kept_names(project.root / "out", "mine-python")
    assert {"python/private/__init__.py", "python/local/__init__.py"} <= kept
    assert "python/maths/table.bin" not in kept
    sha256 = layer_of(project.root / "out", "mine-python")["sha256"]
    maker.store.blob(sha256).unlink()
    server.files.clear()
    assert (cubake("fill", "out").code, maker.store.has(sha256)) == (0, True)


@pytest.mark.slow
@pytest.mark.needs("skopeo", "docker-registry")
def test_a_registry_gets_the_release_and_no_image(as_publisher, made, puller, cubake, registry):
    to = f"oci:{registry}/me/mine"
    result = as_publisher("publish", NAME, "--release", made.folder, "--to", to)
    assert (result.code, ".release@sha256:" in result.out) == (0, True), result.err
    assert cubake("pull", to, "--board", "here", "--no-load", "-o", "here").code == 0
    assert "has been filled" in cubake("verify", "here").out


@pytest.mark.slow
@pytest.mark.docker  # For QEMU, which `cubake setup` registers with the engine.
def test_another_cpu_with_an_empty_cache_makes_the_same_layers(made, store, monkeypatch):
    other = {"x86_64": "aarch64", "aarch64": "x86_64"}[platform.machine()]
    monkeypatch.setattr(platform, "machine", lambda: other)
    restore.restore_layers(made.folder, Workspace(Catalog(made.project.root), store))
    layers = left_out(manifest_of(made.folder))
    assert [store.verified(layer["sha256"]).name for layer in layers] == [
        layer.sha256 for layer in made.built.layers[1:3]
    ]


@pytest.mark.slow
def test_newer_debian_packages_serve_once_the_locked_ones_are_gone(
    made, puller, store, tmp_path, monkeypatch
):
    lock = (restore.shipped_root() / restore.DEBIAN_LOCK).read_text()
    sets = restore.read_lock(restore.DebianLock, restore.shipped_root() / restore.DEBIAN_LOCK).sets
    for package in (package for packages in sets.values() for package in packages):
        if package.name == "python3.13":
            lock = lock.replace(package.file, f"{package.file}.gone")
            store.blob(package.sha256).unlink(missing_ok=True)
    Project(tmp_path).write(restore.DEBIAN_LOCK, lock)
    monkeypatch.setattr(restore, "shipped_root", lambda: tmp_path)
    restore.restore_layers(made.folder, Workspace(Catalog(puller.root), store))
    assert store.has(layer_of(made.folder, "maths")["sha256"])
    assert (store.root / "apt").is_dir()
