"""Sends a release to its destinations, each failing on its own, and reports how that went."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cubake.errors import CubakeError, InputError
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.card import card_text
from cubake.publish.index import HubIndex
from cubake.publish.repositories import Publication, open_repository
from cubake.remote.connect import valid_repository
from cubake.spec.image import Image
from cubake.terminal import err, human_size, out
from cubake.text import listed


def destinations_of(image: Image, given: Sequence[str]) -> list[str]:
    if names := given or image.publish.to:
        return list(dict.fromkeys(map(valid_repository, names)))
    raise InputError(
        f"No destination is given for {image.name}.",
        fix="Give --to hf:OWNER/NAME, or list destinations under `publish.to` in image.yaml.",
    )


class Sending:
    def __init__(self, candidate: ReleaseCandidate, *, public: bool, dry_run: bool) -> None:
        workspace = candidate.workspace
        self._store, self._dry_run = workspace.store, dry_run
        self._entry = candidate.entry()
        self._publication = Publication(candidate.folder, self._entry, workspace.catalog, public)
        self._summary: list[str] = []
        self._failures: dict[str, CubakeError] = {}

    def rehearse(self, destination: str) -> None:
        """Renders the card, so that a fault in the user's template shows before any upload."""
        entry = self._entry
        card_text(self._publication.catalog, HubIndex().including(entry), destination, "")
        if self._dry_run:
            for name, file in entry.files.items():
                out.print(f"  {human_size(file.size):>9}  {entry.path}/{name}")
            out.print(f"  {human_size(entry.size):>9}  in all, for {listed(entry.boards)}")

    @contextmanager
    def failing_alone(self, destination: str) -> Iterator[None]:
        """An error inside it is kept for `finish`, so that the other destinations are served."""
        try:
            yield
        except CubakeError as error:
            err.print(f"error: {error}")
            self._failures[destination] = error
            self._note("failed", destination, error.what.splitlines()[0])

    def send(self, destination: str) -> None:
        if self._dry_run:
            return self._note("not sent", destination, "dry run")
        result = open_repository(destination, self._store).publish(self._publication)
        self._note("published" if result.changed else "unchanged", destination, result.address)

    def finish(self) -> None:
        out.print(self._entry.title, style="bold")
        out.print(*self._summary, sep="\n")
        if self._failures:
            failure = CubakeError(
                f"{'It could' if self._dry_run else 'It did'} not go to {listed(self._failures)}.",
                fix="Fix that, and run the command again: it sends only what is missing.",
            )
            failure.exit_code = min(error.exit_code for error in self._failures.values())
            raise failure

    def _note(self, state: str, destination: str, detail: str) -> None:
        self._summary.append(f"  {state:9}  {destination}  {detail}")
