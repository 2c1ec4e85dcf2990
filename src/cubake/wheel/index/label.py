"""Writes into a wheel what its tags cannot say: its board, and the packages that it is bound to.

Installers then tell such wheels apart, and prefer one to another index's of the same release.
"""

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from packaging.version import Version

from cubake.errors import FailedError

_OWN_FOLDER = re.compile(r"^[^/]+(?=\.(dist-info|data)/)")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_CHUNK = 1 << 20


def labelled(wheel: Path, board: str, bound_to: Mapping[str, str]) -> Path:
    """Writes a copy beside it, whose version ends as +thor.torch2.16.0 and which requires that."""
    name, written, tags = wheel.name.split("-", 2)
    old = Version(written)
    parts = [old.local or "", board, *(package + bound_to[package] for package in sorted(bound_to))]
    version = Version(f"{old.public}+{'.'.join(re.findall('[A-Za-z0-9]+', ' '.join(parts)))}")
    result, stem = wheel.with_name(f"{name}-{version}-{tags}"), f"{name}-{version}"
    record = zipfile.ZipInfo(f"{stem}.dist-info/RECORD")
    rows = []
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(result, "w") as target:
        if sum(bool(_METADATA.fullmatch(path)) for path in source.namelist()) != 1:
            raise FailedError(
                "The wheel has no METADATA, or several.",
                where=wheel.name,
                fix="Report it to the wheel's project.",
            )
        for member in source.infolist():
            entry = zipfile.ZipInfo(_OWN_FOLDER.sub(stem, member.filename), member.date_time)
            entry.external_attr, entry.file_size = member.external_attr, member.file_size
            if entry.filename == record.filename:
                record = entry
            elif _METADATA.fullmatch(member.filename):
                metadata = _with_label(source.read(member), version, bound_to)
                rows.append(_add(target, entry, io.BytesIO(metadata)))
            elif not member.is_dir():
                with source.open(member) as content:
                    rows.append(_add(target, entry, content))
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*rows, (record.filename, "", "")])
        _add(target, record, io.BytesIO(text.getvalue().encode()))
    return result


def _with_label(metadata: bytes, version: Version, bound_to: Mapping[str, str]) -> bytes:
    lines = [f"Version: {version}"]
    lines += (f"Requires-Dist: {name}=={bound_to[name]}" for name in sorted(bound_to))
    return re.sub(rb"(?im)^Version:[^\r\n]*", "\n".join(lines).encode(), metadata, count=1)


def _add(wheel: zipfile.ZipFile, entry: zipfile.ZipInfo, content: IO[bytes]) -> tuple[str, ...]:
    """Gives the file's row of RECORD."""
    entry.compress_type = zipfile.ZIP_DEFLATED
    digest = hashlib.sha256()
    with wheel.open(entry, "w") as written:
        while chunk := content.read(_CHUNK):
            digest.update(chunk)
            written.write(chunk)
    encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
    return entry.filename, f"sha256={encoded}", str(entry.file_size)
