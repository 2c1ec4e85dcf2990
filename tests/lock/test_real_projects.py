"""Other people's projects from the package index, against what `uv sync` would install."""

import re
import subprocess
import sys

import pytest
from support.sdists import unpacked_sdist
from uv import find_uv_bin

from cubake.lock import ImageLock, python_files, read_lock

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.timeout(900)]


def synced_by_uv(folder, python, extras):
    """A dry run, because torch would be gigabytes."""
    command = [find_uv_bin(), "sync", "--dry-run", "--no-install-project"]
    command += ["--python-platform", "x86_64-manylinux_2_35", "--python", python]
    command += [f"--extra={name}" for name in extras]
    said = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert said.returncode == 0, said.stderr
    return dict(re.findall(r"^ \+ ([\w.-]+)==(\S+)", said.stderr, re.MULTILINE))


@pytest.mark.parametrize(
    ("name", "version", "extras", "cpu_only"),
    [
        ("kokoro-onnx", "0.6.1", [], "onnxruntime"),
        ("marker-pdf", "2.0.0", [], ""),
        ("live-vlm-webui", "0.4.0", ["dev"], ""),
    ],
)
def test_the_lock_for_x86_is_what_uv_sync_installs(
    cubake, project, name, version, extras, cpu_only
):
    folder = unpacked_sdist(name, version, project.root / "app")
    python = "{}.{}".format(*sys.version_info)
    keys = f"project: app, version: '{python}', extras: {extras}, cpu_only: [{cpu_only}]"
    project.write("images/mine/image.yaml", f"board: hopper\npython: {{{keys}}}\n")
    result = cubake("lock", "mine")
    assert result.code == 0, result.err
    inputs = read_lock(ImageLock, project.root / "images/mine/lock.yaml").inputs
    ours = {file.name: file.version for file in python_files(inputs["mine-python"])}
    assert "Changed for the board" not in result.err
    assert ours == synced_by_uv(folder, sys.executable, extras)
