"""A lock that is read from its copy in the store is the lock that was written."""

from cubake.lock import lockfile
from cubake.lock.lockfile import ImageLock, lock_text, read_lock, recall_lock
from cubake.spec.build_knowledge import BuildKnowledge


def test_the_copy_has_all_of_the_lock(project, store, tmp_path, monkeypatch):
    shipped = read_lock(ImageLock, project.catalog.find("images/thor-onnx/lock.yaml"))
    known = BuildKnowledge(entries=project.catalog.knowledge().builds)
    lock, path = shipped.model_copy(update={"builds": {"all": known}}), tmp_path / "lock.yaml"
    path.write_text(lock_text(lock))
    assert recall_lock(ImageLock, path, store) == lock
    [copy] = store.folder("memos").iterdir()
    copy.write_bytes(copy.read_bytes()[:-9])
    assert recall_lock(ImageLock, path, store) == lock
    with monkeypatch.context() as patch:
        patch.delattr(lockfile, "read_lock")
        assert lock_text(recall_lock(ImageLock, path, store)) == path.read_text()
    path.write_text(lock_text(shipped))
    assert recall_lock(ImageLock, path, store) == shipped
