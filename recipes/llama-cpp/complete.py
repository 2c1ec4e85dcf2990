"""Starts llama-server on the given device (`none` is the CPU) and has it continue the alphabet."""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import tiny_model

# Long enough that a GPU multiplies whole matrices, in cuBLAS, and not only vectors.
PROMPT, EXPECTED = tiny_model.LETTERS * 2 + "abc", "defghijk"

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(route, body=None):
    data = json.dumps(body).encode() if body else None
    with direct.open(f"http://127.0.0.1:{port}/{route}", data, timeout=120) as response:
        return json.load(response)


def wait_until_healthy(server):
    while server.poll() is None:
        try:
            return ask("health")
        except OSError:
            time.sleep(0.2)
    sys.exit(f"llama-server ended with code {server.returncode}")


with tempfile.TemporaryDirectory() as folder:
    model, device = Path(folder, "tiny.gguf"), sys.argv[1]
    tiny_model.write(model)
    command = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", device, "-ngl", "0" if device == "none" else "99", "-t", "1"]
    with subprocess.Popen(command) as server:
        try:
            wait_until_healthy(server)
            request = {"prompt": PROMPT, "n_predict": len(EXPECTED), "temperature": 0}
            answer = ask("completion", request)["content"]
        finally:
            server.kill()
if answer != EXPECTED:
    sys.exit(f"expected {EXPECTED!r}, got {answer!r}")
print(f"llama-server on device {device} continued 'abc' with {answer!r}")
