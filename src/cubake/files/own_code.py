"""Identifies this installation of cubake, for the keys of what its code worked out."""

import functools
import hashlib
import os
import sys
from pathlib import Path

import packaging


@functools.cache
def own_code() -> str:
    """A hash of cubake's modules, and of the versions of Python and of the packages beside it."""
    site = Path(packaging.__file__).parents[1]
    libraries = sorted(path.name for path in site.iterdir() if path.suffix == ".dist-info")
    digest = hashlib.sha256(repr([sys.version, libraries]).encode())
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "data"})
        for name in sorted(names):
            digest.update(name.encode() + b"\0" + Path(folder, name).read_bytes())
    return digest.hexdigest()
