"""The check that compares Colibrì's logits, on an engine that has each fault in turn."""

import os
import subprocess
import sys

import pytest

from cubake.layers.kinds import load_stack
from cubake.spec.catalog import shipped_root

# As reported from Thor, the fault needs a prompt of over 8 tokens and the tensor cores' GEMM.
ENGINE = """
import array, os, sys
tokens, gpu, fault = sys.argv[3].split(), "K3_CUDA" in os.environ, os.environ["FAULT"]
assert gpu == ("COLI_CUDA" in os.environ)
logits = [float(token) - column for token in tokens for column in range(4)]
if gpu:
    print(f"[CUDA] kimi_k3 chain: {1 if fault == 'partly' else 6} of 6 layers on the card",
          "the device was lost" * (fault == "lost"), file=sys.stderr)
    if fault == "gemm" and len(tokens) > 8 and os.environ.get("COLI_CUDA_TC_GEMM") != "0":
        logits[-1] = float("nan")
    logits = [value * (1.1 if fault == "wrong" else 1.001) for value in logits]
    logits[0] += 50 * (fault == "rerouted")
    if fault == "no-driver":
        sys.exit("[CUDA] requested backend is unavailable")
open(os.environ["K3_LOGITS"], "wb").write(array.array("f", logits))
"""


def check(project, fault, env):
    project.write("libexec/colibri/kimi_k3", f"#!{sys.executable} -IS{ENGINE}").chmod(0o755)
    project.write("share/colibri/tiny-model/config.json", '{"vocab_size": 4}')
    script = shipped_root() / "recipes/colibri/logits.py"
    command = [sys.executable, "-IS", script, project.root, "--gpu"]
    env = os.environ | env | {"FAULT": fault}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("none", 0, "120 logits are finite"),
        ("rerouted", 0, "120 logits are finite"),
        ("gemm", 1, "1 of 120 logits are not finite; try COLI_CUDA_TC_GEMM=0"),
        ("wrong", 1, "differ from the CPU's by 6.3"),
        ("partly", 1, "left layers to the CPU"),
        ("lost", 1, "left layers to the CPU"),
        ("no-driver", 1, "backend is unavailable"),
    ],
)
def test_the_check_sees_each_fault(project, fault, code, words):
    result = check(project, fault, {"COLI_CUDA": "1"})
    assert (result.returncode, words in result.stdout + result.stderr) == (code, True)


@pytest.mark.parametrize(
    ("board", "avoided"),
    [("thor", True), ("thor-jp7.2", True), ("drive-thor", True), ("gb10", False)],
)
def test_only_thor_gives_up_the_tensor_cores_gemm(project, board, avoided):
    project.image("mine", "[cuda-compat, colibri]", board)
    env = load_stack(project.catalog, "mine").layers[-1].recipe.env
    assert (check(project, "gemm", env).returncode == 0) == avoided
