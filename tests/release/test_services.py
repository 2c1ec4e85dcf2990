"""The services of what ships."""

import pytest

from cubake.errors import InputError
from cubake.release.board_content import services_of
from cubake.spec.stack import load_stack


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
