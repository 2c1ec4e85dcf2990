"""Sends a wheel index to hubs, where it joins the wheels that were published before."""

from collections.abc import Sequence
from pathlib import Path

from cubake.command_results import PublishResult
from cubake.errors import FailedError, InputError
from cubake.judgement.gate import require_approval, require_passing
from cubake.judgement.target import ReviewOptions, TargetReview
from cubake.onboard.manifest import SUMS
from cubake.publish.card import wheels_card_text
from cubake.publish.hub_front import HubFront
from cubake.publish.sending import print_files, send_to_each
from cubake.remote.connect import connect, valid_repository
from cubake.remote.hub import Hub, HubState, Upload
from cubake.remote.signing import public_key_of, sign_file, verify_file
from cubake.spec.addresses import WHEEL_INDEX
from cubake.spec.policies.license_policy import Destination
from cubake.terminal import err
from cubake.text import counted, listed
from cubake.wheel.index.folder import (
    SUMS_SIGNATURE,
    IndexFolder,
    listed_hashes,
    parse_index,
    require_no_damage,
)
from cubake.wheel.index.pages import pages_of
from cubake.wheel.index.record import WheelIndex
from cubake.workspace import Workspace


class IndexCandidate:
    """An intact index, each of whose wheels has passed the project's rules on approval."""

    def __init__(
        self,
        path: Path,
        workspace: Workspace,
        key: str | None,
        require_sign_off: bool,
        sign_off_keys: Sequence[Path],
    ) -> None:
        folder = IndexFolder(path, workspace)
        self.path, self.workspace, self.key = path, workspace, key
        self.public_key = public_key_of(key) if key else ""
        self.index = index = folder.without_removed()
        if not index.wheels:
            raise InputError(
                "The index has no wheel.",
                where=str(path),
                fix="Build wheels with `cubake wheel -r`.",
            )
        require_no_damage(path, (line for one in index.wheels for line in folder.damage_in(one)))
        self.files = {name: file for one in index.wheels for name, file in one.paths.items()}
        self._approved = []
        for wheel in index.wheels:
            board = wheel.board if wheel.board in workspace.catalog.files("board") else None
            review = TargetReview(str(path / wheel.path), ReviewOptions(board=board), workspace)
            approval = require_approval(review, required=require_sign_off, keys=sign_off_keys)
            self._approved.append((review, approval))

    def send_to(self, destinations: Sequence[str], *, public: bool, dry_run: bool) -> PublishResult:
        # A fault in the user's templates should not wait for the end of an upload.
        pages_of(self.index, self.workspace.catalog)
        wheels_card_text(self.workspace.catalog, self.index, destinations[0], "", signed=False)
        if dry_run:
            print_files(self.files, self.index.boards)

        def send(destination: str) -> tuple[str, bool]:
            hub = connect(destination, self.workspace.store)
            assert isinstance(hub, Hub)
            there = _IndexOnHub(self, hub, public)
            hub.retrying(there.publish)
            return hub.page, there.changed

        title = f"{self.path}: {counted(len(self.index.wheels), 'wheel')}"
        return send_to_each(title, destinations, self._require_passing, None if dry_run else send)

    def _require_passing(self, destination: str) -> None:
        for review, approval in self._approved:
            verdict = review.subject.documents.verdict(Destination.parse(destination))
            try:
                require_passing(review, [verdict], approval, destination)
            except FailedError as error:
                error.fix = f"Nothing was sent there. To send the rest, remove {review.target}."
                raise


def hubs_among(given: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(map(valid_repository, given)))
    if not names or any(name.startswith("oci:") for name in names):
        raise InputError(
            "A wheel index goes to a hub. pip cannot read one from a registry.",
            fix="Give --to hf:OWNER/NAME or --to modelscope:OWNER/NAME.",
        )
    return names


class _IndexOnHub:
    """Large files go first, unseen. One commit adds them, with all pages and the card."""

    def __init__(self, candidate: IndexCandidate, hub: Hub, public: bool) -> None:
        self._candidate, self._hub, self._public = candidate, hub, public
        self._front = HubFront(hub)
        self.changed = False

    def publish(self) -> None:
        hub, candidate = self._hub, self._candidate
        hub.require_token()
        state = self._front.state_or_create(public=self._public)
        files = [
            Upload(path, candidate.path / path, file.sha256, file.size)
            for path, file in candidate.files.items()
        ]
        listing = self._listing(state, files)
        if missing := [upload for upload in files if not state.has(upload)]:
            err.print(f"{hub.name}: adding {counted(len(missing), 'file')}")
            hub.stage(missing)
            # Look again: somebody may have published during the upload.
            before, state = state, hub.require_state()
            if state != before:
                listing = self._listing(state, files)
        if changes := [upload for upload in (*files, *listing) if not state.has(upload)]:
            self.changed = True
            hub.commit(
                changes, f"Publish wheels for {listed(candidate.index.boards)}", state.revision
            )
            state = hub.require_state()
        hub.require_committed(state, [*files, *listing], "Delete it on the hub, and publish again.")

    def _listing(self, state: HubState, files: list[Upload]) -> list[Upload]:
        """The record, the pages, the checksums, their signature and the card."""
        hub, own, catalog = self._hub, self._candidate.index, self._candidate.workspace.catalog
        record = hub.read(WHEEL_INDEX, state) if WHEEL_INDEX in state.files else b""
        published = parse_index(record, hub.name) if record else WheelIndex()
        index = published.including(own.wheels, own.selections)
        if self._candidate.key and index != own:
            self._require_signed(state, record)
        signed = bool(self._candidate.key) or SUMS_SIGNATURE in state.files
        url = self._front.files_url
        card = wheels_card_text(catalog, index, hub.name, url, signed=signed)
        cards = self._front.card(state, card, published.card_sha256)
        index = index.model_copy(update={"card_sha256": cards[0].sha256 if cards else ""})
        pages = {
            path: Upload.of(path, text) for path, text in pages_of(index, catalog, url).items()
        }
        ours = set(pages_of(published, catalog)) if record else set()
        ours |= {path for one in published.wheels for path in one.paths if path != one.path}
        self._require_replaceable(state, [*files, *pages.values()], ours)
        return [*pages.values(), *self._signature(state, pages[SUMS]), *cards]

    def _require_replaceable(self, state: HubState, uploads: list[Upload], ours: set[str]) -> None:
        for upload in uploads:
            if upload.path in state.files and upload.path not in ours and not state.has(upload):
                raise FailedError(
                    f"{upload.path} is there already, with other content.",
                    where=self._hub.name,
                    fix="A published wheel never changes: give yours a new version, or remove it "
                    "from your folder."
                    if upload.path.endswith(".whl")
                    else "cubake did not write it. Publish to another repository.",
                )

    def _require_signed(self, state: HubState, record: bytes) -> None:
        """A new signature would also vouch for what others have put into the hub's record."""
        sums = self._hub.read(SUMS, state) if SUMS in state.files else b""
        is_listed = listed_hashes(sums).get(WHEEL_INDEX) == Upload.of("", record).sha256
        if not (is_listed and self._is_signed(state, sums)):
            raise FailedError(
                "The repository has wheels that this folder lacks, and this key did not sign it.",
                where=self._hub.name,
                fix="Publish first from the folder that has them, with this key. Or download the "
                "repository, check it, and publish that folder.",
            )

    def _signature(self, state: HubState, sums: Upload) -> list[Upload]:
        key, is_unchanged = self._candidate.key, state.has(sums)
        if not key:
            if SUMS_SIGNATURE in state.files and not is_unchanged:
                raise InputError(
                    "The published index is signed, and a change would break its signature.",
                    where=self._hub.name,
                    fix="Give --key.",
                )
            return []
        # No two signatures are alike, so one that holds is kept.
        if is_unchanged and self._is_signed(state, sums.read()):
            return []
        with self._hub.store.scratch() as scratch:
            (scratch / SUMS).write_bytes(sums.read())
            return [Upload.of(SUMS_SIGNATURE, sign_file(scratch / SUMS, key).read_bytes())]

    def _is_signed(self, state: HubState, sums: bytes) -> bool:
        if SUMS_SIGNATURE not in state.files:
            return False
        with self._hub.store.scratch() as scratch:
            (scratch / SUMS).write_bytes(sums)
            (scratch / SUMS_SIGNATURE).write_bytes(self._hub.read(SUMS_SIGNATURE, state))
            (scratch / "key.pub").write_text(self._candidate.public_key, encoding="utf-8")
            return not verify_file(scratch / SUMS, str(scratch / "key.pub")).code
