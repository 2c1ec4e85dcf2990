import gzip
import json
import lzma
import os
import uuid
from contextlib import closing

import pytest
import zstandard
from support import packing
from support.packing import Link

from cubake import engine
from cubake.errors import InputError
from cubake.files.archives.content import CHUNK
from cubake.inventory import cache, docker_image

PACKERS = {"plain": bytes, "gz": gzip.compress, "xz": lzma.compress, "zst": zstandard.compress}
LOWER = {"etc/old": "old", "data/a": "a", "keep/b": "b"}
UPPER = {"etc/.wh.old": "", "data/new": "n", "data/.wh..wh..opq": "", "keep/c": Link("b")}


def names(inventory):
    return [entry.path for entry in inventory.tree if entry.kind != "folder"]


@pytest.mark.parametrize("packer", PACKERS)
def test_a_tar_has_the_same_inventory_as_its_folder(make, read, tmp_path, packer):
    # Large enough to be spooled to disk.
    large = make.library("liba.so").read_bytes() + bytes(5 * CHUNK)
    files = {"lib/a": large, "lib/b": make.program(), "LICENSE": "MIT", "l": Link("lib")}
    plain = packing.tar(files)
    packed = read(PACKERS[packer](plain))
    unpacked = read(packing.folder(tmp_path / "folder", files))

    def facts(inventory):
        return [(e.path, e.size, e.sha256, e.link, e.text, e.binary) for e in inventory.tree]

    assert facts(packed) == facts(unpacked)
    assert packed.tree.resolve("l/a").sha256 == packing.sha256(large)
    assert packed.layers[0].digest == packing.sha256(plain)


def test_hashes_can_be_left_out(read, tmp_path):
    root = packing.folder(tmp_path / "folder", {"a": "a"})
    assert read(root, hashes=False).tree.resolve("a").sha256 == ""


@pytest.mark.parametrize("form", ["save", "save.gz", "by hand", "oci", "oci folder"])
def test_layers_merge_and_keep_what_is_deleted(read, tmp_path, form):
    saved, oci = packing.saved_image(LOWER, UPPER), packing.oci_layout({"arm64": [LOWER, UPPER]})
    tars = [packing.tar(LOWER), packing.tar(UPPER)]
    listing = json.dumps([{"Config": "config", "Layers": ["0", "1"]}])
    by_hand = {"0": tars[0], "1": tars[1], "config": packing.image_config(tars)}
    inventory = read(
        {
            "save": packing.tar(saved),
            "save.gz": gzip.compress(packing.tar(saved)),
            "by hand": packing.tar({**by_hand, "manifest.json": listing}),
            "oci": packing.tar(oci),
            "oci folder": packing.folder(tmp_path / "layout", oci),
        }[form]
    )
    assert inventory.form == "image"
    assert names(inventory) == ["data/new", "keep/b", "keep/c"]
    assert [inventory.tree.layer_of(path) for path in ("keep/b", "keep/c")] == [0, 1]
    assert names(inventory.layer_alone(0)) == sorted(LOWER)


def test_a_platform_is_chosen_and_attestations_are_not(read):
    platforms = {"arm64": [{"arm": ""}], "amd64": [{"x86": ""}], "unknown": []}
    archive = packing.tar(packing.oci_layout(platforms))
    assert names(read(archive, architecture="amd64")) == ["x86"]
    with pytest.raises(InputError, match="2 images, for amd64, arm64"):
        read(archive)


def test_a_layer_is_read_once_across_images(read, monkeypatch):
    first = read(packing.tar(packing.saved_image(LOWER, UPPER)))
    monkeypatch.setattr(cache, "scan", None)
    assert read(packing.tar(packing.saved_image(UPPER, LOWER))).layers == first.layers[::-1]


def test_tars_of_one_size_and_start_are_told_apart(read):
    for text in ("one", "two", "one"):
        inventory = read(packing.tar({"first": bytes(CHUNK), "LICENSE": text}))
        assert inventory.tree.text("LICENSE") == text


def test_the_cache_keeps_every_fact_and_mends_itself(make, read, store):
    odd_name = os.fsdecode(b"caf\xe9")
    archive = packing.tar({odd_name: make.linked_by_nvcc("sm_110"), "COPYING": b"\xff text"})
    first = read(archive)
    assert read(archive) == first
    [record] = store.root.glob("inventories/*/*.json")
    record.write_text("{")
    assert read(archive) == first
    assert names(first) == ["COPYING", "caf\\xe9"]


def test_links_and_dots_stay_inside(read, tmp_path):
    (tmp_path / "outside").write_text("not the target's")
    links = {"up": Link("../outside"), "root": Link(str(tmp_path)), "loop": Link("loop")}
    tree = read(packing.folder(tmp_path / "folder", links)).tree
    assert [tree.resolve(path) for path in ("up", "root/outside", "loop")] == [None] * 3

    tree = read(packing.tar({"../../a": "a", "/d/b": Link("../../../a"), "c": Link("/d/b")})).tree
    assert tree.resolve("c").path == "a"


def test_writing_through_a_link_depends_on_its_layer(read):
    base = {"usr/lib/a": "a", "lib": Link("usr/lib"), "lib/b": "b", "h": Link("lib/b", hard=True)}
    assert names(read(packing.tar(base))) == ["h", "lib", "usr/lib/a", "usr/lib/b"]
    # As with overlayfs, a folder in a higher layer hides the link.
    image = read(packing.tar(packing.saved_image(base, {"lib/c": "c"})))
    assert image.tree.resolve("lib/a") is None
    assert image.tree.resolve("h").sha256 == packing.sha256(b"b")


def test_python_metadata(read):
    headers = "License-Expression: MIT\nRequires-Dist: a\nRequires-Dist: b>1\n\nName: in the body"
    files = {"demo/__init__.py": "pass", "demo/LICENSE.txt": "terms", "demo/license.py": ""}
    wheel = read(packing.zip_of(packing.distribution("De_mo", "1.2", files, metadata=headers)))
    [package] = wheel.distributions
    assert (wheel.form, package.canonical_name, package.version) == ("wheel", "de-mo", "1.2")
    assert package.field("license-expression") == "MIT"
    assert package.fields["requires-dist"] == ("a", "b>1")
    assert package.files[0].sha256 == wheel.tree.resolve("demo/__init__.py").sha256
    assert wheel.distributions_of("demo/__init__.py") == [package]
    assert [entry.text for entry in wheel.license_files] == ["terms"]


def test_dpkg_metadata(read):
    status = (
        "Package: libz1\nStatus: install ok installed\nArchitecture: arm64\nVersion: 1:1.3+b1\n"
        "Source: zlib (1:1.3)\nDescription: small\n Package: not one\nDepends: libc6\n\n"
        "Package: gone\nStatus: deinstall ok config-files\n"
    )
    files = {
        "usr/lib/libz.so.1": "z",
        "lib": Link("usr/lib"),
        "usr/lib/os-release": 'ID=debian\nVERSION_ID="13"\n',
        "var/lib/dpkg/status": status,
        "var/lib/dpkg/info/libz1:arm64.list": "/.\n/lib/libz.so.1\n/usr/share/man/z.1\n",
    }
    inventory = read(packing.tar(files))
    [package] = inventory.debian_packages
    assert (package.name, package.source, package.source_version) == ("libz1", "zlib", "1:1.3")
    assert (package.fields["depends"], package.files) == ("libc6", ("usr/lib/libz.so.1",))
    assert inventory.os_release == {"ID": "debian", "VERSION_ID": "13"}


def test_our_manifests(read):
    inventory = read(packing.tar(packing.recipe_layer({"bin/tool": "x"})))
    assert inventory.manifest_of("opt/cubake/bin/tool").manifest.recipe == "demo"
    newer = read(packing.tar({"share/cubake/demo.json": '{"format": 2}'}))
    with pytest.raises(InputError, match="upgrade cubake"):
        newer.manifest_of("bin/tool")


@pytest.mark.docker
def test_an_image_in_the_engine_is_saved_only_once(store, monkeypatch):
    tag = f"cubake-test/{uuid.uuid4().hex}:latest"
    assert docker_image.read_docker_image(tag, store) is None
    with closing(engine.connect()) as client:
        client.images.load(
            packing.tar(packing.saved_image(LOWER, UPPER, tag=tag, env=[f"A={tag}"]))
        )
        try:
            first = docker_image.read_docker_image(tag, store)
            monkeypatch.setattr(docker_image, "read_image_archive", None)
            second = docker_image.read_docker_image(tag, store)
        finally:
            client.images.remove(tag)
    assert names(first) == ["data/new", "keep/b", "keep/c"]
    assert (second.layers, second.digest) == (first.layers, first.digest)
    assert second.config.environment == first.config.environment == {"A": tag}


@pytest.mark.docker
def test_an_image_whose_layers_are_in_the_store_is_not_saved(store, monkeypatch):
    tag = f"cubake-test/{uuid.uuid4().hex}:latest"
    for layer in map(packing.tar, (LOWER, UPPER)):
        (store.folder("blobs") / packing.sha256(layer)).write_bytes(layer)
    monkeypatch.setattr(docker_image, "read_image_archive", None)
    with closing(engine.connect()) as client:
        client.images.load(
            packing.tar(packing.saved_image(LOWER, UPPER, tag=tag, env=[f"A={tag}"]))
        )
        try:
            assert names(docker_image.read_docker_image(tag, store)) == [
                "data/new",
                "keep/b",
                "keep/c",
            ]
        finally:
            client.images.remove(tag)
