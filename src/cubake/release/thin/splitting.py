"""Splits a layer into the files that public downloads give again, and the rest.

Files are matched by content, so making the layer again needs neither its recipe nor its project.
"""

import base64
import csv
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cubake.files.tree import File, FileTree, Folder, write_tar
from cubake.files.unpacking import Unpacker
from cubake.layers import BuiltImage, BuiltLayer, manifest_in
from cubake.lock import indexes_of
from cubake.release.thin.plan import (
    BytecodePython,
    MemberOrigin,
    RemakePlan,
    UnpackedFile,
    is_download,
)
from cubake.sources import Fetcher, Indexes, PackageIndex, kind_of
from cubake.spec.manifest import INTERPRETER, PREFIX, PYTHON_FOLDER, Input, RecipeManifest
from cubake.spec.stack import Stack
from cubake.stage.native_python import python_set
from cubake.store import Store
from cubake.terminal import warn
from cubake.text import listed
from cubake.workspace import Workspace

_RECORD = re.compile(rf"{PYTHON_FOLDER}/[^/]+\.dist-info/RECORD")
# Python works out `1e999 * 0` while it compiles, and x86 and Arm give the result opposite signs.
_NOT_A_NUMBER = (bytes(6) + b"\xf8\x7f", bytes(6) + b"\xf8\xff")
# It writes a set of constants in the order of their hashes, and None's hash is its address.
_UNREPEATABLE = "3.10"


@dataclass(frozen=True)
class ThinLayer:
    """The sha256 of two files in the store, which a thin release holds in place of the layer."""

    plan: str
    kept: str


def layer_hashes(tree: FileTree, recipe: str) -> tuple[RecipeManifest, dict[str, str]] | None:
    """Gives the manifest in a layer's tree, and the sha256 that it states for each path there."""
    manifest = manifest_in(tree, recipe)
    if not manifest:
        return None
    files = manifest.files.items()
    return manifest, {posixpath.normpath(f"{PREFIX}/{name}"): sha256 for name, sha256 in files}


def download_tree(download: Input, unpacker: Unpacker, store: Store) -> FileTree:
    return unpacker.read(store.blob(download.sha256), posixpath.basename(download.file))


def _bytecode_python(built: BuiltImage, stack: Stack) -> BytecodePython | None:
    found = python_set(stack, stack.board.cpu.arch)
    if not found or stack.python == _UNREPEATABLE:
        return None
    layers = built.origin.spec.get("layers", {}) if built.origin else {}
    releases = (document.get("bytecode", {}).get(INTERPRETER) for document in layers.values())
    conda = next(filter(None, releases), None)
    return BytecodePython(
        version=stack.python, suite=found.suite, packages=found.packages, conda=conda
    )


class LayerThinner:
    def __init__(self, built: BuiltImage, stack: Stack, workspace: Workspace) -> None:
        self._store = workspace.store
        self._lock = built.locks.get("lock.yaml", "")
        indexes = indexes_of(stack, workspace.mirrors)
        self._fetcher = Fetcher(workspace, indexes=indexes)
        self._usual_index = PackageIndex(workspace.mirrors) if indexes != Indexes() else None
        self._python = _bytecode_python(built, stack)

    def thinned(self, layer: BuiltLayer) -> ThinLayer | None:
        """Gives None if no file comes from a public download. The layer must have been verified."""
        if layer.role not in ("layer", "files"):
            return None
        store = self._store
        with Unpacker(store.folder("scratch")) as unpacker, store.scratch() as scratch:
            tree = unpacker.read(store.blob(layer.sha256), "layer.tar")
            if not (described := layer_hashes(tree, layer.recipe)):
                return None
            manifest, hashes = described
            downloads = self._public_downloads(manifest)
            self._fetcher.fetch(downloads)
            if not (found := _find_files(tree, hashes, downloads, unpacker, store)):
                return None
            plan = self._plan(tree, found)
            kept = {path: tree[path] for path, origin in plan.members.items() if origin == "kept"}
            (scratch / "plan").write_bytes(plan.as_bytes())
            write_tar(kept, scratch / "kept")
            return ThinLayer(store.adopt(scratch / "plan"), store.adopt(scratch / "kept"))

    def _public_downloads(self, manifest: RecipeManifest) -> list[Input]:
        downloads = [
            source
            for source in dict.fromkeys(manifest.sources)
            # What --source or `path` gives is in no lock.
            if is_download(source) and source.sha256 in self._lock
            # A compiled layer holds at most a stray file of its source code.
            if kind_of(source).is_package or not manifest.compiled
            if not self._fetcher.index.own.private_address(source)
        ]
        index = self._usual_index
        wheels = (wheel for wheel in downloads if wheel.kind == "wheel" and not wheel.url)
        if private := [wheel for wheel in wheels if index and not index.offers(wheel)]:
            names = listed((wheel.name for wheel in private), 5)
            warn(f"Only the image's own indexes have {names}, so the release holds those files.")
        return [download for download in downloads if download not in private]

    def _plan(self, tree: FileTree, found: dict[str, tuple[Input, str]]) -> RemakePlan:
        downloads = {download.sha256: download for download, _ in found.values()}
        positions = {sha256: position for position, sha256 in enumerate(sorted(downloads))}
        members: dict[str, MemberOrigin] = {}
        for path, entry in tree.items():
            if isinstance(entry, File) and path in found:
                download, member = found[path]
                position = positions[download.sha256]
                owner = entry.owner if any(entry.owner) else None
                members[path] = UnpackedFile(
                    download=position, member=member, mode=entry.mode, owner=owner
                )
            elif isinstance(entry, File) and self._is_our_bytecode(path, entry, found):
                members[path] = "bytecode"
            else:
                members[path] = "folder" if entry == Folder() else "kept"
        python = self._python if "bytecode" in members.values() else None
        return RemakePlan(
            format=2 if python and python.conda else 1,
            downloads=tuple(downloads[sha256] for sha256 in positions),
            python=python,
            members=members,
        )

    def _is_our_bytecode(self, path: str, file: File, found: dict[str, tuple[Input, str]]) -> bool:
        """Whether the build wrote it from a wheel's source, and any CPU would write the same."""
        if not self._python or not path.startswith(f"{PREFIX}/{PYTHON_FOLDER}/"):
            return False
        folder, _, name = path.rpartition("/__pycache__/")
        stem = name.removesuffix(f".cpython-{self._python.version.replace('.', '')}.pyc")
        source = found.get(f"{folder}/{stem}.py") if stem != name else None
        if not source or source[0].kind != "wheel":
            return False
        content = file.read()
        return not any(constant in content for constant in _NOT_A_NUMBER)


def _find_files(
    tree: FileTree, hashes: dict[str, str], downloads: list[Input], unpacker: Unpacker, store: Store
) -> dict[str, tuple[Input, str]]:
    """Gives the download and its member for each of the layer's files that one of them has."""
    whole = {download.sha256: download for download in downloads}
    found = {path: (whole[sha256], "") for path, sha256 in hashes.items() if sha256 in whole}
    contents = [
        (download, download_tree(download, unpacker, store))
        for download in downloads
        if kind_of(download).is_archive and (download, "") not in found.values()
    ]
    # Most files lie where their wheel puts them, and its RECORD saves unpacking them.
    for download, content in contents:
        recorded = dict(_recorded_hashes(content))
        for member, file in content.items():
            wanted = hashes.get(path := f"{PREFIX}/{member}")
            if not wanted or not isinstance(file, File):
                continue
            if wanted == recorded.get(member) or wanted == file.sha256():
                found[path] = download, member
    # The recipe has moved the others, or they come from no download.
    elsewhere: dict[int, list[str]] = {}
    for path in hashes:
        entry = tree[path]
        if path not in found and "/__pycache__/" not in path and isinstance(entry, File):
            elsewhere.setdefault(entry.size, []).append(path)
    for download, content in contents:
        for member, file in content.items():
            if isinstance(file, File) and file.size and (paths := elsewhere.get(file.size)):
                sha256 = file.sha256()
                found |= {path: (download, member) for path in paths if hashes[path] == sha256}
    return found


def _recorded_hashes(wheel: FileTree) -> Iterator[tuple[str, str]]:
    for path, file in wheel.items():
        if isinstance(file, File) and _RECORD.fullmatch(path):
            # A file that a faulty RECORD does not give is hashed instead.
            with suppress(ValueError, csv.Error):
                for name, stated, _ in csv.reader(file.read().decode().splitlines()):
                    digest = base64.urlsafe_b64decode(f"{stated.removeprefix('sha256=')}==")
                    yield f"{PYTHON_FOLDER}/{name}", digest.hex()
