import os

import pytest

from cubake.checks.runner import sdk_options
from cubake.errors import InputError
from cubake.onboard.machine import board_here


def why_no_gpu(board, arch, root):
    return board_here([board.model_dump(mode="json")], arch, root)[1] or None


@pytest.fixture
def smi(project, monkeypatch):
    """Puts an nvidia-smi that prints the given text, or none, alone on PATH."""
    monkeypatch.setenv("PATH", str(project.root))

    def install(text):
        project.write("nvidia-smi", f"#!/bin/sh\necho '{text}'\n").chmod(0o755)

    return install


def test_gpu_checks_run_only_on_the_boards_gpu(project, smi):
    thor = project.catalog.board("thor")
    assert "x86_64" in why_no_gpu(thor, "x86_64", project.root)
    assert "no NVIDIA GPU" in why_no_gpu(thor, "aarch64", project.root)
    smi("12.1")
    assert "this one is 12.1" in why_no_gpu(thor, "aarch64", project.root)
    smi("11.0")
    assert why_no_gpu(thor, "aarch64", project.root) is None


def test_a_board_without_nvidia_smi_is_known_by_its_files(project, smi):
    drive = project.catalog.board("drive-thor")
    project.write("proc/device-tree/compatible", "nvidia,p3960\0nvidia,tegra264\0")
    assert why_no_gpu(drive, "aarch64", project.root)
    project.write("etc/nvidia/version-ubuntu-rootfs.txt", f"7.0.3.0-1{os.linesep}")
    assert why_no_gpu(drive, "aarch64", project.root) is None


def test_the_boards_flags_reach_the_sdk(project):
    thor = project.catalog.board("thor")
    assert sdk_options(thor.docker_run, "thor") == {"runtime": "nvidia"}
    [request] = sdk_options(project.catalog.board("gb10").docker_run, "gb10")["device_requests"]
    assert (request.count, request.capabilities) == (-1, [["gpu"]])
    with pytest.raises(InputError, match="--ipc"):
        sdk_options(["--ipc=host"], "thor")
