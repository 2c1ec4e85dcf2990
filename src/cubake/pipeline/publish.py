"""`cubake publish`."""

from collections.abc import Sequence
from pathlib import Path

from cubake.compliance.text import verdict_text
from cubake.errors import CubakeError, FailedError, InputError
from cubake.inventory.release_manifest import manifest_of
from cubake.pipeline.release import verify
from cubake.publish.candidate import ReleaseCandidate
from cubake.publish.card import card_text
from cubake.publish.connect import connect
from cubake.publish.index import Entry, Index
from cubake.publish.remote import Parcel, checked
from cubake.publish.trouble import persistently
from cubake.release.latest import latest_release, warn_if_outdated
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.terminal import err, human_size, out
from cubake.text import listed, printable


def publish(
    catalog: Catalog,
    name: str,
    store: Store,
    *,
    to: Sequence[str] = (),
    release: Path | None = None,
    public: bool = False,
    dry_run: bool = False,
) -> None:
    image = catalog.image(name)
    if not (destinations := list(dict.fromkeys(map(checked, to or image.publish.to)))):
        raise InputError(
            f"Where should {name} go?",
            fix="Give --to hf:OWNER/NAME, or list destinations under `publish.to` in image.yaml.",
        )
    folder = release or latest_release(catalog, name, store)
    verify(folder, None)
    if (released := manifest_of(folder)["image"]) != name:
        raise InputError(
            f"This is a release of {released!a}.", where=str(folder), fix=f"Name one of {name}."
        )
    if release:
        warn_if_outdated(catalog, name, folder, store)
    outgoing = ReleaseCandidate(folder, image, catalog, store)
    parcel = Parcel(folder, outgoing.entry(), catalog, public)
    # A fault in the user's template should not wait for the end of an upload.
    card_text(catalog, Index().including(parcel.entry), destinations[0], "")
    if dry_run:
        _print_files(parcel.entry)
    summary, failures = [], {}
    for destination in destinations:
        try:
            _apply_policy(outgoing, destination)
            state, detail = (
                ("not sent", "dry run") if dry_run else _send(parcel, destination, store)
            )
        except CubakeError as error:
            err.print(f"error: {error}")
            state, detail, failures[destination] = "failed", error.what.splitlines()[0], error
        summary.append(f"  {state:9}  {destination}  {detail}")
    out.print(parcel.entry.title, style="bold")
    out.print(*summary, sep="\n")
    if failures:
        failure = CubakeError(
            f"{'It could' if dry_run else 'It did'} not go to {listed(failures)}.",
            fix="Mend that, and run the command again: it sends only what is missing.",
        )
        failure.exit_code = min(error.exit_code for error in failures.values())
        raise failure


def _print_files(entry: Entry) -> None:
    for name, file in entry.files.items():
        out.print(f"  {human_size(file.size):>9}  {entry.path}/{name}")
    out.print(f"  {human_size(entry.size):>9}  in all, for {listed(entry.boards)}")


def _apply_policy(outgoing: ReleaseCandidate, destination: str) -> None:
    verdicts = outgoing.verdicts(destination)
    for label, verdict in verdicts:
        out.print(f"{printable(label)}: {verdict_text(verdict)}\n")
    if any(verdict.prohibitions for _, verdict in verdicts):
        raise FailedError(
            "The licence policy prohibits it.",
            where=destination,
            fix="Nothing was sent there. Mend what is listed above, or record a waiver.",
        )


def _send(parcel: Parcel, destination: str, store: Store) -> tuple[str, str]:
    remote = connect(destination, store)
    delivery = persistently(remote, lambda: remote.publish(parcel))
    return "published" if delivery.changed else "unchanged", delivery.address
