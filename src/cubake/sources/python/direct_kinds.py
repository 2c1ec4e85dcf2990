"""Locks the source of a package that comes from a git repository, a folder or an sdist's address.

Each becomes one archive in the store, and is then built as an index's sdist is.
"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cubake.errors import FailedError, InputError
from cubake.files.folders.git_version import ARCHIVAL, described_folder, in_place_of_git
from cubake.files.folders.taking import TakenFolder, folder_tree
from cubake.files.tree import FileTree, inside, under
from cubake.remote.download import Downloader
from cubake.sources.git import Checkout, Git, checked_out
from cubake.sources.kinds import Purl, PythonFile
from cubake.sources.local import (
    IN_PROJECT,
    local_folder,
    local_input,
    local_wheel,
    stored_file,
    stored_tree,
)
from cubake.sources.python.direct import DirectRequirement
from cubake.sources.python.metadata import project_table
from cubake.spec.addresses import unset_variables, written_path
from cubake.spec.manifest import Input
from cubake.store import Store
from cubake.terminal import err

if TYPE_CHECKING:
    from cubake.sources.fetch import Fetcher

FOLDER = "python-folder"


class DirectSource(PythonFile):
    has_top_folder = True
    is_direct = True
    purl_in_pedigree = True


class PythonGit(DirectSource):
    def can_be_offered(self, locked: Input) -> bool:
        return Git().can_be_offered(locked.model_copy(update={"version": locked.commit}))

    def make(self, locked: Input, fetcher: "Fetcher") -> None:
        index, url = fetcher.index, locked.url.partition("#")[0]
        address = index.own.private.get(locked.url, url)
        is_known = "://" in address
        index.require_variables(locked, unset_variables([address]) if is_known else index.own.unset)
        with checked_out(index.with_login(address), locked.commit, fetcher) as checkout:
            sha256 = stored_tree(_tree_of(checkout, locked.subdir, locked.describe), fetcher.store)
        _require_same(locked, sha256, "Check whether a filter in your git settings changes files.")

    def purl(self, locked: Input) -> Purl:
        of_git = Git().purl(locked.model_copy(update={"version": locked.commit}))
        return Purl("pypi", locked.name, locked.version, qualifiers=of_git.qualifiers)


class PythonFolder(DirectSource):
    """The user's own code, which only shares its name with a package of the index."""

    purl_type = "generic"

    def make(self, locked: Input, fetcher: "Fetcher") -> None:
        tree = _folder_as_locked(locked, fetcher.workspace.project)
        _require_same(locked, stored_tree(tree, fetcher.store), "Run `cubake lock` again.")


class PythonArchive(DirectSource):
    def can_be_offered(self, locked: Input) -> bool:
        return locked.url.startswith(("http://", "https://"))

    def make(self, locked: Input, fetcher: "Fetcher") -> None:
        if locked.url.startswith(IN_PROJECT):
            sha256 = stored_file(_path_of(locked, fetcher.workspace.project), fetcher.store)
            _require_same(locked, sha256, "Run `cubake lock` again.")


def lock_repository(wanted: DirectRequirement, fetcher: "Fetcher") -> Input:
    url, ref = wanted.repository
    if urlsplit(url).scheme not in ("https", "http", "ssh", "git", "file") or ref.startswith("-"):
        raise InputError(
            "This is not the address of a git repository.",
            fix="Write it as git+https://HOST/PATH@REF.",
        )
    with checked_out(fetcher.index.with_login(url), ref, fetcher) as checkout:
        project = inside(wanted.subdir or ".", folder_tree(checkout.folder, checked_out=True))
        describe = checkout.commit if "version" in project_table(project) else checkout.describe()
        sha256 = stored_tree(_tree_of(checkout, wanted.subdir, describe), fetcher.store)
    source = _input("python-git", f"{checkout.commit}.tar", sha256, fetcher.store)
    facts = {"url": wanted.locked_repository, "commit": checkout.commit, "describe": describe}
    return source.model_copy(update=facts)


def lock_path(path: Path, url: str, fetcher: "Fetcher") -> Input:
    store = fetcher.store
    if path.is_file():
        source = _input("python-archive", path.name, stored_file(path, store), store)
        return source.model_copy(update={"url": url})
    _, taken = local_folder(path)
    if path.resolve() not in fetcher.reported:
        fetcher.reported.add(path.resolve())
        taken.report()
    has_version = "version" in project_table(taken.tree) or (path / "PKG-INFO").exists()
    describe = described_folder(path) if ARCHIVAL in taken.tree or not has_version else ""
    # A lock does not depend on what the project's own folder is called.
    name = "project" if url == f"{IN_PROJECT}." else path.name
    source = _input(
        FOLDER, f"{name}.tar", stored_tree(_tree_of_folder(taken, describe), store), store
    )
    return source.model_copy(update={"url": url, "describe": describe})


def lock_download(wanted: DirectRequirement, fetcher: "Fetcher") -> Input:
    err.print(f"Downloading {wanted.file}")
    store, index = fetcher.store, fetcher.index
    with store.scratch() as scratch, closing(Downloader(store, index.own.trusted_hosts)) as client:
        client.save(index.with_login(fetcher.mirrors.redirect(wanted.address)), scratch / "sdist")
        return _input("python-archive", wanted.file, store.adopt(scratch / "sdist"), store)


def is_unchanged(locked: Input, project: Path, store: Store) -> bool:
    """Whether a folder, an archive or a wheel on this machine still has the locked content."""
    path = _path_of(locked, project)
    if locked.kind == "wheel":
        return path.is_file() and local_wheel(path, store).sha256 == locked.sha256
    if locked.kind != FOLDER:
        return path.is_file() and local_input(path).sha256 == locked.sha256
    return path.is_dir() and stored_tree(_folder_as_locked(locked, project), store) == locked.sha256


def _path_of(locked: Input, project: Path) -> Path:
    return written_path(locked.url.removeprefix(IN_PROJECT), project.resolve())


def _folder_as_locked(locked: Input, project: Path) -> FileTree:
    return _tree_of_folder(local_folder(_path_of(locked, project))[1], locked.describe)


def _tree_of_folder(taken: TakenFolder, describe: str) -> FileTree:
    """The locked version replaces today's, or the commit of a lock would make that lock stale."""
    return taken.tree | in_place_of_git(taken.tree, describe)


def _tree_of(checkout: Checkout, subdir: str, describe: str) -> FileTree:
    tree, folder = folder_tree(checkout.folder, checked_out=True), subdir or "."
    return tree | under(folder, in_place_of_git(inside(folder, tree), describe))


def _input(kind: str, file: str, sha256: str, store: Store) -> Input:
    """Its name and version are filled in once its metadata is read."""
    size = store.blob(sha256).stat().st_size
    return Input(kind=kind, name=file, file=file, size=size, sha256=sha256)


def _require_same(locked: Input, sha256: str, fix: str) -> None:
    if sha256 != locked.sha256:
        raise FailedError(
            f"The source of {locked.name} has the sha256 {sha256}, not the locked {locked.sha256}.",
            where=locked.url,
            fix=fix,
        )
