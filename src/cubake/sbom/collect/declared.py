"""Reads the lists in which a package names the code inside it: notices, SBOMs and vendor.txt."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from cubake.inventory.records import FileRecord
from cubake.sbom.formats.reader import CdxComponent, CdxDocument, SpdxDocument
from cubake.spec.recipe import UNKNOWN


@dataclass(frozen=True)
class DeclaredPart:
    name: str
    version: str = ""
    purl: str = ""
    supplier: str = ""
    homepage: str = ""
    licenses: tuple[str, ...] = ()
    heading: str = ""
    text: str = ""
    """Its own section of a notice."""
    files: tuple[str, ...] = ()
    """Patterns for the files that hold it."""
    optional: bool = False


_NOTICE_NAME = re.compile(r"(third|3rd)[-_]?party", re.IGNORECASE)
# Hyphens or equals signs just below a line underline it, and so do not count.
_RULER = re.compile(r"^ *(?:_{3,}|\u2014{2,})$|(?<=\n\n) *(?:-{4,}|={4,})$", re.MULTILINE)
_AFTER_NAME = re.compile(
    r"[,:]\s|\s+(?:\(|-\s|https?:|is(?:$|\s(?:\w+ed|public)\b)|licen[cs]e$)", re.IGNORECASE
)
_NOT_A_NAME = re.compile(
    r"\W|\d+\.|.*[.:]$|.*\b(copyright|licen[cs]es?|notices?|terms|version|this|release)\b",
    re.IGNORECASE,
)
_MOST_WORDS = 5
_ADDRESS = re.compile(r"https?://[^\s)]+")
_RECORD_START = re.compile(r"^(?=Name: \S)", re.MULTILINE)
_FIELD = re.compile(r"^(Name|Files|Availability|License): +(.+)", re.MULTILINE)
_PIN = re.compile(r"^[ \t]*([A-Za-z0-9][\w.-]*)==([\w.!+-]+)", re.MULTILINE)
_NOT_STATED = ("", UNKNOWN, "NONE")


def parts_in_notice(notice: FileRecord) -> list[DeclaredPart]:
    """Split a licence file that lists other people's code. Any other gives no parts."""
    text = re.sub(r"[ \t\r]+$", "", notice.text or "", flags=re.MULTILINE)
    if records := list(_records(text)):
        return records
    return _sections(text) if _NOTICE_NAME.search(notice.name) else []


def own_part_of(notice: FileRecord) -> str:
    """Return what stands above the records of other people's code, if there are any."""
    text = notice.text or ""
    return _RECORD_START.split(text)[0] if any(_records(text)) else ""


def _records(text: str) -> Iterator[DeclaredPart]:
    """NumPy, SciPy and PyTorch write the fields Name, Files and License above each text."""
    for record in _RECORD_START.split(text)[1:]:
        fields = dict(reversed(_FIELD.findall(record.partition("\n\n")[0])))
        if "License" in fields and "Files" in fields:
            yield DeclaredPart(
                fields["Name"],
                homepage=fields.get("Availability", ""),
                licenses=(fields["License"],),
                text=record.strip(),
                files=tuple(fields["Files"].replace(",", " ").split()),
            )


def _sections(text: str) -> list[DeclaredPart]:
    """Most third-party notices name a project in the line after a ruler."""
    parts: list[DeclaredPart] = []
    for section in _RULER.split(text)[1:]:
        heading, _, body = section.strip().partition("\n")
        name = _AFTER_NAME.split(heading)[0].rpartition("/")[2].strip()
        if 0 < len(name.split()) <= _MOST_WORDS and not _NOT_A_NAME.match(name):
            address = _ADDRESS.search(" ".join([heading, *body.split()[:1]]))
            homepage = address[0] if address else ""
            parts.append(
                DeclaredPart(name, homepage=homepage, heading=heading, text=body.strip("\n"))
            )
        elif parts:
            parts[-1] = replace(parts[-1], text=f"{parts[-1].text}\n\n{section.strip()}".strip())
    return [part for part in parts if part.text]


def parts_in_sbom(sbom: FileRecord) -> list[DeclaredPart]:
    """Read a CycloneDX or SPDX 2 document. Anything else raises pydantic's ValidationError."""
    adapter: TypeAdapter[CdxDocument | SpdxDocument] = TypeAdapter(CdxDocument | SpdxDocument)
    document = adapter.validate_json((sbom.text or "").removeprefix("\ufeff"))
    if isinstance(document, CdxDocument):
        return list(_cyclonedx_parts(document.components))
    return [
        DeclaredPart(
            package.name,
            "" if package.version in _NOT_STATED else package.version,
            next((ref.locator for ref in package.references if ref.type == "purl"), ""),
            package.supplier.partition(": ")[2],
            licenses=tuple(
                name for name in (package.concluded, package.declared) if name not in _NOT_STATED
            )[:1],
        )
        for package in document.packages
    ]


def _cyclonedx_parts(components: Iterable[CdxComponent]) -> Iterator[DeclaredPart]:
    for component in components:
        if component.type != "file" and component.scope != "excluded":
            yield DeclaredPart(
                component.name,
                component.version,
                component.purl,
                component.supplier.name or component.author,
                licenses=tuple(filter(None, component.license_names)),
                optional=component.scope == "optional",
            )
            yield from _cyclonedx_parts(component.components)


def parts_in_vendor_list(listing: FileRecord) -> list[DeclaredPart]:
    return [DeclaredPart(name, version) for name, version in _PIN.findall(listing.text or "")]
