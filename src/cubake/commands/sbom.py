"""Runs the steps of `sbom` and `diff` in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import InputError, suggest
from cubake.inventory import sha512
from cubake.results import BSI_FILE, NOTICE_FILE, SBOM_FILE, SPDX_FILE, ListedComponent, SbomResult
from cubake.review import ComplianceDocuments, diff_text, source_date, write_documents
from cubake.sbom import Change, Comparison
from cubake.targets.read import names_built_image, read_stated, read_target
from cubake.terminal import out
from cubake.workspace import Workspace

SBOM_FORMATS = ("cyclonedx", "spdx", "bsi")


@dataclass(frozen=True)
class DiffResult:
    changes: list[Change]


def write_sbom(
    target: str,
    folder: Path | None,
    board_name: str | None,
    workspace: Workspace,
    *,
    formats: Sequence[str],
    with_sha512: bool,
) -> SbomResult:
    for name in formats:
        if name not in SBOM_FORMATS:
            raise InputError(f"'{name}' is not a format of SBOM.", fix=suggest(name, SBOM_FORMATS))
    timestamp = source_date()
    generated = folder is None and names_built_image(target, workspace.catalog)
    folder = workspace.project / "sboms" / target if generated else folder or Path()
    with sha512.wanted(with_sha512 or "bsi" in formats):
        inventory, board = read_target(target, board_name, workspace)
    documents = ComplianceDocuments(inventory, workspace, board)
    documents.print_summary()
    files = documents.sbom_files(formats, timestamp)
    write_documents(folder, files, workspace.store, generated=generated)
    written = {name: folder / name for name in files}
    components = tuple(
        ListedComponent(component.name, component.version, component.purl, component.licenses)
        for component in documents.bill.components
    )
    sbom, notice = written[SBOM_FILE], written[NOTICE_FILE]
    return SbomResult(components, sbom, notice, written.get(SPDX_FILE), written.get(BSI_FILE))


def print_diff(old: str, new: str, workspace: Workspace) -> DiffResult:
    comparison = Comparison(read_stated(old, workspace), read_stated(new, workspace))
    out.print(diff_text(comparison))
    return DiffResult(comparison.changes())
