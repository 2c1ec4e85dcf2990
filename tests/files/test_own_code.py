from cubake.files.own_code import own_code


def test_it_covers_the_packages_of_every_folder_on_the_path(tmp_path, monkeypatch):
    before = own_code.__wrapped__()
    monkeypatch.syspath_prepend(tmp_path)
    assert own_code.__wrapped__() == before
    (tmp_path / "library-2.dist-info").mkdir()
    assert own_code.__wrapped__() != before
