"""Identifies this installation of cubake, for the keys of what its code worked out."""

import functools
import glob
import hashlib
import os
import sys
from pathlib import Path


@functools.cache
def own_code() -> str:
    """A hash of cubake's modules, and of the versions of Python and of its packages."""
    packages = [sorted(glob.glob("*.dist-info", root_dir=site)) for site in sys.path]  # noqa: PTH207
    digest = hashlib.sha256(repr([sys.version, *filter(None, packages)]).encode())
    for folder, subfolders, names in os.walk(Path(__file__).parents[1]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__", "data"})
        for name in sorted(names):
            digest.update(name.encode() + b"\0" + Path(folder, name).read_bytes())
    return digest.hexdigest()
