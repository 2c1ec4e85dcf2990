"""Both hubs' stand-ins, a real registry, and small releases to send there."""

import os
import time
from contextlib import contextmanager

import pytest
from support.hubs import environment
from support.registry import running_registry
from support.releases import Maker

from cubake.remote import download, repository
from cubake.store import Store


@pytest.fixture(scope="module", autouse=True)
def hubs(hub_servers):
    """The variables end with the module, since tests elsewhere use the real Hugging Face."""
    servers, home = hub_servers
    impatient = {"MODELSCOPE_API_MAX_RETRIES": "1", "MODELSCOPE_REPO_TREE_PAGE_MAX_ATTEMPTS": "1"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (environment(*servers, home) | impatient).items():
            patch.setenv(name, value)
        from huggingface_hub import constants

        assert servers[0].url == constants.ENDPOINT, "The SDK was imported too early."
        yield {server.kind: server for server in servers}


@pytest.fixture(autouse=True)
def fresh_and_quick(hubs, monkeypatch):
    for server in hubs.values():
        server.reset()
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, 0.002)))
    monkeypatch.setattr(repository, "RETRY_DELAYS", (0,))
    monkeypatch.setattr(download, "RETRY_DELAYS", ())


@pytest.fixture(params=["hf", "modelscope"])
def hub(request, hubs):
    return hubs[request.param]


@pytest.fixture
def to(hub):
    return f"{hub.kind}:me/mine"


@pytest.fixture
def registry(tmp_path):
    """Its log is requests.log in `tmp_path`."""
    with running_registry(tmp_path) as address:
        yield address


@pytest.fixture(params=["hf", "modelscope", "oci"])
def anywhere(request):
    host = f"{request.getfixturevalue('registry')}/" if request.param == "oci" else ""
    return f"{request.param}:{host}me/mine"


@pytest.fixture
def maker(project, store):
    """Its image has a layer that changes with the version, and a larger one that does not."""
    maker = Maker(project, store)
    project.recipe("steady", "sources: [{path: steady}]")
    project.write("recipes/steady/share/noise", os.urandom(200_000).hex())
    maker.image |= {"layers": ["steady", "server"], "outputs": ["image"], "services": {}}
    return maker


@pytest.fixture
def on_board(tmp_path_factory, monkeypatch):
    """Inside it, commands have another store: the board's."""
    cache = tmp_path_factory.mktemp("board")

    @contextmanager
    def there():
        with monkeypatch.context() as patch:
            patch.setenv("CUBAKE_CACHE", str(cache))
            yield Store.default()

    return there


@pytest.fixture
def pull(cubake, on_board):
    def run(source, *words):
        with on_board():
            return cubake("pull", source, "--board", "here", "--no-load", *words)

    return run
