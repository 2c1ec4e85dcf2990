"""Chooses a vulnerability scanner, and runs it on a bill of materials."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cubake.errors import InputError, MachineError, suggest
from cubake.review.documents import ComplianceDocuments
from cubake.review.scanners import grype, osv, trivy
from cubake.review.scanners.common import Scanner
from cubake.review.vulnerabilities import RATINGS, VulnerabilityScan
from cubake.text import listed

SCANNERS: dict[str, Scanner] = {
    "osv-scanner": Scanner(osv.DATABASE, osv.scan),
    "trivy": Scanner(trivy.DATABASE, trivy.scan),
    "grype": Scanner(grype.DATABASE, grype.scan),
}


def require_scanner_name(name: str | None) -> None:
    if name is not None and name not in SCANNERS:
        raise InputError(f"'{name}' is not a scanner.", fix=suggest(name, SCANNERS))


def scan_for_vulnerabilities(
    parts: Sequence[ComplianceDocuments], name: str | None, database: Path | None
) -> VulnerabilityScan:
    """With `database`, nothing is downloaded. A scan that cannot run says why in `problem`."""
    try:
        name = _choose(name, database)
        scans = [_run(name, part, database and database.absolute()) for part in parts]
    except MachineError as error:
        offline = "" if database else "Without a network, name a local database with --database."
        return VulnerabilityScan(problem=f"{error.what} {error.fix or offline}".strip())
    found = {(item.id, item.component): item for scan in scans for item in scan.found}
    searched = frozenset().union(*(scan.searched for scan in scans))
    problem = " ".join(dict.fromkeys(scan.problem for scan in scans if scan.problem))
    if not searched:
        return VulnerabilityScan(problem=problem or "No component is of a kind that it knows.")
    gravest_first = sorted(
        found.values(),
        key=lambda item: (RATINGS.index(item.severity), item.component.ref, item.id),
    )
    return VulnerabilityScan(
        name,
        min(filter(None, (scan.database_date for scan in scans))),
        tuple(replace(item, summary=item.summary[:300]) for item in gravest_first),
        searched,
        problem,
    )


def _choose(name: str | None, database: Path | None) -> str:
    names = [name] if name else list(SCANNERS)
    if database:
        expected = listed(SCANNERS[name].database for name in names).replace(" and ", " or ")
        names = [name for name in names if any(database.glob(SCANNERS[name].database))]
        if not names:
            raise MachineError(f"{database} holds no database.", fix=f"It should have {expected}.")
    if installed := next(filter(shutil.which, names), None):
        return installed
    raise MachineError(
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} not installed.",
        fix="conda-forge has osv-scanner, trivy and grype.",
    )


def _run(name: str, part: ComplianceDocuments, database: Path | None) -> VulnerabilityScan:
    # In an empty folder the scanner finds no ignore file, so only VEX can silence a finding.
    with TemporaryDirectory() as scratch:
        try:
            return SCANNERS[name].scan(part, database, Path(scratch))
        except (ValueError, KeyError, TypeError) as error:
            raise MachineError(
                f"{name}'s report cannot be read ({error!r}).", fix="Try another version of it."
            ) from None
