"""Has llama-server continue the alphabet on each device given; `none` is the CPU.

With two devices, they must also agree on how likely each letter was.
"""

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
TOLERANCE = 0.05
"""Of log-probabilities, which are near -11 for the letters that were not chosen."""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(port, route, body=None):
    data = json.dumps(body).encode() if body else None
    with DIRECT.open(f"http://127.0.0.1:{port}/{route}", data, timeout=120) as response:
        return json.load(response)


def wait_until_healthy(server, port):
    while server.poll() is None:
        try:
            return ask(port, "health")
        except OSError:
            time.sleep(0.2)
    sys.exit(f"llama-server ended with code {server.returncode}")


def log_probabilities(model, device):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", device, "-ngl", "0" if device == "none" else "99", "-t", "1"]
    with subprocess.Popen(command) as server:
        try:
            wait_until_healthy(server, port)
            request = {"prompt": PROMPT, "n_predict": len(EXPECTED), "temperature": 0, "n_probs": 3}
            answer = ask(port, "completion", request)
        finally:
            server.kill()
    if answer["content"] != EXPECTED:
        sys.exit(f"on {device}, expected {EXPECTED!r} and got {answer['content']!r}")
    steps = answer["completion_probabilities"]
    return [one["logprob"] for step in steps for one in step["top_logprobs"]]


with tempfile.TemporaryDirectory() as folder:
    tiny_model.write(Path(folder, "tiny.gguf"))
    first, *others = (log_probabilities(Path(folder, "tiny.gguf"), one) for one in sys.argv[1:])
summary = f"llama-server on {' and '.join(sys.argv[1:])} continued 'abc' with {EXPECTED!r}"
for other in others:
    gap = max(abs(a - b) for a, b in zip(first, other, strict=True))
    summary += f"; log-probabilities differ by {gap:.5f}, and may by {TOLERANCE}"
    if not gap <= TOLERANCE:
        sys.exit(summary)
print(summary)
