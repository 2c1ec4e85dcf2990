"""What a killed run leaves beside its output goes with the next run."""

import hashlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.project import tar_of
from support.releases import Maker

from cubake.layers.shared.places import open_place
from cubake.layers.shared.writing import CacheWriter, EntryDraft
from cubake.store import write_whole

STOPPED_AT_RENAME = """
import os, signal, sys
def stop(event, arguments):
    if event == "os.rename" and os.path.abspath(arguments[1]).startswith(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGSTOP)
sys.addaudithook(stop)
"""
COMMAND = "from cubake.cli import main; main(sys.argv[2:])"
WRITE = "from cubake.store import *; write_whole(Path(sys.argv[1], 'file'), 'theirs')"
PUSH = """
from cubake.layers.shared.places import *
FolderPlace(Path(sys.argv[1])).put("entry", {"content": Path(sys.executable)}, public=False)
"""


@pytest.fixture
def stopped(store):
    """Starts a run, and stops it just before it moves anything into the folder."""
    runs = []

    def start(folder, code, *words):
        command = [sys.executable, "-c", STOPPED_AT_RENAME + code, Path(folder).absolute(), *words]
        runs.append(run := subprocess.Popen(command))
        assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
        return run

    yield start
    for run in runs:
        kill(run)


def kill(run):
    run.kill()
    run.wait()


def hidden(folder):
    return sorted(path.name for path in Path(folder).glob(".*"))


def test_release_clears_what_a_killed_one_left(cubake, project, store, stopped):
    Maker(project, store).build()
    kill(stopped("dist", COMMAND, "release", "mine"))
    assert len(hidden("dist/mine")) == 1
    assert cubake("release", "mine").code == 0
    assert (hidden("dist/mine"), list(store.folder("scratch").iterdir())) == ([], [])


def test_fill_clears_what_a_killed_one_left(cubake, maker, project, server, stopped):
    server.files["/a.tar"] = tar = tar_of({"share/data": os.urandom(50_000)})
    source = {"url": f"{server.url}/a.tar", "sha256": hashlib.sha256(tar).hexdigest()}
    project.recipe("steady", f"sources: [{source}]")
    folder = maker.release(thin=True)
    kill(stopped(folder, COMMAND, "fill", folder))
    assert len(hidden(folder.parent)) == 1
    assert (cubake("fill", folder).code, hidden(folder.parent)) == (0, [])


def test_pull_clears_what_a_killed_one_left(cubake, maker, stopped):
    maker.release()
    assert cubake("publish", "mine", "--to", "hf:me/mine").code == 0
    words = ("pull", "hf:me/mine", "--board", "here", "--no-load", "-o", "pulled/here")
    kill(stopped("pulled", COMMAND, *words))
    assert len(hidden("pulled")) == 1
    assert (cubake(*words).code, hidden("pulled")) == (0, [])


def test_a_push_clears_what_a_killed_one_left(project, store, stopped):
    kill(stopped("shared", PUSH))
    assert len(hidden("shared/cubake-cache-1")) == 1
    tar = store.derive("key", lambda path: path.write_bytes(b"layer"))
    writer = CacheWriter(open_place("shared", project.root, store), store, None)
    writer.add(EntryDraft("layer", "a" * 64, "any", "a" * 64, "code", "1", {}), tar, "Notice")
    assert hidden("shared/cubake-cache-1") == []


def test_a_running_draft_and_the_users_own_folders_stay(tmp_path, stopped):
    (tmp_path / ".draft-chapter1").mkdir()
    running = stopped(tmp_path, WRITE)
    before = hidden(tmp_path)
    kill(stopped(tmp_path, WRITE))
    write_whole(tmp_path / "other", "ours")
    assert (len(before), hidden(tmp_path)) == (2, before)
    running.send_signal(signal.SIGCONT)
    assert (running.wait(), (tmp_path / "file").read_text()) == (0, "theirs")
    assert hidden(tmp_path) == [".draft-chapter1"]


def test_another_machines_draft_stays_for_a_day(tmp_path):
    (draft := tmp_path / ".draft-cubake_00000000_0123456789ab").mkdir()
    write_whole(tmp_path / "file", "")
    assert draft.exists()
    os.utime(draft, (0, time.time() - 25 * 3600))
    write_whole(tmp_path / "file", "")
    assert not draft.exists()
