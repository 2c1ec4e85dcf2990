"""Makes components of the code inside other packages, from what those packages carry."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from packageurl import PackageURL
from packaging.utils import canonicalize_name
from pydantic import ValidationError

from cubake.inventory.records import FileRecord
from cubake.sbom import licensing
from cubake.sbom.bill import ComponentFile, Evidence, SbomComponent, make_purl
from cubake.sbom.collect import declared
from cubake.sbom.collect.declared import DeclaredPart
from cubake.sbom.standard_texts import standard_license
from cubake.spec.policies.license_policy import OpenSourcePolicy
from cubake.terminal import warn
from cubake.text import printable

_GRAFTED = re.compile(
    r"\.libs/(?:lib)?([^/]+?)(?:-r?[\d.p]+)?(?:[-.][0-9a-f]{8,32})*(?:\.\d+)*\.(?:so|dll)"
)
_THIRD_PARTY_FOLDER = re.compile(
    r".*/(?:(?:third|3rd)[-_]?party|_?vendor(?:ed)?|deps|extern(?:al)?)/([^/]+?)(?:-(\d[\d.]+))?/"
)
_MAY_BE_ABSENT = "Its package names it, and may have been built without it"
_SYSTEM_PACKAGES = ("apk", "deb", "rpm")


def embedded_components(
    host: SbomComponent | None, files: Sequence[ComponentFile], known: OpenSourcePolicy
) -> list[SbomComponent]:
    """Return what is inside `files`, which are the host's, or belong to no component."""
    entries = [file.entry for file in files]
    found = _Parts(host, known)
    if host:
        found.add_sboms(entries)
        found.add_vendor_lists(entries)
    found.add_build_records(entries)
    if host:
        found.add_notices(entries)
        found.add_license_folders(entries)
        found.add_grafted(entries)
    return list(found.completed())


class _Parts:
    """Gathers one host's parts. A part that several sources name is listed once."""

    def __init__(self, host: SbomComponent | None, known: OpenSourcePolicy) -> None:
        self._host, self._known = host, known
        self._texts = host.texts if host else ()
        self._by_name: dict[str, list[SbomComponent]] = {}

    def add_sboms(self, entries: list[FileRecord]) -> None:
        for entry in entries:
            if entry.text and ".dist-info/sboms/" in entry.path:
                try:
                    parts = declared.parts_in_sbom(entry)
                except ValidationError:
                    warn(
                        printable(f"{entry.path} is neither CycloneDX nor SPDX 2. It is not read.")
                    )
                    continue
                for part in parts:
                    self._add(part, "sbom", entry)

    def add_vendor_lists(self, entries: list[FileRecord]) -> None:
        for entry in entries:
            if entry.name in ("vendor.txt", "vendored.txt"):
                for part in declared.parts_in_vendor_list(entry):
                    self._add_vendored_module(part, entry)

    def _add_vendored_module(self, part: DeclaredPart, listing: FileRecord) -> None:
        name = canonicalize_name(part.name)
        component = self._add(part, "vendor-list", listing)
        if not component:
            return
        component.purl = make_purl("pypi", name, part.version)
        place = f"{listing.folder.rpartition('/')[2]}/{name.replace('-', '_')}"
        component.texts = tuple(text for text in self._texts if f"{place}/" in text.path.lower())
        for text in self._texts:
            if names := licensing.debian_licenses_under(place, text, self._known):
                component.licenses, component.texts = names, (text,)
                component.license_texts = licensing.debian_license_texts(text, self._known)

    def add_build_records(self, entries: list[FileRecord]) -> None:
        for entry in entries:
            for module in entry.binary.modules if entry.binary else ():
                folder, _, name = module.name.rpartition("/")
                purl = make_purl(module.ecosystem, name, module.version, folder.strip("/"))
                evidence: Evidence = "cargo" if module.ecosystem == "cargo" else "go"
                part = DeclaredPart(module.name, module.version, purl)
                self._add(part, evidence, entry, [entry.path])

    def add_notices(self, entries: list[FileRecord]) -> None:
        # A Debian package lends its texts to the Python package in it, and does not own them twice.
        own = {entry.path for entry in entries}
        binaries = [entry.path for entry in entries if entry.binary]
        for notice in (text for text in self._texts if text.path in own):
            for part in declared.parts_in_notice(notice):
                inside = [
                    path
                    for path in binaries
                    if any(fnmatchcase(f"/{path}", f"*/{pattern}*") for pattern in part.files)
                ]
                if (component := self._add(part, "notice", notice, inside)) and not component.texts:
                    component.texts = (notice,)
                    component.licenses = component.licenses or (
                        standard_license(part.text, part.heading)
                        or f"See {notice.path}, under {part.name}",
                    )
                    component.license_texts = dict.fromkeys(component.licenses, part.text)

    def add_license_folders(self, entries: list[FileRecord]) -> None:
        """Add each project whose licence the package keeps in a folder such as third_party/NAME."""
        own = {entry.path for entry in entries}
        # Modules in a vendor.txt have their texts already, and a .dist-info is a component.
        taken = {text.path for part in self._all() for text in part.texts}
        root = posixpath.commonpath(own) if own else ""
        for text in self._texts:
            folder = _THIRD_PARTY_FOLDER.match("/" + text.path.removeprefix(root))
            if (
                not folder
                or text.path not in own
                or text.path in taken
                or folder[1].endswith(".dist-info")
            ):
                continue
            if part := self._add(DeclaredPart(folder[1], folder[2] or ""), "folder", text):
                part.texts += (text,)

    def add_grafted(self, entries: list[FileRecord]) -> None:
        """Add the libraries that auditwheel or delvewheel copied in, unless a list named them."""
        described = {path for part in self._all() for path in part.inside}
        for entry in entries:
            name = _GRAFTED.search(entry.path) if entry.binary else None
            if name and entry.path not in described:
                prefix = "lib" if entry.name.startswith("lib") else ""
                self._add(DeclaredPart(prefix + name[1]), "grafted", entry, [entry.path])

    def completed(self) -> Iterator[SbomComponent]:
        for part in self._all():
            named = (f"license.{part.name.lower()}.", f"license-{part.name.lower()}.")
            part.texts = part.texts or tuple(
                text for text in self._texts if f"{text.name.lower()}.".startswith(named)
            )
            licensing.name_and_quote_licenses(part)
            text = None if part.licenses else self._text_about(part)
            if text:
                # The text is the host's, and has other licences in it. So it is only pointed to.
                part.texts, part.licenses = (text,), (f"See {text.path}",)
                quoted = licensing.without_source_field(text.text or "")
                part.license_texts = dict.fromkeys(part.licenses, quoted)
            terms = [*part.licenses, *part.license_texts.values()]
            part.copyleft = licensing.is_copyleft(terms, (), self._known)
            yield part

    def _text_about(self, part: SbomComponent) -> FileRecord | None:
        if self._host and self._host.kind == "debian" and part.evidence == "vendor-list":
            return next(iter(self._texts), None)  # It covers every file of the source package.
        # Crates and modules have names such as `log` and `time`, which any text may have.
        if not part.purl.startswith("pkg:generic/"):
            return None
        # A file's name may go on after the project's, as in libpng16 and libbrotlidec.
        name = _key(part.name)
        starts = "|".join(re.escape(name[:end]) for end in range(min(len(name), 3), len(name) + 1))
        mention = re.compile(rf"\b(lib)?{re.escape(name)}\b|^(lib)?({starts})\r?$", re.I | re.M)
        return next((text for text in self._texts if mention.search(text.text or "")), None)

    def _all(self) -> list[SbomComponent]:
        return [part for namesakes in self._by_name.values() for part in namesakes]

    def _add(
        self, part: DeclaredPart, evidence: Evidence, record: FileRecord, inside: Sequence[str] = ()
    ) -> SbomComponent | None:
        """Return the part's component, new or known. A package may list itself: that gives None."""
        host = self._host
        purl = _purl(part)
        is_host = host and (_key(part.name) == _key(host.name) or purl == host.purl)
        if is_host or not part.name.strip():
            return None
        namesakes = self._by_name.setdefault(_key(part.name), [])
        component = next((same for same in namesakes if part.version in ("", same.version)), None)
        if component is None:
            came_in = f"As it came in {host.label}: {host.source}" if host and host.source else ""
            component = SbomComponent(
                "vendored",
                printable(part.name),
                printable(part.version),
                purl,
                supplier=printable(part.supplier),
                description=_MAY_BE_ABSENT
                if part.optional or evidence in ("notice", "folder")
                else "",
                homepage=part.homepage,
                origin=host.origin if host else "",
                source=came_in,
                host=host,
                evidence=evidence,
                evidence_path=record.path,
            )
            namesakes.append(component)
        component.inside = tuple(dict.fromkeys((*component.inside, *inside)))
        component.licenses = component.licenses or tuple(
            licensing.to_spdx(name, self._known) for name in part.licenses
        )
        return component


def _key(name: str) -> str:
    return canonicalize_name(name).removeprefix("lib") or name


def _purl(part: DeclaredPart) -> str:
    try:
        purl = PackageURL.from_string(part.purl)
    except ValueError:
        return make_purl("generic", part.name, part.version)
    if purl.type in _SYSTEM_PACKAGES:
        # A scanner would judge a package of the wheel's build system by this image's advisories.
        return make_purl("generic", purl.name, part.version, purl.namespace or "")
    # The qualifiers are dropped: they name folders of the machine that built the package.
    return make_purl(purl.type, purl.name, purl.version or "", purl.namespace or "")
