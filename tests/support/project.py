"""A user's project folder, and tiny inputs to put in it."""

import io
import tarfile
import textwrap
import zipfile
from pathlib import Path

from cubake.spec.catalog import Catalog

ABOUT = "description: For a test\nversion: 1.0.0\nsupplier: The tests\nlicense: MIT\n"
"""The four lines that every recipe needs."""


class Project:
    def __init__(self, root: Path):
        self.root = root
        self.catalog = Catalog(root)

    def write(self, relative, text):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def recipe(self, name, text=""):
        return self.write(f"recipes/{name}.yaml", ABOUT + textwrap.dedent(text).lstrip("\n"))

    def image(self, name, layers, board="thor"):
        return self.write(f"images/{name}/image.yaml", f"board: {board}\nlayers: {layers}\n")


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def tar_of(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime, info.uid, info.mode = len(content), 1234567890, 1000, 0o664
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def wheel_of(name, version, requires=(), tag="py3-none-any", files=None):
    """The wheel's file name and its bytes."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    content = {
        f"{name}/__init__.py": f"VERSION = '{version}'\n",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    return f"{name}-{version}-{tag}.whl", zip_of(content | (files or {}))
