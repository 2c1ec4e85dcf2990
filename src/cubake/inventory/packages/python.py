"""Reads installed Python distributions from their metadata folders."""

import base64
import binascii
import csv
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from cubake.files.archives.members import inside
from cubake.inventory.records import FileRecord
from cubake.inventory.tree import MergedTree

_METADATA = re.compile(r".*\.(dist-info/METADATA|egg-info/PKG-INFO|egg-info)")
_EGG_METADATA = re.compile(r"(.*\.egg/)?EGG-INFO/PKG-INFO")
_ZIPPED_EGG = re.compile(r"([\w.]+)-(\d[\w.+!]*)-py\d[^/]*\.egg")


@dataclass(frozen=True, slots=True)
class RecordedFile:
    path: str
    """From the target's root. The file may be absent."""
    sha256: str
    """In hexadecimal; empty where RECORD gives none."""


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    folder: str
    """Its .dist-info, .egg-info or EGG-INFO, or the file of a zipped egg."""
    fields: dict[str, tuple[str, ...]]
    """Every header of its metadata, by lower-case name: license, requires-dist, project-url..."""
    tags: tuple[str, ...]
    files: tuple[RecordedFile, ...]

    @property
    def canonical_name(self) -> str:
        return re.sub(r"[-_.]+", "-", self.name).lower()

    @property
    def site(self) -> str:
        return self.folder.rpartition("/")[0]

    def field(self, name: str) -> str:
        return next(iter(self.fields.get(name, ())), "")


def distributions(tree: MergedTree) -> tuple[Distribution, ...]:
    found = []
    for entry in tree:
        if entry.text is not None:
            if _METADATA.fullmatch(entry.path) or _EGG_METADATA.fullmatch(entry.path):
                found.append(_distribution(tree, entry))
        elif entry.kind == "file" and (egg := _ZIPPED_EGG.fullmatch(entry.name)):
            # An archive in a target is not opened, so only its name speaks for it.
            files = (RecordedFile(entry.path, ""),)
            found.append(Distribution(egg[1], egg[2], entry.path, {}, (), files))
    return tuple(found)


def _distribution(tree: MergedTree, metadata: FileRecord) -> Distribution:
    folder = metadata.path if metadata.name.endswith(".egg-info") else metadata.folder
    folder_name = folder.rpartition("/")[2]
    name, _, version = folder_name.rpartition(".")[0].partition("-")
    fields = _headers(metadata.text or "")
    return Distribution(
        name=fields.get("name", (name,))[0],
        version=fields.get("version", (version,))[0],
        folder=folder,
        fields=fields,
        tags=_headers(tree.text(f"{folder}/WHEEL") or "").get("tag", ()),
        files=tuple(_files(tree, folder)),
    )


def _files(tree: MergedTree, folder: str) -> Iterator[RecordedFile]:
    site, _, name = folder.rpartition("/")
    if name == "EGG-INFO":
        # An egg has no list of files: it is a folder of its own.
        start = f"{site}/" if site else ""
        entries = (entry for entry in tree if entry.path.startswith(start))
        yield from (RecordedFile(entry.path, "") for entry in entries if entry.kind != "folder")
    for line in (tree.text(f"{folder}/installed-files.txt") or "").splitlines():
        yield RecordedFile(inside(posixpath.join(folder, line)), "")
    yield from _recorded_files(tree.text(f"{folder}/RECORD") or "", site)


def _headers(text: str) -> dict[str, tuple[str, ...]]:
    from email.parser import HeaderParser  # slow to import, and a lone binary never needs it

    fields: dict[str, list[str]] = {}
    for name, value in HeaderParser().parsestr(text).raw_items():
        fields.setdefault(name.lower(), []).append(str(value).strip())
    return {name: tuple(values) for name, values in fields.items()}


def _recorded_files(record: str, site: str) -> Iterator[RecordedFile]:
    for line in record.splitlines():
        try:
            path, digest, *_ = *next(csv.reader([line])), "", ""
        except csv.Error:
            continue
        if path:
            yield RecordedFile(inside(posixpath.join(site, path)), _hexadecimal(digest))


def _hexadecimal(digest: str) -> str:
    algorithm, _, value = digest.partition("=")
    if algorithm != "sha256":
        return ""
    # The standard asks for base64, and some tools write hexadecimal.
    if re.fullmatch("[0-9a-f]{64}", value):
        return value
    try:
        return base64.urlsafe_b64decode(f"{value}==".encode()).hex()
    except binascii.Error:
        return ""
