"""Follows the README and the start pages as a stranger would, with an installed cubake."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support.compilers import run
from support.pages import script_of, steps_of
from support.sshd import SSHD, SshBoard, make_keys
from uv import find_uv_bin

from cubake import engine
from cubake.host.prerequisites import survey
from cubake.spec.catalog import shipped_root

ROOT = shipped_root()
START = ROOT / "docs/start"
UV = find_uv_bin()
THE_SUITE = "./nox -s setup test"
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git address of the working tree, with its uncommitted changes."""
    folder = tmp_path_factory.mktemp("repository")
    git = ("git", "--git-dir", folder, "--work-tree", ROOT)
    run("git", "init", "--bare", folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "Test")
    return folder.as_uri()


def install(package, folder):
    """The `bin` of an environment that has the package and its dependencies, and nothing else."""
    run(UV, "venv", "--no-python-downloads", "--python", sys.executable, folder / "env")
    pip = (UV, "pip", "install", "--no-python-downloads", "--python", folder / "env")
    run(*pip, "--require-hashes", "-r", ROOT / "requirements/run.txt")
    run(*pip, "--no-deps", package)
    return folder / "env/bin"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a wheel."""
    folder = tmp_path_factory.mktemp("installed")
    python = ("--no-python-downloads", "--python", sys.executable)
    run(UV, "build", "--wheel", *python, "--out-dir", folder, ROOT)
    return install(*folder.glob("*.whl"), folder)


@pytest.fixture
def installed_from_git(repository, tmp_path_factory):
    return install(f"git+{repository}", tmp_path_factory.mktemp("installed"))


@pytest.fixture
def checkout(repository, project, tmp_path, monkeypatch):
    """A clone as the working folder. Returns the folder that `uv tool install` puts commands in."""
    if lacking := [need.name for need in survey() if not need.met]:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"The page's `setup` would change this machine, which lacks: {lacking}")
    run("git", "clone", repository, project.root)
    monkeypatch.setenv("REPOSITORY", repository)
    settings = {
        "UV_PYTHON": sys.executable,
        "UV_CONSTRAINT": (ROOT / "requirements/run.txt").as_uri(),
        "UV_TOOL_DIR": tmp_path / "tools",
        "UV_TOOL_BIN_DIR": tmp_path / "bin",
    }
    # They are not exported, because the uv that cubake starts would read them too.
    variables = shlex.join(f"{name}={value}" for name, value in settings.items())
    (tmp_path / "bin").mkdir()
    for name, command in {"uv": UV, "uvx": f"{UV} tool run"}.items():
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec env {variables} {command} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    return tmp_path / "bin"


@contextmanager
def removing(image):
    try:
        yield
    finally:
        with closing(engine.connect()) as client:
            for found in client.images.list(f"cubake/{image}"):
                found.remove(force=True)


def follow(steps, programs, cache, limit=800):
    """What the steps print, when they find `programs` and not this checkout's cubake."""
    ours = Path(sys.executable).parent
    others = [
        one for one in os.get_exec_path() if sys.prefix == sys.base_prefix or Path(one) != ours
    ]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"PATH": os.pathsep.join([str(programs), *others]), "CUBAKE_CACHE": str(cache)}
    bash = ("timeout", limit, "bash", "-uc", script_of(["exec 2>&1", *steps]))
    return run(*bash, env=env, stdin=subprocess.DEVNULL, timeout=limit + 60)


def test_no_start_page_is_left_out():
    with_steps = {page.stem for page in START.glob("*.md") if steps_of(page)}
    # tests/publish follows the page for the board.
    assert with_steps - {"on-the-board"} == {"install", "python-project", "cuda-project"}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("```text\n# a/b.txt\n'$x\n```\n```sh\ngrep -F x a/b.txt   # it's there\n```", 0),
        ("```sh\nfalse && true\ntrue\n```", 1),
        ("```console\n$ false\nFAIL  as shown\n$ true\n```", 0),
        ("```console\n$ true\nFAIL  as shown\n```", 1),
    ],
)
def test_a_page_passes_only_if_each_command_ends_as_shown(project, text, code):
    script = script_of(steps_of(project.write("page.md", text)))
    assert subprocess.run(["bash", "-c", script], timeout=60).returncode == code


@pytest.mark.parametrize("block", ["```yaml\na: b\n```", "```console\nls\n```", "    ls"])
def test_no_block_is_skipped(project, block):
    with pytest.raises(ValueError, match=r"page\.md:3 is no command"):
        steps_of(project.write("page.md", f"Text.\n\n{block}"))


def test_both_readmes_have_the_same_commands():
    assert steps_of(ROOT / "README.zh.md") == steps_of(ROOT / "README.md")
    assert THE_SUITE in (ROOT / ".ci/run").read_text().splitlines()


def test_the_wheel_brings_the_data(installed, project, store):
    assert str(ROOT) not in run(installed / "cubake", "show", "thor")
    run(installed / "cubake", "render", "thor-full", "--check")
    run(installed / "cubake", "lock", "thor")
    assert list(project.root.iterdir()) == []


@pytest.mark.docker
def test_install(checkout, store, tmp_path):
    printed = follow(steps_of(START / "install.md"), checkout, store.root)
    assert "This machine can build." in printed
    assert "git = " in (tmp_path / "tools/cubake/uv-receipt.toml").read_text()


@pytest.mark.docker
def test_your_python_project(installed, project, shared_cache):
    with removing("hello"):
        printed = follow(steps_of(START / "python-project.md"), installed, shared_cache)
    for words in ("no-gpu-code", "hello-files/imports", "Hello from aarch64, with psutil"):
        assert words in printed


@pytest.mark.docker
def test_your_cuda_project(installed, project, shared_cache):
    with removing("doubler-thor"):
        printed = follow(steps_of(START / "cuda-project.md"), installed, shared_cache)
    for words in ("cubake/doubler-thor doubler", "[gpu-code]", "doubler/links", "is intact"):
        assert words in printed
    assert "prohibition" not in printed
    [sbom] = project.root.glob("dist/doubler-thor/*/sbom.image.cdx.json")
    assert "Example Ltd" in sbom.read_text()


@pytest.fixture
def board(checkout, tmp_path):
    """`ssh thor-1` leads to this machine, which has no GPU, and says that it has Thor's CPU."""
    board = SshBoard(tmp_path / "board", make_keys(tmp_path))
    board.install("docker")
    as_arm = "import platform; platform.machine = lambda: 'aarch64'"
    board.script("python3", f'exec {sys.executable} "$1" "{as_arm}; $2"')
    board.script("ssh", f'exec {shutil.which("ssh")} -F "{board.config}" "$@"')
    (board.bin / "ssh").rename(checkout / "ssh")
    yield board
    board.stop()


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.needs("ssh", SSHD)
@pytest.mark.timeout(2 * 3600)
def test_the_readme(checkout, board, installed, installed_from_git, shared_cache):
    steps = steps_of(ROOT / "README.md")
    steps.remove(f"{{ {THE_SUITE}; }}")
    # A board with no GPU is refused, once cubake has probed it and audited the image for it.
    steps = [f"{{ {one}; test $? = 3; }}" if "cubake deploy" in one else one for one in steps]
    with removing("rembg"):
        printed = follow(steps, checkout, shared_cache, limit=3600)
        for words in ("Built cubake/thor-onnx", "rembg-files/imports", "--allow-no-gpu", "sm_89"):
            assert words in printed

        example = [one for one in steps if re.search("pip download|cubake (new|build)", one)]
        for programs in (installed, installed_from_git):
            printed = follow(['cd "$(mktemp -d -p ..)"', *example], programs, shared_cache)
            assert "Built cubake/rembg" in printed


@pytest.mark.docker
def test_the_python_pages_examples_run_and_pass_mypy(installed, project, shared_cache):
    page = (ROOT / "docs/reference/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    scripts = [project.write(f"example{n}.py", block) for n, block in enumerate(blocks)]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["CUBAKE_CACHE"] = str(shared_cache)
    python = installed / "python"
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, *scripts, env=env)
    with removing("probe"):
        runs = [
            subprocess.run([python, script], env=env, capture_output=True, text=True, timeout=800)
            for script in scripts
        ]
    assert [(done.returncode, done.stderr) for done in runs] == [(0, "")] * 3
    audited, built, failed = (done.stdout.splitlines() for done in runs)
    assert audited[0] == "thor pass"
    assert (len(built), built[0].split()[0]) == (3, "cubake/probe")
    assert failed == ["There is no image named 'thor-onx'. Did you mean 'thor-onnx'?"]
    [release] = project.root.glob("my-project/dist/probe/*")
    assert '"passed"' in (release / "checks.json").read_text()
