"""Says what the rules read of a layer, so that a report can outlive an edit that they cannot see.

Of a file that is no binary they read its path, kind and mode, whether it is empty, and the text
that the inventory keeps. They read its imports only if a Python package lists it, and a hash in a
RECORD only if two packages list that file. A rule that reads more must be declared here.
"""

import json
import re
from collections.abc import Collection
from dataclasses import replace

from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord, ScannedLayer
from cubake.spec.manifest import MANIFEST_FOLDER, PREFIX
from cubake.store import fingerprint

_HASH_IN_RECORD = re.compile(r'^([^",\r\n]+),sha256=[\w-]+,\d+(?=\r?$)', re.MULTILINE)


def always_read(layer: ScannedLayer, recipe: str) -> str:
    """A hash of what counts of a layer that cubake wrote, whichever layers lie beside it."""
    manifest = f"{PREFIX}/{MANIFEST_FOLDER}/{recipe}.json"
    return fingerprint([_always_read(entry, manifest) for entry in layer.entries])


def read_closely(inventory: Inventory) -> set[str]:
    """The sha256 of the files whose imports or whole text count too.

    Which files those are follows from `always_read` of each layer.
    """
    tree, owners = inventory.tree, inventory.distributions_of
    listed = (entry for entry in tree if entry.text is None and owners(entry.path))
    records = (
        tree.resolve(f"{package.folder}/RECORD")
        for package in inventory.distributions
        if any(len(owners(file.path)) > 1 for file in package.files)
    )
    return {entry.sha256 for entry in (*listed, *records) if entry}


def closely_read(layer: ScannedLayer, paths: Collection[str]) -> str:
    """A hash of what further counts of these files."""
    entries = (entry for entry in layer.entries if entry.path in paths)
    return fingerprint([(entry.path, repr(entry.python), entry.text) for entry in entries])


def _always_read(entry: FileRecord, manifest: str) -> str:
    if entry.binary:
        return repr(entry)
    text = entry.text
    if text and entry.path == manifest:
        fields = json.loads(text)
        text = json.dumps(fields | {"sources": (), "files": list(fields["files"])})
    elif text and entry.path.endswith(".dist-info/RECORD"):
        text = _HASH_IN_RECORD.sub(r"\1", text)
    size = min(entry.size, 1)
    return repr(replace(entry, size=size, sha256="", sha512="", python=None, text=text))
