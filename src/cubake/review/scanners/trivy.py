"""Runs trivy on the SBOM."""

from datetime import date
from pathlib import Path

from cubake.review.documents import ComplianceDocuments
from cubake.review.scanners.common import package_key, run_scanner, searchable, write_sbom_for
from cubake.review.vulnerabilities import Vulnerability, VulnerabilityScan, rating_of

DATABASE = "db/trivy.db"
_QUIET = {"TRIVY_DISABLE_TELEMETRY": "true", "TRIVY_SKIP_VERSION_CHECK": "true"}


def scan(part: ComplianceDocuments, database: Path | None, scratch: Path) -> VulnerabilityScan:
    env = _QUIET | ({"TRIVY_CACHE_DIR": str(database)} if database else {})
    command = ["trivy", "sbom", "--format=json", "--scanners=vuln", "--offline-scan"]
    command += ["--skip-db-update", "--skip-java-db-update"] if database else []
    report, _ = run_scanner([*command, write_sbom_for(part, scratch)], scratch, env)
    about, _ = run_scanner(["trivy", "version", "--format=json"], scratch, env)
    components = searchable(part.bill)
    return VulnerabilityScan(
        database_date=date.fromisoformat(about["VulnerabilityDB"]["UpdatedAt"][:10]),
        found=tuple(
            Vulnerability(
                found["VulnerabilityID"],
                component,
                rating_of(found.get("Severity", "")),
                found.get("Title") or found.get("Description", ""),
                found.get("FixedVersion", ""),
                tuple(found.get("VendorIDs", ())),
            )
            for result in report.get("Results") or ()
            for found in result.get("Vulnerabilities") or ()
            for component in components.get(package_key(found["PkgIdentifier"]["PURL"]), ())
        ),
        searched=frozenset(component for same in components.values() for component in same),
    )
