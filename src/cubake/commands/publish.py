"""Runs the steps of `publish` in order, for each destination."""

from collections.abc import Sequence
from pathlib import Path

from cubake.commands.gate import require_approval, require_passing
from cubake.commands.release import verify
from cubake.commands.review import ReviewOptions, TargetReview
from cubake.errors import CubakeError, InputError
from cubake.inventory.readers.release_manifest import manifest_of
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.card import card_text
from cubake.publish.index import HubIndex, IndexEntry
from cubake.release.latest import latest_release, warn_if_outdated
from cubake.release.shipped import thin_notes
from cubake.remote.connect import connect
from cubake.remote.repository import Publication, valid_repository
from cubake.remote.retry import with_retries
from cubake.spec.policies.license_policy import Destination
from cubake.store import Store
from cubake.terminal import err, human_size, out
from cubake.text import listed
from cubake.workspace import Workspace


def publish(
    workspace: Workspace,
    name: str,
    *,
    to: Sequence[str] = (),
    release: Path | None = None,
    public: bool = False,
    dry_run: bool = False,
    require_sign_off: bool = False,
    sign_off: Path | None = None,
    sign_off_keys: Sequence[Path] = (),
) -> None:
    catalog = workspace.catalog
    image = catalog.image(name)
    if not (destinations := list(dict.fromkeys(map(valid_repository, to or image.publish.to)))):
        raise InputError(
            f"No destination is given for {name}.",
            fix="Give --to hf:OWNER/NAME, or list destinations under `publish.to` in image.yaml.",
        )
    folder = release or latest_release(workspace, name)
    verify(folder, None)
    if (released := manifest_of(folder)["image"]) != name:
        raise InputError(
            f"This is a release of {released!a}.", where=str(folder), fix=f"Name one of {name}."
        )
    if release:
        warn_if_outdated(workspace, name, folder)
    options = ReviewOptions(sign_off=sign_off)
    review = TargetReview(str(folder), options, workspace, checked=False)
    approval = require_approval(review, required=require_sign_off, keys=sign_off_keys)
    candidate = ReleaseCandidate(folder, image, workspace)
    publication = Publication(folder, candidate.entry(), catalog, public)
    # A fault in the user's template should not wait for the end of an upload.
    card_text(catalog, HubIndex().including(publication.entry), destinations[0], "")
    if dry_run:
        _print_files(publication.entry)
    summary, failures = [], {}
    for destination in destinations:
        try:
            place = Destination.parse(destination)
            verdicts = [documents.verdict(place, image.waivers) for documents in candidate.dossiers]
            for note in thin_notes(candidate.manifest["layers"], verdicts):
                out.print(note)
            require_passing(review, verdicts, approval, destination)
            state, detail = (
                ("not sent", "dry run")
                if dry_run
                else _send(publication, destination, workspace.store)
            )
        except CubakeError as error:
            err.print(f"error: {error}")
            state, detail, failures[destination] = "failed", error.what.splitlines()[0], error
        summary.append(f"  {state:9}  {destination}  {detail}")
    out.print(publication.entry.title, style="bold")
    out.print(*summary, sep="\n")
    if failures:
        failure = CubakeError(
            f"{'It could' if dry_run else 'It did'} not go to {listed(failures)}.",
            fix="Fix that, and run the command again: it sends only what is missing.",
        )
        failure.exit_code = min(error.exit_code for error in failures.values())
        raise failure


def _print_files(entry: IndexEntry) -> None:
    for name, file in entry.files.items():
        out.print(f"  {human_size(file.size):>9}  {entry.path}/{name}")
    out.print(f"  {human_size(entry.size):>9}  in all, for {listed(entry.boards)}")


def _send(publication: Publication, destination: str, store: Store) -> tuple[str, str]:
    remote = connect(destination, store)
    result = with_retries(remote, lambda: remote.publish(publication))
    return "published" if result.changed else "unchanged", result.address
