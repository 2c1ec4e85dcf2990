"""A build with nothing changed is answered from a stamp, and any change is noticed."""

import os
import subprocess
import time
from datetime import date

import pytest
from support.releases import Maker

from cubake.image import unchanged
from cubake.image.identity import locked_steps
from cubake.layers.kinds import load_stack
from cubake.layers.record import BuiltImage, record_path
from cubake.results import BuildResult
from cubake.terminal import out
from cubake.workspace import Workspace

pytestmark = pytest.mark.needs("git")


@pytest.fixture
def builds(project, store):
    """Says whether the build had to run. It reads the project as a real build does."""
    subprocess.run(["git", "init", "-q"], check=True)
    project.write(".gitignore", "*.log\n")
    project.write("app/code/main.py", "old")
    project.write("app/code/run.log", "ignored")
    project.recipe("app", "sources: [{path: app}]")
    maker = Maker(project, store)
    maker.image["layers"] = ["server", "app"]
    built = maker.build()

    def run(options=(), meanwhile=lambda: None, warnings=()):
        ran = []

        def build():
            ran.append(
                locked_steps(Workspace(project.catalog, store), load_stack(project.catalog, "mine"))
            )
            meanwhile()
            out.print("Built [mine]")
            return BuildResult("mine", "here", built.digest, 1, None, (), warnings=warnings)

        time.sleep(0.03)  # Files that are fresher than a tick of the clock get no stamp.
        unchanged.build_unless_unchanged("mine", options, project.root, store, build)
        return bool(ran)

    return run


def test_the_stamp_keeps_the_result(builds, project, store):
    builds()
    fields = unchanged.build_unless_unchanged("mine", (), project.root, store, pytest.fail)
    assert (fields["image"], fields["board"], fields["size"]) == ("mine", "here", 1)


def edit_in_disguise(path):
    before = path.stat()
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_each_kind_of_change_is_noticed(builds, project, store):
    root = project.root
    changes = {
        "an edit with the old size and time": lambda: edit_in_disguise(root / "app/code/main.py"),
        "a mode": lambda: (root / "app/code/main.py").chmod(0o755),
        "a new file": lambda: project.write("app/code/more.py", ""),
        "a file gone": lambda: (root / "app/code/more.py").unlink(),
        "what git ignores": lambda: project.write(".git/info/exclude", "main.py\n"),
        "a source that hides another": lambda: project.write("recipes/app/other.py", ""),
        "a recipe that hides a shipped one": lambda: project.recipe("cudnn"),
        "a template": lambda: project.write("templates/card.md.j2", ""),
        "knowledge": lambda: project.write("knowledge/mine.yaml", "advice: []"),
        "settings": lambda: project.write("cubake.yaml", "format: 1"),
        "another project's build": lambda: record_path(store, "mine").touch(),
        "a layer": lambda: store.blob(BuiltImage.load(store, "mine").blobs[-1]).touch(),
        "a damaged stamp": lambda: next(store.root.glob("stamps/*")).write_text("[]"),
    }
    assert builds()
    for name, change in changes.items():
        assert not builds(), name
        change()
        assert builds(), name


@pytest.mark.parametrize("file", [".gitignore", ".dockerignore"])
def test_ignoring_a_top_level_file_is_noticed_and_so_is_the_reverse(builds, project, file):
    project.write("app/local.ini", "")
    assert builds()
    for lines in ("app/local.ini", ""):
        assert not builds()
        project.write(file, f"*.log\n{lines}")
        assert builds()


def test_it_prints_the_same_and_overlooks_what_is_no_input(builds, project, capsys):
    capsys.readouterr()
    assert builds()
    first = capsys.readouterr()
    project.write("app/code/run.log", "more")
    project.write("sboms/mine/NOTICE.md", "")
    assert not builds()
    assert capsys.readouterr() == (
        first.out,
        "Nothing has changed since mine was built and audited.\n",
    )


def test_other_options_another_day_a_warning_and_an_edit_meanwhile(builds, project, monkeypatch):
    assert builds(meanwhile=lambda: project.write("app/code/main.py", "new"))
    assert builds(warnings=("Mind this.",))
    assert (builds(), builds(), builds(["locked"]), builds()) == (True, False, True, True)
    monkeypatch.setattr(unchanged, "date", type("Tomorrow", (), {"today": lambda: date.max}))
    assert builds()
