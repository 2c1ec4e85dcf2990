"""Downloads and verifies a published release."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import FailedError, InputError
from cubake.inventory.release import manifest_of
from cubake.onboard.manifest import MANIFEST, SIGNATURE, SUMS, ReleaseManifest, boards_of
from cubake.publish.index import IndexEntry
from cubake.publish.repositories import ReleaseRepository
from cubake.release import folder as folders
from cubake.store import sha256_of
from cubake.terminal import err, human_size
from cubake.text import counted, listed

# The files that describe a release. The manifest lists all the others.
_METADATA = (MANIFEST, SIGNATURE, SUMS)


def trusted_manifest(
    repository: ReleaseRepository, entry: IndexEntry, key: str | None
) -> ReleaseManifest:
    """Download a release's manifest, and verify its signature if a key is given.

    Only the manifest is signed, so the index's entry is checked against it.
    """
    names = [name for name in _METADATA if name in entry.files]
    _download(repository, entry, names)
    with repository.store.scratch() as scratch:
        for name in names:
            shutil.copyfile(repository.store.blob(entry.files[name].sha256), scratch / name)
        try:
            if key:
                folders.check_signature(scratch, key)
        except FailedError as error:
            error.where = f"{repository.name}, {entry.title}"
            raise
        manifest = manifest_of(scratch)
    hashes = {name: file.sha256 for name, file in entry.files.items() if name not in _METADATA}
    try:
        facts = [manifest["image"], manifest["version"]]
        facts += [board["name"] for board in boards_of(manifest)]
        agrees = (
            facts == [entry.image, entry.version, *entry.built_for]
            and manifest["files"] == hashes
            and tuple(manifest["outputs"]) == entry.outputs
            and all(layer["file"] in hashes or not layer["file"] for layer in manifest["layers"])
        )
    except (KeyError, TypeError):
        agrees = False
    if not agrees:
        raise unsound(f"The index and the manifest of {entry.title} disagree.", repository.name)
    return manifest


def download_release(repository: ReleaseRepository, entry: IndexEntry, folder: Path) -> None:
    """Download a release into `folder`, which appears only once it is complete and verified."""
    store = repository.store
    remove_dead_drafts(folder.parent)
    if folder.is_dir() and any(folder.iterdir()):
        if folders.problems(folder) or sha256_of(folder / MANIFEST) != entry.files[MANIFEST].sha256:
            raise InputError(
                f"The folder holds something other than {entry.title}.",
                where=str(folder),
                fix="`cubake verify` shows what. Remove it, or name another folder with -o.",
            )
        return
    _download(repository, entry, entry.files, announce=True)
    with draft_in(folder.parent) as draft:
        for name, file in entry.files.items():
            _link_or_copy(store.blob(file.sha256), draft / name, share=name.startswith("layers/"))
        if problems := folders.problems(draft):
            raise unsound(f"{entry.title} is not intact ({listed(problems, 3)}).", repository.name)
        folders.restore_modes(draft, manifest_of(draft))
        draft.replace(folder)


def unsound(what: str, where: str) -> FailedError:
    return FailedError(what, where=where, fix="Do not use this release, and tell its publisher.")


def _download(
    repository: ReleaseRepository,
    entry: IndexEntry,
    names: Iterable[str],
    *,
    announce: bool = False,
) -> None:
    store, missing = repository.store, {}
    for name in names:
        file = entry.files[name]
        # Pulled folders hold hard links into the store, so an edit there damages the stored file.
        if not store.has(file.sha256) or sha256_of(store.blob(file.sha256)) != file.sha256:
            store.blob(file.sha256).unlink(missing_ok=True)
            missing[name] = file
    size = sum(file.size for file in missing.values())
    store.require_space(size, "The download")
    if announce:
        amount = f"{human_size(size)} of {human_size(entry.size)}"
        err.print(f"Downloading {counted(len(missing), 'file')}, {amount}")
    repository.fetch(entry, missing)


def _link_or_copy(blob: Path, path: Path, *, share: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if share:
        try:
            return os.link(blob, path)
        except OSError:
            pass  # The folder is on another file system, or on one without hard links.
    shutil.copyfile(blob, path)
