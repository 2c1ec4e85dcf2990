"""After an edit, a project's layer is made with no stage only where a stage would give the same."""

import io
import shutil
import zipfile

import pytest
from support import packing, real_builds

from cubake.files.tree import File
from cubake.image.build import ImageBuild
from cubake.stage.edited_wheel import hashes_of, outline_of, with_edits
from cubake.stage.pure_wheel import PureWheelBuilder
from cubake.workspace import Workspace

store = real_builds.store

SOURCE = {"src/a.py": "a = 1", "src/b.py": "b = 1", "notes.txt": "Unread.", "VERSION": "1"}
TRACE = ("copied a = 1", "copied b = 1", "read 1", "started", "ended", "ended")
PYPROJECT = """
[project]
name = "greet"
description = "Greets"
dynamic = ["version"]
[build-system]
requires = ["{}"]
build-backend = "{}"
[tool.setuptools]
packages = ["greet"]
dynamic.version.attr = "greet.__version__"
[tool.hatch]
version.path = "greet/__init__.py"
"""


def tree(files):
    return {path: File.of(text.encode()) for path, text in files.items()}


def wheel_of(source):
    return packing.distribution(
        "demo", "1", {name: source[f"src/{name}"] for name in ("a.py", "b.py")}
    )


def after(edits, trace=TRACE, source=SOURCE, packed=None):
    """The files of the wheel, or None. The trace has a file's content in place of its hash."""
    words = (line.partition(" ") for line in trace)
    lines = [f"{verb} {packing.sha256(text.encode())}" if text else verb for verb, _, text in words]
    wheel = File.of(packing.zip_of(packed or wheel_of(source)))
    edited = with_edits(wheel, "\n".join(lines), hashes_of(tree(source)), tree(source | edits))
    if not edited:
        return None
    with zipfile.ZipFile(io.BytesIO(edited.read())) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_files_that_were_only_copied_or_never_opened():
    both = {"src/a.py": "a = 2", "src/b.py": "b = 2"}
    for edits in ({"src/a.py": "a = 'longer'"}, {"notes.txt": "Other."}, both):
        assert after(edits) == wheel_of(SOURCE | edits)


def test_whatever_else_needs_a_stage():
    edit = {"src/a.py": "a = 2"}
    assert after({"VERSION": "2"}) is None
    for line in ("read a = 1", "unseen", "started"):
        assert after(edit, (*TRACE, line)) is None
    assert after(edit, ()) is None
    assert after(edit, source=SOURCE | {"notes.txt": "a = 1"}) is None
    assert after(edit, packed=wheel_of(SOURCE | {"src/a.py": "a = 1  # Stamped."})) is None
    outlines = [SOURCE | more for more in ({}, edit, {"src/a.py": ""}, {"src/c.py": "c = 1"})]
    assert len({outline_of(tree(files)) for files in outlines}) == 3


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("tool", "back_end", "own_code"),
    [
        ("setuptools", "setuptools.build_meta", ""),
        ("setuptools", "setuptools.build_meta", "setup.py"),
        ("hatchling", "hatchling.build", ""),
        ("flit_core", "flit_core.buildapi", ""),
        ("poetry-core", "poetry.core.masonry.api", ""),
    ],
)
def test_with_real_back_ends(project, store, monkeypatch, tmp_path, tool, back_end, own_code):
    pyproject = PYPROJECT.format(tool, back_end)
    if tool == "poetry-core":
        pyproject = pyproject.replace('dynamic = ["version"]', 'version = "1"')
    project.write("app/pyproject.toml", f"{pyproject}# {tmp_path}")  # No earlier run's wheel fits.
    project.write("app/greet/__init__.py", "__version__ = '1'")
    project.write("app/greet/words.py", "word = 'hello'")
    project.write("images/greet/image.yaml", "board: hopper\npython: {project: app}")
    if own_code:
        project.write(f"app/{own_code}", "import setuptools\nsetuptools.setup()")
    stages, run = [], PureWheelBuilder._run_stage
    monkeypatch.setattr(PureWheelBuilder, "_run_stage", lambda *all: stages.append(1) or run(*all))

    def layer():
        build = ImageBuild(Workspace(project.catalog, store), "greet")
        [step] = [step for step in build.plan("x86_64").steps if step.name == "greet-project"]
        build.fetcher.fetch(step.downloads)
        stages.clear()
        step.make(tmp_path / "layer.tar", print)
        return (tmp_path / "layer.tar").read_bytes()

    layer()
    project.write("app/greet/words.py", "word = 'good morning'")
    edited = layer()
    assert bool(stages) == bool(own_code)
    shutil.rmtree(store.folder("memos"))
    assert layer() == edited
    assert bool(stages) != bool(own_code)
    if tool != "poetry-core":
        project.write("app/greet/__init__.py", "__version__ = '2'")
        assert b"greet-2.dist-info" in layer()
