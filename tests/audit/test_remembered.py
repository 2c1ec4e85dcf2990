"""A build recalls the audit and the notice of an earlier one only where a fresh look agrees."""

import random
import shutil
from datetime import date, timedelta

import pytest
from support import packing
from support.packing import Link

from cubake import memos
from cubake.audit import run
from cubake.image import reports
from cubake.image.exports import read_built
from cubake.image.notice import notice_layer
from cubake.layers import BuiltLayer, assemble, load_stack
from cubake.spec.image import Waiver
from cubake.store import write_whole
from cubake.workspace import Workspace

SITE = "opt/cubake/python"
OWN = ("mine-project", "mine-files")
IMAGE = "board: thor\npython: {project: app}\ncopy: [{from: app, to: /app}]"
PYPROJECT = """
project = {name = "mine", version = "1"}
build-system = {requires = ["flit_core"], build-backend = "flit_core.buildapi"}
"""
SOURCES = ("", "x = 1", "x = 2", "from . import native", "import theirs.native", "cuda = '12.8'")
judge = run.judge


@pytest.fixture
def audits(monkeypatch):
    """Gets an item for each audit that is not recalled."""
    made = []
    monkeypatch.setattr(run, "judge", lambda *given: made.append(1) or judge(*given))
    return made


@pytest.fixture
def broken(make, module):
    """A module that lacks a library, which is an error only if something imports it."""
    return module("", make.library("libabsent.so.1"))


@pytest.fixture
def builds(project, store, base, broken, module):
    """Stacks a project's package and copied files on a base with one Python package."""
    project.write("images/mine/image.yaml", IMAGE)
    project.write("app/pyproject.toml", PYPROJECT)
    stack = load_stack(project.catalog, "mine")
    theirs = {
        "theirs/__init__.py": "",
        "theirs/fine.so": module("sm_110"),
        "theirs/native.so": broken,
        "shared/__init__.py": "x = 1",
    }
    lower = base() | packing.distribution("theirs", "1", theirs, SITE)

    def build(package, files):
        installed = packing.distribution("mine", "1", package, "python")
        tars = {
            "debian": lower,
            OWN[0]: packing.recipe_layer(installed, OWN[0]),
            OWN[1]: files,
        }
        layers = []
        for recipe, content in zip(tars, map(packing.tar, tars.values()), strict=True):
            write_whole(store.blob(packing.sha256(content)), content)
            layers.append(BuiltLayer(recipe=recipe, sha256=packing.sha256(content), size=1))
        return assemble(stack, layers)

    return stack, Workspace(project.catalog, store), build


@pytest.fixture
def choices(make, module, broken):
    """What each file of the package, and each copied file, can be edited to. None deletes it."""
    package = {
        "mine/__init__.py": SOURCES,
        "mine/other.py": (None, *SOURCES),
        "mine/fine.so": (module("sm_110"),),
        "mine/native.so": (broken, broken, "text"),
        "mine/kernel.cu": (None, "", "// 1", "// 2"),
        "mine/LICENSE": (None, "Ours.", "Ours, all of it."),
        "shared/__init__.py": (None, "x = 1", "x = 2"),
    }
    files = {
        "app/main.py": SOURCES,
        "app/run": ("#!/bin/sh\n", "#!/usr/bin/python2\n", make.program(arch="x86_64")),
        "app/kernels.so": (None, make.cuda_library("sm_110"), make.cuda_library("sm_121")),
        "app/libgone.so.1": (None, Link("main.py"), Link("nowhere")),
        "app/lib/LICENSE": (None, "Theirs.", "Somebody else's."),
        "usr/lib/aarch64-linux-gnu/libabsent.so.1": (None, "", "no library"),
        f"{SITE}/theirs/__init__.py": (None, *SOURCES),
        f"{SITE}/theirs/.wh.native.so": (None, None, ""),
    }
    return package, files


def present(files):
    return {path: content for path, content in files.items() if content is not None}


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3, 5))])
def test_after_random_edits_it_is_what_a_fresh_look_gives(builds, choices, audits, store, seed):
    stack, workspace, build = builds
    chance, verdicts, edits = random.Random(seed), set(), 100
    state = [{path: options[0] for path, options in part.items()} for part in choices]
    for number in range(edits):
        part = chance.randrange(2)
        sources = [path for path in choices[part] if path.endswith(".py")]
        path = chance.choice([*choices[part], *sources * 3])
        state[part][path] = chance.choice(choices[part][path])
        built = build(*map(present, state))
        subject = run.subject_of(read_built(built, store), stack.board, workspace.knowledge)
        fresh = judge(subject, (), None)
        assert reports.reports_of(built, [stack.board], (), workspace, OWN) == [fresh], state
        verdicts.add(fresh.findings)
        if number % 8 == 0:
            recalled = notice_layer(built, stack, workspace)
            shutil.rmtree(store.folder("keys"))
            assert notice_layer(built, stack, workspace) == recalled, state
    assert 10 < len(verdicts) < len(audits) < edits * 0.8


def test_an_edit_of_plain_code_is_not_audited_again(builds, audits):
    stack, workspace, build = builds
    for number in (1, 22):
        package = {"mine/__init__.py": f"import theirs\nx = {number}"}
        built = build(package, {"app/main.py": f"import module{number}"})
        reports.reports_of(built, [stack.board], (), workspace, OWN)
    assert audits == [1]


def test_all_else_that_a_report_depends_on(builds, audits, board, project, store, monkeypatch):
    stack, workspace, build = builds
    built = build({}, {})
    waiver = Waiver(rule="gpu-code", reason="Never run.", expires=date.today())

    def is_audited(built=built, on=stack.board, waivers=(waiver,), workspace=workspace):
        audits.clear()
        reports.reports_of(built, [on], waivers, workspace, OWN)
        return bool(audits)

    assert (is_audited(), is_audited()) == (True, False)
    assert is_audited(on=board("thor", cpu={"page_size": 65536}))
    assert is_audited(waivers=[waiver.model_copy(update={"reason": "Seldom run."})])
    config = built.config.replace("compute,utility", "all")
    assert is_audited(built.model_copy(update={"config": config}))
    advice = "{rule: gpu-code, text: Ask us., reason: We know., source: Our wiki.}"
    project.write("knowledge/ours.yaml", f"advice: [{advice}]")
    assert is_audited(workspace=Workspace(project.catalog, store))
    for note in store.folder("memos").iterdir():
        note.write_text('{"key": ')
    assert (is_audited(), is_audited()) == (True, False)

    class Tomorrow(date):
        today = staticmethod(lambda: waiver.expires + timedelta(1))

    monkeypatch.setattr(reports, "date", Tomorrow)
    assert (is_audited(), is_audited()) == (True, False)
    monkeypatch.setattr(memos, "own_code", lambda: "another release")
    assert is_audited()
