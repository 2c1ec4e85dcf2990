"""Runs osv-scanner.

It gets a list of packages rather than the SBOM. From an SBOM it would look up Debian's binary
packages, in every release of Debian, whereas advisories name source packages and one release.
"""

import json
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import platformdirs
from packageurl import PackageURL

from cubake.review.documents import ComplianceDocuments
from cubake.review.scanners.common import ECOSYSTEMS, run_scanner, searchable
from cubake.review.vulnerabilities import Rating, Vulnerability, VulnerabilityScan, rating_of
from cubake.sbom import Bill, SbomComponent
from cubake.text import listed

DATABASE = "osv-scanner/*/all.zip"
_FOLDER = "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY"
_MODIFIED = re.compile(rb'"modified"\s*:\s*"(\d{4}-\d\d-\d\d)')
_NOT_LOADED = re.compile(r"could not load db for (\S+) ecosystem")
_SCORES: dict[Rating, float] = {"critical": 9.0, "high": 7.0, "medium": 4.0, "low": 0.0}

_Query = tuple[str, str, str]
"""An ecosystem, a package's name and its version."""


def scan(part: ComplianceDocuments, database: Path | None, scratch: Path) -> VulnerabilityScan:
    queries: dict[_Query, list[SbomComponent]] = defaultdict(list)
    for components in searchable(part.bill).values():
        queries[_query(components[0], part.bill)] += components
    folder = database or Path(os.environ.get(_FOLDER) or platformdirs.user_cache_path()).absolute()
    report, log = ({}, "") if database else _run(queries, folder, scratch, download=True)
    names = {_database_name(query) for query in queries}
    dates = {name: _newest_record(folder / DATABASE.replace("*", name)) for name in names}
    usable = [query for query in queries if dates[_database_name(query)]]
    if database:
        report, log = _run(usable, folder, scratch, download=False)
    # If it finds anything, it only logs that it lacks a database for the rest.
    lacking = sorted({name for name in names if not dates[name]} | set(_NOT_LOADED.findall(log)))
    by_name = dict(queries)  # A package that nobody asked about is an error, not an empty list.
    return VulnerabilityScan(
        database_date=min(filter(None, dates.values()), default=None),
        found=tuple(
            vulnerability
            for result in report.get("results") or ()
            for package in result["packages"]
            for component in by_name[_as_query(package["package"])]
            for vulnerability in _vulnerabilities(package, component)
        ),
        searched=frozenset(
            component
            for query in usable
            for component in queries[query]
            if _database_name(query) not in lacking
        ),
        problem=f"{folder} has no usable database for {listed(lacking)}." if lacking else "",
    )


def _run(
    queries: Collection[_Query], folder: Path, scratch: Path, *, download: bool
) -> tuple[Any, str]:
    if not queries:
        return {}, ""
    keys = ("ecosystem", "name", "version")
    packages = [{"package": dict(zip(keys, query, strict=True))} for query in queries]
    (scratch / "packages.json").write_text(json.dumps({"results": [{"packages": packages}]}))
    command = ["osv-scanner", "scan", "source", "--format=json"]
    command.append("--lockfile=osv-scanner:packages.json")
    # Either way the matching is local, so the list of packages goes to nobody.
    online = ["--offline-vulnerabilities", "--download-offline-databases"]
    command += online if download else ["--offline"]
    # It exits with 1 if it found anything.
    return run_scanner(command, scratch, {_FOLDER: str(folder)}, fine=(0, 1))


def _query(component: SbomComponent, bill: Bill) -> _Query:
    purl = PackageURL.from_string(component.purl)
    if component.kind != "debian" or not bill.system:
        name = "/".join(filter(None, (purl.namespace, purl.name)))
        version = purl.version or ""
        return (
            ECOSYSTEMS[purl.type],
            name,
            version.lstrip("v") if purl.type == "golang" else version,
        )
    ecosystem = f"{bill.system.name.capitalize()}:{bill.system.version}"
    ecosystem += ":LTS" if bill.system.title.endswith(" LTS") else ""
    return ecosystem, *(component.source_package or (component.name, component.version))


def _as_query(package: dict[str, str]) -> _Query:
    return package["ecosystem"], package["name"], package["version"]


def _database_name(query: _Query) -> str:
    return query[0].partition(":")[0]


def _newest_record(archive: Path) -> date | None:
    """The zip states no date of its own, and that of the file changes when it is copied."""
    try:
        with zipfile.ZipFile(archive) as records:
            stamps = (_MODIFIED.search(records.read(member)) for member in records.infolist())
            newest = max((stamp[1] for stamp in stamps if stamp), default=None)
    except (OSError, zipfile.BadZipFile, zlib.error):
        return None
    return date.fromisoformat(newest.decode()) if newest else None


def _vulnerabilities(package: dict[str, Any], component: SbomComponent) -> Iterator[Vulnerability]:
    """A group is one vulnerability, which several records may describe."""
    for group in package.get("groups", ()):
        records = [record for record in package["vulnerabilities"] if record["id"] in group["ids"]]
        names = {name for record in records for name in _names(record)}
        cves = [name for name in names if name.startswith("CVE-")]
        name = cves[0] if len(cves) == 1 else group["ids"][0]
        ours = [
            affected
            for record in records
            for affected in record.get("affected", ())
            if affected["package"]["ecosystem"] == package["package"]["ecosystem"]
            and affected["package"]["name"].lower() == package["package"]["name"].lower()
        ]
        spans = (
            span for entry in ours for span in entry.get("ranges", ()) if span["type"] != "GIT"
        )
        fixes = (event["fixed"] for span in spans for event in span["events"] if "fixed" in event)
        yield Vulnerability(
            name,
            component,
            _rating(group, records, ours),
            records[0].get("summary") or records[0].get("details", ""),
            ", ".join(dict.fromkeys(fixes)),
            tuple(sorted(names - {name})),
        )


def _names(record: dict[str, Any]) -> list[str]:
    # An advisory with several upstream CVEs is not settled by a statement on one of them.
    upstream = record.get("upstream", [])
    return [record["id"], *record.get("aliases", ()), *(upstream if len(upstream) == 1 else ())]


def _rating(group: dict[str, Any], records: list[Any], affected: list[Any]) -> Rating:
    if score := group.get("max_severity"):
        return next((name for name, least in _SCORES.items() if float(score) >= least), "unknown")
    words = [record.get("database_specific", {}).get("severity") for record in records]
    words += [entry.get("ecosystem_specific", {}).get("urgency") for entry in affected]
    return rating_of(str(next(filter(None, words), "")))
