"""`deploy` to a board that has no engine."""

import json
import platform
import shutil
import socket
import sys
from pathlib import Path

import pytest

from cubake.onboard.deploy import channel

LARGE = 2_000_000


def test_a_cut_connection_leaves_the_old_version_and_is_resumed(released, board, deploy):
    (board.root / ".bashrc").write_text("printf 'Welcome, with no line break'")
    assert deploy(released.small).sent == ["server"]
    board.relay.cut_after, board.relay.stays_down = LARGE // 2, True
    cut = deploy(released.with_large_layer, code=3)
    assert ("connection was cut" in cut.table[0], released.version_served()) == (True, "1")
    arrived = board.half_sent()
    assert LARGE / 4 < arrived < LARGE / 2 + 70_000

    board.relay.is_down = False
    resumed = deploy(released.with_large_layer)
    assert (resumed.sent, released.version_served()) == (["large"], "2")
    assert board.relay.carried < LARGE - arrived + 400_000
    # The first version's layer is not kept.
    assert len(list(board.home.glob("received/*.tar.gz"))) == 2


def test_a_dead_host_does_not_stop_the_other(released, board, deploy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        board.configure("Host dead", f"Port {closed.getsockname()[1]}")
        dead, alive = deploy(released.plain, to=["ssh://dead", "ssh://board"], code=3).table
    assert (dead.split()[:2], "It cannot be reached" in dead) == (["dead", "failed"], True)
    assert " ".join(alive.split()) == "board deployed 2 MB bundle; GPU checks not run"
    assert (board.home / "current/share/noise").stat().st_size == LARGE
    (again,) = json.loads(deploy(released.plain, "--json").out)["hosts"]
    assert (again["state"], again["bytes_sent"]) == ("deployed", 0)
    assert "results" in json.loads(Path(again["receipt"]).read_text())


def test_a_full_disk_leaves_the_old_version(mount, released, board, deploy):
    """`mount` comes first, so that the service is stopped before its home is unmounted."""
    board.home.parent.mkdir(parents=True)
    mount(board.home, "size=4m")
    deploy(released.small)
    result = deploy(released.with_large_layer, code=3)
    assert ("MB free" in result.table[0], result.sent, released.version_served()) == (True, [], "1")


def test_a_write_that_fails_midway_is_reported_and_cleared_away(released, board, deploy):
    board.script("python3", f'ulimit -f 1500; exec "{sys.executable}" "$@"')
    result = deploy(released.plain, code=3)
    assert ("free space" in result.err, result.sent) == (True, ["server", "large"])
    assert (board.half_sent(), board.relay.connections) == (0, 1)


def test_names_reach_the_board_as_data(released, board, deploy):
    board.install("touch")
    board.script("sudo", 'echo "$*" > "$HOME/line"; shift; exec "$@"')
    home = board.root / "a `touch planted` & b (模型)"
    deploy(released.plain, "--home", home, "--sudo")
    assert (home / "current").is_dir()
    line = "-n python3 -ISc import sys; exec(sys.stdin.buffer.readline())\n"
    assert ((board.root / "line").read_text(), list(board.root.rglob("planted"))) == (line, [])


def test_it_audits_against_what_it_found_before_it_sends(maker, board, deploy, project):
    # The wheel fits the Python in the board's file, and not the one that is there.
    here = project.root / "boards/here.yaml"
    here.write_text(here.read_text() + '\nos: {python: "3.9"}')
    wheel = "recipes/large/python/old-1.dist-info"
    project.write(f"{wheel}/METADATA", "Metadata-Version: 2.1\nName: old\nVersion: 1\n")
    project.write(f"{wheel}/WHEEL", "Wheel-Version: 1.0\nTag: cp39-none-any\n")
    folder = maker.release()
    for words in ([], ["--release", folder]):
        result = deploy(*words, code=1)
        assert "error [python-version]" in result.out
    assert (result.sent, board.home.exists()) == ([], False)


def test_the_boards_side_outlasts_a_sender_that_has_gone(monkeypatch):
    monkeypatch.setattr(channel, "LONGEST_SILENCE", 0.01)
    ours, theirs = socket.socketpair()
    end = channel.Channel(theirs.dup().detach(), theirs.fileno())
    with ours:
        ours.sendall(b'\n\n{"do": "probe"}\n')
        assert end.request() == {"do": "probe"}
        with pytest.raises(channel.SenderGoneError):
            end.request()
    # An error here would stop a switch of versions halfway.
    assert end.write("Going back.\n") == 12
    theirs.close()


@pytest.mark.slow
def test_with_no_engine_a_build_goes_as_a_bundle_and_then_only_what_changed(
    maker, board, deploy, project
):
    maker.image["outputs"] = ["image", "bundle"]
    maker.add_service()
    maker.build("1")
    assert (deploy().sent, maker.version_served()) == (["server", "large"], "1")
    [receipt] = project.root.glob("dist/deployed/receipts/*")
    assert json.loads(receipt.read_text())["release"] == (board.home / "current").resolve().name

    maker.build("2")
    assert (deploy().sent, maker.version_served()) == (["server"], "2")
    assert board.relay.carried < LARGE / 4
    assert (deploy().sent, maker.version_served()) == ([], "2")

    maker.build("broken")
    assert ("chat ended" in deploy(code=1).table[0], maker.version_served()) == (True, "2")


@pytest.mark.slow
def test_what_was_damaged_on_the_board_is_sent_again(released, board, deploy):
    deploy(released.plain)
    large = max(board.home.glob("received/*.tar.gz"), key=lambda path: path.stat().st_size)
    large.write_bytes(b"rot")
    large.with_name(f"{large.name}.part").write_bytes(bytes(1000))
    assert deploy(released.with_large_layer).sent == ["server", "large", "large"]
    assert released.version_served() == "2"


@pytest.mark.slow
def test_a_failed_gpu_check_takes_the_bundle_back(maker, board, deploy, cubake, plug_in_gpu):
    def links():
        return [(board.home / name).readlink() for name in ("current", "previous")]

    plug_in_gpu()
    maker.add_service()
    maker.build("wrong-at-first")
    deploy(code=1)
    assert (board.home / "current").resolve().name == "hand-made"

    maker.build("1")
    ran = "ran on Stand-in, driver 580.95.05, CUDA 13.0"
    assert deploy().table[0].endswith(f"bundle; {ran}")
    assert f"The bundle {ran}" in cubake("release", "deployed").out

    before = links()
    maker.build("wrong")
    assert "server/launch" in deploy(code=1).table[0]
    assert (maker.version_served(), links()) == ("1", before)
    result = cubake("release", "deployed")
    assert ("ran on" in result.out, "bundle failed on Stand-in" in result.err) == (False, True)


@pytest.mark.slow
def test_a_release_gets_its_receipt_and_a_damaged_one_is_not_sent(
    released, board, deploy, cubake, tmp_path
):
    source, folder = released.plain.partition("=")[2], tmp_path / "copy"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("receipts"))
    deploy("--release", folder)
    assert (len(list(folder.glob("receipts/*"))), cubake("verify", folder).code) == (1, 0)
    next(folder.glob("layers/*")).write_bytes(b"")
    assert "not intact" in deploy("--release", folder, code=1).err
    assert board.relay.connections == 1


@pytest.mark.slow
def test_another_cpu_is_refused_before_anything_is_sent(maker, board, deploy, project):
    other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    project.write("boards/here.yaml", f"extends: hopper\ncpu: {{arch: {other}}}")
    maker.build()
    assert f"The host's CPU is {platform.machine()}" in deploy(code=1).table[0]
    assert not board.home.exists()


@pytest.mark.slow
def test_a_missing_model_is_named_before_a_layer_is_sent(maker, project, deploy):
    recipe = project.root / "recipes/server.yaml"
    recipe.write_text(
        recipe.read_text().replace("on_gpu:", 'with: {model: ["{model}"]}\n  on_gpu:')
    )
    maker.add_service()
    maker.image["services"]["chat"]["model"] = "m.gguf"
    maker.image["models"] = {"m.gguf": {"source": "hf:someone/m"}}
    maker.build()
    result = deploy("--models", "/no such folder", code=3)
    assert ("/no such folder/m.gguf is missing" in result.err, result.sent) == (True, [])
