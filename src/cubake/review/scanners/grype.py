"""Runs grype on the SBOM."""

import re
from datetime import date
from pathlib import Path

from cubake.review.documents import ComplianceDocuments
from cubake.review.scanners.common import package_key, run_scanner, searchable, write_sbom_for
from cubake.review.vulnerabilities import Vulnerability, VulnerabilityScan, rating_of

DATABASE = "*/vulnerability.db"
_VERSIONED_CPE = re.compile(r"cpe:2\.3:a:[^:]+:[^:]+:\d")


def scan(part: ComplianceDocuments, database: Path | None, scratch: Path) -> VulnerabilityScan:
    env = {"GRYPE_CHECK_FOR_APP_UPDATE": "false"}
    if database:
        # grype refuses a database that is five days old. The review shows its date instead.
        env |= {"GRYPE_DB_AUTO_UPDATE": "false", "GRYPE_DB_VALIDATE_AGE": "false"}
        env["GRYPE_DB_CACHE_DIR"] = str(database)
    command = ["grype", "--output=json", "--by-cve", f"sbom:{write_sbom_for(part, scratch)}"]
    report, _ = run_scanner(command, scratch, env)
    components = searchable(part.bill)
    # grype alone looks up the CPEs of libraries that belong to no package system.
    for component in part.bill.components:
        if component.purl.startswith("pkg:generic/") and _VERSIONED_CPE.match(component.cpe):
            components.setdefault(package_key(component.purl), []).append(component)
    return VulnerabilityScan(
        database_date=date.fromisoformat(report["descriptor"]["db"]["status"]["built"][:10]),
        found=tuple(
            Vulnerability(
                match["vulnerability"]["id"],
                component,
                rating_of(match["vulnerability"].get("severity", "")),
                match["vulnerability"].get("description", ""),
                ", ".join(match["vulnerability"].get("fix", {}).get("versions") or ()),
                tuple(related["id"] for related in match.get("relatedVulnerabilities") or ()),
            )
            for match in report["matches"]
            for component in components.get(package_key(match["artifact"]["purl"]), ())
        ),
        searched=frozenset(component for same in components.values() for component in same),
    )
