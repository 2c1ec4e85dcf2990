"""Arranges a conda package's files as conda would install them under a prefix."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cubake.files import tree as trees
from cubake.files.tree import File, FileTree

_NOARCH = "site-packages"


def info_of(package: FileTree, name: str) -> dict[str, Any]:
    file = package.get(f"info/{name}.json")
    return dict(json.loads(file.read())) if isinstance(file, File) else {}


def install_conda(
    package: FileTree, prefix: str, site_packages: str, elsewhere: Mapping[str, str]
) -> FileTree:
    """Fills in the prefix's placeholder. `elsewhere` gives some of its folders another place."""
    tree = trees.drop(package, ["info", _NOARCH])
    for path in info_of(package, "paths").get("paths", ()):
        file = tree.get(path["_path"])
        if isinstance(file, File) and "prefix_placeholder" in path:
            placeholder = path["prefix_placeholder"]
            places = {f"{placeholder}/{folder}": place for folder, place in elsewhere.items()}
            places[placeholder] = prefix
            fill_in = _in_binary if path.get("file_mode") == "binary" else _in_text
            tree[path["_path"]] = File.of(fill_in(file.read(), places), file.mode)
    return tree | trees.under(site_packages, trees.inside(_NOARCH, package))


def _in_text(content: bytes, places: Mapping[str, str]) -> bytes:
    for old, new in places.items():
        content = content.replace(old.encode(), new.encode())
    return content


def _in_binary(content: bytes, places: Mapping[str, str]) -> bytes:
    """Each C string is padded to its old length, so that no offset in the file moves."""
    string = re.escape(min(places, key=len).encode()) + rb"[^\0]*"
    return re.sub(
        string, lambda found: _in_text(found[0], places).ljust(len(found[0]), b"\0"), content
    )
