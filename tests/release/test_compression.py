import hashlib
import io
import os
import random
import shutil
import subprocess
import zlib
from collections import Counter
from pathlib import Path

import pytest

from cubake.files.compress import write_gzip

MB = 1 << 20


def text_of(size):
    words = [random.Random(number).randbytes(6).hex().encode() for number in range(500)]
    return b" ".join(random.Random(size).choices(words, k=size // 13 + 2))[:size]


def packed(plain):
    result = io.BytesIO()
    hashes = write_gzip(io.BytesIO(plain), result)
    assert hashes == tuple(hashlib.sha256(data).hexdigest() for data in (plain, result.getvalue()))
    return result.getvalue()


@pytest.mark.parametrize("size", [0, 1, 256, 257, MB + 256, MB + 257, 3 * MB])
def test_it_is_one_gzip_member_that_zlib_and_gzip_read(size):
    plain = text_of(size)
    result, reader = packed(plain), zlib.decompressobj(31)
    assert (reader.decompress(result), reader.eof, reader.unused_data) == (plain, True, b"")
    assert subprocess.check_output(["gzip", "-d"], input=result, timeout=60) == plain
    assert len(result) < 400 + size / 2


def test_the_number_of_cores_changes_no_byte(monkeypatch):
    plain, results = text_of(MB) * 7, set()
    for cores in (1, 2, 16):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        results.add(packed(plain))
    assert len(results) == 1


def test_a_full_disk_stops_it():
    class SmallDisk(io.BytesIO):
        def write(self, data):
            if self.tell() > MB:
                raise OSError(28, "No space left on device")
            return super().write(data)

    with pytest.raises(OSError, match="No space"):
        write_gzip(io.BytesIO(os.urandom(MB) * 9), SmallDisk())


def test_a_release_opens_a_layer_once_and_does_not_hash_its_compressed_form_again(
    maker, cubake, store, project, monkeypatch
):
    folder = maker.release()  # As after a build, the layer's inventory is now known.
    [layer] = folder.glob("layers/*.tar.gz")
    plain, blob = layer.name.partition(".")[0], hashlib.sha256(layer.read_bytes()).hexdigest()
    store.blob(blob).unlink()
    shutil.rmtree(project.root / "dist")
    opened, real_open = Counter(), Path.open

    def counting(path, *arguments, **options):
        opened[path.name] += 1
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", counting)
    assert cubake("release", "mine").code == 0
    # The one `result` that is not for writing is for fsync.
    assert [opened[name] for name in (plain, "result", blob, layer.name)] == [1, 2, 0, 0]
    assert cubake("verify", folder).code == 0
