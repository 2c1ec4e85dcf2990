"""Finds well-known libraries and programs in binaries, by their names, symbols and banners."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cubake.inventory.binary.symbols import exported
from cubake.inventory.records import Binary, FileRecord
from cubake.spec.policies.known_software import KnownSoftware, SoftwareIndex

# auditwheel and delvewheel add a hash to the name of a library that they copy.
_LIBRARY = re.compile(r"(.+?)(?:-r?[\d.p]+)?(?:[-.][0-9a-f]{8,32})*(?:\.\d+)*\.(?:so|dll)\b")
_VERSION_IN_NAME = re.compile(r"\.so\.(\d+\.\d+\.\d+)$")


@dataclass(frozen=True)
class SoftwareSighting:
    software: KnownSoftware
    file: FileRecord
    is_whole_file: bool
    """The file is one of its libraries. Otherwise it was linked in, or renamed."""
    version: str
    license_of_build: str
    """Set if the binary shows that it was built in a way that decides the licence."""
    configuration: str


def library_name(name: str) -> str:
    """Return `libpng16` for `libpng16-0a1b2c3d.so.16.5`, and nothing for what is no library."""
    found = _LIBRARY.match(name)
    return found[1] if found else ""


def sightings_in(files: Iterable[FileRecord], index: SoftwareIndex) -> Iterator[SoftwareSighting]:
    for file in files:
        if file.binary:
            yield from _sightings(file, file.binary, index)


def _sightings(
    file: FileRecord, binary: Binary, index: SoftwareIndex
) -> Iterator[SoftwareSighting]:
    def owner(name: str) -> KnownSoftware | None:
        return index.with_library(library_name(name).lower())

    itself = owner(binary.soname) or owner(file.name)
    banners = "\n".join(binary.banners)
    by_symbol = {index.symbols[name].name for name in exported(binary.symbols, index.symbols)}
    for software in index.entries:
        is_itself = software is itself
        shows = software.name in by_symbol or (banners and _search(software.strings, banners))
        # A program that only calls a library may still have the version from its header.
        if not is_itself and (not shows or software in map(owner, binary.needed)):
            continue
        builds = (one.license for one in software.builds if _search([one.string], banners))
        options = _search(filter(None, [software.configuration]), banners)
        yield SoftwareSighting(
            software,
            file,
            is_itself,
            _version(software, banners, file.name if is_itself else ""),
            next(builds, ""),
            options[0] if options else "",
        )


def _version(software: KnownSoftware, banners: str, file_name: str) -> str:
    patterns = (one for one in (*software.strings, *software.versions) if "(?P<version>" in one)
    found = _search(patterns, banners)
    if found:
        return found["version"] or ""
    in_name = _VERSION_IN_NAME.search(file_name)
    return in_name[1] if in_name and software.version_in_name else ""


def _search(patterns: Iterable[str], banners: str) -> re.Match[str] | None:
    return next(filter(None, (_compiled(one).search(banners) for one in patterns)), None)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)
