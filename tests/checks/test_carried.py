"""The checks that an image carries, run with no project: by the engine, and with none."""

import json
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest
from support.project import tar_of

from cubake import api
from cubake.layers.record import ADDED_LAYERS
from cubake.onboard.basics import Refusal
from cubake.onboard.checks.carried import parse_carried
from cubake.onboard.checks.checking import CHECK_LABEL
from cubake.onboard.checks.image_checks import gpu_flags
from cubake.onboard.docker_cli import EngineImage, docker
from cubake.onboard.machine import has_gpu_device

pytestmark = pytest.mark.docker

READS = {"name": "reads", "run": ["cat", "word"], "files": ["word"], "expect": "^carried$"}
ON_GPU = {"name": "launch", "run": ["cat", "{{ prefix }}/share/app/says"], "gpu": True}
HANGS = {"name": "hangs", "run": ["sleep", "600"], "timeout": 1}


@pytest.fixture(autouse=True)
def word(project):
    project.write("word", "carried")


def statuses(receipt):
    return {entry["name"]: entry["status"] for entry in receipt["results"]}


def test_they_run_from_an_empty_folder_and_the_gpu_ones_only_on_the_gpu(tiny, cubake, gpu):
    built = tiny.build({"checks": [READS, ON_GPU]})
    folder = tiny.leave()
    result = cubake("check", tiny.tag)
    assert (result.code, "1 passed, 0 failed, 1 not run" in result.out) == (0, True), result.err
    [path] = folder.glob(f"dist/{tiny.name}/receipts/*.json")
    receipt = json.loads(path.read_text())
    assert statuses(receipt) == {"gpu": "not run", "app/reads": "passed", "app/launch": "not run"}
    assert (receipt["verdict"], receipt["digest"], receipt["board"]) == (
        "not run",
        built.digest,
        "",
    )

    gpu("9.9")
    found = api.check(tiny.name, output=path)
    assert [(check.name, check.detail) for check in found.checks][1] == ("launch", "hello")
    receipt = json.loads(found.receipt.read_text())
    assert (receipt["verdict"], receipt["board"], receipt["gpu"]) == ("passed", "here", "Stand-in")
    assert receipt["driver"] == {"version": "580.1", "cuda": "13.0"}

    image = EngineImage.named(tiny.tag)
    on_containerd = replace(image, engine={"DriverStatus": "io.containerd.snapshotter.v1"})
    assert on_containerd.digest() == built.digest
    with pytest.raises(Refusal, match="is not the image"):
        image.digest(built.config.replace('"os"', '"OS"'))


def test_a_failure_is_in_the_receipt_and_leaves_no_container(tiny, cubake):
    wrong = {"name": "wrong", "run": ["sh", "-c", r"printf '\033[2J'; exit 4"]}
    tiny.build({"checks": [wrong, HANGS]})
    folder = tiny.leave()
    result = cubake("check", tiny.tag, "-o", "receipt.json")
    assert (result.code, "\x1b" in result.out) == (1, False)
    assert "ended with code 4" in result.out and "within 1 seconds" in result.out
    assert json.loads((folder / "receipt.json").read_text())["verdict"] == "failed"
    assert not docker("ps", "-aq", f"--filter=label={CHECK_LABEL}=hangs").stdout

    (folder / "notes").write_text("mine")
    assert cubake("check", tiny.tag, "-o", "notes").code == 2
    assert cubake("check", tiny.tag, "-o", "notes/receipt.json").code == 3
    assert (folder / "notes").read_text() == "mine"


def test_an_edit_of_a_check_makes_only_its_layer_and_holds_back_the_release(tiny, cubake, project):
    before = tiny.build({"checks": [READS]}, license="MIT")
    project.write("word", "carried\nand edited")
    assert "and the image: app/reads" in cubake("check", tiny.name).err
    assert f"cubake build {tiny.name}" in cubake("release", tiny.name).err
    after = tiny.build({"checks": [READS]}, license="MIT")
    assert {layer.recipe for layer in after.layers if layer not in before.layers} <= set(
        ADDED_LAYERS
    )
    assert after.digest != before.digest
    listed = {part.name: part.licenses for part in api.sbom(tiny.name).components}
    assert listed["cubake-checks"] == ("Apache-2.0",)
    assert listed[f"{tiny.name}-check-files"] == ("MIT",)
    tiny.build({"checks": [READS | {"files": ["app"]}]}, code=2)
    assert "is a folder" in tiny.result.err


def test_with_no_engine_they_run_where_the_layers_are_unpacked(tiny, store, gpu, tmp_path):
    own = {"name": "own", "run": ["echo", "{{ board.sm }}"], "gpu": True}
    built = tiny.build({"checks": [READS, ON_GPU, own]}, boards=["there", "here"])
    for layer in (layer for layer in built.layers if layer.role != "inherited"):
        with tarfile.open(store.blob(layer.sha256)) as archive:
            archive.extractall(tmp_path / "root", filter="data")
    prefix = tmp_path / "root/opt/cubake"

    def run(*flags):
        command = [sys.executable, "-sS", prefix / "checks", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return done.returncode, json.loads(done.stdout)

    if not has_gpu_device():
        code, receipt = run()
        assert (code, receipt["verdict"], run("--allow-no-gpu")[0]) == (3, "not run", 0)
    gpu("9.9")
    code, receipt = run()
    assert (code, receipt["bound_by"], receipt["board"]) == (0, "files", "here")
    assert [entry["detail"] for entry in receipt["results"][-2:]] == ["it is for there", "99"]
    gpu("8.0")
    (prefix / "share/app/says").write_text("changed")
    code, receipt = run()
    assert code == 1
    assert list(statuses(receipt).values()) == ["failed", "failed", "passed", *["not run"] * 3]


def test_an_image_without_checks_says_what_to_do(cubake, project):
    tag = "test-not-ours:1"
    for change, words in (("a=b", f"cubake audit {tag}"), ("io.cubake.image=a", "earlier cubake")):
        docker("import", f"--change=LABEL {change}", "-", tag, send=tar_of({"a": b""}))
        result = cubake("check", tag)
        docker("rmi", tag)
        assert (result.code, words in result.err) == (2, True), result.err
    assert "has no image" in cubake("check", tag).err
    assert "Did you mean 'thor-onnx'" in cubake("check", "thor-onx").err
    assert "cubake/thor" in cubake("check", "thor", "-o", "receipt.json").err
    assert list(project.root.iterdir()) == [project.root / "word"]


@pytest.mark.parametrize("text", [b"", b"[]", b'{"format": 1}', b'{"format": 2}'])
def test_a_damaged_or_newer_list_is_bad_input(text):
    with pytest.raises(Refusal, match="format 2" if b"2" in text else "damaged"):
        parse_carried(text, "it")


def test_an_image_may_ask_for_the_gpu_and_nothing_more(project):
    for board in project.catalog.boards():
        assert gpu_flags(board.model_dump(), trusted=False) == list(board.docker_run)
    board = {"name": "mine", "docker_run": ["--gpus", "all", "--ipc=host"]}
    assert gpu_flags(board, trusted=True) == board["docker_run"]
    with pytest.raises(Refusal, match="more than the GPU"):
        gpu_flags(board, trusted=False)
