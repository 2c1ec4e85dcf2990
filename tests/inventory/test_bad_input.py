import gzip
import io
import lzma
import os
import tarfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import packing
from support.compilers import gcc_for, gencode, run

from cubake.errors import InputError
from cubake.files.archives import limits
from cubake.files.archives.content import HEAD, DamageError, Window
from cubake.files.archives.members import inside
from cubake.inventory.binary.fatbin import unpack_lz4
from cubake.inventory.binary.read import is_binary, read_binary
from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord, ScannedLayer

FILES = {"a/one": bytes(range(256)) * 9, "a/two": "two", "long/" * 30 + "name": "three"}
ARCHIVES = {
    "tar": packing.tar(FILES),
    "gz": gzip.compress(packing.tar(FILES), mtime=0),
    "xz": lzma.compress(packing.tar(FILES)),
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress(packing.tar(FILES)),
    "zip": packing.zip_of(FILES),
    "save": packing.tar(packing.saved_image(FILES)),
    "oci": packing.tar(packing.oci_layout({"arm64": [FILES]})),
}
BINARIES = ["library", "object", "archive", "fatbin", "lz4", "cubin", "ptx"]
# The fixtures hold no state that one example could leave for the next.
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(scope="session")
def samples(make, tmp_path_factory):
    archive = tmp_path_factory.mktemp("archive") / "a"
    run(gcc_for("aarch64", "ar"), "rc", archive, make.cuda_object("sm_121"))
    packed = ("--compress-mode=speed", "-Xfatbin=-compress-all")
    paths = {
        "library": make.cuda_library("sm_121", flags=["-Wl,-z,max-page-size=4096"]),
        "object": make.cuda_object("sm_121"),
        "archive": archive,
        "fatbin": make.cuda("-fatbin", gencode("sm_110"), "--compress-mode=none"),
        "lz4": make.cuda("-fatbin", gencode("sm_110"), *packed),
        "cubin": make.cuda("-cubin", "-arch=sm_110"),
        "ptx": make.cuda("-ptx", "-arch=sm_110f"),
    }
    return {kind: path.read_bytes() for kind, path in paths.items()}


def parse(data):
    head = data[:HEAD]
    return read_binary(Window.of_file(io.BytesIO(data)), head) if is_binary(head) else None


def corrupted(draw, data):
    # Headers and tables lie at the two ends.
    ends = st.integers(-min(2048, len(data)), min(2048, len(data) - 1))
    places = st.one_of(ends, st.integers(0, len(data) - 1))
    junk = st.one_of(st.binary(min_size=1, max_size=4), st.sampled_from([b"\xff" * 8, bytes(8)]))
    changed = bytearray(data)
    for place, new in draw(st.lists(st.tuples(places, junk), min_size=1, max_size=6)):
        changed[place % len(data) : place % len(data) + len(new)] = new
    return bytes(changed[: len(data)])


def contents(inventory):
    return {entry.path: entry.sha256 for entry in inventory.tree if entry.kind == "file"}


@pytest.mark.parametrize("kind", BINARIES)
@quick
@given(data=st.data())
def test_a_cut_binary_is_damaged(samples, kind, data):
    whole = samples[kind]
    assert parse(whole).gpu_code
    shortest = whole.index(b"{") + 1 if kind == "ptx" else 9
    size = data.draw(st.integers(shortest, len(whole.rstrip(b"\n")) - 1))
    assert parse(whole[:size]).damage


@pytest.mark.parametrize("kind", BINARIES)
@quick
@given(data=st.data())
def test_a_corrupt_binary_gives_facts_or_damage(samples, kind, data):
    binary = parse(corrupted(data.draw, samples[kind]))
    assert binary is None or not (binary.damage and binary.gpu_code)


def test_a_corrupt_fat_binary_in_a_sound_library_is_damage(samples):
    start = samples["library"].index(b"\x50\xed\x55\xba")
    # The magic, the size, the entry's kind, its header's size, its payload's size.
    for offset, junk in ((0, b"x"), (11, b"\x7f"), (16, b"\0"), (20, b"\0"), (27, b"\x7f")):
        data = bytearray(samples["library"])
        data[start + offset] = junk[0]
        assert "fat binary" in parse(bytes(data)).damage


@given(st.binary(max_size=200), st.integers(1, 500))
def test_lz4_keeps_to_its_limit(block, limit):
    with suppress(DamageError):
        assert len(unpack_lz4(block, limit)) <= limit


def test_lz4_matches_may_overlap_their_output():
    assert unpack_lz4(b"\x23ab\x02\x00\x10c", 100) == b"ababababac"


@pytest.mark.parametrize("kind", ARCHIVES)
@quick
@given(data=st.data())
def test_a_cut_archive_is_refused_or_whole(read, kind, data):
    whole = ARCHIVES[kind]
    sizes = st.integers(0, len(whole) - 1)
    size = data.draw(st.one_of(sizes, sizes.map(lambda size: size // 512 * 512)))
    with suppress(InputError):
        assert contents(read(whole[:size])) == contents(read(whole))


@pytest.mark.parametrize("kind", ARCHIVES)
@quick
@given(data=st.data())
def test_a_corrupt_archive_is_refused_or_whole(read, kind, data):
    expected = contents(read(ARCHIVES[kind]))
    with suppress(InputError):
        found = contents(read(corrupted(data.draw, ARCHIVES[kind])))
        # A plain tar has checksums for its headers only.
        assert len(found) == len(expected) if kind == "tar" else found == expected


def test_a_zeroed_header_is_not_the_end(read):
    data = bytearray(packing.tar({"a": "a", "b": "b", "c": "c"}))
    data[1024:1536] = bytes(512)
    with pytest.raises(InputError, match="data after the end"):
        read(bytes(data))


def test_a_changed_layer_is_refused_although_the_original_is_cached(read):
    read(ARCHIVES["save"])
    with pytest.raises(InputError, match="digests that its config lists"):
        read(ARCHIVES["save"].replace(bytes(range(256)), bytes(256), 1))


def header(name, size=0, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("archive", "complaint"),
    [
        (header("huge", 10**12), "size of huge is 1,000,000,000,000, and the limit"),
        (gzip.compress(header("huge", 10**12)), "and the limit"),
        (header("name", 10**10, tarfile.GNUTYPE_LONGNAME), "impossible size"),
        (header("back", -512) + bytes(1024), "damaged"),
        (packing.tar({"d/" * 300 + "x": ""}), "depth of a path"),
        (packing.tar({"x" * 5000: ""}), "length of a path"),
        (packing.tar(packing.oci_layout({"arm64": []}, nesting=9)), "nesting of indexes"),
        (gzip.compress(b"no tar" * 200), "not a whole tar"),
        (b"plain text", "neither a binary nor an archive"),
        (b"", "empty"),
    ],
    ids=range(10),
)
def test_refusals(read, archive, complaint):
    with pytest.raises(InputError, match=complaint):
        read(archive)


@pytest.mark.parametrize("limit", ["ENTRIES", "ARCHIVE_BYTES", "FILE_BYTES"])
@pytest.mark.parametrize("kind", ["gz", "zip", "save"])
def test_limits_hold_in_every_kind_of_archive(read, monkeypatch, limit, kind):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="the limit is 2"):
        read(ARCHIVES[kind])


def test_a_pipe_is_never_opened(read, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert read(tmp_path).tree.resolve("pipe").kind == "device"
    with pytest.raises(InputError, match="neither a regular file"):
        read(tmp_path / "pipe")


paths = st.lists(st.sampled_from(["a", "b", "..", ".", "", ".wh.a"]), max_size=4).map("/".join)
entries = st.builds(
    FileRecord,
    paths.map(inside).filter(bool),
    st.sampled_from(["file", "folder", "link", "hard-link"]),
    link=paths,
)


@given(st.lists(st.lists(entries, max_size=8).map(tuple).map(ScannedLayer), max_size=3), paths)
def test_any_layers_merge_into_a_consistent_tree(layers, path):
    tree = Inventory("", "image", tuple(layers)).tree
    listed = list(tree)
    assert all(tree.entry(entry.path) is entry for entry in listed)
    found = tree.resolve(path)
    assert found is None or (found.kind != "link" and (found in listed or not found.path))


lines = st.sampled_from(["Package: a", "Source: (", "Name:", " x", "", "a,sha256=\xe9,", '"', "\0"])


@given(st.lists(st.one_of(lines, st.text(max_size=12))).map("\n".join))
def test_any_text_can_be_metadata(text):
    places = ["a.dist-info/METADATA", "a.dist-info/RECORD", "var/lib/dpkg/status", "etc/os-release"]
    inventory = Inventory(
        "", "folder", (ScannedLayer(tuple(FileRecord(at, text=text) for at in places)),)
    )
    [package] = inventory.distributions
    assert not any(file.path.startswith(("/", "../")) for file in package.files)
    assert len(inventory.debian_packages) <= text.lower().count("package:")
    assert all(name in text for name in inventory.os_release)
