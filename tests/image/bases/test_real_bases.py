"""Whole images on real Debian 12 and 13 for arm64, with a registry and a repository on loopback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import packing, scanners
from support.apt_repository import GPL, AptServer
from support.compilers import run
from support.debian_archive import Signer
from support.project import tar_of
from support.real_bases import PATH, debian_with_python, push
from support.registry import running_registry
from support.sshd import SSHD, SshBoard, make_keys

from cubake.files import tree as trees
from cubake.files.unpacking import Unpacker
from cubake.layers import BuiltImage
from cubake.lock import ImageLock, read_lock
from cubake.sources import Fetcher
from cubake.spec.catalog import shipped_root
from cubake.store import Store
from cubake.workspace import Workspace

pytestmark = [
    pytest.mark.slow,
    pytest.mark.docker,
    pytest.mark.timeout(3600),
    pytest.mark.needs("docker-registry", "mmdebstrap", "gpg", "ssh", SSHD),
]
NAME = "test-on-base"
SITE = "usr/local/lib/python3.13/dist-packages"


@pytest.fixture
def store(shared_cache, monkeypatch):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    return Store.default()


@pytest.fixture
def registry(tmp_path):
    (tmp_path / "registry").mkdir()
    with running_registry(tmp_path / "registry") as address:
        yield address
    images = run("docker", "images", "-q", f"--filter=label=io.cubake.image={NAME}").split()
    images += run("docker", "images", "-q", f"{address}/*").split()
    subprocess.run(["docker", "rmi", "--force", *images], capture_output=True, timeout=600)
    run("rm", "-r", tmp_path / "registry")


@pytest.fixture
def acme(server, tmp_path_factory):
    signer = Signer(tmp_path_factory.mktemp("gpg"))
    repository = AptServer(server, signer)
    files = {"usr/bin/acme": "#!/bin/sh\njq -r .made /etc/acme.json\n"}
    files["usr/share/doc/acme-tool/copyright"] = GPL
    postinst = """#!/bin/sh\necho '{"made": "by postinst"}' > /etc/acme.json\n"""
    repository.add("acme-tool", depends="jq", files=files, postinst=postinst)
    yield repository
    signer.stop()


@pytest.fixture
def done(cubake):
    def run_it(*words, codes=(0,)):
        outcome = cubake(*words)
        assert outcome.code in codes, outcome.out + outcome.err
        return outcome.out + outcome.err

    return run_it


def write_image(project, **keys):
    project.write(f"images/{NAME}/image.yaml", yaml.safe_dump({"board": "thor"} | keys))


def check(name, script, expect):
    return {"name": name, "run": ["sh", "-c", script], "expect": expect}


def packages_in(path):
    components = json.loads(Path(path).read_text())["components"]
    kinds = ("pkg:deb/", "pkg:pypi/")
    found = (one for one in components if one.get("purl", "").startswith(kinds))
    return {(one["name"].lower(), one["version"]): one["purl"] for one in found}


@pytest.mark.parametrize(
    ("suite", "release", "python"), [("bookworm", 12, 311), ("trixie", 13, 313)]
)
def test_all_that_works_on_our_base_works_on_another(
    done, project, registry, acme, store, tmp_path, suite, release, python
):
    settings = {"Env": [PATH], "User": "nobody", "Entrypoint": ["/usr/bin/env"], "Cmd": ["bash"]}
    reference = push(registry, "debian", [debian_with_python(suite)], settings, ("amd64", "arm64"))
    imports = "import docopt, six; print(open(six.__cached__, 'rb').name)"
    write_image(
        project,
        base={"image": reference},
        apt=["acme-tool", "tree"],
        apt_sources=[acme.entry(project)],
        python={"packages": ["docopt==0.6.2", "six"]},  # docopt has only an sdist.
        run=[{"name": "note", "command": ["sh", "-c", "acme > /etc/note"]}],
        container={"user": "app"},
        checks=[
            check("apt", "tree --version && dpkg --audit && cat /etc/note", "by postinst"),
            check("python", f'python3 -c "{imports}"', rf"six\.cpython-{python}\.pyc"),
            check("user", "id -un && touch ~/file", "^app$"),
        ],
    )
    assert f"debian-{release}, glibc" in done("build", NAME)
    assert done("check", NAME).count("passed") >= 3
    config = json.loads(BuiltImage.load(store, NAME, project.root).config)["config"]
    assert (config["User"], config["Entrypoint"]) == ("app", ["/usr/bin/env"])
    assert Path("images/debian.lock.yaml").read_text().count("http") == 1  # That of acme.
    assert_all_is_in_the_sbom(done, release)
    assert_each_is_scanned_as_its_vendors(done, release, tmp_path)
    assert_it_is_deployed(done, tmp_path)
    assert_a_thin_release_is_made_whole(done, tmp_path)


def test_our_own_base_takes_a_repository_too(done, project, registry, acme):
    listed = "acme && cat /etc/apt/sources.list.d/acme.*"
    write_image(
        project,
        apt=["acme-tool"],
        apt_sources=[acme.entry(project)],
        checks=[check("apt", listed, r"(?s)by postinst.*Signed-By")],
    )
    done("build", NAME)
    done("check", NAME)
    done("sbom", NAME, "-o", "sbom")
    ours = packages_in("sbom/sbom.cdx.json")
    assert ours["acme-tool", "1.0"].startswith("pkg:deb/acme/acme-tool@1.0?")


def assert_all_is_in_the_sbom(done, release):
    done("sbom", NAME, "-o", "sbom")
    syft = Path(scanners.folder_of("syft"), "syft")
    flags = ("-o", "cyclonedx-json=syft.json", "--override-default-catalogers=image")
    run("env", "SYFT_CHECK_FOR_APP_UPDATE=false", syft, f"docker:cubake/{NAME}", *flags)
    ours, theirs = packages_in("sbom/sbom.cdx.json"), packages_in("syft.json")
    assert (len(theirs) > 80, theirs.keys() - ours.keys()) == (True, set())
    assert ours["acme-tool", "1.0"].startswith("pkg:deb/acme/acme-tool@1.0?")
    assert all(f"distro=debian-{release}" in purl for purl in ours.values() if ":deb/" in purl)


def assert_each_is_scanned_as_its_vendors(done, release, tmp_path):
    advisories = [
        scanners.Advisory(f"CVE-2026-000{number}", name, "99", str(release))
        for number, name in enumerate(("jq", "acme-tool"))
    ]
    database = scanners.write_database("osv-scanner", tmp_path / "database", advisories)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", scanners.folder_of("osv-scanner"), prepend=":")
        review = done("review", NAME, "--database", database, codes=(0, 1))
    assert ("CVE-2026-0000" in review, "CVE-2026-0001" in review) == (True, False), review


def assert_it_is_deployed(done, tmp_path):
    """The board is this machine, whose Python says that it has the image's CPU."""
    done("release", NAME)
    run("docker", "rmi", f"cubake/{NAME}")
    board = SshBoard(tmp_path / "board", make_keys(tmp_path))
    try:
        board.install("docker")
        as_arm = "import platform; platform.machine = lambda: 'aarch64'"
        board.script("python3", f'exec {sys.executable} "$1" "{as_arm}; $2"')
        done("deploy", NAME, "--to", "ssh://board", "--ssh-config", board.config, "--allow-no-gpu")
    finally:
        board.stop()
    run("docker", "image", "inspect", f"cubake/{NAME}:latest")


def assert_a_thin_release_is_made_whole(done, tmp_path):
    done("release", NAME, "--thin")
    manifests = Path("dist").rglob("release.json")
    [thin] = {path.resolve().parent for path in manifests if "left_out" in path.read_text()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBAKE_CACHE", str(tmp_path / "another machine"))
        done("fill", thin)
        done("verify", thin)


def test_a_base_without_python_gets_one(done, project, registry, tmp_path):
    (tmp_path / "less.tar").write_bytes(packing.tar({"usr/bin/.wh.python3": ""}))
    layers = [debian_with_python("bookworm"), tmp_path / "less.tar"]
    script = "python3 -c 'import markupsafe._speedups, sys; print(sys.version, sys.prefix)'"
    write_image(
        project,
        base={"image": push(registry, "bare", layers, {"Env": [PATH]})},
        python={"version": "3.12", "packages": ["markupsafe"]},
        checks=[check("python", script, r"^3\.12\..*/opt/cubake")],
    )
    assert "no Python" in done("build", NAME)
    done("check", NAME)


def test_a_base_for_another_cpu_is_refused_before_it_is_pulled(done, project, registry, tmp_path):
    (tmp_path / "layer.tar").write_bytes(packing.tar({"a": ""}))
    reference = push(registry, "x86", [tmp_path / "layer.tar"], {}, ("amd64",))
    write_image(project, base={"image": reference})
    refusal = done("lock", NAME, codes=(2,))
    assert "image.yaml:2: The base is for linux/amd64, and the board needs linux/arm64" in refusal


def torch_as_ngc_has_it(project, store, layer):
    """Installs the wheels of thor-torch where NGC's pip puts its own."""
    wheels = read_lock(ImageLock, shipped_root() / "images/thor-torch/lock.yaml").files
    unused = ("triton", "torchvision", "torchaudio", "pillow")
    wheels = [wheel for wheel in wheels if wheel.name not in unused]
    Fetcher(Workspace(project.catalog, store)).fetch(wheels)
    with Unpacker(store.folder("scratch")) as unpacker:
        tree = {}
        for wheel in wheels:
            tree |= trees.inside("python", unpacker.read(store.blob(wheel.sha256), wheel.file))
        # Only the base's copy of this header has the mark.
        header = "torch/include/torch/library.h"
        tree[header] = trees.File.of(tree[header].read() + b"\n#define TORCH_OF_THE_BASE\n")
        trees.write_tar(trees.under(SITE, tree), layer)


def test_the_bases_torch_is_the_only_one_and_is_built_against(
    done, project, registry, server, store, tmp_path
):
    torch_as_ngc_has_it(project, store, layer := tmp_path / "torch.tar")
    reference = push(registry, "pytorch", [debian_with_python("trixie"), layer], {"Env": [PATH]})
    layer.unlink()
    sample = Path(__file__).parents[2] / "wheel/projects/torch_extension"
    files = {path.name: path.read_bytes() for path in sample.iterdir()}
    files["twice.cu"] += b"\n#ifndef TORCH_OF_THE_BASE\n#error Another torch\n#endif\n"
    files["PKG-INFO"] = b"Metadata-Version: 2.2\nName: twice\nVersion: 1.0\nRequires-Dist: torch\n"
    sdist = tar_of({f"twice-1.0/{name}": content for name, content in files.items()}, "gz")
    server.publish("twice-1.0.tar.gz", sdist)
    imports = "import torch, twice, torch_optimizer; print(torch.__file__, torch.ops.twice.twice)"
    python = {"indexes": {"ours": f"{server.url}/simple"}, "packages": ["torch-optimizer"]}
    write_image(
        project,
        base={"image": reference},
        python=python | {"build": ["twice"]},
        checks=[check("torch", f"python3 -c '{imports}'", f"^/{SITE}/torch/") | {"timeout": 900}],
    )
    assert "Imported twice" in done("build", NAME)
    lock = read_lock(ImageLock, Path(f"images/{NAME}/lock.yaml"))
    added = {file.name for file in lock.inputs[f"{NAME}-python"]["board"]}
    assert added == {"torch-optimizer", "pytorch-ranger"}
    done("check", NAME)
