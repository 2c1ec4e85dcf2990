"""Writes a wheel that holds only an sdist's metadata, so that uv can resolve it without a build."""

import email
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cubake.files.reading import Archives
from cubake.files.tree import File, select, without_top_folder
from cubake.spec.manifest import Input
from cubake.store import Store

_COPIED = ("Requires-Python", "Requires-Dist", "Provides-Extra")


def write_metadata_wheel(sdist: Input, store: Store, folder: Path) -> Path:
    with Archives(store.folder("scratch")) as archives:
        tree = without_top_folder(archives.read(store.blob(sdist.sha256), sdist.file))

        def text_of(pattern: str) -> str:
            paths = sorted((path for path, _ in select(tree, pattern)), key=len)
            file = tree[paths[0]] if paths else None
            return file.read().decode(errors="replace") if isinstance(file, File) else ""

        metadata = email.message_from_string(text_of("PKG-INFO"))
        lines = [f"{key}: {value}" for key in _COPIED for value in metadata.get_all(key, ())]
        if "Requires-Dist" not in metadata:
            lines += _from_egg_info(text_of("**/*.egg-info/requires.txt"))
    name = f"{sdist.name.replace('-', '_')}-{sdist.version}"
    head = ["Metadata-Version: 2.1", f"Name: {sdist.name}", f"Version: {sdist.version}"]
    with zipfile.ZipFile(path := folder / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.dist-info/METADATA", "\n".join([*head, *lines, ""]))
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
    return path


def _from_egg_info(requires: str) -> Iterator[str]:
    """Before version 68, setuptools kept the requirements only here, under [EXTRA:MARKER]."""
    marker = ""
    for line in filter(None, map(str.strip, requires.splitlines())):
        if section := re.fullmatch(r"\[([^:\]]*):?(.*)\]", line):
            extra, condition = section.groups()
            parts = (extra and f'extra == "{extra}"', condition and f"({condition})")
            marker = " and ".join(filter(None, parts))
        else:
            yield f"Requires-Dist: {line}" + (f" ; {marker}" if marker else "")
