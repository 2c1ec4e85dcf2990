"""Chooses the published release that fits a board, and downloads and verifies it."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from cubake.drafts import draft_in, remove_dead_drafts
from cubake.errors import FailedError, InputError, suggest
from cubake.inventory.release import manifest_of
from cubake.onboard.machine import matches
from cubake.onboard.manifest import MANIFEST, SIGNATURE, SUMS, ReleaseManifest, boards_of
from cubake.publish.index import HubIndex, IndexEntry
from cubake.publish.repositories import ReleaseRepository
from cubake.release import folder as folders
from cubake.spec.catalog import Catalog
from cubake.store import sha256_of
from cubake.terminal import err, human_size
from cubake.text import counted, listed

ROOT = Path("/")
# The files that describe a release. The manifest lists all the others.
_METADATA = (MANIFEST, SIGNATURE, SUMS)


def lineage(catalog: Catalog, index: HubIndex, board: str | None) -> list[str]:
    """The board's name, then the names of the boards that it extends, nearest first.

    If `board` is None, the board that this machine is recognised as is used.
    """
    parents = {child.name: child.extends for child in catalog.boards()}

    def ancestry(name: str | None) -> list[str]:
        return [name, *ancestry(parents.get(name))] if name else []

    known = {*parents, *(name for entry in index.releases for name in entry.boards)}
    if board:
        if board not in known:
            raise InputError(f"There is no board named {board!r}.", fix=suggest(board, known))
        return ancestry(board)
    found = [
        ancestry(candidate.name)
        for candidate in catalog.boards()
        if matches((marker.model_dump() for marker in candidate.recognise), ROOT)
    ]
    closest = max(found, key=len, default=[])
    if not closest or any(other[0] not in closest for other in found):
        raise InputError(
            "cubake cannot tell which board this machine is.",
            fix=f"Name it with --board: {', '.join(sorted(known))}.",
        )
    return closest


def choose(
    index: HubIndex, boards: Sequence[str], image: str | None, version: str | None, where: str
) -> IndexEntry:
    """The newest release built for the board, or else the newest that passed its audit for it."""
    entries = list(reversed(index.releases))
    for key, wanted in (("image", image), ("version", version)):
        if wanted and wanted not in (names := {getattr(entry, key) for entry in entries}):
            raise InputError(
                f"The repository has no {key} {wanted!r}.", where=where, fix=suggest(wanted, names)
            )
        entries = [entry for entry in entries if not wanted or getattr(entry, key) == wanted]
    if fitting := [entry for entry in entries if _fits(entry, boards)]:
        return next((entry for entry in fitting if set(entry.built_for) & set(boards)), fitting[0])
    others = sorted({name for entry in entries for name in entry.boards})
    raise FailedError(
        f"No matching release runs on {boards[0]}. The releases are for {listed(others)}.",
        where=where,
        fix="No layer was downloaded. To fetch for another machine, name its board with --board.",
    )


def _fits(entry: IndexEntry, boards: Sequence[str]) -> bool:
    """The verdict for the nearest board that the release was audited for decides."""
    judged = (name for name in boards if name in entry.boards or name in entry.unfit)
    return next(judged, "") in entry.boards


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
                fix="`cubake verify` shows what differs. Remove the folder, or give another -o.",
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
