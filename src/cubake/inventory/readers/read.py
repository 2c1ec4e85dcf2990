"""Makes the inventory of a path, whether that is a folder, a binary or an archive.

The archive readers are imported only when needed, because loading them takes longer than
auditing a single binary.
"""

from pathlib import Path

from cubake.errors import InputError
from cubake.files.archives.content import HEAD
from cubake.files.archives.members import as_text
from cubake.inventory.binary.read import is_binary
from cubake.inventory.members import file_member, folder_members, members_in
from cubake.inventory.model import Inventory
from cubake.inventory.readers.recognise import sole_image_folder
from cubake.inventory.records import ScannedLayer
from cubake.inventory.scan import scan
from cubake.store import Store


def read_path(
    path: Path, store: Store, *, target: str = "", hashes: bool = True, architecture: str = ""
) -> Inventory:
    """Read a folder, a binary or an archive, which is called `target` in messages.

    Without `hashes`, the files of a folder and a lone binary get no sha256; an archive's always do.
    `architecture`, as Docker names it, chooses among the platforms of an image archive.
    """
    target = as_text(target or str(path))
    if (path / "oci-layout").is_file():
        return _read_image_folder(path, target, store, architecture)
    if path.is_dir():
        entries = scan(folder_members(path), target, hashes=hashes)
        inventory = Inventory(target, "folder", (ScannedLayer(entries),))
        if (folder := sole_image_folder(inventory)) is None:
            return inventory
        return _read_image_folder(path, target, store, architecture, folder)
    if not path.is_file():
        raise InputError(
            "It is neither a regular file nor a folder.",
            where=target,
            fix="Check the path. Save the content of a pipe to a file first.",
        )
    with path.open("rb") as file:
        head = file.read(HEAD)
    if is_binary(head):
        entries = scan(file_member(path, as_text(path.name)), target, hashes=hashes)
        return Inventory(target, "binary", (ScannedLayer(entries),), digest=entries[0].sha256)
    from cubake.inventory.readers.archives import read_archive

    return read_archive(path, target, store, architecture)


def _read_image_folder(
    root: Path, target: str, store: Store, architecture: str, folder: str = ""
) -> Inventory:
    from cubake.inventory.readers.image_archive import read_image_archive

    return read_image_archive(members_in(folder, folder_members(root)), target, store, architecture)
