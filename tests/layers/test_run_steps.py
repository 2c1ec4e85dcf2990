"""`run`, on a base of a few of this machine's programs."""

import io
import json
import platform
import re
import shutil
import subprocess
import tarfile

import pytest
from support.small_image import small  # noqa: F401

from cubake.errors import InputError, MachineError
from cubake.files.tree import File, Folder, tar_stream
from cubake.layers import load_stack
from cubake.layers.running.exported import read_exported
from cubake.layers.running.failure import Outcome
from cubake.layers.running.network import StepNetwork
from cubake.spec.catalog import shipped_root

PROGRAMS = ("sh", "cp", "rm", "mkdir", "ln", "sleep", "cat")
RANDOM = "cat /proc/sys/kernel/random/uuid"
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@pytest.fixture
def image(small, monkeypatch):  # noqa: F811
    for name in PROXIES:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    small.base(*PROGRAMS)
    return small


def step(script, name="step", **keys):
    return {"name": name, "command": ["sh", "-ec", script]} | keys


def docker(*words):
    return subprocess.run(["docker", *words], capture_output=True, text=True, timeout=60).stdout


def ran(result):
    lines = (line for line in result.err.splitlines() if line.endswith(": run ..."))
    return [line.partition(":")[0].removeprefix("test-start-run-") for line in lines]


def leftovers():
    names = docker("ps", "--all", "--format={{.Names}}") + docker(
        "images", "--format={{.Repository}}"
    )
    return {name for name in names.split() if name.startswith(("cubake-step-", "cubake/step-"))}


@pytest.mark.docker
def test_a_layer_holds_what_changed_and_an_edit_leaves_an_early_step_alone(image, project):
    for name, text in {"old": "1", "new": "2", "gone/file": "", "main": "a"}.items():
        project.write(f"app/{name}", text)
    project.write("list", "listed")
    early = step("cp /list /made", "first", early=True, copy=[{"from": "list", "to": "/list"}])
    # All files have one time, and these two have one size.
    script = 'cp -p new old; rm -r gone; ln -s new link; mkdir -p /tmp; echo "$A $B" > /tmp/t'
    late = step(f"{script}; cp /tmp/t env", env={"B": "$A/b"})
    keys = {"copy": [{"from": "app", "to": "/app"}], "run": [early, late]}
    keys["container"] = {"workdir": "/app", "env": {"A": "a"}}
    others = leftovers()
    result = image.build(**keys)
    assert ran(result) == ["first", "step"]
    assert "Left out of test-start-run-step, as temporary: /tmp/t" in result.err
    made = image.members("run-step")
    assert {name for name in made if not name.startswith("opt")} == {
        *("app", "app/old", "app/.wh.gone", "app/link", "app/env", "tmp")
    }
    seen = docker("run", "--rm", image.tag, "sh", "-c", "cat old env /made; echo *")
    assert seen == "2a a/b\nlistedenv link main new old\n"
    assert leftovers() <= others

    project.write("app/main", "b")
    assert ran(image.build(**keys, version="2")) == ["step"]


@pytest.mark.docker
def test_a_failure_names_its_line_and_output_and_the_old_image_stays(image, project):
    image.build()
    old, others = docker("images", "--quiet", image.tag), leftovers()
    cases = {
        "ended with code 3. Its last lines:\n  broken": step("echo broken; exit 3"),
        "limit of 1 seconds. Its last lines:\n  wait": step("echo wait; sleep 99", timeout=1),
    }
    for expected, written in cases.items():
        error = image.build(run=[written], code=1).err
        assert "image.yaml:1: The step step " in error
        assert expected in error
    assert (docker("images", "--quiet", image.tag), leftovers() <= others) == (old, True)


@pytest.mark.docker
def test_only_a_step_that_asks_has_the_network_and_nothing_on_it_is_shared(
    image, cubake, store, tmp_path, monkeypatch
):
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    closed = step("echo /sys/class/net/* $https_proxy > /closed", "closed")
    opened = step(f"echo $https_proxy; {RANDOM} > /random", "open", network=True)
    steps = [closed, opened, step("cp /random /copy", "above")]
    image.build()
    assert "has `network: true`" in image.build("--offline", run=steps, code=3).err
    plan = image.build(run=steps).err
    assert image.text("closed", "run-closed") == "/sys/class/net/lo\n"
    assert "run; not reproducible: it uses the network" in plan
    assert "run; not reproducible: it rests on a step with the network" in plan
    assert [log.read_text() for log in store.root.glob("logs/open-*")] == ["http://127.0.0.1:9\n"]

    pushed = cubake("cache", "push", image.name, "--to", tmp_path / "shared")
    assert re.findall(r"pushed +([\w-]+)", pushed.out) == ["test-start-run-closed"]
    assert "test-start-run-open is not reproducible" in cubake("review", image.name).out

    # The same key now gives other bytes, and the step above must not keep the old ones.
    store.blob(image.layer("run-open")).unlink()
    assert ran(image.build(run=steps)) == ["open", "above"]
    assert image.text("copy", "run-above") == image.text("random", "run-open")


@pytest.mark.slow
@pytest.mark.docker
def test_another_machine_takes_a_step_from_the_cache(image, cubake, store, tmp_path):
    steps = [step(f"{RANDOM} > /random; rm /first")]
    image.build(run=steps)
    digest = image.built.digest
    assert cubake("cache", "push", image.name, "--to", tmp_path / "shared").code == 0
    shutil.rmtree(store.root)
    for flags in (["--layer-cache", tmp_path / "shared"], ["--jobs=1"]):
        assert (ran(image.build(*flags, run=steps)), image.built.digest) == ([], digest)
    again = image.build("--layer-cache", tmp_path / "shared", "--verify-cache", run=steps, code=1)
    assert "other bytes for test-start-run-step" in again.err


@pytest.mark.slow
@pytest.mark.docker
def test_a_proxys_password_stays_out_of_the_layer(image, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    leaking = step("echo $https_proxy > /settings", network=True)
    assert "password into /settings" in image.build(run=[leaking], code=1).err


@pytest.mark.slow
@pytest.mark.docker
def test_an_image_that_extends_shares_the_steps_and_keeps_the_owners(image, project):
    project.write("app/main", "")
    copy = [{"from": "app", "to": "/srv/app", "owner": "app"}]
    steps = [step("echo > /srv/app/made", user="app")]
    keys = {"container": {"user": "app"}, "copy": copy, "run": steps}
    image.write("parent", **keys)
    more = {"container": {"env": {"A": "a"}}, "copy": [{"from": "app/main", "to": "/srv/app/more"}]}
    image.build(extends="parent", **more)
    owners = {name: (one.uid, one.gid) for name, one in image.members("files").items()}
    assert (owners["srv/app"], owners["srv/app/more"]) == ((1000, 1000), (0, 0))
    assert image.members("parent-files")["srv/app/main"].uid == 1000
    assert image.members("parent-run-step")["srv/app/made"].uid == 1000
    assert image.built.origin.spec["layers"]["parent-run-step"]["env"] == []

    copy[0]["owner"] = "app:nobody"
    image.write("parent", **keys)
    assert "no 'nobody' in /etc/group" in image.build(extends="parent", code=2).err


@pytest.mark.slow
@pytest.mark.docker
def test_a_silent_compile_of_cuda_is_noticed_only_under_emulation(image, project, monkeypatch):
    project.write("nvcc", "sleep 4\n")
    project.write("make", "sh /bin/nvcc -c kernel.cu\n")
    copy = [{"from": "nvcc", "to": "/bin/"}, {"from": "make", "to": "/"}]
    assert "python.build" not in image.build(copy=copy, run=[step(". /make", "native")]).err
    other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    monkeypatch.setattr("cubake.engine.architecture", lambda client: other)
    assert "python.build" in image.build(copy=copy, run=[step(". /make")]).err


@pytest.mark.slow
@pytest.mark.docker
def test_shell_opens_where_the_step_failed(image, monkeypatch):
    seen = []

    def attach(command):
        typed = "cat half; echo $A"
        seen.append(subprocess.run(command, input=typed, text=True, capture_output=True).stdout)

    monkeypatch.setattr("cubake.process.attach", attach)
    failing = step("echo done > half; exit 1", workdir="/work", env={"A": "a"})
    assert "This is a shell" in image.build("--shell", run=[failing], code=1).err
    assert seen == ["done\na\n"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"run": [step("a"), step("b")]}, "Two steps are named step"),
        ({"run": [step("a", "a"), step("b", early=True)]}, "would run before a"),
        ({"run": [step("a")], "outputs": ["bundle"]}, "Only an image can have a `run`"),
        ({"run": [{"name": "a", "command": "make all"}]}, "expected a list"),
        ({"copy": [{"url": "https://example.org/a", "to": "/a"}]}, "go together"),
        ({"copy": [{"to": "/a"}]}, "exactly one of"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line(project, keys, problem):
    project.write("images/mine/image.yaml", json.dumps({"board": "thor"} | keys))
    with pytest.raises(InputError, match=f"image.yaml:1: .*{problem}"):
        load_stack(project.catalog, "mine")


@pytest.mark.parametrize(
    ("code", "line", "network", "advice"),
    [
        (6, "curl: (6) Could not resolve host: example.org", False, "`network: true`"),
        (None, "npm error code EAI_AGAIN", False, "`network: true`"),
        (None, "npm error code EAI_AGAIN", True, "raise its `timeout`"),
        (127, "[FATAL tini (7)] exec make all failed: No such file", False, "[sh, -ec, SCRIPT]"),
    ],
)
def test_the_advice_follows_the_output(tmp_path, code, line, network, advice):
    outcome = Outcome(tmp_path, code)
    for printed in (line, *["later"] * 30):
        outcome.note(printed)
    assert advice in outcome.error("The step a", "image.yaml:1", 5, network=network).fix


def test_each_example_of_the_docs_is_read(project):
    page = (shipped_root() / "docs/guides/dockerfile.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    for path in ("src/a", "keys/nvidia.asc"):
        project.write(path, "-----BEGIN PGP PUBLIC KEY BLOCK-----")
    tops = []
    for example in examples:
        board = "" if example.startswith("board:") else "board: thor\n"
        project.write("images/mine/image.yaml", board + example)
        tops.append(load_stack(project.catalog, "mine").layers[-1].name)
    assert tops == ["mine-run-version", "mine-run-colcon", "mine-apt"]


def test_an_export_that_breaks_off_is_not_taken_for_deletions():
    below = {"a": File.of(b"same"), "b": File.of(b"old!"), "c": Folder()}
    whole = b"".join(tar_stream(below | {"b": File.of(b"new!")}))
    spool = io.BytesIO()
    after, _ = read_exported(io.BytesIO(whole), below, spool)
    assert (after["a"] is below["a"], after["b"].read(), spool.getvalue()) == (True, *[b"new!"] * 2)
    with pytest.raises(MachineError, match="only a part"):
        read_exported(io.BytesIO(whole[: 2 * tarfile.BLOCKSIZE]), below, spool)


def test_only_a_proxy_on_this_machine_needs_its_network(monkeypatch):
    for name in PROXIES:
        monkeypatch.setenv(name, "proxy.example.org:3128")
    assert StepNetwork.of(allowed=True).mode == "default"
    monkeypatch.setenv("all_proxy", "socks5://[::1]:1080")
    assert (StepNetwork.of(allowed=True).mode, StepNetwork.of(allowed=False).env) == ("host", {})
