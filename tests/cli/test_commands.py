import errno
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from unittest.mock import Mock

import pytest
import requests
import yaml


def test_list_has_shipped_and_own_things(cubake, project):
    project.recipe("mine")
    result = cubake("list")
    names = {line.split()[0] for line in result.out.splitlines()}
    assert {"thor-onnx", "drive-thor", "llama-cpp", "mine"} <= names


def test_show_gives_each_thing_of_that_name_resolved(cubake, project):
    image, board = yaml.safe_load_all(cubake("show", "thor").out)
    assert image["layers"][0]["recipe"] == "cuda-runtime"
    assert image["layers"][-1]["gpu"] == "sm_110a"
    assert board["compute_capability"] == "11.0"


def test_show_resolves_a_recipe_for_a_board(cubake, project):
    recipe = yaml.safe_load(cubake("show", "recipe/llama-cpp", "--board", "gb10").out)
    assert recipe["build"]["gpu"] == "121a"


def test_bad_input_is_a_few_lines_and_code_2(cubake, project):
    result = cubake("build", "thor-onx")
    assert result.code == 2
    assert result.err == "error: There is no image named 'thor-onx'.\nDid you mean 'thor-onnx'?\n"


def test_debug_shows_the_traceback(project, store):
    command = [sys.executable, "-m", "cubake", "show", "nothing", "--debug"]
    assert "Traceback" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_terminal_without_utf_8_gets_letters_spelt_out(project, store):
    command, env = [sys.executable, "-m", "cubake", "list"], {"PYTHONIOENCODING": "ascii"}
    assert rb"Colibr\xec" in subprocess.check_output(command, env=os.environ | env, timeout=60)


def test_a_stale_dockerfile_fails_the_check_until_it_is_rendered(cubake, project):
    project.image("mine", "[cuda-probe]")
    assert cubake("render", "mine").code == 0
    project.image("mine", "[cuda-probe]", board="gb10")
    stale = cubake("render", "mine", "--check")
    assert stale.code == 1
    assert '+    CUBAKE_GPU="121"' in stale.err
    assert (cubake("render", "mine").code, cubake("render", "mine", "--check").code) == (0, 0)


def test_checking_what_was_never_built_says_so(cubake, project):
    result = cubake("check", "gb10")
    assert (result.code, "cubake build gb10" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("cubake bui", ["build"]),
        ("cubake build thor-on", ["thor-only-mine", "thor-onnx"]),
        ("cubake audit x --board dri", ["drive-thor"]),
    ],
)
def test_the_shell_completes_names(cubake, project, monkeypatch, line, offered):
    project.image("thor-only-mine", "[]")
    assert "_CUBAKE_COMPLETE" in cubake("--show-completion", "bash").out
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    for name, value in (words | {"_CUBAKE_COMPLETE": "complete_bash"}).items():
        monkeypatch.setenv(name, value)
    assert cubake().out.split() == offered


def on_terminal(command, **env):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    env = plain | {"TERM": "xterm"} | env
    with (
        subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How a terminal says that the program has ended.
            while chunk := screen.read(4096):
                shown += chunk
    return shown


def test_colour_needs_a_terminal_and_gives_way_to_no_color(project, store):
    command, colour = [sys.executable, "-m", "cubake", "doctor"], re.compile(rb"\x1b\[[\d;]*3\dm")
    assert colour.search(on_terminal(command))
    assert not colour.search(on_terminal(command, NO_COLOR="1"))
    piped = subprocess.run(command, capture_output=True, timeout=60)
    assert b"Docker engine" in piped.stdout and b"\x1b" not in piped.stdout + piped.stderr


def test_text_wraps_on_a_terminal_and_not_in_a_pipe(cubake, project):
    command = [sys.executable, "-m", "cubake", "build", "-q"]
    lines = on_terminal(command, COLUMNS="50").decode().splitlines()
    assert max(map(len, lines)) <= 50 and any("`cubake new image`" in line for line in lines)
    piped = cubake("build").err
    assert (piped.split(), len(piped.splitlines())) == (" ".join(lines).split(), 2)


@pytest.mark.parametrize(
    ("raised", "code", "words"),
    [
        (KeyboardInterrupt(), 130, "Run the command again"),
        (OSError(errno.ENOSPC, "No space left on device"), 3, "cubake cache prune"),
        (OSError(errno.ENOSPC, "No space", "cache/a", None, "dist/b"), 3, "dist/b: No space"),
        (requests.ConnectionError("Connection aborted"), 3, "cubake setup"),
    ],
)
def test_a_stop_from_outside_says_what_to_do(cubake, project, monkeypatch, raised, code, words):
    monkeypatch.setattr("cubake.image.build.build_image", Mock(side_effect=raised))
    result = cubake("build", "thor")
    assert (result.code, words in result.err) == (code, True)
