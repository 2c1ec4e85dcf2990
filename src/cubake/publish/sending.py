"""Sends something to its destinations, each failing on its own, and reports how that went."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from cubake.command_results import DestinationOutcome, PublishResult
from cubake.errors import CubakeError, InputError, NotSentError
from cubake.judgement.gate import require_passing
from cubake.judgement.records.sign_off import SignOffFile
from cubake.judgement.target import TargetReview
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.card import card_text
from cubake.publish.index import HubIndex
from cubake.publish.repositories import Publication, open_repository
from cubake.remote.connect import valid_repository
from cubake.remote.repository import RemoteFile
from cubake.spec.image import Image
from cubake.terminal import human_size, out, print_error
from cubake.text import listed


def destinations_of(image: Image, given: Sequence[str]) -> list[str]:
    if names := given or image.publish.to:
        return list(dict.fromkeys(map(valid_repository, names)))
    raise InputError(
        f"No destination is given for {image.name}.",
        fix="Give --to hf:OWNER/NAME, or list destinations under `publish.to` in image.yaml.",
    )


def send_release(
    candidate: ReleaseCandidate,
    destinations: Sequence[str],
    review: TargetReview,
    approval: SignOffFile | None,
    *,
    public: bool,
    dry_run: bool,
) -> PublishResult:
    workspace, entry = candidate.workspace, candidate.entry()
    publication = Publication(candidate.folder, entry, workspace.catalog, public)
    # A fault in the user's template should not wait for the end of an upload.
    card_text(workspace.catalog, HubIndex().including(entry), destinations[0], "")
    if dry_run:
        files = {f"{entry.path}/{name}": file for name, file in entry.files.items()}
        print_files(files, entry.boards)

    def gate(destination: str) -> None:
        require_passing(review, candidate.verdicts(destination), approval, destination)

    def send(destination: str) -> tuple[str, bool]:
        repository = open_repository(destination, workspace.store)
        return repository.publish(publication), repository.changed

    return send_to_each(entry.title, destinations, gate, None if dry_run else send)


def send_to_each(
    title: str,
    destinations: Sequence[str],
    gate: Callable[[str], None],
    send: Callable[[str], tuple[str, bool]] | None,
) -> PublishResult:
    """`send` gives the address there, and whether anything changed. A dry run has no `send`."""
    outcomes, failures = [], {}
    for destination in destinations:
        state, detail = "not sent", "dry run"
        try:
            gate(destination)
            if send:
                detail, changed = send(destination)
                state = "published" if changed else "unchanged"
        except CubakeError as error:
            print_error(error)
            failures[destination] = error
            state, detail = "failed", error.what.splitlines()[0]
        outcomes.append(DestinationOutcome(destination, state, detail))
    out.print(title, style="bold")
    for outcome in outcomes:
        out.print(f"  {outcome.state:9}  {outcome.destination}  {outcome.detail}")
    result = PublishResult(tuple(outcomes))
    if failures:
        what = f"The upload to {listed(failures)} {'failed' if send else 'would fail'}."
        raise NotSentError(what, failures.values(), result)
    return result


def print_files(files: Mapping[str, RemoteFile], boards: Iterable[str]) -> None:
    for path, file in files.items():
        out.print(f"  {human_size(file.size):>9}  {path}")
    size = sum(file.size for file in files.values())
    out.print(f"  {human_size(size):>9}  in all, for {listed(boards)}")
