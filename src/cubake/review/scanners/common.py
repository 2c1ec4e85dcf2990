"""Holds what the scanners share: running one, and finding the components that it reports on."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packageurl import PackageURL

from cubake import process, proxies
from cubake.errors import MachineError
from cubake.results import SBOM_FILE
from cubake.review.documents import ComplianceDocuments
from cubake.review.vulnerabilities import VulnerabilityScan
from cubake.sbom import Bill, SbomComponent

ECOSYSTEMS = {"pypi": "PyPI", "cargo": "crates.io", "golang": "Go", "npm": "npm"}
"""The kinds of purl that all the scanners have advisories for, with their names in OSV."""
_SYSTEMS = ("debian", "ubuntu")


@dataclass(frozen=True)
class Scanner:
    database: str
    """A pattern for the files by which a folder is recognised as this scanner's database."""
    scan: Callable[[ComplianceDocuments, Path | None, Path], VulnerabilityScan]
    """Takes what to scan, the local database if there is one, and an empty folder."""


def searchable(bill: Bill) -> dict[str, list[SbomComponent]]:
    """Return the components that a database can know of, by `package_key`."""
    has_system = bill.system and bill.system.name in _SYSTEMS and bill.system.version
    components = defaultdict(list)
    for component in bill.components:
        purl = PackageURL.from_string(component.purl)
        # A distribution's advisories say nothing of another vendor's package of the same name.
        is_systems = has_system and bill.system and purl.namespace == bill.system.name
        is_known = is_systems if component.kind == "debian" else purl.type in ECOSYSTEMS
        if is_known and purl.version and not component.version_of_host:
            components[package_key(component.purl)].append(component)
    return dict(components)


def package_key(purl: str) -> str:
    """Return the purl without its qualifiers, in one spelling. Scanners write their own."""
    parsed = PackageURL.from_string(purl)
    return PackageURL(parsed.type, parsed.namespace, parsed.name, parsed.version).to_string()


def write_sbom_for(part: ComplianceDocuments, scratch: Path) -> str:
    (scratch / SBOM_FILE).write_bytes(part.sbom())
    return SBOM_FILE


def run_scanner(
    command: list[str], scratch: Path, env: Mapping[str, str], fine: tuple[int, ...] = (0,)
) -> tuple[Any, str]:
    """Return the JSON report, and what the scanner logged."""
    result = process.run(command, env={**proxies.for_go(), **env}, cwd=scratch, timeout=1800)
    if result.code not in fine:
        last_line = re.sub(r"\x1b\[[\d;]*m", "", result.complaint.rpartition("\n")[2])
        raise MachineError(f"{command[0]} failed: {' '.join(last_line.split()).rstrip('.')}.")
    return json.loads(result.stdout), result.stderr
