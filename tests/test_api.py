import dataclasses
import errno
import threading

import pytest
from support.project import wheel_of
from support.releases import Maker

from cubake import api, terminal


@pytest.fixture
def wheel(project):
    name, content = wheel_of("demo", "1.0")
    (project.root / name).write_bytes(content)
    return project.root / name


def test_nothing_is_printed_and_a_callback_gets_the_lines(wheel, store, capfd):
    lines = []
    silent, told = api.sbom(wheel), api.sbom(wheel, progress=lines.append)
    assert capfd.readouterr() == ("", "")
    assert silent == told
    assert lines[-1] == "Wrote sbom.cdx.json and NOTICE.md."
    assert [component.purl for component in told.components] == ["pkg:pypi/demo@1.0"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        told.sbom = None


def test_another_threads_text_is_not_taken(capfd):
    lines = []
    with terminal.reporting_to(lines.append):
        for say in (terminal.warn, terminal.for_threads(terminal.warn)):
            thread = threading.Thread(
                target=say, args=["ours" if say != terminal.warn else "theirs"]
            )
            thread.start()
            thread.join()
    assert (lines, capfd.readouterr().err) == (["warning: ours"], "warning: theirs\n")


def test_project_and_cache_need_not_be_the_current_ones(project, store, monkeypatch, tmp_path):
    Maker(project, store).build(status="not run")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUBAKE_CACHE", str(tmp_path / "unused"))
    release = api.release("mine", project=project.root, cache=store.root.parent)
    assert release.folder == project.root / "dist/mine" / release.version
    assert release.warnings == ("1 of the checks were not run; the release says so.",)
    assert not (tmp_path / "unused").exists()


def test_the_cache_can_be_pruned_once_a_call_has_returned(wheel, store):
    assert api.audit(wheel, boards="thor").reports[0].board.name == "thor"
    with store.held(), pytest.raises(api.MachineError, match="Another cubake run"):
        store.in_use(alone=True)
    assert store.in_use(alone=True) is store


def test_failures_are_our_errors(project, store, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(api.InputError, match="no such folder"):
        api.build("thor", project="absent")
    monkeypatch.setattr("cubake.image.build.build_image", full_disk)
    with pytest.raises(api.MachineError, match="No space"):
        api.build("thor")
