"""Reads what a review is about: a release, any other target's files, or somebody's SBOM."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cubake.audit.findings import Report
from cubake.errors import InputError
from cubake.inventory.model import Inventory
from cubake.inventory.release import manifest_of, read_shipped
from cubake.judgement.approval import release_target
from cubake.onboard.manifest import left_out, unfilled
from cubake.release.folder import is_release, require_intact
from cubake.release.shipped import UNSEEN_FIX, further_parts, read_whole, thin_notes
from cubake.review import Baseline, ComplianceDocuments, LicenseVerdict, compare_with_baseline
from cubake.sbom import Comparison, SbomComponent, StatedSbom
from cubake.spec.board import Board
from cubake.spec.policies.sign_off import SignedTarget
from cubake.targets.read import as_stated, read_stated, read_target, sbom_file_of, waivers_for
from cubake.text import listed, printable
from cubake.workspace import Workspace


@dataclass(frozen=True)
class Subject:
    target: str
    workspace: Workspace
    board: Board | None
    documents: ComplianceDocuments
    """Those of all that the board will run, which a release may hold only in part."""
    parts: Sequence[ComplianceDocuments]
    """What is passed on: the target's own files, then a release's wheels and extra files."""
    inventory: Inventory | None = None
    """The files behind `documents`. An SBOM has none, and is `stated`."""
    stated: StatedSbom | None = None
    release: Path | None = None
    unseen: Sequence[str] = ()
    """The layers that the release neither holds nor lists."""

    @property
    def whole(self) -> list[ComplianceDocuments]:
        return [self.documents, *self.parts[1:]]

    @cached_property
    def components(self) -> list[SbomComponent]:
        return [component for part in self.whole for component in part.bill.components]

    @cached_property
    def identity(self) -> SignedTarget:
        if self.release:
            return release_target(self.release)
        bill = self.documents.bill
        digests = {bill.form: bill.digest or bill.content_digest}
        return SignedTarget(name=printable(bill.name), version=bill.version, digests=digests)

    @property
    def doubts(self) -> list[str]:
        return [printable(f"{listed(self.unseen)} not seen")] if self.unseen else []

    def require_outside_release(self, path: Path) -> None:
        if self.release and path.resolve().is_relative_to(self.release.resolve()):
            raise InputError(
                "Writing into the release would break its checksums.",
                where=str(path),
                fix="Run the command from another folder, or name a place outside the release.",
            )

    def release_notes(self, verdicts: Sequence[LicenseVerdict]) -> list[str]:
        if not self.release:
            return []
        manifest = manifest_of(self.release)
        notes = thin_notes(manifest["layers"], verdicts)
        if unfilled(self.release, manifest) != left_out(manifest):
            notes.append("The folder also has filled-in layers, which are no part of the release.")
        if self.unseen:
            notes.append(
                printable(f"The release does not list {listed(self.unseen)}. {UNSEEN_FIX}")
            )
        return notes

    def audit(self) -> Report | None:
        from cubake.audit.run import audit, worst

        # An audit of a part of an image would miss its libraries.
        if not (self.board and self.inventory) or self.documents is not self.parts[0]:
            return None
        knowledge, reports = self.workspace.knowledge, []
        for board in self.board.each:
            waivers = waivers_for(self.target, board, self.workspace.catalog)
            reports.append(audit(self.inventory, board, knowledge=knowledge, waivers=waivers))
        return worst(reports)

    def compared_with(self, old: str) -> Baseline:
        workspace = self.workspace
        if is_release(Path(old)):
            before = as_stated(read_subject(old, workspace).documents, workspace)
        else:
            before = read_stated(old, workspace)
        if not (before.components or before.bill.unattributed):
            raise InputError("The baseline has no components.", where=old, fix="Name another.")
        now = self.stated or as_stated(self.documents, workspace)
        return compare_with_baseline(old, Comparison(before, now), self.documents.bill)


def read_subject(
    target: str,
    workspace: Workspace,
    board_name: str | None = None,
    *,
    inventory: Inventory | None = None,
    checked: bool = True,
) -> Subject:
    """Unless `checked` is off, a release must be intact, and the target hold something."""
    if not inventory and is_release(Path(target)):
        if checked:
            require_intact(Path(target))
        subject = _read_release(target, workspace, board_name)
    elif not inventory and sbom_file_of(Path(target)):
        stated = read_stated(target, workspace)
        board = workspace.catalog.board(board_name) if board_name else None
        documents = ComplianceDocuments(stated.bill, workspace, board)
        subject = Subject(target, workspace, board, documents, [documents], stated=stated)
    else:
        inventory, board = read_target(target, board_name, workspace, inventory)
        documents = ComplianceDocuments(inventory, workspace, board)
        subject = Subject(target, workspace, board, documents, [documents], inventory)
    if checked and not (subject.documents.bill.components or subject.documents.bill.unattributed):
        raise InputError(
            "Nothing was found in the target, so there is nothing to review.",
            where=target,
            fix="Name an image, a release's folder, a package, or a folder of installed files.",
        )
    return subject


def _read_release(target: str, workspace: Workspace, board_name: str | None) -> Subject:
    folder, store = Path(target), workspace.store
    shipped, board = read_target(target, board_name, workspace, read_shipped(folder, store))
    held = (shipped, *further_parts(folder, store))
    parts = [ComplianceDocuments(part, workspace, board) for part in held]
    whole, unseen = read_whole(folder, shipped, workspace)
    documents = parts[0] if whole is shipped else ComplianceDocuments(whole, workspace, board)
    return Subject(target, workspace, board, documents, parts, whole, release=folder, unseen=unseen)
