"""A labelled wheel is still a valid one."""

import base64
import csv
import hashlib
import zipfile

import pytest
from support.project import wheel_of

from cubake.wheel.index.label import labelled


@pytest.mark.parametrize(
    ("version", "board", "bound_to", "result"),
    [
        ("1.0", "thor", {}, "1.0+thor"),
        (
            "2!1.0+abc",
            "thor-jp7.2",
            {"torch": "2.9.0+cu130"},
            "2!1.0+abc.thor.jp7.2.torch2.9.0.cu130",
        ),
    ],
)
def test_its_name_folders_metadata_and_record_agree(tmp_path, version, board, bound_to, result):
    vendored = "a/_vendor/b-1.dist-info/METADATA"
    name, content = wheel_of("a", version, ["torch"], files={vendored: "Version: 1\n"})
    (wheel := tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(wheel, "a") as archive:
        script = zipfile.ZipInfo(f"a-{version}.data/scripts/run, now")
        script.external_attr = 0o100755 << 16
        archive.writestr(script, "#!python")

    new = labelled(wheel, board, bound_to)
    assert new.name == f"a-{result}-py3-none-any.whl"
    archive = zipfile.ZipFile(new)
    pins = [f"Requires-Dist: {name}=={version}" for name, version in bound_to.items()]
    metadata = archive.read(f"a-{result}.dist-info/METADATA").decode().splitlines()
    assert metadata[1:] == ["Name: a", f"Version: {result}", *pins, "Requires-Dist: torch"]
    assert archive.read(vendored) == b"Version: 1\n"
    assert archive.getinfo(f"a-{result}.data/scripts/run, now").external_attr >> 16 == 0o100755
    *rows, last = csv.reader(archive.read(archive.namelist()[-1]).decode().splitlines())
    assert [row[0] for row in (*rows, last)] == archive.namelist()
    for path, digest, size in rows:
        expected = base64.urlsafe_b64encode(hashlib.sha256(archive.read(path)).digest())
        assert (digest + "=", int(size)) == (f"sha256={expected.decode()}", len(archive.read(path)))
