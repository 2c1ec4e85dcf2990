"""Protects the owner's files: copies those that are in the way, and finds those in a version."""

import itertools
import json
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..basics import link, sha256_of, write
from ..home import Home
from ..manifest import FOR_THE_BOARD, MANIFEST, SCRIPT, read_manifest
from .processes import LOCKS

_RECORD = ".cubake-files.json"


@dataclass(frozen=True)
class FileCopy:
    """The content of a file, or the target of a symbolic link."""

    content: bytes = b""
    target: str = ""
    mode: int | None = field(default=None, compare=False)

    @classmethod
    def of(cls, path: Path) -> "FileCopy | None":
        if path.is_symlink():
            return cls(target=os.readlink(path))  # noqa: PTH115 (a Path would tidy the text)
        if path.is_file():
            return cls(path.read_bytes(), mode=stat.S_IMODE(path.stat().st_mode))
        return None

    def put(self, path: Path) -> None:
        if self.target:
            link(path, self.target)
        else:
            write(path, self.content, self.mode)


def set_aside(home: Home, files: Mapping[str, FileCopy]) -> Path:
    """Copy files into a new numbered folder, which no command changes or removes."""
    folders = (home.root / "kept/older" / str(number) for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    for name, copy in files.items():
        copy.put(folder / name)
    return folder


def keep_copy_of(home: Home, path: Path) -> None:
    """Set one file aside, if it exists, and say where it went."""
    if copy := FileCopy.of(path):
        folder = set_aside(home, {path.name: copy})
        print(f"A copy of {path} is kept in {folder}.", flush=True)


def record_contents(prefix: Path) -> None:
    """Note the files of a new version, so that `prune` can tell which ones changed."""
    record = {name: _describe(path) for name, path in _files(prefix).items()}
    (prefix / _RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")


def changed_files(prefix: Path) -> list[str]:
    """Name the files that were added or edited after the version was unpacked."""
    try:
        recorded = json.loads((prefix / _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        recorded = _listed_in_manifests(prefix)
    unknown = unverifiable_files(prefix)
    return sorted(
        name
        for name, path in _files(prefix).items()
        if name not in unknown and recorded.get(name) != _describe(path)
    )


def unverifiable_files(prefix: Path) -> list[str]:
    """Name the files that have no hash anywhere, in a version from before there were records."""
    if (prefix / _RECORD).exists():
        return []
    return [MANIFEST, "env", *_layer_manifests(prefix)]


def _files(prefix: Path) -> dict[str, Path]:
    """List all files and links, but for the record, the empty lock files and Python's caches."""
    return {
        path.relative_to(prefix).as_posix(): path
        for path in prefix.rglob("*")
        if (path.is_symlink() or path.is_file())
        and path != prefix / _RECORD
        and not (path.parent == prefix / LOCKS and not path.lstat().st_size)
        and (path.parent.name, path.suffix) != ("__pycache__", ".pyc")
    }


def _describe(path: Path) -> str:
    return f"link to {os.readlink(path)}" if path.is_symlink() else sha256_of(path)  # noqa: PTH115


def _layer_manifests(prefix: Path) -> list[str]:
    layers = read_manifest(prefix)["layers"]
    return [f"share/cubake/{layer['recipe']}.json" for layer in layers if layer["role"] == "layer"]


def _listed_in_manifests(prefix: Path) -> dict[str, str]:
    listed: dict[str, str] = {}
    for name in _layer_manifests(prefix):
        try:
            layer = json.loads((prefix / name).read_bytes())
        except (FileNotFoundError, ValueError):
            continue  # The layer's files then count as changed.
        listed |= layer.get("files", {})
        listed |= {path: f"link to {target}" for path, target in layer.get("links", {}).items()}
    for name, sha256 in read_manifest(prefix)["files"].items():
        if name == SCRIPT or name.startswith(f"{FOR_THE_BOARD}/"):
            listed[name] = sha256
    return listed
