"""Arranges a wheel's files in a tree as an installer would arrange them on disk.

The `installer` library is not used, because it rewrites each RECORD, which must stay as its
publisher wrote it, and unpacks to disk even the files that a recipe drops.
"""

import configparser
import posixpath
import re

from cubake.files.archives.content import DamageError
from cubake.files.archives.members import contained
from cubake.files.tree import File, FileTree
from cubake.spec.manifest import PYTHON_FOLDER

_LAUNCHER = """#!/usr/bin/env python3
import pkgutil

raise SystemExit(pkgutil.resolve_name({!r})())
"""
_WHEEL_DATA = {"purelib": PYTHON_FOLDER, "platlib": PYTHON_FOLDER, "scripts": "bin", "data": "."}


def install_wheel(wheel: FileTree) -> FileTree:
    """Move a wheel's files to their places under the prefix, and add its console scripts."""
    tree: FileTree = {}
    for path, entry in wheel.items():
        top, _, rest = path.partition("/")
        scheme, _, tail = rest.partition("/")
        if not top.endswith(".data"):
            tree[f"{PYTHON_FOLDER}/{path}"] = entry
        elif scheme == "scripts" and isinstance(entry, File):
            script = re.sub(rb"\A#!pythonw?\b", b"#!/usr/bin/env python3", entry.read())
            tree[f"bin/{tail}"] = File.of(script, 0o755)
        elif scheme in _WHEEL_DATA:
            tree[posixpath.normpath(f"{_WHEEL_DATA[scheme]}/{tail}")] = entry
        if top.endswith(".dist-info") and rest == "entry_points.txt" and isinstance(entry, File):
            tree |= _launchers(entry.read().decode(errors="replace"))
    return tree


def _launchers(entry_points: str) -> FileTree:
    class CaseSensitive(configparser.RawConfigParser):
        def optionxform(self, optionstr: str) -> str:
            return optionstr

    groups = CaseSensitive(delimiters=("=",), strict=False)
    try:
        groups.read_string(entry_points)
    except configparser.Error:
        raise DamageError("its entry_points.txt is not valid") from None
    if not groups.has_section("console_scripts"):
        return {}
    return {
        contained(f"bin/{name}"): File.of(
            _LAUNCHER.format(target.partition("[")[0].replace(" ", "")).encode(), 0o755
        )
        for name, target in groups.items("console_scripts")
    }
