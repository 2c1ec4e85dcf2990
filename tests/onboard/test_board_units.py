"""The board's script never loses a unit that it did not write."""

import os
import shutil

import pytest

from cubake.onboard.home import Home
from cubake.onboard.install import lifecycle
from cubake.onboard.install.owner_files import FileCopy

FIRST = '[Service]\nExecStart="/bin/true"\n'
SECOND = '[Service]\nExecStart="/bin/true" --edited\n'


@pytest.fixture(autouse=True)
def one_service(maker, board):
    del maker.image["services"]["vision"]
    board.units.mkdir()


def edit(unit):
    text = unit.read_text().replace("[Service]\n", "[Service]\nNice=5\n")
    unit.write_text(text)
    return text


def files_in(folder):
    return {
        path.relative_to(folder): os.readlink(path) if path.is_symlink() else path.read_bytes()  # noqa: PTH115
        for path in folder.rglob("*")
        if not path.is_dir()
    }


def test_a_unit_that_is_edited_after_a_rollback_comes_back_edited(maker, board):
    unit, release = board.units / "mine.service", maker.release()
    unit.write_text(FIRST)
    board.ok(release, "install", "--replace", "mine.service")
    board.ok(board.home, "rollback", "hand-made")
    unit.write_text(SECOND)
    board.ok(release, "install")
    board.ok(board.home, "rollback", "hand-made")
    assert (unit.read_text(), board.holds(FIRST)) == (SECOND, True)


@pytest.mark.parametrize("command", ["install", "restore", "rollback"])
def test_a_new_unit_with_a_retired_name_is_kept(maker, board, command):
    unit = board.units / "mine.service"
    unit.write_text(FIRST)
    board.ok(maker.release("1"), "install", "--replace", "mine.service")
    unit.write_text(SECOND)
    board.ok(maker.release("2") if command == "install" else board.home, command)
    board.ok(board.home, "rollback", "hand-made")
    assert (unit.read_text(), board.holds(FIRST)) == (SECOND, True)


def test_an_edit_to_our_unit_stays_until_a_version_changes_that_unit(maker, board, project):
    unit = board.units / "cubake-chat.service"
    board.ok(maker.release("1"), "install")
    edited = edit(unit)
    board.ok(maker.release("2"), "install")
    assert unit.read_text() == edited
    board.cut_the_power()
    board.ok(board.home, "restore")
    assert unit.read_text() == edited

    template = (project.catalog.roots[-1] / "templates/service.j2").read_text()
    project.write("templates/service.j2", template.replace("RestartSec=5", "RestartSec=9"))
    assert "your edit is not used" in board.ok(maker.release("3"), "install")
    assert ("RestartSec=9" in unit.read_text(), "Nice" in unit.read_text()) == (True, False)
    board.ok(board.home, "prune")
    board.ok(board.home, "rollback")
    assert unit.read_text() == edited


def test_an_edit_that_the_owner_undoes_does_not_return(maker, board):
    unit = board.units / "cubake-chat.service"
    board.ok(maker.release(), "install")
    original, edited = unit.read_text(), edit(unit)
    board.ok(board.home, "restore")
    unit.write_text(original)
    board.ok(board.home, "restore")
    assert (unit.read_text(), board.holds(edited)) == (original, True)


def test_an_edited_and_enabled_unit_returns_with_its_service(maker, board):
    board.ok(maker.release("1"), "install")
    edit(board.units / "cubake-chat.service")
    (board.units / "graphical.target.wants").mkdir()
    (board.units / "graphical.target.wants/cubake-chat.service").symlink_to(
        "../cubake-chat.service"
    )
    before = files_in(board.units)
    maker.image["services"] = {"talk": maker.image["services"]["chat"]}
    board.ok(maker.release("2"), "install")
    assert {path.name for path in files_in(board.units)} == {"cubake-talk.service"}
    board.ok(board.home, "rollback")
    assert files_in(board.units) == before


def test_an_edit_survives_a_failed_install(maker, board):
    board.ok(maker.release("1"), "install")
    edited = edit(board.units / "cubake-chat.service")
    assert board.run(maker.release("broken"), "install").returncode == 1
    assert (board.units / "cubake-chat.service").read_text() == edited


def test_drop_ins_and_copies_of_our_unit_are_left_alone(maker, board):
    board.ok(maker.release("1"), "install")
    shutil.copy(board.units / "cubake-chat.service", board.units / "my-copy.service")
    (board.units / "cubake-chat.service.d").mkdir()
    (board.units / "cubake-chat.service.d/nice.conf").write_text("[Service]\nNice=5\n")
    board.ok(board.home, "rollback", "hand-made")
    assert {path.name for path in files_in(board.units)} == {"my-copy.service", "nice.conf"}


@pytest.mark.parametrize("kind", ["linked", "masked", "secret"])
def test_a_unit_comes_back_as_the_kind_of_file_that_it_was(maker, board, tmp_path, kind):
    unit = board.units / "cubake-chat.service"
    (tmp_path / "elsewhere").write_text(FIRST)
    if kind == "secret":
        unit.write_text(FIRST)
        unit.chmod(0o600)
    else:
        unit.symlink_to(tmp_path / "elsewhere" if kind == "linked" else os.devnull)
    (board.units / "app.target.requires").mkdir()
    (board.units / "app.target.requires" / unit.name).symlink_to(unit)
    before, mode = files_in(board.units), unit.lstat().st_mode
    board.ok(maker.release(), "install")
    assert (board.home / "versions/hand-made" / unit.name).lstat().st_mode == mode
    board.ok(board.home, "rollback", "hand-made")
    assert (files_in(board.units), unit.lstat().st_mode) == (before, mode)
    assert (tmp_path / "elsewhere").read_text() == FIRST


def test_a_refused_replace_retires_nothing_later(maker, board):
    (board.units / "mine.service").write_text(FIRST)
    release = maker.release()
    done = board.run(release, "install", "--replace", "mine.service", "--replace", "typo.service")
    assert (done.returncode, "has no unit typo.service" in done.stderr) == (2, True)
    board.ok(release, "install")
    assert (board.units / "mine.service").read_text() == FIRST


def test_a_kill_at_each_write_of_a_switch_loses_no_unit(maker, board, monkeypatch):
    class Killed(BaseException):
        pass

    maker.image["services"]["chat"]["health_timeout"] = 20
    unit, mine = board.units / "cubake-chat.service", board.units / "mine.service"
    enabled = board.units / "default.target.wants/mine.service"
    enabled.parent.mkdir()
    enabled.symlink_to("../mine.service")
    mine.write_text(FIRST)
    board.ok(maker.release(), "install", "--replace", "mine.service")
    home, put = Home(board.home), FileCopy.put
    version, original = home.named("current"), unit.read_text()
    for step in range(100):
        edited, hand_made, writes = f"{original}# {step}\n", f"{SECOND}# {step}\n", []
        unit.write_text(edited)
        mine.write_text(hand_made)
        enabled.symlink_to("../mine.service")

        def put_until_killed(copy, path, step=step, writes=writes):
            if len(writes) == step:
                raise Killed
            writes.append(put(copy, path))

        with monkeypatch.context() as patch:
            patch.setattr(FileCopy, "put", put_until_killed)
            try:
                lifecycle.rollback(home, "hand-made")
                break
            except Killed:
                pass
        lifecycle.rollback(home, "hand-made")
        assert (enabled.read_text(), unit.exists()) == (hand_made, False)
        lifecycle.rollback(home, version)
        assert (unit.read_text(), mine.exists()) == (edited, False)
    assert (step > 3, enabled.read_text()) == (True, hand_made)


def test_two_homes_keep_their_units(maker, board, second_board):
    board.ok(maker.release("1"), "install")
    first_units = files_in(board.units)
    maker.image["services"] = {"vision": {"port": maker.ports["vision"]}}
    second_board.ok(maker.release("2"), "install")
    both = files_in(board.units)
    assert (first_units.items() < both.items(), len(both)) == (True, 4)
    board.ok(board.home, "restore")
    assert files_in(board.units) == both
    second_board.ok(second_board.home, "rollback", "hand-made")
    assert files_in(board.units) == first_units


def test_a_unit_name_of_another_home_is_taken_only_with_replace(maker, board, second_board):
    board.ok(maker.release("1"), "install")
    before = files_in(board.units)
    maker.image["services"]["chat"]["port"] = maker.ports["vision"]
    release = maker.release("2")
    done = second_board.run(release, "install")
    assert (done.returncode, f"another home, {board.home}." in done.stderr) == (2, True)
    assert (files_in(board.units), (second_board.home / "current").is_symlink()) == (before, False)

    second_board.ok(release, "install", "--replace", "cubake-chat.service")
    assert "another home" in board.run(board.home, "restore").stderr
    second_board.ok(second_board.home, "rollback", "hand-made")
    assert files_in(board.units) == before


def test_a_home_that_was_moved_takes_its_units_along(maker, board, tmp_path):
    release, unit = maker.release(), board.units / "cubake-chat.service"
    board.ok(release, "install")
    before = unit.read_text()
    board.home = board.home.rename(tmp_path / "moved")
    board.ok(release, "install", "--models", board.home / "models")
    assert (f'"{board.home}/current/' in unit.read_text(), board.holds(before)) == (True, True)
