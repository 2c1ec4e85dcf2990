"""A bundle's wheels run with the board's Python, which need not be the base's."""

import os
import platform
import sys

import pytest
from packaging import tags

from cubake.errors import FailedError
from cubake.onboard.install.python import tags_fit

OURS, NEXT = (f"3.{sys.version_info.minor + step}" for step in (0, 1))
NEXT_TAG = f"cp{NEXT.replace('.', '')}"


def with_wheel(maker, board_python, tag, metadata=""):
    board = (
        f"extends: hopper\ncpu: {{arch: {platform.machine()}}}\nos: {{python: '{board_python}'}}"
    )
    maker.project.write("boards/here.yaml", board)
    info = "recipes/server/python/m-1.dist-info"
    maker.project.write(f"{info}/METADATA", f"Name: m\nVersion: 1\nLicense: MIT\n{metadata}")
    maker.project.write(f"{info}/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")


@pytest.mark.parametrize("minor", [9, 10, 12, 13])
def test_tags_fit_where_pip_would_take_them(minor):
    taken = [*tags.cpython_tags((3, minor), [f"cp3{minor}"], ["any"])]
    taken += tags.compatible_tags((3, minor), f"cp3{minor}", ["any"])
    forms = ("cp3{0}-cp3{0}", "cp3{0}-abi3", "cp3{0}-none", "py3{0}-none", "py3-none")
    for tag in (f"{form.format(other)}-any" for form in forms for other in (9, 10, 12, 13)):
        assert tags_fit([tag], f"3.{minor}") is (tag in map(str, taken)), tag


@pytest.mark.parametrize(
    ("tag", "metadata"),
    [
        (f"cp313-cp313-linux_{platform.machine()}", ""),
        (f"cp313-abi3-linux_{platform.machine()}", ""),
        ("py3-none-any", "Requires-Python: >=3.13.2\n"),
    ],
    ids=["one-version", "stable-abi", "pure"],
)
def test_wheels_for_another_python_are_not_released(maker, capsys, tag, metadata):
    with_wheel(maker, "3.12", tag, metadata)
    with pytest.raises(FailedError) as refusal:
        maker.release()
    assert "python-version" in f"{refusal.value}{capsys.readouterr()}"
    with_wheel(maker, "3.13", tag, metadata)
    assert maker.release().is_dir()


def test_the_board_refuses_them_and_goes_on_serving(maker, board, tmp_path, monkeypatch):
    python3 = tmp_path / "bin/python3"
    python3.parent.mkdir()
    python3.symlink_to(sys.executable)
    monkeypatch.setenv("PATH", f"{python3.parent}:{os.environ['PATH']}")
    with_wheel(maker, OURS, f"cp{OURS.replace('.', '')}-abi3-linux_{platform.machine()}")
    board.ok(maker.release("1"), "install")

    with_wheel(maker, NEXT, f"{NEXT_TAG}-{NEXT_TAG}-linux_{platform.machine()}")
    refused = board.run(maker.release("2"), "install")
    assert (refused.returncode, board.serving()) == (3, {"1"})
    assert f"python3 is Python {OURS} here" in refused.stderr
    assert f"m-1 ({NEXT_TAG}-" in refused.stderr
