"""board.pyz, run as the board's owner runs it."""

import hashlib
import io
import json
import os
import platform
import random
import shutil
import socket
import subprocess
import tarfile
import time
from pathlib import Path

import pytest
import yaml
from support.project import tar_of
from support.releases import stand_in_driver

from cubake.onboard import machine
from cubake.onboard.basics import Refusal
from cubake.onboard.home import Home, Install
from cubake.onboard.install import lifecycle, services
from cubake.onboard.install.units import Units
from cubake.onboard.install.unpack import unpack
from cubake.spec.board import Board

AWKWARD = "a \"b\" 'c' $HOME `id` %n\n[Service]"
HAND_MADE = '[Service]\nExecStart="/bin/true"\n'


def snapshot(board):
    files = (*board.home.rglob("*"), *board.units.rglob("*"))
    return {
        path: path.lstat().st_mtime_ns for path in files if path.name not in ("lock", "versions")
    }


def test_install_update_roll_back_restore_and_prune(maker, board):
    maker.image["services"]["chat"] |= {"arguments": [AWKWARD], "env": {"WORD": AWKWARD}}
    first, second, third = map(maker.release, "123")
    board.ok(first, "install")
    answer = board.ask()
    assert answer["arguments"] == ["-m", str(board.home / "models/m.gguf"), "--gpu", AWKWARD]
    assert (answer["word"], board.serving()) == (AWKWARD, {"1"})

    board.ok(first, "install")
    again = subprocess.run([board.home / "current/board/run/chat"], capture_output=True, timeout=30)
    assert (again.returncode, board.ask()["pid"]) == (0, answer["pid"])

    board.ok(second, "install")
    board.ok(third, "install")
    assert board.serving() == {"3"}
    board.ok(board.home, "rollback")
    assert board.serving() == {"2"}

    board.cut_the_power()
    assert board.run(board.home, "status").returncode == 1
    board.ok(board.home, "restore")
    assert board.serving() == {"2"}
    assert (board.units / "multi-user.target.wants/cubake-vision.service").is_file()
    assert board.ok(board.home, "prune") == f"Removed mine-{first.name}\n"
    assert "chat: healthy" in board.ok(board.home, "status")


def test_the_board_can_name_another_model_folder(maker, board, tmp_path):
    release = maker.release()
    board.ok(release, "install")
    shutil.copytree(board.home / "models", tmp_path / "ssd")
    board.ok(release, "install", "--models", tmp_path / "ssd")
    assert board.ask()["arguments"][1] == str(tmp_path / "ssd/m.gguf")


@pytest.mark.needs("systemd-analyze")
def test_systemd_accepts_the_units(maker, board):
    board.ok(maker.release(), "install")
    command = ["systemd-analyze", "verify", *board.units.glob("*.service")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "cubake" in done.stderr) == (0, False), done.stderr


def test_a_version_that_does_not_get_healthy_is_taken_back(maker, board):
    board.ok(maker.release("1"), "install")
    done = board.run(maker.release("broken"), "install")
    assert (done.returncode, "chat ended" in done.stderr, board.serving()) == (1, True, {"1"})
    board.ok(board.home, "status")


def test_hand_made_units_come_back_under_systemd(maker, board, tmp_path, monkeypatch):
    stand_in = tmp_path / "bin/systemctl"
    stand_in.parent.mkdir()
    shutil.copy(Path(__file__).with_name("systemctl.py"), stand_in)
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("TEST_UNITS", str(board.units))
    settings = {"models": str(board.home / "models"), "units": str(board.units), "systemd": True}
    (board.home / "settings.json").write_text(json.dumps(settings))
    board.flags = []
    enabled = board.units / "default.target.wants/llama.service"
    enabled.parent.mkdir(parents=True)
    enabled.symlink_to("../llama.service")
    (board.units / "llama.service").write_text(HAND_MADE)

    assert (
        board.run(maker.release("broken"), "install", "--replace", "llama.service").returncode == 1
    )
    assert enabled.read_text() == HAND_MADE
    board.ok(maker.release("1"), "install", "--replace", "llama.service")
    assert (board.serving(), os.path.lexists(enabled)) == ({"1"}, False)
    board.ok(maker.release("2"), "install")
    assert board.serving() == {"2"}
    board.ok(board.home, "rollback", "hand-made")
    assert {path.name for path in board.units.rglob("*.service")} == {"llama.service"}
    assert enabled.read_text() == HAND_MADE
    assert stand_in.with_name("calls").read_text().endswith("daemon-reload\nstart llama.service\n")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("model", "Get it from hf:someone/m"),
        ("model-hash", "another sha256"),
        ("huge-pages", "nr_hugepages"),
        ("port", "cannot have port"),
        ("marker", "--any-board"),
        ("arch", "this machine is"),
    ],
)
def test_what_would_fail_is_found_before_anything_is_stopped(maker, board, project, fault, words):
    board.ok(maker.release("1"), "install")
    pid, chat = board.ask()["pid"], maker.image["services"]["chat"]
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        if fault == "model":
            (board.home / "models/m.gguf").unlink()
        elif fault == "model-hash":
            maker.image["models"]["m.gguf"]["sha256"] = hashlib.sha256(b"other").hexdigest()
        elif fault == "huge-pages":
            chat["huge_pages"] = "900 TiB"
        elif fault == "port":
            chat["port"] = stranger.getsockname()[1]
        elif fault == "marker":
            with (project.root / "boards/here.yaml").open("a") as file:
                file.write("\nrecognise: [{file: /etc/passwd, contains: no such line}]")
        else:
            maker.image["board"] = "thor" if platform.machine() == "x86_64" else "hopper"
        done = board.run(maker.release("2"), "install")
    assert (done.returncode, words in done.stderr) == (3, True), done.stderr
    assert board.ask()["pid"] == pid


def test_a_noexec_home_is_refused(maker, board, mount):
    mount(board.home, "noexec")
    assert "noexec" in board.run(maker.release(), "install").stderr


def test_one_flipped_byte_in_any_file_changes_nothing(maker, board):
    board.ok(maker.release("1"), "install")
    release, chance, before = maker.release("2"), random.Random(0), snapshot(board)
    for path in filter(Path.is_file, sorted(release.rglob("*"))):
        intact = path.read_bytes()
        damaged = bytearray(intact)
        damaged[chance.randrange(len(intact))] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        assert board.run(release, "install").returncode, path
        path.write_bytes(intact)
    assert snapshot(board) == before


@pytest.mark.timeout(900)
@pytest.mark.parametrize("times", [6, pytest.param(50, marks=pytest.mark.slow)])
def test_a_kill_at_any_moment_leaves_the_old_or_the_new_version(maker, board, times):
    releases, chance = {version: maker.release(version) for version in "12"}, random.Random(times)
    board.ok(releases["1"], "install")
    start = time.monotonic()
    board.ok(releases["2"], "install")
    seconds, version, outcomes = time.monotonic() - start, "2", []
    for _ in range(times):
        other = releases["1" if version == "2" else "2"]
        shutil.rmtree(board.home / f"versions/mine-{other.name}", ignore_errors=True)
        with subprocess.Popen(
            board.command(other, "install"), stdout=subprocess.DEVNULL
        ) as install:
            time.sleep(chance.uniform(0, seconds * 1.2))
            install.kill()
        assert (board.home / "current/share/version").read_text() in releases
        cut_off = (board.home / "fallback").is_symlink()
        board.ok(board.home, "restore")
        board.ok(board.home, "status")
        [now] = board.serving()
        assert now == version or not cut_off
        outcomes.append("went back" if cut_off else "old" if now == version else "new")
        version = now
    print({outcome: outcomes.count(outcome) for outcome in set(outcomes)})


def test_restore_stops_a_service_that_a_killed_install_had_just_started(maker, board, monkeypatch):
    first, second = map(maker.release, "12")
    board.ok(second, "install")
    board.ok(first, "install")
    board.cut_the_power()
    home, write = Home(board.home), Units.write

    def late_arrival(units, active):
        monkeypatch.setattr(Units, "write", write)
        other = Install.at(board.home / f"versions/mine-{second.name}")
        ended = services.start_detached(home, other, "chat")
        services.wait_until_healthy(home, "chat", other.services["chat"], ended)
        write(units, active)

    monkeypatch.setattr(Units, "write", late_arrival)
    lifecycle.restore(home)
    assert board.serving() == {"1"}


@pytest.mark.parametrize("full", ["home", "units"])
def test_a_full_disk_leaves_the_old_version(maker, board, mount, full):
    folder = getattr(board, full)
    mount(folder, "size=4m")
    (board.home / "models").mkdir(exist_ok=True)
    (board.home / "models/m.gguf").write_text("weights")
    board.ok(maker.release("1"), "install")
    (folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free))
    maker.image["services"]["vision"]["after"] = []  # So that its unit has to be written anew.
    done = board.run(maker.release("2"), "install")
    assert (done.returncode, "space" in done.stderr) == (3, True), done.stderr
    assert board.serving() == {"1"}
    board.ok(board.home, "status")
    board.cut_the_power()


@pytest.mark.parametrize(
    "members",
    [
        {"opt/cubake/../../out": None},
        {"etc/out": None},
        {"opt/cubake/a": "/etc"},
        {"opt/cubake/a": "../out"},
        {"opt/cubake/a": ".", "opt/cubake/b": "a/.."},
        {"opt/cubake/a": ".", "opt/cubake/b": "a/..", "opt/cubake/b/out": None},
    ],
    ids=["dots", "outside", "absolute-link", "link-out", "two-links", "through-a-link"],
)
def test_a_layer_cannot_reach_out_of_the_prefix(tmp_path, members):
    with tarfile.open(tmp_path / "layer", "w:gz") as layer:
        for name, target in members.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = (
                (tarfile.SYMTYPE, target) if target else (tarfile.REGTYPE, "")
            )
            layer.addfile(info, io.BytesIO())
    (tmp_path / "versions").mkdir()
    manifest = {"layers": [{"recipe": "r", "role": "layer", "file": "layer", "taken": None}]}
    with pytest.raises(Refusal, match="could lead out"):
        unpack(tmp_path, manifest, tmp_path / "versions/v", None)
    assert {path.name for path in tmp_path.rglob("*")} == {"layer", "versions"}


@pytest.mark.parametrize("taken_from", ["file", "url"])
def test_a_compat_driver_that_is_left_out_is_taken_by_hash(
    maker, board, project, make, server, taken_from
):
    content = stand_in_driver(make, 13020)
    package = tar_of({"x/libcuda.so.595.45.04": content, "x/LICENSE": b"terms"}, "xz")
    server.files["/compat.tar.xz"] = package
    (project.root / "compat.tar.xz").write_bytes(package)
    recipe = yaml.safe_load(project.catalog.file("recipe", "cuda-compat").read_text())
    source = {"url": f"{server.url}/compat.tar.xz", "sha256": hashlib.sha256(package).hexdigest()}
    recipe |= {"sources": [source | {"to": "driver"}], "variants": recipe["variants"][-1:]}
    project.write("recipes/cuda-compat.yaml", json.dumps(recipe))
    maker.image["layers"].append("cuda-compat")
    release = maker.release(without_compat=True)
    for layer in release.glob("layers/*"):
        with tarfile.open(layer) as archive:
            assert not [name for name in archive.getnames() if "595" in name]

    assert "sha256" in board.run(release, "install", "--compat", release / "NOTICE.md").stderr
    board.ok(release, "install", *(["--compat", "compat.tar.xz"] if taken_from == "file" else []))
    assert (board.home / "current/compat/libcuda.so.1").read_bytes() == content
    share = ["sh", "-c", '. "$0"; echo "$LD_LIBRARY_PATH"', board.home / "current/env"]
    path = subprocess.check_output(share, env=os.environ | {"CUBAKE_COMPAT": "on"}, text=True)
    prefix = (board.home / "current").resolve()
    assert path.strip().split(":")[:2] == [f"{prefix}/compat", f"{prefix}/lib"]


def receipt_of(board, tmp_path):
    done = board.run(board.home, "accept", "-o", tmp_path / "receipt.json")
    receipt = json.loads((tmp_path / "receipt.json").read_text())
    return done.returncode, receipt, {one["name"]: one for one in receipt["results"]}


@pytest.mark.skipif(machine.has_gpu_device(), reason="This machine has a GPU")
def test_without_a_gpu_accept_says_not_run_and_fails_unless_allowed(maker, board, tmp_path):
    release = maker.release()
    board.ok(release, "install")
    code, receipt, results = receipt_of(board, tmp_path)
    assert (code, receipt["verdict"]) == (3, "not run")
    board.ok(board.home, "accept", "--allow-no-gpu")
    manifest = (release / "release.json").read_bytes()
    assert receipt["manifest_sha256"] == hashlib.sha256(manifest).hexdigest()
    assert results["gpu"]["status"] == results["server/launch"]["status"] == "not run"
    assert results["chat/request"]["tokens_per_second"] == 12.5
    board.cut_the_power()
    code, receipt, results = receipt_of(board, tmp_path)
    assert (code, receipt["verdict"], results["chat/health"]["status"]) == (1, "failed", "failed")


def test_with_a_driver_accept_runs_the_gpu_checks_and_probe_gives_a_board(
    maker, board, make, tmp_path, monkeypatch
):
    (tmp_path / "libcuda.so.1").write_bytes(stand_in_driver(make, 13000))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    release = maker.release()
    board.ok(release, "install")
    code, _, results = receipt_of(board, tmp_path)
    assert (results["gpu"]["libcuda"], results["gpu"]["cuda"]) == (
        f"{tmp_path}/libcuda.so.1",
        "13.0",
    )
    assert (code, results["server/launch"]["status"]) == (1, "failed")
    text = subprocess.check_output(board.command(release, "probe")[:4], timeout=60)
    probed = Board.model_validate(yaml.safe_load(text) | {"name": "new"})
    assert (probed.sm, probed.driver.cuda, probed.cpu.arch) == ("90", "13.0", platform.machine())
