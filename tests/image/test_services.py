"""The services of what ships, and how a service is held to the GPU."""

import json
import subprocess

import pytest

from cubake.errors import InputError
from cubake.image.services import services_of
from cubake.layers.kinds import load_stack
from cubake.terminal import reporting_to


def test_drive_thors_services_insist_on_the_gpu_and_stay_on_loopback(project):
    services = services_of(load_stack(project.catalog, "drive-thor"))
    assert [(name, one["port"], one["after"]) for name, one in services.items()] == [
        ("chat", 8080, []),
        ("vision", 8082, ["chat"]),
    ]
    chat, vision = (" ".join(one["command"]) for one in services.values())
    assert ("--model-draft {draft_model}" in chat, "--mmproj {mmproj}" in vision) == (True, True)
    for command in (chat, vision):
        assert ("--host 127.0.0.1" in command, "--device CUDA0" in command) == (True, True)


def test_the_cpu_must_be_allowed_explicitly(project):
    def services(allowed):
        text = (
            "board: thor\nlayers: [{recipe: llama-cpp, options: {cuda: no}}]\noutputs: [bundle]\n"
        )
        project.write(
            "images/a/image.yaml", f"{text}services: {{s: {{port: 1, allow_cpu: {allowed}}}}}"
        )
        return services_of(load_stack(project.catalog, "a"))

    assert "--device" not in services("yes")["s"]["command"]
    with pytest.raises(InputError, match="allow_cpu"):
        services("no")


SCRIPT = "serve: {command: [python3, -m, app], health: /}\n"
COMPILED = "build: {kind: make, toolchain: cuda-toolchain}\nfiles: {keep: [{from: a, to: bin}]}\n"


def service_over(project, recipe, layers, **settings):
    project.recipe("app", recipe)
    image = {"board": "thor", "layers": [*layers, "app"], "outputs": ["bundle"]}
    project.write(
        "images/a/image.yaml", json.dumps(image | {"services": {"s": {"port": 1} | settings}})
    )
    with reporting_to(None) as warnings:
        return services_of(load_stack(project.catalog, "a"))["s"]["command"], warnings


@pytest.mark.parametrize(
    ("recipe", "layers"),
    [
        (SCRIPT + "needs: [onnxruntime]", []),
        (SCRIPT, ["onnxruntime"]),
        (SCRIPT + "sources: [{pypi: onnxruntime-gpu}]", []),
        (SCRIPT + COMPILED + "needs: [onnxruntime]", []),
    ],
    ids=["needs-it", "beside-it", "its-wheel", "compiled"],
)
def test_a_service_over_onnxruntime_is_accepted_with_a_warning(project, recipe, layers):
    command, (warning,) = service_over(project, recipe, layers)
    assert (command, "serve.gpu_test" in warning) == (["python3", "-m", "app"], True)


@pytest.mark.parametrize(("recipe", "layers"), [(SCRIPT, []), (SCRIPT + COMPILED, ["cuda-probe"])])
def test_a_service_that_can_reach_no_gpu_code_is_refused(project, recipe, layers):
    with pytest.raises(InputError, match="without the GPU"):
        service_over(project, recipe, layers)


@pytest.mark.parametrize(("test", "output"), [("=", "a $b\n"), ("!=", "")])
def test_the_gpu_test_decides_whether_the_server_starts(project, test, output):
    words = ["test", "x; y", test, "x; y"]
    recipe = f"serve: {{command: [echo, a $b], health: /, gpu_test: {json.dumps(words)}}}"
    command, warnings = service_over(project, recipe, [])
    assert (subprocess.run(command, capture_output=True, text=True).stdout, warnings) == (
        output,
        [],
    )
    assert service_over(project, recipe, [], allow_cpu=True) == (["echo", "a $b"], [])
