"""Runs the steps of `publish`, `pull` and `cache push` in order."""

from collections.abc import Sequence
from pathlib import Path

from cubake.command_results import PublishResult, PullResult
from cubake.commands.release import verify
from cubake.errors import InputError
from cubake.image.cache_push import CachePush, PushOptions
from cubake.inventory.release import require_release_of
from cubake.judgement.gate import require_approval, require_may_pass_on
from cubake.judgement.target import ReviewOptions, TargetReview
from cubake.onboard.manifest import MANIFEST
from cubake.publish import pulled
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.download import choose, download_release, lineage, trusted_manifest
from cubake.publish.repositories import open_repository
from cubake.publish.sending import destinations_of, send_release
from cubake.publish.wheels import IndexCandidate, hubs_among
from cubake.release.latest import latest_release, warn_if_outdated
from cubake.release.thin.restore import fill
from cubake.remote.signing import signature_state
from cubake.terminal import err, out
from cubake.text import printable
from cubake.wheel.index.folder import is_wheel_index
from cubake.workspace import Workspace


def publish(
    workspace: Workspace,
    name: str,
    *,
    to: Sequence[str] = (),
    release: Path | None = None,
    key: str | None = None,
    public: bool = False,
    dry_run: bool = False,
    require_sign_off: bool = False,
    sign_off: Path | None = None,
    sign_off_keys: Sequence[Path] = (),
) -> PublishResult:
    if is_wheel_index(Path(name)):
        if release or sign_off:
            fix = "Leave both out. Each wheel's sign-off is read from reviews/."
            raise InputError("--release and --sign-off are for an image.", fix=fix)
        hubs = hubs_among(to)
        wheels = IndexCandidate(Path(name), workspace, key, require_sign_off, sign_off_keys)
        return wheels.send_to(hubs, public=public, dry_run=dry_run)
    image = workspace.catalog.image(name)
    if key:
        raise InputError("A release is signed when it is made.", fix="Give --key to `release`.")
    destinations = destinations_of(image, to)
    folder = release or latest_release(workspace, name)
    verify(folder, None)
    require_release_of(name, folder)
    if release:
        warn_if_outdated(workspace, name, folder)
    options = ReviewOptions(sign_off=sign_off)
    review = TargetReview(str(folder), options, workspace, checked=False)
    approval = require_approval(review, required=require_sign_off, keys=sign_off_keys)
    candidate = ReleaseCandidate(folder, image, workspace)
    return send_release(candidate, destinations, review, approval, public=public, dry_run=dry_run)


def pull(
    workspace: Workspace,
    source: str,
    *,
    board: str | None = None,
    image: str | None = None,
    version: str | None = None,
    key: str | None = None,
    output: Path | None = None,
    load: bool = True,
) -> PullResult:
    repository = open_repository(source, workspace.store)
    index = repository.index()
    boards = lineage(workspace.catalog, index, board)
    entry = choose(index, boards, image, version, source)
    err.print(f"Pulling {entry.title} for {boards[0]}")
    manifest = trusted_manifest(repository, entry, key)
    load = load and pulled.can_load(entry)
    if load:
        pulled.require_able_to_start(workspace.catalog, entry, manifest, boards[0])
    folder = output or workspace.project / "dist" / entry.image / entry.version
    download_release(repository, entry, folder)
    # Only an image that is loaded now can do without its layers in the folder.
    if not load or "bundle" in entry.outputs:
        fill(folder, workspace)
    if load:
        pulled.load_image(workspace, entry, manifest, folder)
    out.print(f"Pulled {entry.title} into {folder}", style="bold")
    out.print(f"It is intact, and {signature_state(folder / MANIFEST, key)}.")
    for line in pulled.next_steps(workspace.catalog, entry, manifest, folder, boards, loaded=load):
        out.print(printable(line))
    return PullResult(entry.image, entry.version, folder, load)


def cache_push(workspace: Workspace, name: str, options: PushOptions) -> None:
    push = CachePush(workspace, name, options)
    if not push.layers:
        return out.print(f"{name} has no layer that is costly to make.")
    push.require_sound_build()
    require_may_pass_on(workspace, name, push.documents, push.destinations)
    push.send()
