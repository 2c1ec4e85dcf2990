"""What a service is started with, and that all of it is stopped."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.releases import SERVER

from cubake.onboard.home import Home, Install
from cubake.onboard.install import processes, services

CLOSE_FILES = "python3 -c 'import subprocess, sys; subprocess.run(sys.argv[1:])'"
DETACH = "python3 -c 'import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=1)'"
# Each script but the first hides the server from all but one of the ways of finding it.
SCRIPTS = {
    "child": 'server "$@"',
    "parent": f'env -u CUBAKE_SERVICE {CLOSE_FILES} setsid server "$@"',
    "session": f'env -u CUBAKE_SERVICE {DETACH.replace("=1", "=0")} server "$@"; sleep 100',
    "open-lock-file": '(env -u CUBAKE_SERVICE setsid server "$@" &); sleep 100',
    "variable": f'{DETACH} server "$@"; sleep 100',
    "redirect": 'exec 3>/dev/null; server "$@"',
}


def start_through(maker, script):
    maker.image["services"].pop("vision", None)
    maker.image["services"]["chat"]["health_timeout"] = 20
    maker.project.recipe("server", SERVER.replace("command: [server,", "command: [start,"))
    maker.project.write("recipes/server/bin/start", f"#!/bin/sh\n{script}\nexit\n").chmod(0o755)


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("script", SCRIPTS)
def test_an_upgrade_stops_a_server_that_a_script_started(maker, board, script):
    start_through(maker, SCRIPTS[script])
    board.ok(maker.release("1"), "install")
    old = board.ask()["pid"]
    board.ok(maker.release("2"), "install")
    assert (board.ask()["version"], is_alive(old)) == ("2", False)


def test_an_upgrade_stops_a_server_whose_script_has_died(maker, board):
    start_through(maker, SCRIPTS["child"])
    board.ok(maker.release("1"), "install")
    old = board.ask()["pid"]
    os.kill(services.process_of(Home(board.home), "chat").pid, signal.SIGKILL)
    board.ok(maker.release("2"), "install")
    assert (board.ask()["version"], is_alive(old)) == ("2", False)


def test_a_child_that_ignores_sigterm_is_killed_and_bystanders_are_not(maker, board, monkeypatch):
    start_through(maker, "(trap '' TERM; server \"$@\")")
    board.ok(maker.release(), "install")
    server = board.ask()["pid"]
    monkeypatch.setattr(processes, "_SECONDS_TO_STOP", 2)
    with (board.home / "current/running/chat").open() as lock:
        reader = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], stdin=lock)
    services.stop(Home(board.home), "chat")
    alive = is_alive(server), is_alive(reader.pid)
    reader.kill()
    reader.wait()
    assert alive == (False, True)


def test_another_programs_answer_is_not_taken_for_health(maker, board, second_board):
    del maker.image["services"]["vision"]
    second_board.flags = ["--no-systemd"]
    second_board.ok(maker.release("1"), "install")
    board.units.mkdir()
    (board.units / "mine.service").write_text("[Service]\n")
    done = board.run(maker.release("2"), "install", "--replace", "mine.service")
    assert (done.returncode, "cannot have port" in done.stderr) == (3, True), done.stderr
    assert (board.ask()["version"], (board.units / "mine.service").exists()) == ("1", True)


def test_text_that_only_looks_like_the_prefix_arrives_as_written(maker, board, project):
    alike = ["/opt/cubake-data", "--cache=/srv/opt/cubake/cache"]
    maker.image["services"]["chat"]["arguments"] = alike
    recipe = SERVER.replace('"{port}"]', '"{port}", "--web={{ prefix }}/share/app"]')
    project.recipe("server", f"{recipe}env: {{WORD: /opt/cubake-data}}")
    board.ok(maker.release(), "install")
    answer, prefix = board.ask(), (board.home / "current").resolve()
    assert answer["arguments"][0] == f"--web={prefix}/share/app"
    assert (answer["arguments"][-2:], answer["word"]) == (alike, "/opt/cubake-data")
    assert "WORD=/opt/cubake-data\n" in (prefix / "env").read_text()


@pytest.mark.parametrize(
    "text",
    [
        *("@", "@/lib", "--web=@/share", "@/a:@/b:/usr/lib", "@:@", "@/a,@/b", "-I@/include"),
        *("cd @ && ls @/bin", '{"root": "@"}', "file://@/a", "${DIR:-@}", "-Wl,-rpath,@/lib"),
        "@/share/opt/cubake",
        *(
            "/opt/cubake-data",
            "/opt/cubake2",
            "/opt/cubake.old/a",
            "/opt/cubake_x",
            "/opt/cubake模",
        ),
        *("/srv/opt/cubake", "./opt/cubake", "~/opt/cubake", "${ROOT}/opt/cubake", "a/opt/cubake"),
        *("https://example.org/opt/cubake/a", "/my-a/opt/cubake", "/opt/cubake/../cubake-data"),
    ],
)
def test_only_paths_in_the_prefix_move(text):
    moved = Install(Path("/home/v1"), {}).moved(text.replace("@", "/opt/cubake"))
    assert moved == text.replace("@", "/home/v1")
