"""Layers that are unpacked need no engine."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support.layers import files_in, last_step, made
from support.project import tar_of, wheel_of, zip_of

from cubake.errors import CubakeError
from cubake.files import tree as trees


def step_of(project, store, recipe, board="thor"):
    project.recipe("r", recipe)
    project.image("mine", "[r]", board)
    return last_step(project, store)


def layer_of(project, store, recipe, board="thor"):
    return made(project, step_of(project, store, recipe, board))


def put(project, name, content):
    project.write(f"recipes/{name}", "").write_bytes(content)


def test_a_layer_keeps_drops_links_and_describes_itself(project, store):
    content = {"top/lib/libx.so.1": b"x", "top/lib/libx.a": b"a", "top/COPYING": b"c", "top/h": b""}
    put(project, "x.tar.gz", tar_of(content, "gz"))
    recipe = """
        sources: [{path: x.tar.gz, subdir: top}]
        files:
          keep: [{from: lib, to: x}, {from: COPYING, to: share/licenses/r}]
          drop: ["**/*.a"]
          link: [{from: x/lib/*.so.*, to: lib}]
        claims:
          vendored: [{name: y, supplier: Y, license: MIT, inside: ["x/lib/*"]}]
        """
    files = files_in(layer_of(project, store, recipe))
    manifest = json.loads(files.pop("share/cubake/r.json"))
    assert files == {
        "lib/libx.so.1": "../x/lib/libx.so.1",
        "x/lib/libx.so.1": b"x",
        "share/licenses/r/COPYING": b"c",
    }
    assert manifest["files"]["x/lib/libx.so.1"] == hashlib.sha256(b"x").hexdigest()
    assert manifest["license_files"] == ["share/licenses/r/COPYING"]
    assert manifest["vendored"][0]["inside"] == ["x/lib/libx.so.1"]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("x.tar", tar_of),
        ("x.tar.xz", lambda files: tar_of(files, "xz")),
        ("x.tar.bz2", lambda files: tar_of(files, "bz2")),
        ("x.tar.zst", lambda files: zstandard.compress(tar_of(files))),
        ("x.zip", zip_of),
    ],
)
def test_each_kind_of_archive_loses_its_times_and_owners(project, store, name, pack):
    put(project, name, pack({"b/模型": b"2", "a": b"1"}))
    layer = layer_of(project, store, f"sources: [{{path: {name}}}]")
    with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
        stamps = {(one.mtime, one.uid, one.gid, one.mode) for one in archive if one.isfile()}
    assert stamps == {(trees.EPOCH, 0, 0, 0o644)}
    assert list(files_in(layer))[:2] == ["a", "b/模型"]


def test_a_wheel_is_installed_with_working_launchers(project, store, tmp_path):
    extra = {
        "tool/main.py": "def run():\n    print('ran')\n    return 7\n",
        "tool-1.0.dist-info/entry_points.txt": "[console_scripts]\nTool = tool.main:run [cli]\n",
        "tool-1.0.data/scripts/old": "#!python\n",
        "tool-1.0.data/data/share/note": "n",
    }
    name, wheel = wheel_of("tool", "1.0", files=extra)
    put(project, name, wheel)
    files = files_in(layer_of(project, store, f"sources: [{{path: {name}}}]"))
    assert (files["bin/old"], files["share/note"]) == (b"#!/usr/bin/env python3\n", b"n")
    subprocess.run(["tar", "xf", project.root / "layer.tar", "-C", tmp_path], check=True)
    prefix = tmp_path / "opt/cubake"
    env = {"PYTHONPATH": str(prefix / "python")}
    ran = subprocess.run([sys.executable, prefix / "bin/Tool"], env=env, capture_output=True)
    assert (ran.returncode, ran.stdout) == (7, b"ran\n")


def test_boards_share_a_layer_that_uses_none_of_their_facts(project, store):
    project.write("recipes/data/a", "1")
    recipe = "sources: [{path: data}]"
    assert layer_of(project, store, recipe) == layer_of(project, store, recipe, "gb10")


def test_the_key_follows_content_and_nothing_else(project, store):
    file, recipe = project.write("recipes/data/a", "1"), "sources: [{path: data}]\n"
    key = step_of(project, store, recipe).key
    os.utime(file, (1, 1))
    file.chmod(0o600)
    assert step_of(project, store, recipe + "checks: [{name: a, run: [b]}]").key == key
    assert step_of(project, store, recipe + "files: {drop: [b]}").key != key
    file.chmod(0o700)
    executable = step_of(project, store, recipe).key
    file.write_text("2")
    assert len({key, executable, step_of(project, store, recipe).key}) == 3


@pytest.mark.parametrize(
    ("content", "recipe", "words"),
    [
        (tar_of({"../out": b""}), "sources: [{path: x.tar}]", "leaves the archive"),
        (tar_of({"a": b"", "a/b": b""}), "sources: [{path: x.tar}]", "not a folder"),
        (tar_of({"a": b"1" * 9999}, "gz")[:40], "sources: [{path: x.tar}]", "cannot be unpacked"),
        (tar_of({"a": b""}), "sources: [{path: x.tar, subdir: b}]", "At its top are: a"),
        (tar_of({"a": b""}), "sources: [{path: y.tar}]", "no y.tar beside"),
        (
            tar_of({"a": b""}),
            "sources: [{path: x.tar}]\nfiles: {keep: [{from: b, to: c}]}",
            "No file matches 'b'",
        ),
    ],
    ids=["dot-dot", "file-as-folder", "truncated", "subdir", "absent", "pattern"],
)
def test_a_bad_source_is_named(project, store, content, recipe, words):
    put(project, "x.tar", content)
    with pytest.raises(CubakeError, match=words):
        layer_of(project, store, recipe)


names = st.text("abé .-", min_size=1, max_size=120).filter(lambda name: name.strip("."))


@given(st.dictionaries(st.tuples(names, names).map("/".join), st.binary(max_size=600)))
def test_any_tree_reads_back_and_is_the_same_in_any_order(contents):
    def written(items):
        writer = trees.TarWriter(buffer := io.BytesIO())
        writer.add({path: trees.File.of(content) for path, content in items})
        writer.finish()
        return buffer.getvalue()

    assert files_in(written(contents.items())) == contents
    assert written(contents.items()) == written(reversed(contents.items()))
