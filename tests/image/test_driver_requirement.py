"""NVIDIA_REQUIRE_CUDA, which NVIDIA's container toolkit tests against the host's own driver."""

import json

import pytest

from cubake.image.build import ImageBuild
from cubake.layers.assembly import assemble
from cubake.workspace import Workspace

NGC = json.dumps({"config": {"Env": ["NVIDIA_REQUIRE_CUDA=cuda>=13.2", "CUDA_VERSION=13.2.1"]}})


def variables(project, store, image, base_config="{}"):
    stack = ImageBuild(Workspace(project.catalog, store), image).stack
    config = json.loads(assemble(stack, [], base_config).config)
    return dict(setting.split("=", 1) for setting in config["config"]["Env"])


@pytest.mark.parametrize(
    ("board", "layers", "expected"),
    [
        ("orin", "[cuda-runtime, cuda-compat]", "cuda>=12.6"),
        ("drive-thor", "[cuda-compat, cuda-runtime]", "cuda>=12.8"),
        ("thor", "[cuda-runtime]", "cuda>=13.0"),
    ],
)
def test_a_compat_driver_asks_only_for_the_boards_driver(project, store, board, layers, expected):
    project.image("mine", layers, board)
    assert variables(project, store, "mine")["NVIDIA_REQUIRE_CUDA"] == expected


@pytest.mark.parametrize(
    ("image", "expected"), [("thor-full", "cuda>=13.0"), ("thor-wheel-ngc", "cuda>=13.2")]
)
def test_a_foreign_base_keeps_its_own_unless_a_compat_driver_is_added(
    project, store, image, expected
):
    found = variables(project, store, image, NGC)
    assert (found["NVIDIA_REQUIRE_CUDA"], found["CUDA_VERSION"]) == (expected, "13.2.1")
