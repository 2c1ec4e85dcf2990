"""Combines the inventories of wheels into that of the folder which installing them would give."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord, ScannedLayer

_DATA_FOLDER = re.compile(r"[^/]+\.data/(?P<scheme>[^/]+)/(?P<path>.+)")
# Where `pip install --target` puts each part of a wheel's .data folder.
_SCHEMES = {"scripts": "bin", "headers": "include"}


def installed_together(target: str, wheels: Iterable[Inventory]) -> Inventory:
    """Nothing is unpacked: each wheel's record is cached, so a second set reads only new wheels."""
    files = {
        file.path: file
        for wheel in wheels
        for layer in wheel.layers
        for file in map(_installed, layer.entries)
    }
    return Inventory(target, "folder", (ScannedLayer(tuple(files.values())),))


def _installed(file: FileRecord) -> FileRecord:
    if not (found := _DATA_FOLDER.fullmatch(file.path)):
        return file
    return replace(file, path=posixpath.join(_SCHEMES.get(found["scheme"], ""), found["path"]))
