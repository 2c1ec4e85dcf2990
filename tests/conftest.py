"""What any test may use. A session's fixture that several folders need is here: imported into
each of their conftests, it would be set up once for each.
"""

import functools
import json
import os
import shutil
import signal
import socket
from dataclasses import dataclass

import pytest
from hypothesis import settings
from support.compilers import Compilers
from support.file_server import FileServer
from support.hubs import HuggingFaceServer, ModelScopeServer
from support.project import Project

from cubake import engine
from cubake.cli import main
from cubake.errors import MachineError
from cubake.spec.catalog import shipped_root
from cubake.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and the commands that we interrupt inherit it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def why_no_engine():
    try:
        engine.connect().close()
    except MachineError as error:
        return f"{error.what} {error.fix}"
    return None


def uses_engine(item):
    return bool(item.get_closest_marker("docker")) or "shared_cache" in item.fixturenames


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Shares the tests out among pytest-xdist's workers, a file at a time.

    Those that use the engine share its tags and one cache, so they stay together. They take the
    longest, so they start first.
    """
    if hasattr(config, "workerinput"):
        items.sort(key=uses_engine, reverse=True)
        for item in items:
            group = "engine" if uses_engine(item) else item.nodeid.partition("::")[0]
            item.add_marker(pytest.mark.xdist_group(group))


def pytest_itemcollected(item):
    # The first test that compiles may have to download two toolkits.
    if "make" in item.fixturenames:
        item.add_marker(pytest.mark.timeout(900))


def pytest_runtest_setup(item):
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if item.get_closest_marker("docker") and (reason := why_no_engine()):
        give_up(reason)
    for program in (name for marker in item.iter_markers("needs") for name in marker.args):
        if not shutil.which(program):
            give_up(f"{program} is not installed. Run `cubake setup --for-tests`.")


@pytest.fixture(scope="session", autouse=True)
def no_real_snapshots(tmp_path_factory):
    """Whichever pin has left Debian's mirror, no test asks the real snapshot archive for it."""
    with socket.socket() as nobody_listens, pytest.MonkeyPatch.context() as patch:
        nobody_listens.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{nobody_listens.getsockname()[1]}/archive/debian/@SNAPSHOTID@/"
        settings = tmp_path_factory.mktemp("apt") / "apt.conf"
        settings.write_text(f'Acquire::Snapshots::URI::Override::Origin::Debian "{url}";\n')
        patch.setenv("APT_CONFIG", str(settings))
        yield


@pytest.fixture
def store(tmp_path_factory, monkeypatch):
    """An empty store, which commands use too."""
    monkeypatch.setenv("CUBAKE_CACHE", str(tmp_path_factory.mktemp("cache")))
    return Store.default()


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """For real builds, so that the base and the toolchain are made once."""
    return tmp_path_factory.mktemp("cache, 模型")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cubake(capsys, store):
    """Runs a command line in this process, with an empty store."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project as the working folder."""
    root = tmp_path / "my project, 模型"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)


@pytest.fixture
def server():
    server = FileServer()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def make(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "compiled"
    folder.mkdir(exist_ok=True)
    return Compilers(folder)


@pytest.fixture(scope="session")
def hub_servers(tmp_path_factory):
    """For the whole run, because the SDKs read their addresses once, on import."""
    kinds = (HuggingFaceServer, ModelScopeServer)
    servers = [kind(tmp_path_factory.mktemp("hub")) for kind in kinds]
    yield servers, tmp_path_factory.mktemp("home")
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def eula():
    """NVIDIA's real texts, as the committed SBOM carries them."""
    document = json.loads((shipped_root() / "sboms/thor-onnx/sbom.cdx.json").read_bytes())
    by_name = {one["name"]: one for one in document["components"] if one.get("licenses")}
    packages = {"2018": "nvidia-cublas", "2026": "nvidia-nvjitlink", "cudnn": "nvidia-cudnn-cu13"}
    return {
        key: by_name[name]["licenses"][0]["license"]["text"]["content"]
        for key, name in packages.items()
    }
