"""Builds layers from source archives that are damaged, oddly named or oddly encoded."""

import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import zipfile
import zlib

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import packing
from support.layers import files_in, last_step, made
from support.project import tar_of, wheel_of, zip_of

from cubake.errors import InputError
from cubake.sources import oci

FILES = {name: random.Random(name).randbytes(512) for name in ("a", "b", "c")}
TAR = tar_of(FILES)
MEMBER = 1024
"""The size of each member of TAR, with its header."""


def zstd(data):
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def deflated(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def deb_of(data_name, data):
    parts = {"debian-binary": b"2.0\n", "control.tar": tar_of({"control": b""}), data_name: data}
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(part):<10}`\n".encode() + part + b"\n" * (len(part) % 2)
        for name, part in parts.items()
    )


def conda_of(packed):
    return zip_of({"metadata.json": "{}", "pkg-x-1-0.tar.zst": packed})


def overwritten(data, offset, junk):
    return data[:offset] + junk + data[offset + len(junk) :]


def with_index_field(archive, offset, value):
    """The zip with one field of its first index entry changed."""
    return overwritten(archive, archive.index(b"PK\x01\x02") + offset, value)


def zip_with_raw_name(name, extra=b""):
    """A zip whose only member has these bytes as its name, and no UTF-8 flag."""
    info = zipfile.ZipInfo("#" * len(name))
    info.extra = extra
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(info, b"text")
    return buffer.getvalue().replace(info.filename.encode(), name)


@pytest.fixture
def ship(project, store):
    """Builds a layer from one source file, and returns the layer's files."""

    def build(name, content, more=""):
        project.write(f"recipes/{name}", "").write_bytes(content)
        project.recipe("r", f"sources: [{{path: {name}}}]\n{more}")
        project.image("mine", "[r]")
        files = files_in(made(project, last_step(project, store)))
        del files["share/cubake/r.json"]
        return files

    return build


WHEEL_NAME, WHEEL = wheel_of("tool", "1.0", files={"tool/data": b"some data"})
DAMAGED = {
    "cut-between-members.tar": TAR[: 2 * MEMBER],
    "cut-in-a-header.tar": TAR[: 2 * MEMBER + 100],
    "cut-in-a-header.tar.gz": gzip.compress(TAR[: 2 * MEMBER + 100]),
    "zeroed-header.tar": overwritten(TAR, MEMBER, bytes(512)),
    "corrupt-header.tar": overwritten(TAR, MEMBER, b"junk"),
    "joined.tar": TAR + tar_of({"d": b""}),
    "corrupt.tar.gz": overwritten(gzip.compress(TAR), 10, b"\xff" * 8),
    "corrupt.tar.bz2": overwritten(bz2.compress(TAR), 60, b"\xff" * 8),
    "corrupt-second-stream.tar.bz2": bz2.compress(TAR[:MEMBER])
    + overwritten(bz2.compress(TAR[MEMBER:]), 4, b"junk"),
    "cut-second-frame.tar.zst": zstd(TAR[:MEMBER]) + zstd(TAR[MEMBER:])[:-20],
    "cut-checksum.tar.zst": zstd(TAR)[:-2],
    "bad-crc.zip": zip_of(FILES).replace(FILES["b"], bytes(512)),
    "corrupt.zip": overwritten(deflated(FILES), 31, b"\xff" * 8),
    "corrupt-bzip2.zip": overwritten(deflated(FILES, zipfile.ZIP_BZIP2), 60, b"\xff" * 8),
    "wrong-size.zip": with_index_field(zip_of(FILES), 24, struct.pack("<I", 600)),
    "corrupt-header.zip": overwritten(zip_of(FILES), 30, b"z"),
    "cut-after-an-inner-zip.zip": zip_of({"inner.zip": zip_of(FILES), **FILES})[:-400],
    "deflate64.zip": with_index_field(zip_of(FILES), 10, struct.pack("<H", 9)),
    "cut.deb": deb_of("data.tar", TAR)[: 2 * MEMBER - len(TAR)],
    "cut-zstd.deb": deb_of("data.tar.zst", zstd(TAR[:MEMBER]) + zstd(TAR[MEMBER:]))[:-20],
    "cut.conda": conda_of(zstd(TAR[: 2 * MEMBER + 100])),
    "no-tars.conda": zip_of(FILES),
    "unknown-format.tar.lz4": b"\x04\x22\x4d\x18",
    "unknown-format.7z": b"7z\xbc\xaf\x27\x1c",
    WHEEL_NAME: WHEEL.replace(b"some data", b"same data"),
    "bad_entry_points-1.0-py3-none-any.whl": wheel_of(
        "bad_entry_points", "1.0", files={"bad_entry_points-1.0.dist-info/entry_points.txt": "junk"}
    )[1],
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_archive_is_refused_by_name(ship, name):
    with pytest.raises(InputError, match=f"^{name} cannot be unpacked: ") as refusal:
        ship(name, DAMAGED[name])
    assert refusal.value.fix


def test_a_damaged_wheel_inside_a_source_is_refused_by_name(ship):
    source = deflated({WHEEL_NAME: DAMAGED[WHEEL_NAME]})
    with pytest.raises(InputError, match=f"^{WHEEL_NAME} cannot be unpacked: .*CRC"):
        ship("wheels.zip", source, "files: {install: ['*.whl']}")


def test_a_zip_with_a_password_is_refused(ship):
    with pytest.raises(InputError, match=r"x\.zip cannot be unpacked: a is encrypted"):
        ship("x.zip", with_index_field(zip_of(FILES), 8, b"\x01"))


def test_a_compressed_tar_without_an_end_marker_ships_with_a_warning(ship, capsys):
    assert list(ship("x.tar.gz", gzip.compress(TAR[: 2 * MEMBER]))) == ["a", "b"]
    assert "x.tar.gz has no end marker" in capsys.readouterr().err


WHOLE = {
    "x.tar": TAR,
    "x.tar.zst": zstd(TAR[:MEMBER]) + zstd(TAR[MEMBER:]),
    "x.tar.gz": gzip.compress(TAR, mtime=0),
    "x.zip": deflated(FILES),
    "x.deb": deb_of("data.tar.xz", lzma.compress(TAR)),
    "x.conda": conda_of(zstd(TAR)),
}


@pytest.mark.parametrize("name", WHOLE)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_an_archive_with_damage_anywhere_is_refused_or_ships_whole(ship, name, data):
    whole = WHOLE[name]
    place = data.draw(st.integers(0, min(len(whole), 3 * MEMBER) - 1))
    # A plain tar has no checksum for its files' content, so it is only cut.
    is_cut = name == "x.tar" or data.draw(st.booleans())
    try:
        files = ship(name, whole[:place] if is_cut else overwritten(whole, place, b"\xff" * 4))
    except InputError as refusal:
        assert name in str(refusal)
    else:
        assert files == FILES


ODDLY_NAMED = {
    "SOURCE.ZIP": zip_of(FILES),
    "Source.Tar.GZ": gzip.compress(TAR),
    "source.tbz2": bz2.compress(TAR),
    "source.tbz": bz2.compress(TAR),
    "source.tzst": zstd(TAR),
    "source.tar.zstd": zstd(TAR),
    "source.tar.lzma": lzma.compress(TAR, lzma.FORMAT_ALONE),
    "source.gz": gzip.compress(TAR),
    "source.tar.gz.1": gzip.compress(TAR),
    "v1.2.3": gzip.compress(TAR),
    "download": zip_of(FILES),
    "a-zip.tar.gz": zip_of(FILES),
    "a-tar.zip": TAR,
    "SOURCE.DEB": deb_of("data.tar", TAR),
    "SOURCE.CONDA": conda_of(zstd(TAR)),
    "skippable-frame.tar.zst": b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstd(TAR),
    "padded.tar.xz": lzma.compress(TAR[:MEMBER]) + bytes(8) + lzma.compress(TAR[MEMBER:]),
}


@pytest.mark.parametrize("name", ODDLY_NAMED)
def test_an_archive_is_unpacked_under_an_odd_name(ship, name):
    assert ship(name, ODDLY_NAMED[name]) == FILES


def test_other_files_stay_whole_and_a_tar_among_them_is_pointed_out(ship, capsys):
    others = {"model.pt": zip_of(FILES), "words.gz": gzip.compress(b"words"), "blank": bytes(2048)}
    for name, content in others.items():
        assert ship(name, content) == {name: content}
    assert "warning" not in capsys.readouterr().err
    assert ship("source.bin", TAR) == {"source.bin": TAR}
    assert "source.bin is a tar archive" in capsys.readouterr().err


def test_zip_names_are_read_as_they_were_written(ship):
    assert list(ship("x.zip", zip_with_raw_name("说明-é.txt".encode()))) == ["说明-é.txt"]


@pytest.mark.parametrize("written", ["说明.txt".encode("gbk"), b"??.txt"])
def test_a_zips_unicode_field_gives_the_name(ship, written):
    value = struct.pack("<BI", 1, zlib.crc32(written)) + "说明.txt".encode()
    extra = struct.pack("<HH", 0x7075, len(value)) + value
    assert list(ship("x.zip", zip_with_raw_name(written, extra))) == ["说明.txt"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gbk.zip", zip_with_raw_name("说明.txt".encode("gbk"))),
        ("sjis.zip", zip_with_raw_name("テスト.txt".encode("shift_jis"))),
        ("sjis-backslash.zip", zip_with_raw_name("表.txt".encode("shift_jis"))),
        ("cp437.zip", zip_with_raw_name("größe.txt".encode("cp437"))),
        ("cp866.zip", zip_with_raw_name("где.txt".encode("cp866"))),
        ("latin-1.tar", tar_of({"caf\udce9.txt": b""})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_name_in_an_unknown_encoding_is_refused_unless_it_is_dropped(ship, name, content):
    with pytest.raises(InputError, match=f"^{name}: The name .* is not UTF-8"):
        ship(name, content)
    assert ship(name, content, "files: {drop: ['*.txt']}") == {}


def test_backslashes_in_a_zip_separate_folders(ship):
    assert ship("x.zip", zip_of({"top\\sub\\": b"", "top\\sub\\a.txt": b"a"})) == {
        "top/sub/a.txt": b"a"
    }
    with pytest.raises(InputError, match="leaves the archive"):
        ship("x.zip", zip_of({"..\\a.txt": b"a"}))


def test_a_tar_may_start_with_a_name_that_looks_like_a_compression(ship):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("BZh9.txt"))
    assert ship("x.tar", buffer.getvalue()) == {"BZh9.txt": b""}


def test_a_base_from_a_saved_image_is_read_whole_or_refused(tmp_path, store):
    def take_in(archive):
        (tmp_path / "base").write_bytes(archive)
        return oci.from_archive(tmp_path / "base", packing.sha256(archive), "linux/arm64", store)

    files = packing.saved_image(FILES)
    layer_name, layer = next(iter(files.items()))
    assert take_in(zstd(packing.tar(files))).layers == (packing.sha256(layer),)
    with pytest.raises(InputError, match="not the archive of one image"):
        take_in(packing.tar({**files, layer_name: gzip.compress(layer)[:-30]}))
