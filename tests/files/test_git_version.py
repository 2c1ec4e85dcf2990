"""A package that takes its version from git is given that version without the repository."""

from support.repositories import commit, git

from cubake.files.folders.taking import take_folder

TABLES = "[build-system]\nrequires = ['setuptools-scm']\n[project]\nname = 'app'\n"


def test_a_checkout_is_taken_like_its_sdist(tmp_path):
    def metadata():
        return take_folder(tmp_path).tree["PKG-INFO"].read().decode()

    sha = commit(tmp_path, {"pyproject.toml": TABLES})
    assert metadata().endswith(f"Name: app\nVersion: 0.1.dev1+g{sha[:9]}\n")
    git(tmp_path, "tag", "v1.9")
    assert metadata().endswith("Version: 1.9\n")
    sha = commit(tmp_path, {"data.json": ""})
    assert metadata().endswith(f"Version: 1.10.dev1+g{sha[:9]}\n")
    assert "PKG-INFO" not in take_folder(tmp_path, as_is=True).tree
    assert not (tmp_path / "PKG-INFO").exists()
    (tmp_path / "PKG-INFO").write_text("Version: 7")
    assert metadata() == "Version: 7"
