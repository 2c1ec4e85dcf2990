"""Hashes a local file or folder, and copies exactly that content into the store.

A build reads only the copy, so an edit during the build cannot reach a layer.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import parse_wheel_filename

from cubake import consulted
from cubake.errors import InputError
from cubake.files.folders.taking import TakenFolder, take_folder
from cubake.files.tree import File, FileTree, Folder, write_tar
from cubake.files.unpacking import Unpacker
from cubake.spec.manifest import Input
from cubake.store import Store, fingerprint, sha256_of

IN_PROJECT = "file:"
"""How the address of a locked wheel starts if it is a path, relative to the project."""
COPY_NAME = "copy.tar"
"""The name under which an archive reader is given the copy of a folder."""


def parse_replacement(argument: str) -> tuple[str, Path]:
    """Reads the value of --source, which is RECIPE=PATH."""
    recipe, _, written = argument.partition("=")
    path = Path(written).expanduser()
    if not written or not path.exists():
        raise InputError(
            f"--source {argument} names no file or folder.", fix="Write --source RECIPE=PATH."
        )
    return recipe, path.resolve()


def local_input(path: Path) -> Input:
    if path.is_dir():
        return local_folder(path)[0]
    consulted.note(path)
    size, sha256 = path.stat().st_size, sha256_of(path)
    return Input(kind="path", name=path.name, file=path.name, size=size, sha256=sha256)


def local_folder(
    path: Path, exclude: Sequence[str] = (), *, as_is: bool = False
) -> tuple[Input, TakenFolder]:
    consulted.note(path, exclude)
    taken = take_folder(path, exclude, as_is=as_is)
    size = sum(entry.size for entry in taken.tree.values() if isinstance(entry, File))
    sha256 = _tree_sha256(taken.tree)
    return Input(kind="path", name=path.name, file=path.name, size=size, sha256=sha256), taken


def local_wheel(path: Path, store: Store) -> Input:
    """Locks a wheel that a requirement names by its path, and copies it into the store."""
    name, version, *_ = parse_wheel_filename(path.name)
    source = local_input(path)
    if not store.has(source.sha256):
        stored_copy(path, source, store)
    return source.model_copy(update={"kind": "wheel", "name": name, "version": str(version)})


def stored_copy(path: Path, source: Input, store: Store, folder: TakenFolder | None = None) -> Path:
    """The store's copy of what `local_input` hashed. The copy of a folder is a tar."""

    def copy(result: Path) -> None:
        try:
            if folder:
                write_tar(folder.tree, result)
            else:
                shutil.copyfile(path, result)
        except (InputError, FileNotFoundError):
            raise changed_while_read(path) from None
        if (_tar_sha256(result) if folder else sha256_of(result)) != source.sha256:
            raise changed_while_read(path)

    return store.blob(store.derive(fingerprint("local", source.sha256), copy, verify=True))


def stored_file(path: Path, store: Store) -> str:
    with store.scratch() as scratch:
        return store.adopt(Path(shutil.copyfile(path, scratch / "copy")))


def stored_tree(tree: FileTree, store: Store) -> str:
    with store.scratch() as scratch:
        write_tar(tree, scratch / "tar")
        return store.adopt(scratch / "tar")


def changed_while_read(path: Path) -> InputError:
    return InputError(
        "This source changed while cubake was reading it.",
        where=str(path),
        fix="Wait until nothing writes to it, and run the command again.",
    )


def _tar_sha256(tar: Path) -> str:
    # A file that changed its size during the copy leaves a tar that cannot be read.
    with suppress(InputError), Unpacker(tar.parent) as unpacker:
        return _tree_sha256(unpacker.read(tar, COPY_NAME))
    return ""


def _tree_sha256(tree: FileTree) -> str:
    return fingerprint(
        {
            name: (entry.mode, entry.sha256()) if isinstance(entry, File) else repr(entry)
            for name, entry in tree.items()
            if not isinstance(entry, Folder)
        }
    )
