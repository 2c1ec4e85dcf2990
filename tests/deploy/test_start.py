"""`deploy --start`, to a board with an engine of its own."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import serving
from support.serving import CONTAINER, answer, containers, docker, printed, shell

from cubake.cli import main

pytestmark = [pytest.mark.docker, pytest.mark.needs("gcc", "curl"), pytest.mark.timeout(900)]
board_engine, tiny_server = serving.board_engine, serving.tiny_server
both_stores = pytest.mark.parametrize("board_engine", ["classic", "containerd"], indirect=True)
SERVING, RETIRED = ("unless-stopped", True), ("no", False)


@pytest.fixture(autouse=True)
def engine(board_engine, runnable, maker, tiny_server):
    maker.base["serve"] = tiny_server
    maker.image["container"] = dict(CONTAINER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        maker.port = free.getsockname()[1]
    return board_engine


@pytest.fixture
def start(deploy, maker):
    """The board's script runs beside the tests, so it is given a port that is free here too."""

    def run(*words, version="", **options):
        flags = f"-p 127.0.0.1:{maker.port}:8080" + (f" -e VERSION={version}" if version else "")
        return deploy("--start", "--no-ports", "--docker", flags, *words, **options)

    return run


def image_of(tag):
    return json.loads(docker("image", "inspect", f"cubake/deployed:{tag}"))[0]["Id"]


def test_an_update_that_crashes_leaves_the_old_one_serving(engine, maker, start):
    maker.build("1")
    start()
    assert "exited with 3" in start(version="crash", code=1).table[0]
    assert answer(engine, maker.port) == "1 after 1 crash 1"
    assert containers() == {"deployed": SERVING}


@pytest.mark.slow
@both_stores
def test_a_start_an_update_a_sick_one_a_reboot_and_the_printed_rollback(engine, maker, start):
    maker.build("1")
    first = start().out
    assert (answer(engine, maker.port), "Roll back" in first) == ("1 after 1", False)
    assert printed(first, "Address:").startswith(f"127.0.0.1:{maker.port} on the board")

    maker.build("2")
    commands = start().out
    settled, latest = {"deployed": SERVING, "deployed--previous": RETIRED}, image_of("latest")
    assert (answer(engine, maker.port), containers()) == ("2 after 1 2", settled)

    maker.build("sick")
    result = start(code=1)
    assert "was not healthy" in result.table[0]
    assert ("version sick has started" in result.err, "not feeling" in result.err) == (True, True)
    assert (answer(engine, maker.port), containers()) == ("2 after 1 2 sick 2", settled)
    assert (image_of("latest"), "Address" in result.out) == (latest, False)

    engine.shut_down()
    engine.boot()
    assert (answer(engine, maker.port), containers()) == ("2 after 1 2 sick 2 2", settled)

    assert shell(printed(commands, "Roll back:")).returncode == 0
    assert shell(printed(commands, "Roll back:")).returncode == 1  # There is no older one.
    engine.shut_down(signal.SIGKILL)
    engine.boot()
    assert answer(engine, maker.port) == "1 after 1 2 sick 2 2 1 1"
    assert shell(printed(commands, "Stop it:")).returncode == 0
    assert "version 1 has started" in shell(printed(commands, "Its log:")).stdout
    assert containers() == {"deployed": ("unless-stopped", False)}


@pytest.mark.slow
def test_with_no_health_check_it_must_stay_up_and_the_same_again_changes_nothing(
    engine, maker, deploy, start
):
    del maker.image["container"]["healthcheck"]
    maker.build("1")
    result = start(version="crash", code=1)
    assert ("exited with 3" in result.err, "None is running" in result.err) == (True, True)
    assert containers() == {}
    start()
    assert "runs this version already" in start().err
    assert (answer(engine, maker.port), containers()) == ("1 after crash 1", {"deployed": SERVING})
    # The engine refuses this start only once the old one has been stopped.
    assert "`docker start` failed" in start("--docker", "--user=absent", code=3).table[0]
    assert answer(engine, maker.port) == "1 after crash 1 1"


@pytest.mark.slow
@both_stores
def test_the_old_one_comes_back_on_a_disk_that_the_new_one_has_filled(engine, maker, start):
    maker.build("1")
    start()
    said = start("--docker", "--health-start-period=10m", version="greedy-sick", code=1).err
    assert ("exited with 4" in said, "The version before is running" in said) == (True, True)
    assert shutil.disk_usage(engine.disk).free < 50e6
    assert answer(engine, maker.port) == "1 after 1 greedy-sick 1"
    assert containers() == {"deployed": SERVING}
    assert "docker image prune" in start(version="2", code=3).err


@pytest.mark.slow
def test_what_would_stop_the_start_is_found_before_anything_is_sent(
    engine, maker, board, deploy, start, plug_in_gpu, project
):
    def refusal(*words, code=3, run=start, **options):
        result = run(*words, code=code, **options)
        assert result.sent == []
        return result.err

    maker.build()
    assert "/dev/absent, which is not there" in refusal("--docker", "--device /dev/absent")
    assert "/absent, which is not there" in refusal("--models", "/absent", code=2)
    with socket.create_server(("127.0.0.1", maker.port)):
        assert f"listens on 127.0.0.1:{maker.port}" in refusal()
    deploy()
    for name, remedy in (("deployed", "docker rename"), ("mine", "docker stop mine")):
        docker("run", "--detach", "--init", "--tmpfs=/data", "--name", name, "cubake/deployed")
        assert remedy in refusal()
        docker("rm", "--force", name)

    plug_in_gpu()
    here = project.root / "boards/here.yaml"
    here.write_text(f"{here.read_text()}\ndocker_run: [--runtime, nvidia]")
    maker.build("2")
    said = refusal(run=deploy, allow_no_gpu=False)
    assert "nvidia-ctk runtime configure --runtime=docker" in said
    board.script("docker", "echo 'dial unix: connect: permission denied' >&2; exit 1")
    assert "sudo usermod -aG docker" in refusal()


@pytest.mark.slow
def test_follow_shows_the_log_until_it_is_interrupted(engine, maker, board):
    maker.build("1")
    command = [sys.executable, "-m", "cubake", *start_words(board), "--follow"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as process:
        assert any("version 1 has started" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(timeout=60) == 0
    assert containers() == {"deployed": SERVING}


def start_words(board):
    flags = ["--ssh-config", str(board.config), "--allow-no-gpu", "--start", "--no-ports"]
    return ["deploy", "deployed", "--to", "ssh://board", *flags]


@contextmanager
def sender(board, release, port, version):
    """`deploy` in a process group of its own. A fork spares it the imports."""

    def run():
        os.setsid()
        flags = f"-p 127.0.0.1:{port}:8080 -e VERSION={version}"
        main([*start_words(board), release, "--docker", flags])

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


class Tripwire:
    """Stands before the board's `docker`, and holds one of the switch's changes back."""

    def __init__(self, board):
        self.count, self.caller, self.gate = (board.root / name for name in ("n", "pid", "gate"))
        os.mkfifo(self.gate)
        board.script(
            "docker",
            f"""case "$*" in
            create*--name=deployed--trial*) : > "$HOME/switching";;
            esac
            case "$1" in create|cp|update|stop|start|rename|rm)
                if [ -e "$HOME/switching" ] && read left < "$HOME/n"; then
                    echo $((left - 1)) > "$HOME/n"
                    [ $left != 0 ] || {{ echo $PPID $1 > "$HOME/pid"; read _ < "$HOME/gate"; }}
                fi
            esac
            exec {shutil.which("docker")} "$@" """,
        )

    def arm(self, change):
        for name in ("pid", "switching"):
            self.count.with_name(name).unlink(missing_ok=True)
        self.count.write_text(f"{change}\n")

    def wait(self, process):
        """Gives the process that makes the switch, and the one that serves the sender."""
        while not (self.caller.exists() and (words := self.caller.read_text().split())):
            assert process.is_alive()
            time.sleep(0.02)
        self.count.write_text("")
        return int(words[0]), int(status_of(words[0])[1])

    def release(self):
        self.gate.write_text("\n")


def status_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def wait_for_end(*pids):
    for pid in pids:
        with suppress(OSError):
            while status_of(pid)[0] != "Z":
                time.sleep(0.05)


CHANGES = {"well": 14, "sick": 11}
"""How many changes a switch asks of the engine, if there is a previous version to remove."""


@pytest.mark.slow
@pytest.mark.timeout(3600)
@both_stores
def test_seeded_kills_never_leave_none_or_two(engine, maker, board, start, request):
    """Twenty-five on each store: of the sender, the board's script, or the switch's process."""
    maker.carries_checks = False
    releases = [f"--release={maker.release(version)}" for version in "12"]
    for release in releases:
        start(release)
    tripwire, serves = Tripwire(board), "2"
    chance = random.Random(request.node.name)
    for turn in range(25):
        kind, victim = chance.choice(["well", "well", "sick"]), chance.randrange(4)
        version = f"{kind}{turn}"
        tripwire.arm(chance.randrange(CHANGES[kind]))
        with sender(board, releases[turn % 2], maker.port, version) as process:
            worker, agent = tripwire.wait(process)
            groups = [process.pid, os.getpgid(agent), worker]
            tripwire.release()
            time.sleep(chance.random() / 10)
            with suppress(ProcessLookupError):
                if victim < len(groups):
                    os.killpg(groups[victim], signal.SIGKILL)
                else:
                    os.kill(worker, signal.SIGKILL)  # Its `docker` goes on.
            wait_for_end(worker, agent)
        live = {name: state for name, state in containers().items() if state != RETIRED}
        said = answer(engine, maker.port)
        assert (live, "TWO" in said) == ({"deployed": SERVING}, False), (turn, victim)
        allowed = {serves} if kind == "sick" else {version, *([serves] if victim > 1 else [])}
        serves = said.split()[0]
        assert serves in allowed, (turn, victim)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_after_a_power_cut_never_two_come_back(engine, maker, board, start):
    maker.carries_checks = False
    release = f"--release={maker.release('1')}"
    for version in "ab":
        start(release, version=version)
    tripwire, outcomes = Tripwire(board), []
    # The cut comes before: the start, the verdict, each change of policy, and two later changes.
    for change in (5, 6, 8, 9, 10, 13):
        tripwire.arm(change)
        with sender(board, release, maker.port, "new") as process:
            worker, agent = tripwire.wait(process)
            for group in (process.pid, os.getpgid(agent), worker):
                os.killpg(group, signal.SIGKILL)
        engine.shut_down(signal.SIGKILL)
        engine.boot()
        running = sum(runs for _, runs in containers().values())
        outcomes += [answer(engine, maker.port).split()[0] if running == 1 else running]
        start(release, version="b")
        assert containers() == {"deployed": SERVING, "deployed--previous": RETIRED}
    # Only between the two changes of policy does none come back.
    assert outcomes == ["b", "b", "b", 0, "new", "new"]
    assert "TWO" not in answer(engine, maker.port)
