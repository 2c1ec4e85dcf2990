"""Keeps the .pyc files true when a layer changes files that lie below it.

Python trusts a .pyc that has its source's time and size, and all our files have one time. So an
old .pyc would hide an edit that keeps the size.
"""

import posixpath
import re
from dataclasses import replace

from cubake.files import overlay
from cubake.files.tree import EPOCH, File, FileTree, Folder
from cubake.files.unpacking import Unpacker
from cubake.layers.workshop import Workshop

_CACHED = re.compile(r"(.*/)?__pycache__/([^/]*?)\.[\w-]+(\.opt-\d)?\.pyc")


def with_fresh_bytecode(
    workshop: Workshop, before: FileTree, after: FileTree, unpacker: Unpacker
) -> FileTree:
    """Gives `after`, in which each new or edited source has a valid .pyc or none."""
    changed = overlay.difference(before, after)
    edited = {path for path in changed if path.endswith(".py")} | (before.keys() - after.keys())
    tree, compiled_already = dict(after), set()
    for path, file in after.items():
        source = _source_of(path)
        if not source or not isinstance(file, File):
            continue
        if path in changed and _outlasts_the_clock(file):
            compiled_already.add(source)
        elif path in changed or source in edited:
            del tree[path]
    sources = {path: after[path] for path in (edited - compiled_already) & after.keys()}
    compiled = workshop.with_bytecode(sources, "", ["*"], unpacker)
    return tree | owned_like_their_sources(compiled.keys() - sources.keys(), tree | compiled)


def owned_like_their_sources(compiled: set[str], tree: FileTree) -> FileTree:
    """Gives these .pyc files of the tree, and a new __pycache__, to the owner of their source."""
    owned: FileTree = {}
    for path in sorted(compiled):
        cache, file, source = posixpath.dirname(path), tree[path], tree[_source_of(path)]
        assert isinstance(file, File) and isinstance(source, File)
        owned[path] = replace(file, owner=source.owner)
        owned.setdefault(cache, tree.get(cache, Folder(owner=source.owner)))
    return owned


def _source_of(path: str) -> str:
    """Gives nothing for a path that is no cached .pyc."""
    found = _CACHED.fullmatch(path) if path.endswith(".pyc") else None
    return f"{found[1] or ''}{found[2]}.py" if found else ""


def _outlasts_the_clock(pyc: File) -> bool:
    """Whether it goes by its source's hash, or by the time that every file of a layer has."""
    with pyc.open() as content:
        header = content.read(12)
    return any(header[4:8]) or header[8:] == EPOCH.to_bytes(4, "little")
