import pytest

from cubake.inventory.read import read_path


@pytest.fixture
def read(tmp_path, store):
    """The inventory of a path, or of bytes in a file whose name tells nothing."""

    def inventory(target, **options):
        if isinstance(target, bytes):
            (tmp_path / "target").write_bytes(target)
            target = tmp_path / "target"
        return read_path(target, store, **options)

    return inventory
