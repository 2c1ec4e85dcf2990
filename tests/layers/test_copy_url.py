"""A `url` under `copy`."""

import hashlib

import pytest
from support.small_image import small  # noqa: F401

pytestmark = pytest.mark.docker


@pytest.fixture
def download(server):
    server.files["/weights.bin"] = server.files["/weights.bin?token=secret"] = b"1 2 3"
    sha256 = hashlib.sha256(b"1 2 3").hexdigest()
    return {"url": f"{server.url}/weights.bin", "sha256": sha256, "to": "/app/"}


def test_it_has_its_own_layer_and_takes_the_place_of_an_earlier_file(
    small,  # noqa: F811
    project,
    download,
):
    project.write("app/weights.bin", "a pointer of Git LFS")
    project.write("app/main.py", "")
    download |= {"url": download["url"] + "?token=secret", "owner": "7:8", "executable": True}
    small.build(copy=[{"from": "app", "to": "/app"}, download])
    file = small.members("download-weights-bin")["app/weights.bin"]
    assert (file.size, file.uid, file.gid, file.mode) == (5, 7, 8, 0o755)
    assert [name for name in small.members("files") if name[:4] == "app/"] == ["app/main.py"]
    assert "secret" not in small.built.model_dump_json()
    assert download["sha256"] in small.built.locks["lock.yaml"]


def test_other_bytes_are_fatal(small, server, download):  # noqa: F811
    server.files["/weights.bin"] = b"1 2 4"
    assert download["sha256"] in small.build(copy=[download], code=1).err
