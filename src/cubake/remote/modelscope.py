"""Talks to ModelScope through modelscope-hub, which reads MODELSCOPE_ENDPOINT and finds the token.

Its `upload_folder` is not used: that commits in batches, and creates repositories as public.
"""

import base64
import io
import posixpath
import re
from collections.abc import Sequence

from modelscope_hub import HubApi, constants
from modelscope_hub.config import HubConfig
from modelscope_hub.errors import APIError, NotExistError

from cubake.progress import transfer_bars
from cubake.remote.hub import Hub, HubFile, HubState, Upload
from cubake.remote.retry import TransientError
from cubake.store import Store
from cubake.terminal import without_credentials
from cubake.text import printable

_KIND = "model"
# ModelScope answers 400 to a commit that lost a race or was throttled. The SDK's own uploader
# repeats such a commit, which it knows by a code in the answer or by words like these.
_TEMPORARY_REFUSAL = re.compile(
    r"branch changed|could not update refs|please retry|try again|rejected by repository policy",
    re.IGNORECASE,
)


class ModelScope(Hub):
    branch = "master"
    how_to_log_in = "Run `modelscope login`, or set MODELSCOPE_API_TOKEN."

    def __init__(self, name: str, store: Store) -> None:
        super().__init__(name, store)
        self._api = HubApi(HubConfig())
        self._client = self._api.legacy
        self._staged: set[str] = set()

    def secret(self) -> str:
        return self._client.token or ""

    def headers(self) -> dict[str, str]:
        cookie = {"Cookie": f"m_session_id={self.secret()}"} if self.secret() else {}
        return super().headers() | cookie

    @property
    def page(self) -> str:
        return without_credentials(f"{self._client.endpoint}/models/{self.path}")

    def state(self) -> HubState | None:
        try:
            _, tags = self._client.list_revisions_detail(self.path, _KIND)
        except NotExistError:
            return None
        files = {
            file["Path"]: HubFile(file["Size"], file.get("Sha256") or "")
            for file in self._client.list_repo_files(self.path, _KIND, self.branch)
            if file.get("Type") != "tree"
        }
        return HubState(self.branch, files, frozenset(tag["Revision"] for tag in tags))

    def _create(self, *, public: bool) -> None:
        visibility = constants.Visibility.PUBLIC if public else constants.Visibility.PRIVATE
        # Without a licence, the SDK would declare Apache-2.0.
        self._api.create_repo(self.path, _KIND, visibility=visibility, license="other")

    def stage(self, uploads: Sequence[Upload]) -> None:
        large = {upload.sha256: upload for upload in filter(_is_large, uploads)}
        with transfer_bars() as bars:
            for sha256 in sorted(large.keys() - self._staged):
                upload = large[sha256]
                # Ask for each URL just before its upload, since it could expire during another.
                described = [{"oid": sha256, "size": upload.size}]
                addresses = self._client.validate_blobs(self.path, _KIND, described)
                if address := addresses.get(sha256):
                    bar = bars.add_task(posixpath.basename(upload.path)[:24], total=upload.size)
                    source = upload.source
                    with (
                        io.BytesIO(source)
                        if isinstance(source, bytes)
                        else source.open("rb") as raw
                    ):
                        self._client.upload_blob(
                            address, bars.wrap_file(raw, task_id=bar), upload.size
                        )
                    bars.remove_task(bar)
                self._staged.add(sha256)

    def commit(self, uploads: Sequence[Upload], message: str, parent: str) -> None:
        self.stage(uploads)
        actions = list(map(_action, uploads))
        try:
            self._client.create_commit(self.path, _KIND, actions, message, self.branch)
        except APIError as error:
            temporary = error.retryable or _TEMPORARY_REFUSAL.search(error.message)
            if error.status_code != 400 or not temporary:
                raise
            raise TransientError(
                f"ModelScope refused the commit for now ({printable(error.message)}).",
                where=self.name,
                fix="Run the command again later. Files that were uploaded are not sent again.",
            ) from None

    def tag(self, name: str, revision: str) -> None:
        self._api.create_repo_tag(self.path, _KIND, name, revision=revision)

    def url(self, path: str, revision: str) -> str:
        return self._client.get_download_url(self.path, _KIND, path, revision)


def _is_large(upload: Upload) -> bool:
    """Whether the file goes to LFS instead of into the commit, by the SDK's own rules."""
    name = posixpath.basename(upload.path)
    return name not in constants.UPLOAD_INLINE_METADATA_PATHS and (
        upload.size > constants.UPLOAD_LFS_FORCE_THRESHOLD_BYTES
        or posixpath.splitext(name)[1] in constants.MODEL_LFS_SUFFIX
    )


def _action(upload: Upload) -> dict[str, object]:
    large = _is_large(upload)
    return {
        "action": "create",
        "path": upload.path,
        "size": upload.size,
        "type": "lfs" if large else "normal",
        "sha256": upload.sha256 if large else "",
        "content": "" if large else base64.b64encode(upload.read()).decode(),
        "encoding": "" if large else "base64",
    }
