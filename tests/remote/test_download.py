import hashlib
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cubake.errors import FailedError, MachineError
from cubake.remote import download
from cubake.sources.fetch import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.workspace import Workspace

CONTENT = random.Random(0).randbytes(400_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def wanted(server, monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAYS", (0, 0, 0))
    server.files["/blob"] = CONTENT
    url = f"{server.url}/blob"
    return Input(kind="url", name="blob", file="blob", size=len(CONTENT), sha256=SHA256, url=url)


def fetch(store, wanted, **mirrors):
    Fetcher(Workspace(Catalog(Path.cwd()), store).with_mirrors(Mirrors(**mirrors))).fetch([wanted])
    assert store.blob(SHA256).read_bytes() == CONTENT


def ranges(server):
    return [headers.get("Range") for _, headers in server.requests]


def test_a_stored_file_is_not_asked_for_again(store, server, wanted):
    fetch(store, wanted)
    fetch(store, wanted)
    assert len(server.requests) == 1


def test_a_dropped_connection_resumes_for_as_long_as_it_gains(store, server, wanted):
    server.faults["/blob"] = ["drop", 503, "drop", 429, "drop", "drop"]
    fetch(store, wanted)
    assert ranges(server)[:4] == [None, "bytes=200000-", "bytes=200000-", "bytes=300000-"]


def test_a_server_that_cannot_resume_starts_over(store, server, wanted):
    server.faults["/blob"] = ["drop", "no-range"]
    fetch(store, wanted)


@pytest.mark.parametrize("left", [b"damaged", CONTENT, CONTENT + b"more"], ids=len)
def test_whatever_an_earlier_run_left_ends_in_the_right_file(store, wanted, left):
    (store.folder("partial") / SHA256).write_bytes(left)
    fetch(store, wanted)


def test_a_wrong_hash_is_fatal_and_keeps_nothing(store, server, wanted):
    server.files["/blob"] = CONTENT[::-1]
    with pytest.raises(FailedError, match=f"{SHA256} was expected"):
        fetch(store, wanted)
    assert not store.has(SHA256)
    assert not list(store.folder("partial").iterdir())


@pytest.mark.parametrize(("status", "tries"), [(500, 4), (403, 1), (404, 1)])
def test_only_what_may_pass_is_retried(store, server, wanted, status, tries):
    server.faults["/blob"] = [status] * 10
    with pytest.raises(MachineError, match=r"mirrors\.yaml"):
        fetch(store, wanted)
    assert len(server.requests) == tries


def test_a_mirrors_login_is_sent_and_never_shown(store, server, wanted):
    server.faults["/blob"] = [401]
    mirror = server.url.replace("//", "//me:hunter2@")
    upstream = wanted.model_copy(update={"url": "https://example.invalid/blob"})
    with pytest.raises(MachineError) as error:
        fetch(store, upstream, rewrite={"https://example.invalid": mirror})
    assert server.requests[0][1]["Authorization"].startswith("Basic ")
    assert "hunter2" not in str(error.value)


def test_a_local_file_with_the_right_hash_serves_under_any_name(store, server, wanted, project):
    project.write("mirrors.yaml", "folders: [carried]")
    project.write("carried/decoy", "").write_bytes(CONTENT[::-1])
    project.write("carried/deep/renamed", "").write_bytes(CONTENT)
    Fetcher(Workspace(Catalog(Path.cwd()), store), offline=True).fetch([wanted])
    assert (store.has(SHA256), server.requests) == (True, [])


def test_offline_asks_nobody(store, server, wanted):
    with pytest.raises(MachineError, match="cubake fetch"):
        Fetcher(Workspace(Catalog(Path.cwd()), store).with_mirrors(Mirrors()), offline=True).fetch(
            [wanted]
        )
    assert server.requests == []


def test_too_little_space_is_found_before_the_download(store, server, wanted):
    with pytest.raises(MachineError, match="CUBAKE_CACHE"):
        fetch(store, wanted.model_copy(update={"size": 10**18}))
    assert server.requests == []


def test_two_runs_at_once_download_once(store, server, wanted):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fetch(store, wanted), range(4)))
    assert len(server.requests) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_stops_at_once_and_is_resumed(store, server, wanted, project, stop):
    project.recipe("r", f"sources: [{{url: '{wanted.url}', sha256: '{SHA256}'}}]")
    project.image("mine", "[r]")
    server.faults["/blob"] = ["stall"]
    partial = store.root / "partial" / SHA256
    command = [sys.executable, "-m", "cubake", "lock", "mine"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.02)
        run.send_signal(stop)
        _, errors = run.communicate(timeout=20)  # The server stalls for longer.
    assert run.returncode
    assert "Traceback" not in errors
    assert not store.has(SHA256)
    fetch(store, wanted)
    assert ranges(server)[-1].startswith("bytes=")


def test_a_download_that_is_closed_while_it_waits_ends_with_the_answer(store, wanted):
    """Or else it would hold the file's lock, and the next fetch would wait for its time limit."""
    downloader = download.Downloader(store)
    with socket.create_server(("127.0.0.1", 0)) as slow, ThreadPoolExecutor(1) as pool:
        url = f"http://127.0.0.1:{slow.getsockname()[1]}/blob"
        running = pool.submit(downloader.download, wanted, url, lambda _: None)
        with slow.accept()[0] as connection:
            connection.recv(4096)
            downloader.close()
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")
            with pytest.raises(MachineError, match="cancelled"):
                running.result(timeout=20)
    assert (store.folder("partial") / SHA256).read_bytes() == b"part"
    assert downloader.client.is_closed
