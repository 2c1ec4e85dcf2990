"""What setup would do on machines that a test cannot be run on."""

import json
import os
import platform
import shutil
import subprocess

import pytest

from cubake import engine, process
from cubake.errors import MachineError
from cubake.host import prerequisites, setup
from cubake.onboard.docker_cli import engine_info


@pytest.fixture
def machine(project, monkeypatch):
    """A machine with apt, no engine, no sudo, and only the programs added to the returned set."""

    def no_engine():
        raise MachineError("No Docker engine answers.")

    programs = set()
    for name in ("apt-get", "apt-cache"):
        project.write(name, "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root))
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setattr(engine, "connect", no_engine)
    monkeypatch.setattr(prerequisites, "_program", programs.__contains__)
    monkeypatch.setattr(prerequisites, "_SOCKET", project.root / "docker.sock")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(process, "attach", lambda command: pytest.fail(f"ran {command}"))
    return programs


def test_without_root_it_prints_the_commands(cubake, machine):
    result = cubake("setup")
    assert result.code == 3
    [install] = [line for line in result.err.splitlines() if "apt-get install" in line]
    assert {"docker.io", "mmdebstrap", "--no-remove"} <= set(install.split())
    assert "usermod -aG docker" in result.err


def test_an_installed_engine_is_started_and_never_replaced(cubake, machine):
    machine.add("dockerd")
    commands = cubake("setup").err
    assert "docker.io" not in commands
    assert "systemctl enable --now docker" in commands or "setsid -f dockerd" in commands


def test_somebody_elses_engine_is_left_to_them(cubake, machine):
    machine.add("docker")
    commands = cubake("setup").err
    assert ("docker.io" in commands, "Docker Desktop" in commands) == (False, True)


def test_the_tests_can_do_without_an_engine(cubake, machine):
    machine.update({"g++", "aarch64-linux-gnu-g++", "x86_64-w64-mingw32-ld"})
    result = cubake("setup", "--for-tests")
    assert (result.code, "will skip" in result.err) == (0, True)


def test_the_tests_ssh_server_is_masked_before_it_is_installed(cubake, machine):
    commands = cubake("setup", "--for-tests").err
    installs = commands.index("apt-get install")
    assert {"openssh-client", "openssh-server"} <= set(commands[installs:].split())
    for unit in ("ssh.service", "ssh.socket"):
        assert commands.index(f"ln -sf /dev/null /etc/systemd/system/{unit}") < installs
    assert "openssh-server" not in cubake("setup").err
    machine.add("sshd")
    assert "ssh.service" not in cubake("setup", "--for-tests").err


def test_doctor_says_that_deploy_needs_ssh(cubake, machine):
    assert "ssh is not installed, so `deploy`" in cubake("doctor").err


@pytest.mark.parametrize(
    ("system", "release", "words"),
    [
        ("Darwin", "24.0", "This is macOS"),
        ("Linux", "4.4.0-19041-Microsoft", "WSL 1"),
        ("Linux", "6.6.87.2-microsoft-standard-WSL2", "WSL 2"),
    ],
)
def test_doctor_is_clear_on_other_systems(cubake, machine, monkeypatch, system, release, words):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "release", lambda: release)
    result = cubake("doctor")
    assert (result.code, words in result.out) == (3, True)
    assert not all(need["met"] for need in json.loads(cubake("doctor", "--json").out)["needs"])


def test_what_builds_can_do_without_is_a_warning(cubake, machine, monkeypatch):
    signer = prerequisites._signer(optional=True)
    monkeypatch.setattr(setup, "survey", lambda **_: [signer])
    for command in ("doctor", "setup"):
        result = cubake(command)
        assert (result.code, "cosign is not installed" in result.err) == (0, True)


def test_cosign_comes_from_conda_forge_where_apt_has_none(cubake, machine, monkeypatch, project):
    def attach(command):
        return 0 if "apt-get" in command else subprocess.call(command, env={"PATH": os.defpath})

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(process, "attach", attach)
    monkeypatch.setattr(prerequisites, "_program", shutil.which)
    monkeypatch.setattr(setup, "survey", lambda **_: [prerequisites._signer(optional=False)])
    monkeypatch.setattr(setup, "_LOCAL_PROGRAMS", project.root)
    result = cubake("setup")
    assert result.code == 0, result.err
    assert process.run([project.root / "cosign", "version"]).code == 0


@pytest.mark.docker
def test_on_a_board_doctor_asks_whether_a_container_can_get_the_gpu(cubake, monkeypatch):
    if "nvidia" in engine_info()["Runtimes"]:
        pytest.skip("This engine has NVIDIA's runtime.")
    jetson = {"docker_run": ["--runtime", "nvidia"]}
    monkeypatch.setattr("cubake.onboard.machine.board_here", lambda *_: (jetson, ""))
    monkeypatch.setattr(setup, "survey", list)
    result = cubake("doctor")
    assert "limited  GPU in containers" in result.out
    assert (result.code, "nvidia-ctk runtime configure" in result.err) == (0, True)
