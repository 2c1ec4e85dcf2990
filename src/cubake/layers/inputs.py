"""Lists each recipe's locked and local inputs, and unpacks them into trees of files."""

import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from cubake.errors import InputError
from cubake.files import tree as trees
from cubake.files.folders.taking import TakenFolder
from cubake.files.reading import Archives
from cubake.files.tree import File, FileTree, Folder, Link
from cubake.lock.locker import LockedInputs
from cubake.lock.requirements import source_set
from cubake.lock.resolve import LISTED
from cubake.sources.local import COPY_NAME, local_folder, local_input, stored_copy
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import PYTHON_FOLDER, Input
from cubake.spec.reading.model import Arch
from cubake.spec.stack import Stack, StackComponent
from cubake.store import Store

Packing = Literal["archive", "packed", "wrapped", "stand-in"]
_MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")


@dataclass(frozen=True)
class PlacedInput:
    """One input, and where its content lands."""

    input: Input
    subdir: str = "."
    to: str = "."
    local: Path | None = None
    form: Packing = "archive"
    """How it is unpacked. `packed` stays one file, and `wrapped` loses its top folder. A
    `stand-in` comes from --source, and may hold the whole source or only its `subdir`."""
    executable: bool = False
    """Whether a local file has the executable bit, which its hash does not cover."""
    folder: TakenFolder | None = field(default=None, compare=False)
    """What was taken of a local folder."""

    @classmethod
    def at(
        cls, path: Path, subdir: str = ".", to: str = ".", form: Packing = "archive"
    ) -> "PlacedInput":
        """Hashes a local file or folder as it is now."""
        if path.is_dir():
            source, folder = local_folder(path)
            return cls(source, subdir, to, path, form, folder=folder)
        executable = form != "packed" and File.at(path).mode == 0o755
        return cls(local_input(path), subdir, to, path, form, executable)

    @property
    def is_folder(self) -> bool:
        return self.folder is not None

    @property
    def identity(self) -> tuple[str, ...]:
        mode = "x" if self.executable else ""
        return self.input.sha256, self.input.file, self.subdir, self.to, self.form, mode

    def stored(self, store: Store) -> Path:
        """Gives the input's path in the store. A local source is first copied there, once."""
        if self.local:
            return stored_copy(self.local, self.input, store, self.folder)
        return store.blob(self.input.sha256)


def inputs_of(
    catalog: Catalog, stack: Stack, pins: LockedInputs, component: StackComponent
) -> list[PlacedInput]:
    placed_inputs = [PlacedInput(file) for file in pins.of(component.name) if file.kind == "wheel"]
    local = component.replacement
    if local and not component.replaced_source:
        placed_inputs = _with_local_wheel(placed_inputs, local, component.name)
    for source in component.recipe.sources:
        place = source.subdir, source.to
        if local and source is component.replaced_source:
            wrapped = source.git or source.sdist or local.is_dir()
            placed_inputs.append(
                PlacedInput.at(local, *place, "stand-in" if wrapped else "archive")
            )
        elif source.path:
            placed_inputs.append(
                PlacedInput.at(catalog.beside(component.file, source.path), *place)
            )
        elif source.debian:
            placed_inputs += [
                PlacedInput(package, *place)
                for package in pins.debian[source_set(stack, source.debian)]
            ]
        elif not source.pypi:
            locked = pins.archive(component.name, source)
            placed_inputs.append(
                PlacedInput(locked, *place, form="wrapped" if source.sdist else "archive")
            )
        if source.lists:
            for listed in pins.of(component.name, LISTED):
                folder = f"{source.to}/{source.lists.to}/{posixpath.dirname(listed.file)}"
                placed_inputs.append(PlacedInput(listed, to=folder, form="packed"))
    return placed_inputs


def patches_of(catalog: Catalog, layer: StackComponent) -> list[PlacedInput]:
    """Each patch lands in a numbered folder, so that they are applied in the recipe's order."""
    files: list[Path] = []
    for name in layer.recipe.build.patches:
        path = catalog.beside(layer.file, name)
        found = [path] if path.is_file() else sorted([*path.glob("*.patch"), *path.glob("*.diff")])
        if not found:
            raise InputError(
                "The folder has no .patch or .diff file.", where=str(path), fix="Check the path."
            )
        files += found
    return [
        PlacedInput.at(file, to=f"{number:04}", form="packed") for number, file in enumerate(files)
    ]


def _with_local_wheel(wheels: list[PlacedInput], local: Path, recipe: str) -> list[PlacedInput]:
    name = canonicalize_name(local.name.partition("-")[0])
    others = [placed for placed in wheels if placed.input.name != name]
    if local.suffix != ".whl" or len(others) == len(wheels):
        raise InputError(
            f"{recipe} is made of wheels, and this is none of them.",
            where=str(local),
            fix=f"Give a wheel of one of: {', '.join(placed.input.name for placed in wheels)}.",
        )
    return [*others, PlacedInput.at(local)]


def toolchain_inputs(
    catalog: Catalog, stack: Stack, pins: LockedInputs, layer: StackComponent, builder: Arch
) -> list[PlacedInput]:
    toolchain = stack.toolchain_of(layer)
    own = inputs_of(catalog, stack, pins, toolchain)
    own += [
        PlacedInput(wheel, PYTHON_FOLDER, "builder") for wheel in pins.of(toolchain.name, builder)
    ]
    # The toolchain's own cudart matches its nvcc, so the layer's copy of it stays out.
    has_own = {placed.input.name for placed in own if placed.to == "."}
    linked = [file for name in layer.recipe.build.link_against for file in pins.of(name)]
    return own + [
        PlacedInput(file) for file in linked if file.kind == "wheel" and file.name not in has_own
    ]


def tree_of(pieces: list[PlacedInput], archives: Archives, store: Store) -> FileTree:
    """Unpacks all inputs into one tree. Where two have the same path, the later one wins."""
    tree: FileTree = {}
    for placed in pieces:
        name = posixpath.basename(placed.input.file)
        path = placed.stored(store)
        if placed.form == "packed":
            content: FileTree = {name: File.at(path)}
        else:
            content = archives.read(path, COPY_NAME if placed.is_folder else name)
        if (
            placed.executable
            and list(content) == [name]
            and isinstance(file := content[name], File)
        ):
            content[name] = replace(file, mode=0o755)
        if placed.form in ("wrapped", "stand-in") and not placed.is_folder:
            content = trees.without_top_folder(content)
        part = trees.inside(placed.subdir, content) or (
            content if placed.form == "stand-in" else {}
        )
        if not part and placed.input.kind != "wheel":
            tops = ", ".join(sorted({path.split("/")[0] for path in content})[:12])
            raise InputError(
                f"{name} has no files in '{placed.subdir}'.",
                fix=f"Correct `subdir`. At its top are: {tops}.",
            )
        tree |= trees.under(placed.to, plain(part))
    return tree


def plain(tree: FileTree) -> FileTree:
    """Drops the entries of folders, all owners, and every mode but the executable bit."""
    return {
        path: replace(entry, mode=trees.plain_mode(entry.mode), owner=(0, 0))
        if isinstance(entry, File)
        else entry
        for path, entry in tree.items()
        if not isinstance(entry, Folder)
    }


def bootstrap_tree(packages: tuple[Input, ...], archives: Archives, store: Store) -> FileTree:
    """Extracts Debian packages, which gives enough of a system for dpkg to install them."""
    tree: FileTree = {}
    for package in packages:
        for path, entry in archives.read(store.blob(package.sha256), package.file).items():
            top = path.split("/")[0]
            if top in _MERGED_INTO_USR:
                tree[top] = Link(f"usr/{top}")
                if path == top or _is_own_alias(path, entry):
                    continue
                path = f"usr/{path}"
            tree[path] = entry
    return trees.drop(
        tree, ["usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man"]
    )


def _is_own_alias(path: str, entry: trees.TreeEntry) -> bool:
    """A link such as /bin/x -> /usr/bin/x would point at itself once /bin is /usr/bin."""
    return isinstance(entry, Link) and entry.target == f"/usr/{path}"
