"""The owner's files in a home, and homes in the format of cubake's first release."""

import json

import pytest

from cubake.onboard.home import Home
from cubake.onboard.install import services

MINE = '[Service]\nExecStart="/bin/true"\n'


@pytest.fixture(autouse=True)
def one_service(maker):
    del maker.image["services"]["vision"]


def install_three(maker, board):
    """Return the folder of the oldest version, which is the one for `prune`."""
    maker.image["services"] = {}
    releases = [maker.release(version) for version in "123"]
    for release in releases:
        board.ok(release, "install")
    return board.home / f"versions/mine-{releases[0].name}"


@pytest.mark.parametrize("recorded", [True, False])
def test_prune_keeps_a_version_with_the_owners_files(maker, board, recorded):
    oldest = install_three(maker, board)
    if not recorded:
        (oldest / ".cubake-files.json").unlink(missing_ok=True)
    (oldest / "share/notes").write_text("added")
    assert "share/notes" in board.ok(board.home, "prune")
    (oldest / "share/notes").unlink()
    (oldest / "share/version").write_text("edited")
    assert "share/version" in board.ok(board.home, "prune")
    (oldest / "share/version").write_text("1")
    (oldest / "bin/__pycache__").mkdir()
    (oldest / "bin/__pycache__/server.cpython-310.pyc").write_text("a cache")
    assert board.ok(board.home, "prune") == f"Removed {oldest.name}\n"
    assert not oldest.exists()


def test_prune_removes_only_versions_and_its_own_leftovers(maker, board):
    oldest, versions = install_three(maker, board), board.home / "versions"
    for name in ("backup", ".mine-0.draft", ".mine-0.pruned"):
        (versions / name).mkdir()
        (versions / name / "file").write_text(name)
    (versions / "notes.txt").write_text("notes")
    before = {path.name for path in versions.iterdir()}
    board.ok(board.home, "prune")
    removed = before - {path.name for path in versions.iterdir()}
    assert removed == {oldest.name, ".mine-0.draft", ".mine-0.pruned"}


@pytest.mark.parametrize("name", ["current", "previous", "fallback", "settings.json"])
def test_a_file_of_the_owners_under_one_of_our_names_is_refused(maker, board, name):
    (board.home / name).write_text('{"mine": 1}')
    done = board.run(maker.release(), "install")
    assert (done.returncode, f"error: {board.home / name} is" in done.stderr) == (2, True)
    assert (board.home / name).read_text() == '{"mine": 1}'


def test_a_file_in_the_place_of_the_script_or_a_receipt_is_kept(maker, board, tmp_path):
    (board.home / "board.pyz").write_text("my script")
    (tmp_path / "notes").write_text("my notes")
    board.ok(maker.release(), "install")
    board.run(board.home, "accept", "-o", tmp_path / "notes")
    assert "verdict" in json.loads((tmp_path / "notes").read_text())
    assert (board.holds("my script"), board.holds("my notes")) == (True, True)


def test_a_home_in_the_first_format_upgrades_rolls_back_and_prunes(maker, board):
    """That format has no record of a version's files, and no folder `kept`."""
    first, second, third = map(maker.release, "123")
    board.ok(first, "install")
    services.stop(Home(board.home), "chat")
    old = board.home / f"versions/mine-{first.name}"
    (old / ".cubake-files.json").unlink(missing_ok=True)
    settings = {"models": str(board.home / "models"), "units": str(board.units), "systemd": False}
    settings = json.dumps(settings | {"format": 1}, indent=1)
    (board.home / "settings.json").write_text(settings)
    hand_made = board.home / "versions/hand-made"
    (hand_made / "mine.service").write_text(MINE)
    (hand_made / "default.target.wants").mkdir()
    (hand_made / "default.target.wants/mine.service").symlink_to("../mine.service")
    home = str(board.home).replace("%", "%%")
    (board.units / "cubake-chat.service").write_text(
        "# Written by cubake for mine\n[Unit]\nDescription=chat of mine\n"
        f'RequiresMountsFor="{home}"\nAfter=network.target\n\n[Service]\n'
        f'ExecStart="{home}/current/board/run/chat"\nRestart=on-failure\nRestartSec=5\n\n'
        "[Install]\nWantedBy=multi-user.target\n"
    )

    board.ok(board.home, "restore")
    board.ok(second, "install")
    assert board.ask()["version"] == "2"
    board.ok(board.home, "rollback")
    assert (board.ask()["version"], (board.home / "kept").exists()) == ("1", False)
    board.ok(board.home, "rollback", "hand-made")
    assert (board.units / "default.target.wants/mine.service").read_text() == MINE
    # The scripts of older versions read this file too, and stop at a key that they do not know.
    assert (board.home / "settings.json").read_text() == settings

    board.ok(third, "install")
    (old / "env").write_text("my own variables")
    assert f"Removed {old.name}" in board.ok(board.home, "prune")
    assert board.holds("my own variables")
