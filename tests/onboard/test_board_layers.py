"""Releases whose checksums all fit, and whose layers or sources are damaged all the same."""

import gzip
import hashlib
import io
import json
import tarfile

import pytest

from cubake.onboard.manifest import problems_in, sums_text


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def reseal(release, files, change=lambda manifest: None):
    """Put files into a release, and make its checksums fit them."""
    manifest = json.loads((release / "release.json").read_text())
    for name, content in files.items():
        (release / name).parent.mkdir(parents=True, exist_ok=True)
        (release / name).write_bytes(content)
        manifest["files"][name] = sha256(content)
    change(manifest)
    text = json.dumps(manifest).encode()
    (release / "release.json").write_bytes(text)
    sums = manifest["files"] | {"release.json": sha256(text)}
    (release / "SHA256SUMS.txt").write_text(sums_text(sums))


def layer_of(release, role="layer"):
    layers = json.loads((release / "release.json").read_text())["layers"]
    [name] = [layer["file"] for layer in layers if layer["role"] == role]
    return name, (release / name).read_bytes()


def cut_tar(packed, offset):
    """Cut at `offset` bytes into a header in the middle of the tar."""
    plain = gzip.decompress(packed)
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        return plain[: archive.getmember("opt/cubake/share/many/067").offset + offset]


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


DAMAGE = {
    "gzip-cut-in-a-header": lambda packed: gzip.compress(cut_tar(packed, 100))[:-8],
    "gzip-cut-in-data": lambda packed: gzip.compress(cut_tar(packed, 515))[:-8],
    "gzip-cut-in-its-trailer": lambda packed: packed[:-3],
    "tar-cut-between-files": lambda packed: gzip.compress(cut_tar(packed, 0)),
    "flipped-bit": lambda packed: flip(packed, len(packed) // 2),
    "other-content": lambda packed: gzip.compress(
        gzip.decompress(packed).replace(b"file 067", b"file 999")
    ),
    "empty": lambda packed: b"",
}


@pytest.fixture(autouse=True)
def many_files(maker, project):
    maker.image["services"] = {}
    for number in range(120):
        project.write(f"recipes/server/share/many/{number:03}", f"file {number:03}")


def assert_refused(board, release, name):
    before = sorted(board.home.glob("versions/*"))
    current = (board.home / "current").resolve()
    done = board.run(release, "install")
    assert (done.returncode, f"damaged: {name} " in done.stderr) == (1, True), done.stderr
    assert "Traceback" not in done.stderr
    assert sorted(board.home.glob("versions/*")) == before
    assert (board.home / "current").resolve() == current


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_layer_is_refused_by_the_board_and_by_verify(maker, board, cubake, damage):
    board.ok(maker.release("1"), "install")
    release = maker.release("2")
    name, packed = layer_of(release)
    reseal(release, {name: DAMAGE[damage](packed)})
    assert_refused(board, release, name)
    verified = cubake("verify", release)
    assert (verified.code, f"damaged: {name} " in verified.out) == (1, True)


@pytest.mark.parametrize("offset", [0, 100, 515])
def test_a_cut_tar_is_refused_although_the_release_states_its_hash(maker, board, offset):
    release = maker.release()
    name, packed = layer_of(release)
    plain = cut_tar(packed, offset)
    reseal(
        release,
        {name: gzip.compress(plain)},
        lambda manifest: manifest["layers"][0].update(sha256=sha256(plain)),
    )
    assert_refused(board, release, name)


def test_a_damaged_layer_is_refused_although_its_version_is_unpacked(maker, board):
    release = maker.release("1")
    board.ok(release, "install")
    board.ok(maker.release("2"), "install")
    name, packed = layer_of(release)
    reseal(release, {name: packed[:-100]})
    assert_refused(board, release, name)


@pytest.mark.parametrize("part", ["base", "source"])
def test_files_that_the_board_does_not_unpack_are_checked_too(maker, board, part):
    maker.image["outputs"] = ["image", "bundle"]
    release = maker.release()
    source = "sources/server/source.tar.gz", gzip.compress(b"source" * 100)
    name, packed = layer_of(release, "base") if part == "base" else source
    reseal(release, {name: packed})
    assert problems_in(release) == []
    reseal(release, {name: packed[:-10]})
    assert problems_in(release) == [f"damaged: {name} is cut short"]
    assert_refused(board, release, name)


def test_a_layer_with_files_left_out_is_checked_against_its_file_name(maker):
    release = maker.release()
    name, packed = layer_of(release)
    taken = {"url": "", "file": "compat.deb", "sha256": sha256(b"package"), "files": {}}
    whole = {"sha256": sha256(b"the layer with its driver"), "taken": taken}
    reseal(release, {}, lambda manifest: manifest["layers"][0].update(whole))
    assert problems_in(release) == []
    reseal(release, {name: DAMAGE["other-content"](packed)})
    assert problems_in(release) == [
        f"damaged: {name} does not unpack to the sha256 that the release states"
    ]
