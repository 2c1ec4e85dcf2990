"""Programs that are older, newer or more confined than the ones that the other tests run."""

import json
import os
import shutil
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import docker
import pytest
from support.registry import running_registry
from support.releases import Maker

from cubake import engine, process
from cubake.errors import MachineError
from cubake.host import prerequisites, tools
from cubake.image import engine_cache
from cubake.onboard.manifest import MANIFEST
from cubake.release.folder import check_signature
from cubake.remote.signing import sign_file
from cubake.sources import oci
from cubake.sources.debian import packages as debian
from cubake.spec.mirrors import Mirrors


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Puts a script before a program. `$real` is the program that it stands for."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\nreal='{shutil.which(name)}'\n{script}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return install


def rejecting(flag):
    refusal = f"echo 'unknown flag: {flag}' >&2; exit 1"
    return f'case "$*" in *{flag}*) {refusal};; esac\nexec "$real" "$@"'


def need(name):
    [found] = [need for need in prerequisites.survey() if name in need.name]
    return found


@pytest.mark.needs("mmdebstrap")
def test_mmdebstrap_is_told_that_root_is_safe(wrap, store):
    wrap("mmdebstrap", 'case "$*" in *check/chrootless*) exec "$real" "$@";; esac\nexit 25')
    assert len(debian.Apt(store, Mirrors())._defaults) >= 2


@pytest.mark.needs("mmdebstrap", "git")
def test_a_keyring_that_lacks_the_suites_key(store, tmp_path, monkeypatch):
    keyring = tmp_path / "debian-archive-keyring.gpg"
    shutil.copy(tools.DEBIAN_KEYRING.with_name("debian-archive-removed-keys.gpg"), keyring)
    for module in (tools, debian):
        monkeypatch.setattr(module, "DEBIAN_KEYRING", keyring)
    sources = need("fetch sources")
    assert (sources.met, sources.optional, "dpkg -i" in sources.advice) == (False, True, True)
    with pytest.raises(MachineError, match=r"(?s)too old.*dpkg -i"):
        debian.Apt(store, Mirrors()).resolve(debian.PackageSet("trixie", "arm64", ("hello",)))


@pytest.mark.needs("skopeo", "docker-registry")
def test_a_skopeo_that_cannot_keep_digests(wrap, cubake, project, store, tmp_path):
    wrap("skopeo", rejecting("--preserve-digests"))
    assert "skopeo 1.6 or newer" in cubake("doctor").err
    Maker(project, store).release()
    with running_registry(tmp_path) as registry:
        result = cubake("publish", "mine", "--to", f"oci:{registry}/me/mine")
    assert (result.code, "skopeo 1.6 or newer" in result.err) == (3, True)
    assert "Trying again" not in result.err


@pytest.fixture
def signable(project, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "secret")
    assert process.run(["cosign", "generate-key-pair"]).code == 0
    project.write("release.json", "{}")
    return project.root


@pytest.mark.needs("cosign")
def test_a_cosign_without_signing_configs_signs_in_the_same_format(wrap, signable):
    """As cosign 2.5 does, the script rejects that flag, and writes bundles only on request."""
    default = 'case "$*" in *--new-bundle-format*|*--help*) ;; *) exit 1;; esac'
    offline = ""
    if tools.accepts("cosign", "sign-blob", "--use-signing-config=false"):
        offline = '[ "$1" != sign-blob ] || set -- "$@" --use-signing-config=false'
    refusal, run = rejecting("--use-signing-config").splitlines()
    wrap("cosign", "\n".join([default, refusal, offline, run]))
    signature = sign_file(signable / MANIFEST, "cosign.key")
    assert "sigstore.bundle.v0.3" in json.loads(signature.read_text())["mediaType"]
    check_signature(signable, "cosign.pub")


@pytest.mark.needs("cosign")
def test_too_old_a_cosign_is_not_taken_for_a_bad_signature(wrap, signable):
    sign_file(signable / MANIFEST, "cosign.key")
    wrap("cosign", rejecting("--new-bundle-format"))
    with pytest.raises(MachineError, match="too old"):
        check_signature(signable, "cosign.pub")
    assert "too old" in need("signs").state


def test_a_snap_that_cannot_read_the_cache(wrap, cubake, tmp_path, monkeypatch):
    denial = 'case "$3" in */.*) echo "open $3: permission denied" >&2;; esac'
    snap = wrap("snap", f'[ "$1" = load ] || exit 0\n{denial}\nexit 1')
    snap.with_name("docker").symlink_to(snap)
    monkeypatch.setenv("CUBAKE_CACHE", str(tmp_path / ".cache"))
    result = cubake("doctor")
    assert (result.code, "export CUBAKE_CACHE=" in result.err) == (3, True)
    monkeypatch.setenv("CUBAKE_CACHE", str(tmp_path / "cache"))
    assert need("BuildKit").met


class EngineApi(BaseHTTPRequestHandler):
    """Answers as moby's API change log says that each version does, with the containerd store."""

    def do_GET(self):
        url = urlsplit(self.path)
        version, _, path = url.path.removeprefix("/v").partition("/")
        records = [{"ID": "a", "Size": 7, "Description": "RUN /cubake/in_stage.py"}]
        if version < "1.52":
            usage = {"BuildCache": records}
        else:
            items = {"Items": records} if parse_qs(url.query).get("verbose") else {}
            usage = {"BuildCacheUsage": {"TotalSize": 7, **items}}
        answers = {
            "system/df": usage,
            "version": {"Version": "26.1.5", "Arch": "amd64"},
            "info": {
                "Architecture": "x86_64",
                "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]],
            },
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answers[path]).encode())


@pytest.fixture
def engine_with_api(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), EngineApi) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"tcp://127.0.0.1:{server.server_port}"

        def choose(version):
            monkeypatch.setattr(engine, "connect", lambda: docker.DockerClient(address, version))

        yield choose
        server.shutdown()


@pytest.mark.parametrize("version", ["1.41", "1.53"])
def test_the_build_cache_is_listed_by_old_and_new_engines(engine_with_api, version):
    engine_with_api(version)
    with closing(engine.connect()) as client:
        assert engine_cache.build_cache(client) == {"a": 7}


def test_an_early_containerd_store_is_refused_before_the_pull(engine_with_api, store):
    engine_with_api("1.45")
    base = oci.resolve(f"127.0.0.1/base:1@sha256:{'0' * 64}", Mirrors())
    with pytest.raises(MachineError, match="Upgrade to Docker 28"):
        oci.pulled(base, "linux/arm64", store, Mirrors(), offline=False)
    assert (need("engine").met, need("engine").optional) == (False, True)
    engine_with_api("1.48")
    assert need("engine").met
