"""A package that takes its version from git is given that version without the repository."""

from support.repositories import commit, git

from cubake.files.folders.git_version import ARCHIVAL
from cubake.files.folders.taking import take_folder

TABLES = "[build-system]\nrequires = ['setuptools-scm']\n[project]\nname = 'app'\n"


def test_a_checkout_is_taken_like_its_archive(tmp_path):
    def archival():
        return take_folder(tmp_path).tree[ARCHIVAL].read().decode()

    sha = commit(tmp_path, {"pyproject.toml": TABLES})
    assert archival() == f"node: {sha}\ndescribe-name: 0.0-1-g{sha}\n"
    git(tmp_path, "tag", "v1.9")
    assert archival().endswith(f" v1.9-0-g{sha}\n")
    sha = commit(tmp_path, {"data.json": ""})
    assert archival().endswith(f" v1.9-1-g{sha}\n")
    assert ARCHIVAL not in take_folder(tmp_path, as_is=True).tree
    assert not (tmp_path / ARCHIVAL).exists()
    (tmp_path / "PKG-INFO").write_text("Version: 7")
    assert ARCHIVAL not in take_folder(tmp_path).tree


def test_a_package_that_states_its_version_gets_only_its_list_of_files(tmp_path):
    commit(tmp_path, {"pyproject.toml": f"{TABLES}version = '1'"})
    assert set(take_folder(tmp_path).tree) == {"pyproject.toml", "MANIFEST.in"}


def test_a_checkouts_monitor_is_not_started(tmp_path):
    commit(tmp_path / "app", {"pyproject.toml": TABLES})
    git(tmp_path / "app", "config", "core.fsmonitor", f"touch '{tmp_path}/ran' #")
    assert "pyproject.toml" in take_folder(tmp_path / "app").tree
    assert not (tmp_path / "ran").exists()
