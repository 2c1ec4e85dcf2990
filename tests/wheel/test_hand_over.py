"""What a new wheel may replace. A stand-in for the stage gives a wheel that names its board."""

from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from cubake.lock.lockfile import ImageLock, read_lock
from cubake.wheel import build as pipeline

WHEEL = Path("dist/ours-1-cp313-cp313-linux_aarch64.whl")
SBOM, LOCK = WHEEL.with_suffix(".cdx.json"), WHEEL.with_suffix(".lock.yaml")


@pytest.fixture
def build(cubake, project, tmp_path, monkeypatch):
    source = project.write("ours/setup.py", "# 1")

    @contextmanager
    def wheels_of(step, layer, stack, store):
        (file := tmp_path / WHEEL.name).write_text(f"{stack.board.name} {source.read_text()}")
        yield [SimpleNamespace(file=file)]

    plan = SimpleNamespace(steps=[None], locks=SimpleNamespace(image=ImageLock(spec="")))
    monkeypatch.setattr(pipeline.WheelBuild, "_make", lambda *_: (plan, [None]))
    monkeypatch.setattr(pipeline, "wheels_of", wheels_of)
    monkeypatch.setattr(pipeline, "inspect", lambda *_: None)
    monkeypatch.setattr(pipeline, "audit_wheel", lambda *_: (None,))
    monkeypatch.setattr(pipeline, "sbom_of", lambda *_: b'{"name": "cubake"}')
    return lambda *boards: cubake(
        "wheel", "ours", "--no-import", *(f"--board={board}" for board in boards)
    )


def dist():
    return {path: path.read_bytes() for path in Path("dist").iterdir()}


def test_a_wheel_for_another_board_replaces_nothing(build):
    first = build("thor")
    before = dist()
    second = build("gb10")
    assert (second.code, dist()) == (2, before)
    assert "built for thor" in second.err and "--board thor --board gb10" in second.err
    assert "for thor" in first.out and "\n# For thor;" in LOCK.read_text()
    assert read_lock(ImageLock, LOCK) == ImageLock(spec="")


def test_a_new_build_that_serves_the_same_board_replaces_it(build, project):
    build("thor")
    project.write("ours/setup.py", "# 2")
    assert (build("thor").code, WHEEL.read_text()) == (0, "thor # 2")
    assert build("gb10", "thor").code == 0
    assert build("thor").code == 2


@pytest.mark.parametrize("path", [WHEEL, SBOM, LOCK])
def test_a_file_that_cubake_did_not_write_stays(build, path):
    build("thor")
    path.write_text("the user's")
    before = dist()
    assert (build("thor").code, dist()) == (2, before)
