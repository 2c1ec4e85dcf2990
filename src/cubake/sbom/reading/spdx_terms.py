"""Puts what an SPDX 2 document says into CycloneDX's terms."""

import re
from collections import defaultdict
from collections.abc import Sequence

from cubake.sbom.formats.cyclonedx import Json
from cubake.sbom.formats.reader import CdxDocument, SpdxDocument, SpdxPackage
from cubake.sbom.licenses.names import conjuncts
from cubake.sbom.licenses.references import NO_TEXT

_NOT_STATED = ("", "NOASSERTION", "NONE")
_SOURCE = re.compile(r"built package from: (\S+) (\S+)")
_FACT = re.compile(r"^(cubake:[\w-]+): (.*)", re.MULTILINE)

_References = dict[str, tuple[str, str]]
"""The name and text of each LicenseRef."""


def as_cyclonedx(document: SpdxDocument) -> CdxDocument:
    edges: dict[str, list[str]] = defaultdict(list)
    described = set(document.described)
    for edge in document.relationships:
        if edge.type == "DESCRIBES":
            described.add(edge.other)
        elif edge.type in ("CONTAINS", "DEPENDS_ON"):
            edges[edge.ref].append(edge.other)
    references = {known.id: (known.name, known.text) for known in document.extracted}
    components = [_package(package, references) for package in document.packages]
    roots = [component for component in components if component["bom-ref"] in described]
    # A document may also describe each of its packages.
    subject = roots[0] if len(roots) == 1 else {"name": document.name}
    files = [
        {"type": "file", "name": file.name}
        | {"licenses": _licenses(file.concluded, file.found, references)}
        for file in document.files
    ]
    tools = (creator for creator in document.creation.creators if creator.startswith("Tool:"))
    names = [re.sub(r"^Tool:\s*|-(v?\d.*|dev)$", "", tool) for tool in tools]
    return CdxDocument.model_validate(
        {
            "bomFormat": "CycloneDX",
            "metadata": {"component": subject, "tools": [{"name": name} for name in names]},
            "components": [part for part in (*components, *files) if part is not subject],
            "dependencies": [{"ref": ref, "dependsOn": others} for ref, others in edges.items()],
        }
    )


def _package(package: SpdxPackage, references: _References) -> Json:
    locators = {reference.type: reference.locator for reference in reversed(package.references)}
    facts = [fact for note in package.annotations for fact in _FACT.findall(note.comment)]
    if source := _SOURCE.match(package.source_info):
        facts += [("aquasecurity:trivy:SrcName", source[1])]
        facts += [("aquasecurity:trivy:SrcVersion", source[2])]
    return {
        "bom-ref": package.ref,
        "type": package.purpose.lower().replace("_", "-") or "library",
        "name": package.name,
        "version": "" if package.version in _NOT_STATED else package.version,
        "purl": locators.get("purl"),
        "cpe": locators.get("cpe23Type"),
        "supplier": {"name": package.supplier.partition(": ")[2]},
        "licenses": _licenses(package.concluded, [package.declared], references),
        "hashes": [
            {"alg": "SHA-256", "content": checksum.value}
            for checksum in package.checksums
            if checksum.algorithm == "SHA256"
        ],
        "properties": [{"name": name, "value": value} for name, value in facts],
    }


def _licenses(concluded: str, declared: Sequence[str], references: _References) -> list[Json]:
    """A LicenseRef that stands alone gets back its name and its text."""
    stated = declared if concluded in _NOT_STATED else [concluded]
    licenses = []
    for term in (term for one in stated if one not in _NOT_STATED for term in conjuncts(one)):
        name, text = references.get(term, ("", ""))
        name = term if name in _NOT_STATED else name
        text = "" if text in (*_NOT_STATED, NO_TEXT) else text
        licenses.append({"license": {"name": name, "text": {"content": text}}})
    return licenses
