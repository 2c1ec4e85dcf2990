"""Puts edited files into a project's last wheel, if its back end did nothing but copy them.

The back end would do the same again, so the result holds what a stage would give.
"""

import base64
import io
import posixpath
import zipfile
from collections.abc import Mapping

from cubake.files.tree import File, FileTree
from cubake.store import fingerprint


def outline_of(source: FileTree) -> str:
    """A hash of what a back end sees without opening a file."""
    return fingerprint(
        {
            path: (entry.mode, bool(entry.size)) if isinstance(entry, File) else repr(entry)
            for path, entry in source.items()
        }
    )


def hashes_of(source: FileTree) -> dict[str, str]:
    return {path: file.sha256() for path, file in source.items() if isinstance(file, File)}


def with_edits(wheel: File, trace: str, before: Mapping[str, str], now: FileTree) -> File | None:
    """`wheel` was built of files with the hashes `before`, which have the outline of `now`.

    `trace` is what `trace_reads` noted of that build. None says that only a stage can tell.
    """
    lines = trace.splitlines()
    if "unseen" in trace or lines.count("ended") != lines.count("started") + 1:
        return None
    noted, edits = set(lines), {}
    for path, file in now.items():
        if not isinstance(file, File) or file.sha256() == before[path]:
            continue
        if f"read {before[path]}" in noted:
            return None
        if f"copied {before[path]}" in noted:
            # Copies are known by their content, so it must be that of one file.
            if list(before.values()).count(before[path]) > 1:
                return None
            edits[path] = file
    with zipfile.ZipFile(io.BytesIO(wheel.read())) as archive:
        members = {member: archive.read(member) for member in archive.infolist()}
    return _replaced(members, {(before[path], path): file for path, file in edits.items()})


def _replaced(
    members: dict[zipfile.ZipInfo, bytes], edits: Mapping[tuple[str, str], File]
) -> File | None:
    """Each edit is given under the file's old sha256 and its path in the project."""
    hashes = {member: File.of(content).sha256() for member, content in members.items()}
    records = [member for member in members if member.filename.endswith(".dist-info/RECORD")]
    for (sha256, path), file in edits.items():
        copies = [member for member in members if hashes[member] == sha256]
        names = [posixpath.basename(member.filename) for member in copies]
        if names != [posixpath.basename(path)] or len(records) != 1:
            return None
        old = _as_recorded(File.of(members[copies[0]]))
        if members[records[0]].count(old) != 1:
            return None
        members[records[0]] = members[records[0]].replace(old, _as_recorded(file))
        members[copies[0]] = file.read()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content, zipfile.ZIP_STORED)
    return File.of(packed.getvalue())


def _as_recorded(file: File) -> bytes:
    digest = base64.urlsafe_b64encode(bytes.fromhex(file.sha256())).rstrip(b"=")
    return b",sha256=%b,%d" % (digest, file.size)
