"""Follows docs/guides/serving.md, with the real llama.cpp for GB10's CPU under QEMU."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.compilers import tools_folder
from support.hub_server import Repository
from support.hubs import HuggingFaceServer
from support.sshd import SSHD, SshBoard, make_keys
from uv import find_uv_bin

from cubake.spec.catalog import shipped_root

pytestmark = [
    pytest.mark.slow,
    pytest.mark.docker,
    pytest.mark.needs("ssh", SSHD, "curl"),
    pytest.mark.timeout(3 * 3600),
]
# Other tests point these variables at a stand-in for the hub.
ENVIRONMENT = dict(os.environ)
ORIGINAL, MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "me/SmolLM2-135M-Instruct-GGUF"
NAME, TAG = "test-chat", "cubake/test-chat"
CHECK = shipped_root() / "recipes/llama-cpp"
LOG_PROBABILITIES = """
import complete, json, pathlib, tiny_model
tiny_model.write(pathlib.Path("/tmp/tiny.gguf"), tiny_model.weights())
print(json.dumps([complete.TOLERANCE, complete.log_probabilities("/tmp/tiny.gguf", "none")]))
"""


class ModelHub(HuggingFaceServer):
    routes = (*HuggingFaceServer.routes, ("GET", "/api/models/([^/]+/[^/]+)/revision/main", "info"))

    def info(self, request, name):
        commit = len(self.find(request, name).commits) - 1
        return {"id": name, "sha": f"{commit:040x}", "cardData": {"license": "apache-2.0"}}


def run(*command, **variables):
    # llama.cpp takes a quarter of an hour of CPU time, so its layer is kept between runs.
    env = ENVIRONMENT | {"CUBAKE_CACHE": str(tools_folder() / "serving"), **variables}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=2 * 3600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def with_gguf(script, *arguments):
    """These scripts need NumPy and llama.cpp's own Python package, which no other test does."""
    uv = [find_uv_bin(), "run", "--no-project", "--with=gguf", "--with=huggingface-hub"]
    path = Path(__file__).parent / "support/gguf_scripts" / script
    return run(*uv, "python", "-B", path, *arguments, PYTHONPATH=str(CHECK))


@pytest.fixture
def cpu_only(project):
    """The shipped image's name, for a compile that takes minutes and not hours."""
    project.image("gb10-llama", "[{recipe: llama-cpp, options: {cuda: false}}]", "gb10")
    yield
    subprocess.run(["docker", "rm", "--force", NAME], capture_output=True)
    subprocess.run(["docker", "rmi", TAG, f"{TAG}:candidate"], capture_output=True)


@pytest.fixture
def hub(tmp_path):
    hub = ModelHub(tmp_path)
    with_gguf("convert.py", ORIGINAL, tmp_path / "model.gguf")
    files = {"smollm2-Q8_0.gguf": (hub.keep((tmp_path / "model.gguf").read_bytes()), True)}
    hub.repositories[MODEL] = Repository(private=False, commits=[{}, files])
    yield hub
    hub.stop()


@pytest.fixture
def board(tmp_path):
    """This machine, whose Python says that it has the image's CPU."""
    board = SshBoard(tmp_path / "board", make_keys(tmp_path))
    board.install("docker")
    as_arm = "import platform; platform.machine = lambda: 'aarch64'"
    board.script("python3", f'exec {sys.executable} "$1" "{as_arm}; $2"')
    yield board
    board.stop()


def test_three_commands_lead_from_a_models_name_to_an_answer(cpu_only, hub, board):
    page = (shipped_root() / "docs/guides/serving.md").read_text()
    page = page.replace("Qwen/Qwen3-8B-GGUF", MODEL)
    commands, request = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[:2]
    lines = commands.replace(" chat", f" {NAME}").splitlines()
    new, build, deploy = ([sys.executable, "-m", *shlex.split(line)] for line in lines)
    print(run(*new, HF_ENDPOINT=hub.url), run(*build, HF_ENDPOINT=hub.url))
    run("docker", "rmi", TAG)  # The board shares this engine, and must be sent the image.
    deployed = run(*deploy, "--ssh-config", board.config, "--allow-no-gpu")
    print(deployed)
    assert "127.0.0.1:8080" in deployed

    answer = json.loads(run("sh", "-c", request.replace("512", "8"), no_proxy="*"))
    print(answer)
    assert answer["model"] == MODEL
    assert "Paris" in answer["choices"][0]["message"]["content"]


def test_the_checks_model_gives_the_right_numbers_and_shows_each_wrong_kernel(cpu_only, project):
    project.write(f"images/{NAME}/image.yaml", "extends: gb10-llama")
    run(sys.executable, "-m", "cubake", "build", NAME)
    flags = ["--rm", "--platform=linux/arm64", "--network=none", "-v", f"{CHECK}:/check:ro"]
    python = ["timeout", "3000", "python3", "-c", LOG_PROBABILITIES]
    printed = run("docker", "run", *flags, "--workdir=/check", TAG, *python)
    tolerance, found = json.loads(printed.splitlines()[-1])
    gaps = {
        zeroed: max(abs(a - b) for a, b in zip(found, expected, strict=True))
        for zeroed, expected in json.loads(with_gguf("reference.py")).items()
    }
    print(gaps)
    assert gaps.pop("") < tolerance / 2
    assert min(gaps.values()) > tolerance * 2
