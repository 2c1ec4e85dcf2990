"""Works out a release's licences, supported boards and index entry before it is sent."""

import json
from dataclasses import replace
from pathlib import Path

from cubake.audit.run import audit
from cubake.checks.results import CheckResults
from cubake.errors import CubakeError
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_archive
from cubake.inventory.release import is_partial, manifest_of, packed_outputs, read_shipped
from cubake.layers import load_stack
from cubake.lock import ImageLock, read_lock
from cubake.onboard.manifest import MANIFEST, SIGNATURE, SUMS, boards_of
from cubake.publish.index import BoardFit, IndexedCheck, IndexedExample, IndexEntry
from cubake.release.folder import AUDIT_FILE, CHECKS_FILE
from cubake.release.receipts import board_runs
from cubake.release.shipped import further_parts, thin_notes
from cubake.remote.repository import RemoteFile
from cubake.review import ComplianceDocuments, LicenseVerdict
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.image import Image
from cubake.spec.manifest import Input
from cubake.spec.policies.license_policy import Destination
from cubake.spec.shared_board import shared_board
from cubake.store import sha256_of
from cubake.terminal import out
from cubake.text import as_version
from cubake.workspace import Workspace


class ReleaseCandidate:
    """A release's folder. Everything is read from it, since the store may hold a newer build."""

    def __init__(self, folder: Path, image: Image, workspace: Workspace) -> None:
        store = workspace.store
        self.folder, self.image, self.workspace = folder, image, workspace
        self.manifest = manifest = manifest_of(folder)
        self.board = shared_board([Board.model_validate(board) for board in boards_of(manifest)])
        packed = [read_archive(file, file.name, store) for file in packed_outputs(folder)]
        layers = [read_shipped(folder, store)] if manifest["layers"] else []
        self.outputs = [*layers, *packed]
        if {"image", "bundle"} <= set(manifest["outputs"]):
            self.outputs.append(self._bundle(layers[0]))
        shipped = [*(layers or packed[:1]), *further_parts(folder, store)]
        self._parts = [
            ComplianceDocuments(inventory, workspace, self.board) for inventory in shipped
        ]

    def entry(self) -> IndexEntry:
        manifest, folder, settings = self.manifest, self.folder, self.image.publish
        own = (name for name in (MANIFEST, SIGNATURE, SUMS) if (folder / name).exists())
        hashes = manifest["files"] | {name: sha256_of(folder / name) for name in own}
        checks = CheckResults.model_validate_json((folder / CHECKS_FILE).read_bytes())
        boards, unfit = self._boards()
        base = foreign_base(folder)
        cudnn = f"nvidia-cudnn-cu{as_version(self.board.driver.cuda)[0]}"
        return IndexEntry(
            image=manifest["image"],
            version=manifest["version"],
            description=self.image.description,
            board=self.board.name,
            further_boards=tuple(board.name for board in self.board.each[1:]),
            boards=boards,
            unfit=tuple(unfit),
            outputs=tuple(manifest["outputs"]),
            base=f"{base.name}@sha256:{base.sha256}" if base else "",
            files={
                name: RemoteFile(sha256=hashes[name], size=(folder / name).stat().st_size)
                for name in sorted(hashes)
            },
            checks=tuple(
                IndexedCheck.model_validate(result.model_dump()) for result in checks.results
            ),
            emulated=checks.emulated,
            runs=board_runs(folder, self.workspace.project),
            licenses={
                component.label: component.terms.title
                if component.terms
                else ", ".join(component.licenses)
                for documents in self._parts
                for component in documents.bill.components
                if component.kind != "debian" and not component.inherited
            },
            examples=examples_of(self.workspace.catalog, manifest["image"]),
            pip_also=(cudnn,) if settings.pip_also is None else settings.pip_also,
            about=settings.about,
            credits=settings.credits,
        )

    def verdicts(self, destination: str) -> list[LicenseVerdict]:
        """Judges the licences for this destination, and prints what being thin changes."""
        place = Destination.parse(destination)
        verdicts = [documents.verdict(place, self.image.waivers) for documents in self._parts]
        for note in thin_notes(self.manifest["layers"], verdicts):
            out.print(note)
        return verdicts

    def _bundle(self, image: Inventory) -> Inventory:
        pairs = zip(image.layers, self.manifest["layers"], strict=True)
        layers = tuple(layer for layer, listed in pairs if listed["role"] == "layer")
        return replace(image, form="archive", layers=layers, config=None)

    def _boards(self) -> tuple[dict[str, BoardFit], list[str]]:
        """The boards that the release fits, and the names of those that it does not.

        It fits its own boards, and any other for which the audit adds no new kind of finding.
        """
        reports = json.loads((self.folder / AUDIT_FILE).read_bytes()).values()
        warnings = {
            (report["board"], finding["rule"])
            for report in reports
            for finding in report["findings"]
            if finding["severity"] == "warning"
        }
        warned, accepted = {name for name, _ in warnings}, {rule for _, rule in warnings}
        own = {board.name: _fit(board, warns=board.name in warned) for board in self.board.each}
        boards, unfit = dict(own), []
        if any(map(is_partial, self.manifest["layers"])):
            return boards, []  # Some layers are not in the folder, so they cannot be audited.
        for board in (other for other in self.workspace.catalog.boards() if other.name not in own):
            problems = [
                finding
                for inventory in self.outputs
                for finding in audit(inventory, board, knowledge=self.workspace.knowledge).findings
                if finding.severity != "note"
            ]
            if all(
                finding.severity == "warning" and finding.rule in accepted for finding in problems
            ):
                boards[board.name] = _fit(board, warns=bool(problems))
            else:
                unfit.append(board.name)
        return boards, unfit


def foreign_base(folder: Path) -> Input | None:
    """The base from a registry that the release's lock names, if there is any."""
    if not (folder / "lock.yaml").is_file():
        return None
    recipes = read_lock(ImageLock, folder / "lock.yaml").inputs.values()
    inputs = (source for machines in recipes for locked in machines.values() for source in locked)
    return next((source for source in inputs if source.kind == "image"), None)


def examples_of(catalog: Catalog, image: str) -> tuple[IndexedExample, ...]:
    """The example commands of the image's recipes. Empty if the recipes cannot be loaded."""
    try:
        examples = load_stack(catalog, image).examples
    except CubakeError:
        return ()
    return tuple(
        IndexedExample(docker_flags=example.docker_flags, command=example.command)
        for example in examples
    )


def _fit(board: Board, *, warns: bool) -> BoardFit:
    verdict = "warn" if warns else "pass"
    return BoardFit(description=board.description, verdict=verdict, docker_run=board.docker_run)
