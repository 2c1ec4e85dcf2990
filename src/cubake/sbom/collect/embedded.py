"""Makes components of the code inside other packages, from their bytes and from their claims."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.utils import canonicalize_name
from pydantic import ValidationError

from cubake.inventory.records import FileRecord
from cubake.sbom.bill import ComponentFile, Evidence, SbomComponent, make_purl
from cubake.sbom.collect import declared
from cubake.sbom.collect.declared import DeclaredPart
from cubake.sbom.collect.parts import Parts, plain_name
from cubake.sbom.collect.sightings import SoftwareSighting, library_name, sightings_in
from cubake.sbom.licenses.debian_copyright import CopyrightFile, without_source_field
from cubake.sbom.licenses.names import is_copyleft
from cubake.sbom.licenses.naming import apply_conclusion, name_and_quote_licenses
from cubake.spec.policies.license_policy import Policy
from cubake.terminal import warn
from cubake.text import printable

_THIRD_PARTY_FOLDER = re.compile(
    r".*/(?:(?:third|3rd)[-_]?party|_?vendor(?:ed)?|deps|extern(?:al)?)/([^/]+?)(?:-(\d[\d.]+))?/"
)
_METADATA_FOLDERS = (".dist-info", ".dist-info/licenses")
_SHARED_LIBRARY = re.compile(r"\.(?:so|dll|dylib)\b")
_PRIVATE_FOLDERS = {
    "debian": re.compile(r"^(?:opt|usr/local)/|-packages/"),
    "conda": re.compile(r"-packages/"),
}
_LIBRARY_FOLDER = re.compile(r"(?:^|/)(?:lib(?:64)?|\w+-linux-gnu\w*)$")


def embedded_components(
    host: SbomComponent | None, files: Sequence[ComponentFile], policy: Policy
) -> list[SbomComponent]:
    """Return what is inside `files`, which are the host's, or belong to no component."""
    found = _Evidence(host, [file.entry for file in files], policy)
    if host:
        found.add_sboms()
        found.add_vendor_lists()
    found.add_build_records()
    if host:
        found.add_notices()
        found.add_license_folders()
    found.add_sightings()
    if host:
        found.add_grafted()
    return list(found.completed())


class _Evidence:
    """Reads each kind of evidence in one host's files."""

    def __init__(
        self, host: SbomComponent | None, entries: list[FileRecord], policy: Policy
    ) -> None:
        self._host, self._entries, self._policy = host, entries, policy
        self._texts = host.texts if host else ()
        self._parts = Parts(host, policy)
        self._paths = {entry.path for entry in entries}

    def add_sboms(self) -> None:
        for entry in self._entries:
            if entry.text and ".dist-info/sboms/" in entry.path:
                try:
                    parts = declared.parts_in_sbom(entry)
                except ValidationError:
                    warn(
                        printable(f"{entry.path} is neither CycloneDX nor SPDX 2. It is not read.")
                    )
                    continue
                for part in parts:
                    self._parts.add(part, "sbom", entry)

    def add_vendor_lists(self) -> None:
        for entry in self._entries:
            if entry.name in ("vendor.txt", "vendored.txt"):
                files = {
                    text: CopyrightFile(text, self._policy.open_source) for text in self._texts
                }
                for part in declared.parts_in_vendor_list(entry):
                    self._add_vendored_module(part, entry, files)

    def _add_vendored_module(
        self, part: DeclaredPart, listing: FileRecord, files: dict[FileRecord, CopyrightFile]
    ) -> None:
        name = canonicalize_name(part.name)
        purl = make_purl("pypi", name, part.version)
        component = self._parts.add(replace(part, purl=purl), "vendor-list", listing)
        if not component:
            return
        place = f"{listing.folder.rpartition('/')[2]}/{name.replace('-', '_')}"
        component.texts = tuple(text for text in self._texts if f"{place}/" in text.path.lower())
        for text, file in files.items():
            names = file.licenses_under(place) or file.main_licenses()
            if names:
                component.licenses, component.texts = names, (text,)
                component.license_texts = file.wordings

    def add_build_records(self) -> None:
        for entry in self._entries:
            for module in entry.binary.modules if entry.binary else ():
                folder, _, name = module.name.rpartition("/")
                purl = make_purl(module.ecosystem, name, module.version, folder.strip("/"))
                evidence: Evidence = "cargo" if module.ecosystem == "cargo" else "go"
                part = DeclaredPart(module.name, module.version, purl)
                self._parts.add(part, evidence, entry, [entry.path])

    def add_notices(self) -> None:
        # A Debian package lends its texts to the Python package in it, and does not own them twice.
        for notice in (text for text in self._texts if text.path in self._paths):
            for part in declared.parts_in_notice(notice):
                self._add_from_notice(part, notice)
            own = declared.own_part_of(notice)
            if self._host and own and notice.folder.endswith(_METADATA_FOLDERS):
                self._host.license_texts |= dict.fromkeys(self._host.licenses, own)

    def _add_from_notice(self, part: DeclaredPart, notice: FileRecord) -> None:
        inside = [
            entry.path
            for entry in self._entries
            if entry.binary
            and any(fnmatchcase(f"/{entry.path}", f"*/{pattern}*") for pattern in part.files)
        ]
        # A notice serves all of a package's wheels, and so names libraries that this one lacks.
        if part.files and all(map(_SHARED_LIBRARY.search, part.files)):
            part = replace(part, optional=True)
        component = self._parts.add(part, "notice", notice, inside)
        if component and not component.texts:
            component.texts = (notice,)
            component.licenses = component.licenses or (f"See {notice.path}, under {part.name}",)
            component.license_texts = dict.fromkeys(component.licenses, part.text)

    def add_license_folders(self) -> None:
        """Add each project whose licence the package keeps in a folder such as third_party/NAME."""
        # Modules in a vendor.txt have their texts already, and a .dist-info is a component.
        taken = {text.path for part in self._parts.listed for text in part.texts}
        folders = {entry.folder for entry in self._entries}
        root = posixpath.commonpath(folders) if folders and self._texts else ""
        for text in self._texts:
            folder = _THIRD_PARTY_FOLDER.match("/" + text.path.removeprefix(root))
            if not folder or folder[1].endswith(".dist-info"):
                continue
            if text.path in self._paths and text.path not in taken:
                part = self._parts.add(DeclaredPart(folder[1], folder[2] or ""), "folder", text)
                if part:
                    part.texts += (text,)

    def add_sightings(self) -> None:
        host, inside = self._host, []
        for sighting in sightings_in(self._entries, self._policy.software):
            holder = _component_that_is(sighting, host, self._policy) if host else None
            if not holder:
                inside.append(sighting)
            elif sighting.license_of_build and sighting.license_of_build not in holder.licenses:
                holder.licenses += (sighting.license_of_build,)
        self._parts.add_sightings(inside)

    def add_grafted(self) -> None:
        """Add the libraries that auditwheel or delvewheel copied in, unless they are named yet."""
        described = self._parts.described_files
        for entry in self._entries:
            name = library_name(entry.name) if entry.folder.endswith(".libs") else ""
            if name and entry.binary and entry.path not in described:
                self._parts.add(DeclaredPart(name), "grafted", entry, [entry.path])

    def completed(self) -> Iterator[SbomComponent]:
        for part in self._parts.shipped():
            part.texts = part.texts or self._texts_named_after(part)
            name_and_quote_licenses(part, self._policy)
            text = None if part.licenses else self._text_about(part)
            if text:
                # The text is the host's, and has other licences in it. So it is only pointed to.
                part.texts, part.licenses = (text,), (f"See {text.path}",)
                quoted = without_source_field(text.text or "")
                part.license_texts = dict.fromkeys(part.licenses, quoted)
                apply_conclusion(part, self._policy)
            yield part

    def _texts_named_after(self, part: SbomComponent) -> tuple[FileRecord, ...]:
        names = [name.lower() for name in (part.name, *part.aliases)]
        starts = tuple(f"license{sign}{name}." for name in names for sign in ".-_")
        return tuple(text for text in self._texts if f"{text.name.lower()}.".startswith(starts))

    def _text_about(self, part: SbomComponent) -> FileRecord | None:
        if self._host and self._host.kind == "debian" and part.evidence == "vendor-list":
            return next(iter(self._texts), None)  # It covers every file of the source package.
        # Crates and modules have names such as `log` and `time`, which any text may have.
        if not part.purl.startswith("pkg:generic/"):
            return None
        # A file's name may go on after the project's, as in libpng16 and libbrotlidec.
        name = plain_name(part.name)
        starts = "|".join(re.escape(name[:end]) for end in range(min(len(name), 3), len(name) + 1))
        mention = re.compile(rf"\b(lib)?{re.escape(name)}\b|^(lib)?({starts})\r?$", re.I | re.M)
        return next((text for text in self._texts if mention.search(text.text or "")), None)


def _component_that_is(
    sighting: SoftwareSighting, host: SbomComponent, policy: Policy
) -> SbomComponent | None:
    """Return the host if it is a package of that very software, or the part that it declares."""
    software = sighting.software
    for part in host.depends_on:
        if part.host is host and part.kind == "vendored" and software.is_called(part.name):
            return part
    if host.kind in ("python", "vendored"):
        return None  # A binding often has its library's name.
    names = (host.name, *(host.source_package or ())[:1])
    is_host = any(map(software.is_called, names)) or _is_distributions(sighting, host, policy)
    return host if is_host else None


def _is_distributions(sighting: SoftwareSighting, host: SbomComponent, policy: Policy) -> bool:
    """A distribution answers for its own libraries, and for copies that bring no other licence."""
    private, folder = _PRIVATE_FOLDERS.get(host.kind), sighting.file.folder
    if not private or private.search(folder):
        return False
    known, open_source = sighting.software.license_of(sighting.version), policy.open_source
    if is_copyleft([known], open_source) and not is_copyleft(host.licenses, open_source):
        return False
    return known in host.licenses or bool(sighting.is_whole_file and _LIBRARY_FOLDER.search(folder))
