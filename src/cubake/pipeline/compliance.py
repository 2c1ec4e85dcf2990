"""Runs the steps of `sbom` and `diff` in order."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cubake.compliance.documents import ComplianceDocuments
from cubake.compliance.file_names import BSI_FILE, NOTICE_FILE, SBOM_FILE, SPDX_FILE
from cubake.compliance.targets import read_summary, read_target, source_date
from cubake.compliance.text import diff_text
from cubake.errors import InputError, suggest
from cubake.inventory import sha512
from cubake.inventory.targets import names_built_image
from cubake.results import ListedComponent, SbomResult
from cubake.spec.catalog import Catalog
from cubake.spec.settings import SETTINGS_FILE
from cubake.store import Store, write_whole
from cubake.terminal import out, warn
from cubake.text import counted, listed, printable

SBOM_FORMATS = ("cyclonedx", "spdx", "bsi")


def write_sbom(
    target: str,
    folder: Path | None,
    board_name: str | None,
    catalog: Catalog,
    store: Store,
    *,
    formats: Sequence[str] = (),
    with_sha512: bool = False,
) -> SbomResult:
    for name in formats:
        if name not in SBOM_FORMATS:
            raise InputError(f"'{name}' is not a format of SBOM.", fix=suggest(name, SBOM_FORMATS))
    timestamp = source_date()
    if folder is None and names_built_image(target, catalog):
        folder = catalog.project / "sboms" / target
    with sha512.wanted(with_sha512 or "bsi" in formats):
        inventory, board = read_target(target, board_name, catalog, store)
    documents = ComplianceDocuments(inventory, catalog, board)
    bill = documents.bill
    out.print(
        printable(f"{bill.label}: {counted(len(bill.components), 'component')}, ")
        + f"{counted(len(bill.build_tools), 'build tool')}."
    )
    if bill.unattributed:
        paths = listed((file.path for file in bill.unattributed), 5)
        warn(printable(f"No component claims {paths}."))
    if gaps := documents.ntia_gaps():
        out.print(printable(f"Of NTIA's minimum elements, the SBOM lacks {listed(gaps, 5)}."))
        if any("supplier" in gap for gap in gaps):
            out.print(f"If you are the supplier, name your company in {SETTINGS_FILE}.")
    files = {SBOM_FILE: documents.sbom(timestamp), NOTICE_FILE: documents.notice().encode()}
    if "spdx" in formats:
        files[SPDX_FILE] = documents.spdx(timestamp)
    if "bsi" in formats:
        files[BSI_FILE], gaps = documents.bsi(timestamp)
        gaps += [] if timestamp else ["its own time, which SOURCE_DATE_EPOCH gives"]
        if gaps:
            warn(printable(f"Of the fields of BSI TR-03183-2, the SBOM lacks {listed(gaps, 8)}."))
    written = {path.name: path for path in _write(folder, files)}
    components = tuple(
        ListedComponent(component.name, component.version, component.purl, component.licenses)
        for component in bill.components
    )
    sbom, notice = written[SBOM_FILE], written[NOTICE_FILE]
    return SbomResult(components, sbom, notice, written.get(SPDX_FILE), written.get(BSI_FILE))


def print_diff(old: str, new: str, catalog: Catalog, store: Store) -> None:
    out.print(diff_text(read_summary(old, catalog, store), read_summary(new, catalog, store)))


def _write(folder: Path | None, files: Mapping[str, str | bytes]) -> list[Path]:
    paths = [(folder or Path()) / name for name in files]
    for path in paths:
        write_whole(path, files[path.name])
    out.print(f"Wrote {listed(map(str, paths))}.")
    return paths
