"""The layers that change the system, and the .pyc files."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubake.files import overlay
from cubake.files.tree import EPOCH, File, Folder, Link
from cubake.files.unpacking import Unpacker
from cubake.image.build import ImageBuild
from cubake.stage.native_python import NativePython
from cubake.store import Store
from cubake.workspace import Workspace

leaves = st.sampled_from([File.of(b"a"), File.of(b"b"), File.of(b"a", 0o755), Link("a")])
nested = st.recursive(leaves, lambda inner: st.dictionaries(st.sampled_from("abc"), inner))
roots = st.dictionaries(st.sampled_from("abc"), nested)


def flat(root, top=""):
    tree = {}
    for name, entry in root.items():
        is_folder = isinstance(entry, dict)
        tree[top + name] = Folder(0o700) if is_folder else entry
        tree |= flat(entry, f"{top}{name}/") if is_folder else {}
    return tree


@given(roots, roots)
def test_the_difference_on_top_of_a_system_gives_the_new_one(old, new):
    old, new = flat(old), flat(new)
    assert overlay.stacked([old, overlay.difference(old, new)]) == new
    assert overlay.difference(new, new) == {}


@pytest.mark.needs("mmdebstrap")
def test_pyc_files_are_the_same_on_any_number_of_cores(project, shared_cache, monkeypatch):
    store = Store.at(shared_cache)
    project.image("mine", "[]")
    build = ImageBuild(Workspace(project.catalog, store), "mine")
    python = NativePython.of_base(build.stack, build.locker.debian_sets(), store)
    build.fetcher.fetch(python.downloads)
    tree = {f"m{number}.py": File.of(b"x = 1 in {'a', 'b', %d}" % number) for number in range(300)}
    tree |= {"broken.py": File.of(b"print 1"), "newer.py": File.of(b"type A[T] = list[T]")}

    def compiled(cores):
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        with Unpacker(store.folder("scratch")) as unpacker:
            whole = python.with_bytecode(tree, "app", ["*"], unpacker)
            return {path: file.read() for path, file in whole.items() if path not in tree}

    first = compiled(1)
    assert first == compiled(4)
    assert len(first) == 301
    pyc = first["__pycache__/newer.cpython-313.pyc"]
    assert (int.from_bytes(pyc[8:12], "little"), b"/app/newer.py" in pyc) == (EPOCH, True)
