"""Imports the modules that are named, each extension with all of its libraries."""

import contextlib
import ctypes
import importlib
import os
import re
import sys
import traceback
from pathlib import Path

ROOTS = [Path(folder) for folder in os.environ["PYTHONPATH"].split(":")]
ROOTS += [Path(folder) for folder in sys.path if folder.endswith("-packages")]  # A base's own.


def provide(soname):
    """Does what a user does for a library of another package: imports that package first."""
    for root in ROOTS:
        for library in root.glob(f"*/**/{soname}"):
            package = library.relative_to(root).parts[0]
            if (root / package / "__init__.py").exists():
                with contextlib.suppress(ImportError):
                    importlib.import_module(package)
            ctypes.CDLL(str(library), os.RTLD_GLOBAL)
            return True
    return False


def load(name):
    tried = set()
    while True:
        try:
            return importlib.import_module(name)
        except ImportError as error:
            absent = re.match(r"(lib\S+): cannot open shared object", str(error))
            if not absent or absent[1] in tried or not provide(absent[1]):
                raise
            tried.add(absent[1])


if any((ROOTS[0].parent / "driver").iterdir()):
    sys.setdlopenflags(os.RTLD_LAZY)
try:
    for module in sys.argv[1:]:
        load(module)
except Exception as error:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith("/opt/")]
    lines = [*traceback.format_list(own[-3:]), *traceback.format_exception_only(error)]
    sys.exit(f"import {module} failed:\n{''.join(lines)}")
print(f"Imported {', '.join(sys.argv[1:]) or 'nothing'} with Python {sys.version.split()[0]}")
