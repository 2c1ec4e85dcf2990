"""The real vulnerability scanners, from conda-forge, and a small database for each.

No real database is used: they are large, and change daily.
"""

import json
import os
import shutil
import sqlite3
import struct
import zipfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from support.compilers import run, tools_folder

from cubake.host.setup import conda_program

DAY = "2026-03-04"


@dataclass(frozen=True)
class Advisory:
    id: str
    package: str
    """For Debian, the source package."""
    fixed: str
    debian: str = ""
    """The release of Debian. Empty for PyPI."""
    summary: str = "It overflows."
    severity: str = "high"
    vendor: str = ""
    """With it, `package` is the product of a CPE. Only grype's database has such records."""


def folder_of(name):
    """The folder to put on PATH for this scanner."""
    if found := shutil.which(name):
        return str(Path(found).parent)
    folder = tools_folder() / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "prefix/bin" / name).exists():
            conda_program(name, folder)
    return str(folder / "prefix/bin")


def write_database(name, folder, advisories):
    {"osv-scanner": _osv, "trivy": _trivy, "grype": _grype}[name](folder, advisories)
    return folder


def _osv(folder, advisories):
    vectors = {"high": "C:H/I:N/A:N", "critical": "C:H/I:H/A:H", "medium": "C:L/I:N/A:N"}
    for item in advisories:
        ecosystem = f"Debian:{item.debian}" if item.debian else "PyPI"
        events = [{"introduced": "0"}, {"fixed": item.fixed}]
        record = {
            "id": f"DEBIAN-{item.id}" if item.debian else item.id.replace("CVE", "PYSEC"),
            "upstream" if item.debian else "aliases": [item.id],
            "modified": f"{DAY}T00:00:00Z",
            "summary": item.summary,
            "affected": [
                {
                    "package": {"ecosystem": ecosystem, "name": item.package},
                    "ranges": [{"type": "ECOSYSTEM", "events": events}],
                }
            ],
        }
        if vector := vectors.get(item.severity):
            score = f"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/{vector}"
            record["severity"] = [{"type": "CVSS_V3", "score": score}]
        path = folder / "osv-scanner" / ecosystem.partition(":")[0] / "all.zip"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "a") as records:
            records.writestr(f"{record['id']}.json", json.dumps(record))


def _trivy(folder, advisories):
    buckets = {"vulnerability": {}}
    for item in advisories:
        source = f"debian {item.debian}" if item.debian else "pip::Tests"
        affected = {"VulnerableVersions": [f"<{item.fixed}"], "PatchedVersions": [item.fixed]}
        affected = {"FixedVersion": item.fixed} if item.debian else affected
        buckets.setdefault(source, {}).setdefault(item.package, {})[item.id] = json.dumps(affected)
        about = {"Title": item.summary, "Severity": item.severity.upper()}
        buckets["vulnerability"][item.id] = json.dumps(about)
    (folder / "db").mkdir(parents=True)
    (folder / "db/trivy.db").write_bytes(_bolt_file(buckets))
    times = dict.fromkeys(("UpdatedAt", "NextUpdate", "DownloadedAt"), f"{DAY}T00:00:00Z")
    (folder / "db/metadata.json").write_text(json.dumps({"Version": 2, **times}))


def _bolt_file(buckets):
    """A bbolt file: two meta pages, an empty free list, and one leaf with every bucket inline."""

    def header(number, kind, count=0):
        return struct.pack("<QHHI", number, kind, count, 0)

    def leaf(table, number=0):
        elements, data = b"", b""
        for index, (key, value) in enumerate(sorted(table.items())):
            is_bucket = isinstance(value, dict)
            body = bytes(16) + leaf(value) if is_bucket else value.encode()
            offset = 16 * (len(table) - index) + len(data)
            elements += struct.pack("<4I", is_bucket, offset, len(key), len(body))
            data += key.encode() + body
        return header(number, 2, len(table)) + elements + data

    meta, fnv = struct.pack("<4I5Q", 0xED0CDAED, 2, 4096, 0, 3, 0, 2, 4, 1), 0xCBF29CE484222325
    for byte in meta:
        fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
    metas = [header(number, 4) + meta + struct.pack("<Q", fnv) for number in (0, 1)]
    return b"".join(page.ljust(4096, b"\0") for page in [*metas, header(2, 16), leaf(buckets, 3)])


def _grype(folder, advisories):
    """grype makes its tables on import, so this imports, fills them, and imports again."""
    folder.mkdir(parents=True)
    draft = folder / "vulnerability.db"
    env = os.environ | {"GRYPE_DB_CACHE_DIR": str(folder), "GRYPE_DB_VALIDATE_AGE": "false"}
    env |= {"GRYPE_CHECK_FOR_APP_UPDATE": "false", "GRYPE_DB_AUTO_UPDATE": "false"}
    with closing(sqlite3.connect(draft, isolation_level=None)) as database:
        database.execute(
            "create table db_metadata(build_timestamp datetime, model, revision, addition)"
        )
        database.execute("insert into db_metadata values(?, 6, 1, 0)", [f"{DAY} 00:00:00+00:00"])
    run("grype", "db", "import", draft, env=env)
    shutil.copyfile(folder / "6/vulnerability.db", draft)
    with closing(sqlite3.connect(draft, isolation_level=None)) as database:

        def add(table, **row):
            statement = f"insert into {table}({','.join(row)}) values({','.join('?' * len(row))})"
            return database.execute(statement, list(row.values())).lastrowid

        def blob(**value):
            return add("blobs", value=json.dumps(value))

        add("providers", id="debian")
        systems = {
            release: add(
                "operating_systems",
                name="debian",
                release_id="debian",
                major_version=release,
                minor_version="",
                channel="",
            )
            for release in {item.debian for item in advisories} - {""}
        }
        packages = {
            (kind, name): add("packages", ecosystem=kind, name=name)
            for kind, name in {
                ("deb" if item.debian else "python", item.package) for item in advisories
            }
        }
        for item in advisories:
            kind = "deb" if item.debian else "python"
            severities = [{"scheme": "CHMLN", "value": item.severity, "rank": 1}]
            about = blob(id=item.id, description=item.summary, severities=severities)
            version = {"type": "dpkg" if item.debian else "python", "constraint": f"< {item.fixed}"}
            fix = {"version": item.fixed, "state": "fixed"}
            if item.vendor:
                named = {"name": item.id, "status": "active", "provider_id": "debian"}
                add(
                    "affected_cpe_handles",
                    vulnerability_id=add("vulnerability_handles", **named, blob_id=about),
                    cpe_id=add("cpes", part="a", vendor=item.vendor, product=item.package),
                    blob_id=blob(ranges=[{"version": {"constraint": f"< {item.fixed}"}}]),
                )
                continue
            add(
                "affected_package_handles",
                vulnerability_id=add(
                    "vulnerability_handles",
                    name=item.id,
                    status="active",
                    provider_id="debian",
                    blob_id=about,
                ),
                operating_system_id=systems.get(item.debian),
                package_id=packages[kind, item.package],
                blob_id=blob(ranges=[{"version": version, "fix": fix}]),
            )
    run("grype", "db", "import", draft, env=env)
    draft.unlink()
