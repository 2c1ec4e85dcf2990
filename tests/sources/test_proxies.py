"""Each client that a lock needs, behind a SOCKS proxy on loopback."""

import hashlib
import json

import pytest
import zstandard
from support.debian_archive import binary_stanza
from support.project import wheel_of
from support.socks import SocksProxy, use_proxy

from cubake import api, engine

BY_CLIENT = {
    "apt": b"/debian/dists/trixie/InRelease",
    "uv": b"/simple/blas/",
    "rattler": b"/forge/noarch/repodata",
    "cubake": b"/blob.txt",
}


@pytest.fixture
def proxy():
    with SocksProxy() as proxy:
        yield proxy


@pytest.fixture
def blob(project, server):
    """An image of one download, and that source."""
    server.files["/blob.txt"] = b"blob"
    source = {"url": f"{server.url}/blob.txt", "sha256": hashlib.sha256(b"blob").hexdigest()}
    project.recipe("app", f"sources: {json.dumps([source])}")
    project.image("mine", "[app]")
    return source


@pytest.mark.needs("apt-get", "gpg")
@pytest.mark.parametrize(
    ("scheme", "no_proxy"),
    [("socks", "example.org"), ("socks5", ""), ("socks", "localhost,127.0.0.0/8,::1,fc00::/7")],
)
def test_every_client_obeys(
    cubake, project, server, debian, blob, proxy, monkeypatch, tmp_path, scheme, no_proxy
):
    debian.offer(binary_stanza("hello", "1", "pool/main/h/hello/hello_1_arm64.deb", b"deb"))
    server.publish(*wheel_of("blas", "1.0"))
    record = {"name": "thing", "version": "1.0", "build": "0", "build_number": 0, "depends": []}
    record |= {"size": 1, "sha256": "a" * 64}
    for folder, packages in {"linux-aarch64": {"thing-1.0-0.conda": record}, "noarch": {}}.items():
        index = {"info": {"subdir": folder}, "packages": {}, "packages.conda": packages}
        server.files[f"/forge/{folder}/repodata.json"] = json.dumps(index).encode()
    plain = "/forge/linux-aarch64/repodata.json"
    server.files[f"{plain}.zst"] = zstandard.compress(server.files.pop(plain))
    mirrors = {"pypi": f"{server.url}/simple", "conda": f"{server.url}/forge"}
    project.write("mirrors.yaml", json.dumps(debian.mirrors | mirrors))
    sources = [blob, {"debian": "hello"}, {"pypi": "blas"}, {"conda": "thing==1.0"}]
    project.recipe("app", f"sources: {json.dumps(sources)}")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    use_proxy(monkeypatch, f"{scheme}://{proxy.address}/", no_proxy)

    outcome = cubake("lock", "mine")
    assert outcome.code == 0, outcome
    proxied = {client for client, path in BY_CLIENT.items() if path in proxy.sent}
    assert proxied == (set() if "127." in no_proxy else set(BY_CLIENT))


def test_the_python_interface_obeys(project, server, store, proxy, monkeypatch, tmp_path):
    server.publish(*wheel_of("blas", "1.0"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    use_proxy(monkeypatch, f"socks://{proxy.address}")
    api.audit("pypi:blas", boards=["thor"])
    assert (b"/simple/blas/" in proxy.sent, b"/files/blas" in proxy.sent) == (True, True)


@pytest.mark.parametrize("scheme", ["socks4", "socks5"])
def test_a_proxy_that_does_not_work_is_named(cubake, blob, proxy, server, monkeypatch, scheme):
    monkeypatch.setattr(proxy, "verify_request", lambda *_: False)
    use_proxy(monkeypatch, f"{scheme}://me:hunter2@{proxy.address}")
    outcome = cubake("lock", "mine")
    assert (outcome.code, f"proxy {scheme}://{proxy.address}" in outcome.err) == (3, True), outcome
    assert "hunter2" not in outcome.err
    monkeypatch.setenv("no_proxy", server.url.removeprefix("http://"))
    assert cubake("lock", "mine").code == 0


@pytest.mark.docker
def test_the_engines_socket_needs_no_proxy(proxy, monkeypatch):
    use_proxy(monkeypatch, f"socks5h://{proxy.address}")
    client = engine.connect()
    assert (client.ping(), proxy.sent) == (True, b"")
    client.close()
