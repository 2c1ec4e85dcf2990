import pytest

from cubake.memos import Memo, own_code


def test_own_code_covers_the_packages_of_every_folder_on_the_path(tmp_path, monkeypatch):
    before = own_code.__wrapped__()
    monkeypatch.syspath_prepend(tmp_path)
    assert own_code.__wrapped__() == before
    (tmp_path / "library-2.dist-info").mkdir()
    assert own_code.__wrapped__() != before


def test_a_memo_that_cannot_be_written_is_only_missing(store):
    memo = Memo(store, "question")
    store.root.mkdir(parents=True, exist_ok=True)
    (store.root / "memos").touch()
    memo.write("answer")
    with pytest.raises(NotADirectoryError):
        memo.read()
    (store.root / "memos").unlink()
    memo.write("answer")
    assert Memo(store, "question").read() == b"answer"
