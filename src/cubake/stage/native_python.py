"""Provides an image's Python for the builder's CPU, so that it is not emulated."""

import marshal
import os
import platform
import posixpath
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from cubake import process
from cubake.errors import MachineError
from cubake.files import tree as trees
from cubake.files.archives.content import Window
from cubake.files.tree import EPOCH, File, FileTree, Link
from cubake.files.unpacking import Unpacker
from cubake.inventory.binary.elf import Elf
from cubake.sources import PackageSet
from cubake.spec.manifest import INTERPRETER, Input
from cubake.spec.reading.model import ARCHES, DEBIAN_ARCH, Arch
from cubake.spec.stack import Stack
from cubake.stage import write_bytecode
from cubake.stage.buildkit import as_arch
from cubake.stage.inputs import (
    LAYER_REVISION,
    KeyDocument,
    PlacedInput,
    bootstrap_tar,
    stored_tar,
    tree_of,
)
from cubake.store import Store, fingerprint

# A .pyc's bytes depend on what its process has compiled before. So each batch has a new process,
# whatever the number of cores, and no .pyc can be taken from another layer.
_BATCH = 250
_TO_RUN = ("usr/bin/python3*", "usr/lib/python3.*/encodings")
_CONDA = "opt/conda"
_OF_CONDA = ("encodings", "lib-dynload", "abc.py", "codecs.py", "io.py")
_CONDA_TO_RUN = (
    f"{_CONDA}/bin/python3*",
    *(f"{_CONDA}/lib/python3.*/{name}" for name in _OF_CONDA),
)


def python_set(stack: Stack, builder: Arch) -> PackageSet | None:
    """The base's Python for a builder's CPU, if the base says which packages give it."""
    system = (stack.builders_system or stack.base).recipe.debian
    if not system or not system.python_packages:
        return None
    return PackageSet(system.suite, DEBIAN_ARCH[builder], tuple(sorted(system.python_packages)))


def release_of(conda: Iterable[Input]) -> str:
    """The full version, such as 3.12.13, of the Python among these packages."""
    return next(package.version for package in conda if package.name == "python")


@dataclass(frozen=True)
class NativePython:
    store: Store
    version: str
    packages: dict[Arch, tuple[Input, ...]]
    document: KeyDocument
    """What its results depend on. A new version of another Debian package changes none."""
    conda: Mapping[str, tuple[Input, ...]] = field(default_factory=dict)
    """By CPU, a Python from conda-forge. It takes the place of that of `packages`."""

    @classmethod
    def of(
        cls,
        stack: Stack,
        debian: dict[PackageSet, tuple[Input, ...]],
        locked: Mapping[str, Mapping[str, tuple[Input, ...]]],
        store: Store,
    ) -> "NativePython | None":
        """The Python of the image's packages. `locked` are the inputs of the image's lock."""
        python = cls.of_base(stack, debian, store)
        if not python or not (stack.brings_python or stack.builders_python):
            return python
        conda = locked[INTERPRETER]
        document = {INTERPRETER: release_of(conda[ARCHES[0]])}
        return replace(python, version=stack.python, document=document, conda=conda)

    @classmethod
    def of_base(
        cls, stack: Stack, debian: dict[PackageSet, tuple[Input, ...]], store: Store
    ) -> "NativePython | None":
        sets = {arch: found for arch in ARCHES if (found := python_set(stack, arch))}
        if not sets:
            return None
        packages = {arch: debian[package_set] for arch, package_set in sets.items()}
        base = stack.builders_system or stack.base
        versions = {
            package.name: package.version.partition("-")[0]
            for package in packages[ARCHES[0]]
            if package.name in base.debian.python_packages
        }
        return cls(store, base.system.python, packages, versions)

    @property
    def downloads(self) -> tuple[Input, ...]:
        """What `with_bytecode` needs."""
        return self.downloads_for(as_arch(platform.machine()))

    def downloads_for(self, arch: Arch) -> tuple[Input, ...]:
        return (*self.packages[arch], *self.conda.get(arch, ()))

    def system(self, arch: Arch) -> Path:
        """Gives a tar of the extracted packages. Python runs there without dpkg's set-up."""
        debian = bootstrap_tar(self.packages[arch], self.store)
        if not self.conda:
            return debian

        def arrange(unpacker: Unpacker) -> FileTree:
            placed = [PlacedInput(package, to=_CONDA) for package in self.conda[arch]]
            python = {"usr/bin/python3": Link(f"/{_CONDA}/bin/python{self.version}")}
            system = unpacker.read(debian, "python.tar")
            return system | tree_of(placed, unpacker, self.store) | python

        hashes = [package.sha256 for package in self.downloads_for(arch)]
        return stored_tar(self.store, fingerprint(LAYER_REVISION, INTERPRETER, hashes), arrange)

    def with_bytecode(
        self, tree: FileTree, root: str, patterns: Iterable[str], unpacker: Unpacker
    ) -> FileTree:
        """Adds a .pyc for each matching source. `root` is where the tree lies in the image."""
        selected = {path for pattern in patterns for path, _ in trees.select(tree, pattern)}
        sources = [
            (path, entry)
            for path in sorted(selected)
            if path.endswith(".py") and isinstance(entry := tree[path], File)
        ]
        if not sources:
            return tree
        scratch = Path(unpacker.enter_context(TemporaryDirectory(dir=unpacker.scratch)))
        command = self._unpacked_in(scratch / "python", unpacker)
        home = scratch / "python" / self._home
        env = {"PYTHONHOME": str(home), "PYTHONPATH": "", "PYTHONHASHSEED": "0"}

        def written_batch(start: int) -> Path:
            batch = [
                (posixpath.normpath(f"/{root}/{path}"), file.read(), str(scratch / f"{number}.pyc"))
                for number, (path, file) in enumerate(sources[start : start + _BATCH], start)
            ]
            (scratch / f"{start}.batch").write_bytes(marshal.dumps((EPOCH, batch), 2))
            return scratch / f"{start}.batch"

        # The first batches are compiled while this thread still unpacks the others.
        batches = map(written_batch, range(0, len(sources), _BATCH))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for result in pool.map(lambda batch: process.run([*command, batch], env=env), batches):
                if result.code:
                    raise MachineError(
                        f"Python {self.version} could not write .pyc files:\n{result.complaint}",
                        where=str(self.store.root),
                        fix="Put the cache on a disk from which programs may be run.",
                    )
        compiled: FileTree = {}
        for number, (path, _) in enumerate(sources):
            if (pyc := scratch / f"{number}.pyc").exists():
                folder, name = posixpath.split(path)
                name = f"{name.removesuffix('.py')}.cpython-{self.version.replace('.', '')}.pyc"
                compiled[posixpath.join(folder, "__pycache__", name)] = File.at(pyc)
        # A wheel may list a .pyc of its own in its RECORD.
        return tree | compiled | {path: tree[path] for path in compiled if _is_wheels(tree, path)}

    @property
    def _home(self) -> str:
        return _CONDA if self.conda else "usr"

    def _unpacked_in(self, folder: Path, unpacker: Unpacker) -> list[str | Path]:
        """Gives the command that runs `write_bytecode` with Debian's loader and libraries."""
        patterns = (*_TO_RUN, *_CONDA_TO_RUN)

        def arrange(reader: Unpacker) -> FileTree:
            tree = reader.read(self.system(as_arch(platform.machine())), "python.tar")
            needed = {path for pattern in patterns for path, _ in trees.select(tree, pattern)}
            return _with_their_libraries({path: tree[path] for path in needed}, tree)

        hashes = [package.sha256 for package in self.downloads]
        key = fingerprint(LAYER_REVISION, "Python and its libraries", hashes, patterns)
        trees.write_folder(
            unpacker.read(stored_tar(self.store, key, arrange), "python.tar"), folder
        )
        loader = next(folder.glob("usr/lib/*/ld-linux*"))
        python = folder / self._home / f"bin/python{self.version}"
        script = str(write_bytecode.__file__)
        return [loader, "--library-path", loader.parent, python, "-BS", "-Wignore", script]


def _with_their_libraries(files: FileTree, system: FileTree) -> FileTree:
    """Each edit of an app unpacks these, and the system's other libraries are most of its size."""
    found, waiting = dict(files), list(files.values())
    while waiting:
        file = waiting.pop()
        if isinstance(file, File) and (content := file.read()).startswith(b"\x7fELF"):
            for name in Elf(Window.of_file(BytesIO(content))).tag_strings("DT_NEEDED"):
                for path, _ in trees.select(system, f"usr/lib/*-linux-gnu/{name}*"):
                    if path not in found:
                        found[path] = system[path]
                        waiting.append(system[path])
    return found


def _is_wheels(tree: FileTree, path: str) -> bool:
    return isinstance(entry := tree.get(path), File) and entry.archive.endswith(".whl")
