"""The variables, options, logins and markers of requirements files."""

import base64
import ssl
import subprocess

import pytest
from support.file_server import FileServer
from support.project import tar_of, wheel_of

from cubake.errors import InputError
from cubake.lock.lockfile import ImageLock, read_lock
from cubake.sources import Indexes, PackageIndex, lines_of
from cubake.sources.python.uv_output import UnresolvableError
from cubake.spec.mirrors import Mirrors


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.write("images/mine/image.yaml", "board: thor\npython: {requirements: [r.txt]}")
    return server


def locked(cubake, project, image="mine"):
    result = cubake("lock", image)
    assert result.code == 0, result.err
    inputs = read_lock(ImageLock, project.root / f"images/{image}/lock.yaml").inputs
    return {file.name: file.version for file in inputs["mine-python"]["board"]}, result.err


def test_variables_and_options_are_read_as_pip_reads_them(project, monkeypatch):
    monkeypatch.setenv("V", "1.2")
    monkeypatch.setenv("DIR", "sub")
    project.write("sub/x.txt", "-i http://a.example/${V} --trusted-host a.example --pre")
    file = project.write("r.txt", "demo==${V}\n-r ${DIR}/x.txt")
    assert [line.text for line in lines_of([file])] == [
        "demo==1.2",
        "-r ${DIR}/x.txt",
        "-i http://a.example/${V}",
        "--trusted-host a.example",
        "--pre",
    ]
    monkeypatch.delenv("V")
    with pytest.raises(InputError, match=r"r\.txt:1: This line needs V,"):
        lines_of([file])


def test_another_address_in_a_variable_gives_another_wheel(cubake, project, index, monkeypatch):
    project.write("r.txt", "demo @ ${WHEEL}")
    for version in ("1.0", "2.0"):
        name, index.files[f"/{name}"] = wheel_of("demo", version)
        monkeypatch.setenv("WHEEL", f"{index.url}/{name}")
        assert locked(cubake, project)[0] == {"demo": version}


def test_an_extra_index_comes_first_says_so_and_blocks_no_pin(cubake, project, index, monkeypatch):
    extra = FileServer()
    for name in ("hidden", "pinned"):
        extra.publish(*wheel_of(name, "1.0"))
        index.publish(*wheel_of(name, "2.0"))
    index.publish(*wheel_of("early", "1.0"))
    index.publish(*wheel_of("early", "2.0rc1"))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{extra.url}/simple")
    project.write("r.txt", "--pre\nhidden\npinned==2.0\nearly")
    try:
        versions, said = locked(cubake, project)
    finally:
        extra.stop()
    assert versions == {"early": "2.0rc1", "hidden": "1.0", "pinned": "2.0"}
    assert "hidden 1.0, not 2.0: an extra index has it" in said


def test_a_download_gets_the_login_of_netrc(cubake, project, index, monkeypatch):
    monkeypatch.setenv(
        "NETRC", str(project.write("netrc", "machine 127.0.0.1 login me password @"))
    )
    index.publish(*wheel_of("demo", "1.0"))
    project.write("r.txt", "demo")
    locked(cubake, project)
    ours = (headers for _, headers in index.requests if "httpx" in headers["User-Agent"])
    logins = {headers.get("Authorization") for headers in ours}
    assert logins == {f"Basic {base64.b64encode(b'me:@').decode()}"}


def test_a_trusted_host_needs_no_valid_certificate(cubake, project, index, tmp_path):
    pem = tmp_path / "own.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=own"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, timeout=60)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    index.socket = context.wrap_socket(index.socket, server_side=True)
    index.publish(*wheel_of("demo", "1.0"))
    host = index.url.removeprefix("http://")
    project.write("r.txt", f"-i https://{host}/simple --trusted-host {host}\ndemo")
    assert locked(cubake, project)[0] == {"demo": "1.0"}


def test_a_login_goes_only_to_its_own_host(monkeypatch):
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", "https://a:1@one.example/simple")
    monkeypatch.setenv("UV_INDEX", "ours=https://b:2@two.example/simple")
    index = PackageIndex(Mirrors(), Indexes(private={"x.whl": "https://c:3@three.example/x.whl"}))
    assert [
        index.with_login(f"https://{host}.example/x") for host in ("one", "two", "three", "four")
    ] == [f"https://{host}.example/x" for host in ("a:1@one", "b:2@two", "c:3@three", "four")]


def test_a_dependencys_marker_sees_the_boards_kernel_and_parts_twins(cubake, project, index):
    markers = ["jetson ; 'tegra' in platform_release", "spark ; 'tegra' not in platform_release"]
    for name, requires in (("app", markers), ("jetson", ()), ("spark", ())):
        index.publish(*wheel_of(name, "1.0", requires))
    project.write("r.txt", "app")
    project.write("images/twin/image.yaml", "extends: mine\nboard: gb10")
    project.write("images/both/image.yaml", "boards: [thor, gb10]\npython: {packages: [app]}")
    assert set(locked(cubake, project)[0]) == {"app", "jetson"}
    assert set(locked(cubake, project, "twin")[0]) == {"app", "spark"}
    assert "thor and gb10 need other Python packages" in cubake("lock", "both").err


def test_the_pin_of_an_sdist_is_found_behind_its_marker():
    error = UnresolvableError("Because a-b{sys_platform == 'linux'}==4.9.3 has no usable wheels")
    assert error.ranges_without_wheels("a-b") == ["==4.9.3"]


def test_no_binary_takes_the_wheel_and_says_so(cubake, project, index):
    index.publish(*wheel_of("demo", "1.0"))
    project.write("r.txt", "--no-binary demo\ndemo")
    versions, said = locked(cubake, project)
    assert (versions, "r.txt:1: --no-binary has no effect" in said) == ({"demo": "1.0"}, True)


@pytest.mark.parametrize(
    ("board", "file", "text"),
    [("thor", "more.txt", "-r URL/remote.txt"), ("hopper", "uv.toml", "pip.no-binary = ['demo']")],
)
def test_no_back_end_runs_on_this_machine(cubake, project, index, tmp_path, board, file, text):
    tables = b"[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']"
    back_end = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    sdist = {"demo-1.0/pyproject.toml": tables, "demo-1.0/own.py": back_end}
    index.publish("demo-1.0.tar.gz", tar_of(sdist, "gz"))
    index.files["/remote.txt"] = b"--no-binary demo"
    project.write("images/mine/image.yaml", f"board: {board}\npython: {{requirements: [r.txt]}}")
    project.write("r.txt", "demo\n-r more.txt")
    project.write("more.txt", "")
    project.write(file, text.replace("URL", index.url))
    result = cubake("lock", "mine")
    assert not (tmp_path / "ran").exists()
    assert (result.code, "runs no package's code" in result.err) == (2, True), result.err
