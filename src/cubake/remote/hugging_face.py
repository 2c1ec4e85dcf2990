"""Talks to Hugging Face through huggingface-hub, which reads HF_ENDPOINT and finds the token."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, RepoFile, get_session, get_token, hf_hub_url
from huggingface_hub.constants import MAX_HTTP_DOWNLOAD_SIZE
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from cubake.errors import FailedError
from cubake.remote.hub import Hub, HubFile, HubState, Upload
from cubake.remote.repository import RemoteFile
from cubake.store import Store, sha256_of
from cubake.terminal import err, without_credentials

_SILENT_SECONDS = 600


class HuggingFace(Hub):
    branch = "main"
    how_to_log_in = "Run `hf auth login`, or set HF_TOKEN."

    def __init__(self, name: str, store: Store) -> None:
        super().__init__(name, store)
        self._operations: dict[Upload, CommitOperationAdd] = {}

    @property
    def _api(self) -> HfApi:
        get_session().timeout = _SILENT_SECONDS  # The SDK would wait for ever.
        return HfApi(library_name="cubake")

    @cached_property
    def _token(self) -> str:
        return get_token() or ""

    def secret(self) -> str:
        return self._token

    @property
    def page(self) -> str:
        return without_credentials(f"{self._api.endpoint}/{self.path}")

    def state(self) -> HubState | None:
        try:
            refs = self._api.list_repo_refs(self.path)
        except RepositoryNotFoundError:
            return None
        head = {branch.name: branch.target_commit for branch in refs.branches}[self.branch]
        files = {
            file.path: HubFile(file.size, file.lfs.sha256)
            if file.lfs
            else HubFile(file.size, "", file.blob_id)
            for file in self._api.list_repo_tree(self.path, recursive=True, revision=head)
            if isinstance(file, RepoFile)
        }
        return HubState(head, files, frozenset(tag.name for tag in refs.tags))

    def _create(self, *, public: bool) -> None:
        self._api.create_repo(self.path, private=not public, exist_ok=True)

    def stage(self, uploads: Sequence[Upload]) -> None:
        # The SDK marks each operation as sent.
        self._operations = {
            upload: CommitOperationAdd(upload.path, upload.source) for upload in uploads
        }
        with _bars_only_on_a_terminal():
            self._api.preupload_lfs_files(self.path, self._operations.values(), free_memory=False)

    def commit(self, uploads: Sequence[Upload], message: str, parent: str) -> None:
        staged, self._operations = self._operations, {}
        operations = [
            staged[upload] if upload in staged else CommitOperationAdd(upload.path, upload.source)
            for upload in uploads
        ]
        with _bars_only_on_a_terminal():
            self._api.create_commit(
                self.path, operations, commit_message=message, parent_commit=parent or None
            )

    def tag(self, name: str, revision: str) -> None:
        self._api.create_tag(self.path, tag=name, revision=revision, exist_ok=True)

    def download(self, folder: str, files: Mapping[str, RemoteFile]) -> None:
        for name, file in files.items():
            place = (self.path, self.branch, f"{folder}/{name}")
            download_if_huge(self._api, place, file, self.store)
        super().download(folder, files)

    def url(self, path: str, revision: str) -> str:
        return hf_hub_url(self.path, path, revision=revision)


def download_if_huge(
    api: HfApi, place: tuple[str, str, str], file: RemoteFile, store: Store
) -> None:
    """The hub gives a file of over 50 GB only through Xet, which its SDK speaks.

    `place` is the repository, the revision and the path. Other files are left to `Downloader`.
    """
    if file.size <= MAX_HTTP_DOWNLOAD_SIZE:
        return
    repository, revision, path = place
    with store.lock(file.sha256, f"downloading {path}"), store.scratch() as folder:
        if store.has(file.sha256):
            return
        try:
            copy = Path(api.hf_hub_download(repository, path, revision=revision, local_dir=folder))
        except ValueError:
            return  # There is no Xet, as on a mirror, which may well serve the file as it is.
        if (sha256 := sha256_of(copy)) != file.sha256:
            raise FailedError(
                f"{path} has the sha256 {sha256}, and {file.sha256} was expected.",
                where=f"hf:{repository}",
                fix="The file was discarded. Check the mirror, and the hash in the recipe or lock.",
            )
        store.adopt(copy, sha256)


def _bars_only_on_a_terminal() -> AbstractContextManager[object]:
    """The SDK would draw its bars into a log too, and in spite of --quiet."""
    return nullcontext() if err.is_terminal else disable_progress_bars()
