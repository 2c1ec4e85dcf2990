"""Puts edited files into a project's last wheel, if its back end did nothing but copy them.

The back end would do the same again, so the result holds what a stage would give.
"""

import base64
import io
import posixpath
import zipfile
from collections import Counter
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
    """Gives the wheel of the files `now`, or None if only a stage can make it.

    `wheel` was built of files with the same outline and the hashes `before`. `trace` is what
    `trace_reads` noted of that build.
    """
    lines = Counter(trace.splitlines())
    # The stage itself starts the first Python.
    if "unseen" in trace or lines["ended"] != lines["started"] + 1:
        return None
    edits, files_with = {}, Counter(before.values())
    for path, file in now.items():
        if not isinstance(file, File) or file.sha256() == before[path]:
            continue
        old = before[path]
        # The trace knows files by their content, so no other file may have had the same.
        if lines[f"copied {old}"] and not lines[f"read {old}"] and files_with[old] == 1:
            edits[path] = file
        elif any(lines[f"{verb} {old}"] for verb in ("read", "copied", "remade")):
            return None
    return _replaced(wheel, edits, before)


def _replaced(wheel: File, edits: Mapping[str, File], before: Mapping[str, str]) -> File | None:
    """Gives None unless the wheel has each edited file once, as it was and under its own name."""
    with zipfile.ZipFile(io.BytesIO(wheel.read())) as archive:
        members = {member: archive.read(member) for member in archive.infolist()}
    hashes = {member: File.of(content).sha256() for member, content in members.items()}
    records = [member for member in members if member.filename.endswith(".dist-info/RECORD")]
    for path, file in edits.items():
        copies = [member for member in members if hashes[member] == before[path]]
        names = [posixpath.basename(member.filename) for member in copies]
        if names != [posixpath.basename(path)] or len(records) != 1:
            return None
        [copy], [record] = copies, records
        old = _as_recorded(File.of(members[copy]))
        if members[record].count(old) != 1:
            return None
        members[record] = members[record].replace(old, _as_recorded(file))
        members[copy] = file.read()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content, zipfile.ZIP_STORED)
    return File.of(packed.getvalue())


def _as_recorded(file: File) -> bytes:
    digest = base64.urlsafe_b64encode(bytes.fromhex(file.sha256())).rstrip(b"=")
    return b",sha256=%b,%d" % (digest, file.size)
