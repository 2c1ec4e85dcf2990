"""A real registry on loopback."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def running_registry(folder):
    assert shutil.which("docker-registry"), "These tests need the package docker-registry."
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"version": "0.1", "http": {"addr": f"127.0.0.1:{port}"}}
    settings["storage"] = {"filesystem": {"rootdirectory": str(folder)}}
    (folder / "config.yml").write_text(json.dumps(settings))
    command = ["docker-registry", "serve", folder / "config.yml"]
    with (
        (folder / "requests.log").open("ab") as log,
        subprocess.Popen(command, stdout=log, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            while server.poll() is None:
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
