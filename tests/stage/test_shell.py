"""`build --shell`, with real stages in BuildKit."""

import json
import os
import pty
import re
import subprocess
import sys
import uuid

import pytest

from cubake.layers.record import BuiltImage
from cubake.spec.catalog import shipped_root
from cubake.store import Store

IMAGE = "test-shell"
COMMAND = [sys.executable, "-m", "cubake", "build", IMAGE]
AWKWARD = """a "b" 'c' $HOME $(false) \\"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def recipe(project, shared_cache, monkeypatch):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    project.image(IMAGE, "[r]")
    lock = (shipped_root() / "images/thor-onnx/lock.yaml").read_text()
    project.write(f"images/{IMAGE}/lock.yaml", lock)
    project.write("recipes/code/a.c", f'const char *id = "{uuid.uuid4()}";\n')

    def write(script, **settings):
        keys = {
            "sources": [{"path": "code"}],
            "build": {"kind": "script", "toolchain": "cuda-toolchain", "script": script} | settings,
            "files": {"keep": [{"from": "build/out", "to": "share"}]},
        }
        project.recipe("r", "\n".join(f"{key}: {json.dumps(value)}" for key, value in keys.items()))

    return write


def build(*flags, typed=""):
    return subprocess.run([*COMMAND, *flags], input=typed, capture_output=True, text=True)


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def shells_in_the_engine():
    listed = docker("images", "--format={{.Repository}}") + docker(
        "ps", "-a", "--format={{.Names}}"
    )
    return set(re.findall(r"cubake-shell-\w+", listed))


@pytest.mark.docker
def test_the_shell_has_the_stage_as_the_failure_left_it(recipe):
    script = """
        ccache $CC -c a.c -o ../build/a.o
        echo temporary > /tmp/note
        test -e mended || { echo the cause; exit 7; }
        echo "went on"
        """
    recipe(script, env={"PASSED": AWKWARD})
    typed = """
        pwd; ls . ../build; cat /tmp/note; echo "$PASSED"; echo $CC $MAKEFLAGS; ls /sys/class/net
        retry; echo $?
        touch mended; CCACHE_STATSLOG=/tmp/log retry; grep -x direct_cache_hit /tmp/log
        """
    before = shells_in_the_engine()
    result = build("--shell", "--jobs=1", typed=typed)
    assert result.returncode == 1
    assert "  the cause" in result.stderr.rpartition("`retry`")[2], result.stderr
    assert result.stdout.splitlines() == [
        *("/stage/src", ".:", "a.c", "", "../build:", "a.o", "temporary", AWKWARD),
        *("aarch64-linux-gnu-gcc -j1", "lo", "the cause", "7", "went on", "direct_cache_hit"),
    ]
    assert shells_in_the_engine() <= before

    plain = build(typed="echo opened")
    assert (plain.returncode, plain.stdout) == (1, "")
    assert "To look around" in plain.stderr


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        ("true", {}, "no file that matches 'build/out'"),
        ("true", {"patches": ["bad.patch"]}, "The patch bad.patch does not apply"),
        ("kill -9 $$", {}, "memory runs out"),
    ],
    ids=["keep", "patch", "killed"],
)
def test_each_kind_of_step_opens_a_shell_and_keeps_its_error(
    recipe, project, script, settings, cause
):
    project.write("recipes/bad.patch", "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-absent\n+new\n")
    recipe(script, **settings)
    result = build("--shell", typed="ls a.c; retry &> /dev/null || echo fails again")
    assert (result.returncode, result.stdout) == (1, "a.c\nfails again\n"), result.stderr
    assert cause in result.stderr


@pytest.mark.docker
@pytest.mark.slow
def test_on_a_terminal_the_shell_is_interactive_and_has_it_alone(recipe):
    recipe("false")
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [*COMMAND, "--shell"], env=os.environ | {"TERM": "xterm"}, **terminal
    ) as run:
        os.close(theirs)

        def read_until(text):
            shown = b""
            while text not in shown:
                shown += os.read(ours, 4096)
            return shown

        assert b"r: compile" in read_until(b":/stage/src# ")
        os.write(ours, b"sleep 1; echo $((6 * 7))-done\n")
        assert b"r: compile" not in read_until(b"42-done")
        os.write(ours, b"exit\n")
        read_until(b"The log is")
        assert run.wait(60) == 1


@pytest.mark.docker
@pytest.mark.slow
def test_a_compile_that_succeeds_makes_the_layer_that_a_plain_build_takes(recipe):
    recipe("cp a.c ../build/out")
    try:
        result = build("--shell", typed="echo in a shell")
        assert (result.returncode, "in a shell" in result.stdout) == (0, False), result.stderr
        built = BuiltImage.load(Store.default(), IMAGE)
        assert build().stderr.count("cached") == 2
        assert BuiltImage.load(Store.default(), IMAGE) == built
    finally:
        subprocess.run(["docker", "rmi", f"cubake/{IMAGE}"], capture_output=True)


def test_a_shared_cache_is_not_filled_with_guarded_steps(cubake, project):
    result = cubake("build", "thor", "--shell", "--cache-to", "type=local,dest=cache")
    assert (result.code, "Leave one of them out" in result.err) == (2, True)
