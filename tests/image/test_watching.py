"""--watch: which changes start a build, and what becomes of the container."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import serving, small_image
from support.serving import answer, docker
from support.sshd import SSHD, SshBoard, make_keys

from cubake import consulted, process
from cubake.errors import InputError
from cubake.image import restarting, watching
from cubake.image.run import RunRequest
from cubake.lock import ImageLock, write_lock
from cubake.sources.local import local_folder
from cubake.spec.launch import OwnersChoices
from cubake.spec.reading.yaml_reader import read_text

small, board_engine, tiny_server = small_image.small, serving.board_engine, serving.tiny_server


@pytest.fixture
def watched(project, monkeypatch):
    """Does one of the `edits` at each pause, and gives the app's text for each build's use."""
    for name in ("app/main.py", "app/old.py", "requirements.txt"):
        project.write(name, "first")
    project.write("app/.gitignore", "*.log")
    project.image("mine", "[]")
    lock = project.root / "images/mine/lock.yaml"

    def run(*edits, while_building=()):
        pauses, meanwhile, used = iter([*edits, *[None] * 3]), iter(while_building), []

        def build():
            text = read_text(project.root / "app/main.py")
            if text == "broken":
                raise InputError("It is broken.")
            read_text(project.root / "requirements.txt")
            consulted.note(project.root / "app")
            local_folder(project.root / "app", ["*.tmp"])
            consulted.note(lock)
            write_lock(ImageLock(spec=""), lock)
            next(meanwhile, lambda: None)()
            return text

        def pause(_):
            edit = next(pauses, KeyboardInterrupt)
            if edit is KeyboardInterrupt:
                raise edit
            if edit:
                edit()

        monkeypatch.setattr(watching.time, "sleep", pause)
        with pytest.raises(KeyboardInterrupt):
            watching.watch(project.catalog, "mine", build, used.append)
        return used

    return run


@pytest.mark.parametrize(
    ("name", "builds"),
    [
        *((name, 2) for name in ("app/new/deep.py", "requirements.txt", "images/mine/lock.yaml")),
        *((name, 2) for name in ("recipes/new.yaml", "knowledge/new.yaml", "cubake.yaml")),
        *((name, 1) for name in ("app/a.log", "app/a.tmp", "app/__pycache__/a.pyc", "notes")),
    ],
)
def test_only_what_a_build_reads_starts_another(watched, project, name, builds):
    assert len(watched(lambda: project.write(name, "changed"))) == builds


def test_so_does_a_deleted_file(watched, project):
    assert len(watched((project.root / "app/old.py").unlink)) == 2


def test_a_burst_gives_one_build_and_an_edit_during_a_build_another(watched, project):
    def save(text):
        return lambda: project.write("app/main.py", text)

    assert watched(save("a"), save("bb"), save("ccc")) == ["first", "ccc"]
    assert watched(while_building=[save("late")]) == ["late"]


def test_a_file_that_comes_and_goes_does_not_cost_a_build_its_use(watched, project):
    swap = project.root / "app/main.py~"
    assert watched(swap.unlink, while_building=[swap.touch]) == ["first"]


def test_its_own_log_in_a_source_folder_is_no_source(watched, project):
    stderr = os.dup(2)
    try:
        with (project.root / "app/nohup.out").open("w") as log:
            os.dup2(log.fileno(), 2)
        assert watched(while_building=[lambda: os.write(2, b"Built")] * 9) == ["first"]
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def test_a_container_that_outlived_its_client_is_removed(monkeypatch):
    """So it is with `--docker -d`, or if the client was killed."""
    containers = ["left"]

    def engine(command):
        if command[1] == "rm":
            containers.remove(command[-1])
        return SimpleNamespace(code=0, stdout=" ".join(containers))

    ended = SimpleNamespace(poll=lambda: 0, wait=lambda timeout=None: 0)
    monkeypatch.setattr(process, "run", engine)
    monkeypatch.setattr(restarting.subprocess, "Popen", lambda *_, **__: ended)
    monkeypatch.setattr(restarting, "run_flags_and_command", lambda *_: [])
    monkeypatch.setattr(restarting.RestartedContainer, "_report_end", lambda *_: None)
    request = RunRequest(OwnersChoices(), None, terminal=False, only_print=False)
    with closing(restarting.RestartedContainer(request)) as container:
        container.use(None, SimpleNamespace(tag="cubake/mine", digest="1"))
    assert containers == []


def test_after_a_failure_it_goes_on_and_still_knows_the_other_sources(watched, project, capsys):
    edits = [("app/main.py", "broken"), ("requirements.txt", "other"), ("app/main.py", "mended")]
    steps = [step for edit in edits for step in (lambda edit=edit: project.write(*edit), None)]
    assert watched(*steps) == ["first", "mended"]
    assert capsys.readouterr().err.count("error: It is broken.") == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build absent --watch", "no image named"),
        ("build thor --watch --json", "--json"),
        ("run thor --watch --print", "run nothing"),
        ("run cubake/thor --watch", "one of the project's"),
        ("deploy thor --watch", "No host"),
        ("deploy thor --watch --to ssh://board --release .", "--release"),
    ],
)
def test_bad_input(cubake, project, line, cause):
    result = cubake(*line.split())
    assert (result.code, cause in result.err) == (2, True), result.err


class Watcher:
    """The command in a process group of its own, as a shell would start it."""

    def __init__(self, log, *words):
        self.log, self.seen = log, 0
        with log.open("w") as file:
            command = [sys.executable, "-m", "cubake", *map(str, words), "--watch"]
            self.child = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)

    def wait_for(self, words):
        deadline = time.monotonic() + 300
        while (place := (said := self.log.read_text()).find(words, self.seen)) < 0:
            assert self.child.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.1)
        self.seen = place + len(words)

    def close(self, how=signal.SIGINT):
        if self.child.poll() is None:
            os.killpg(self.child.pid, how)
        return self.child.wait(timeout=60)


@pytest.fixture
def version(small, project, tiny_server):
    """Builds an image that serves, and gives a function that edits it."""
    small.base(files={"tmp/.keep": ""})
    project.write("serve", "").write_bytes(tiny_server.read())
    (project.root / "serve").chmod(0o755)
    project.write("share/version", "1")
    copy = [{"from": "serve", "to": "/serve"}, {"from": "share", "to": "share"}]
    small.build(copy=copy, container=serving.CONTAINER, license="MIT")
    return lambda text: project.write("share/version", text)


@pytest.mark.docker
@pytest.mark.needs("gcc")
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "how", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.slow)]
)
def test_run_replaces_its_container_and_keeps_it_if_a_build_fails(
    version, small, project, tmp_path, how
):
    def containers():
        return docker("ps", "-aq", f"--filter=label=io.cubake.image={small.name}").split()

    with closing(Watcher(tmp_path / "log", "run", small.name, "--no-ports")) as watcher:
        watcher.wait_for("version 1 has started")
        first = containers()
        image = project.root / f"images/{small.name}/image.yaml"
        written = image.read_text()
        image.write_text("nonsense: [")
        watcher.wait_for("error: ")
        image.write_text(written)
        watcher.wait_for("keeps running")
        assert containers() == first
        version("2")
        watcher.wait_for("version 2 has started")
        assert len({*containers(), *first}) == 2
        assert watcher.close(how) == 130
    assert (containers(), "Traceback" in watcher.log.read_text()) == ([], False)


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.needs("gcc", "curl", "ssh", SSHD)
@pytest.mark.timeout(900)
def test_deploy_starts_each_good_build_on_the_board(board_engine, version, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    board = SshBoard(folder, make_keys(tmp_path_factory.mktemp("keys")))
    board.install("docker")
    words = ["--to", "ssh://board", "--ssh-config", board.config, "--start", "--allow-no-gpu"]
    words += ["--no-ports", "--docker", "-p 127.0.0.1:48213:8080"]
    try:
        with closing(Watcher(folder / "watch.log", "deploy", small.name, *words)) as watcher:
            for edit, served in (("1", "1"), ("crash", "1"), ("2", "2")):
                if edit != "1":
                    version(edit)
                watcher.wait_for("Watching the sources")
                assert answer(board_engine, 48213).split()[0] == served, watcher.log.read_text()
        assert serving.containers()[small.name] == ("unless-stopped", True)
    finally:
        board.stop()
        for name in serving.containers():
            docker("rm", "--force", name)
