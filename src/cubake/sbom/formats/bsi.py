"""Turns the CycloneDX SBOM into the form that BSI TR-03183-2, version 2.1, prescribes.

There, a package is a "logical component", and each program, script and archive is a component
that is described in full. That makes it many times as large, so it is a file of its own.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote

from cubake.sbom.bill import Bill, ComponentFile, SbomComponent
from cubake.sbom.formats import facts as sbom_facts
from cubake.sbom.formats.cyclonedx import Json, bsi_properties, with_serial_number
from cubake.sbom.formats.facts import SUBJECT_REF, SYSTEM_REF, Party, SbomHeader
from cubake.sbom.licenses.names import all_of
from cubake.sbom.licenses.references import LicenseRefs


class BsiSbom:
    def __init__(self, document: Json, bill: Bill, header: SbomHeader) -> None:
        """`document` is the ordinary SBOM, of an inventory that was read with SHA-512."""
        self.gaps: list[str] = []
        """The required fields that the target does not give."""
        self._document, self._header = document, header
        self._refs = LicenseRefs("LicenseRef-cubake-")
        parties = (sbom_facts.supplier_of(component, None) for component in bill.components)
        self._known = {party.name: party for party in parties if party and _has_address(party)}
        self._edges = {edge["ref"]: edge["dependsOn"] for edge in document["dependencies"]}
        self._files: list[str] = []

        written = {part["bom-ref"]: part for part in document["components"]}
        expressions = [self._package(written[part.ref], part) for part in bill.components]
        self._whole(document["metadata"]["component"], header.supplier, expressions)
        if SYSTEM_REF in written:
            pairs = zip(bill.components, expressions, strict=True)
            of_debian = (expression for part, expression in pairs if part.kind == "debian")
            self._whole(written[SYSTEM_REF], sbom_facts.system_supplier(bill), of_debian)
        if not _has_address(header.author):
            self.gaps.append("the address of the SBOM's creator")
        loose = [*bill.unattributed, *bill.loose_files]
        self.gaps += (f"the licence of {file.path}" for file in loose)
        about = {"version": header.version} | _creator(header.supplier)
        packages = [part for part in written.values() if part["type"] != "file"]
        document["components"] = [*packages, *self._listed(loose, about, SUBJECT_REF)]

    def as_bytes(self) -> bytes:
        document = self._document
        edges = self._edges | dict.fromkeys(self._files, ())
        document["dependencies"] = [
            {"ref": ref, "dependsOn": list(dict.fromkeys(others))} for ref, others in edges.items()
        ]
        kept = [group for group in document["compositions"] if group["aggregate"] != "unknown"]
        stated = {ref for group in kept for ref in group["dependencies"]}
        rest = [ref for ref in edges if ref not in stated]
        unknown = {"aggregate": "unknown", "assemblies": rest, "dependencies": rest}
        document["compositions"] = [*kept, unknown]
        return with_serial_number(document)

    def _package(self, written: Json, component: SbomComponent) -> str:
        expression = self._refs.expression(component)
        if not expression:
            self.gaps.append(f"the licence of {component.name}")
        creator = _creator(self._maintainer(component))
        if not creator:
            self.gaps.append(f"the address of the creator of {component.name}")
        about = creator | _licenses(expression) | {"version": written.get("version", "")}
        # CycloneDX 1.6 has room for one expression, and attaches a text only to a name.
        words = dict.fromkeys(re.findall(r"[^() ]+", expression))
        declared = [
            {"license": {"name": word, "text": {"content": self._refs.named[word][1]}}}
            for word in words
            if word in self._refs.named
        ]
        written |= about | ({"evidence": {"licenses": declared}} if declared else {})
        files = [file for file in component.files if file.entry.sha512]
        written["components"] = self._listed(files, about, component.ref)
        return expression

    def _whole(self, written: Json, creator: Party | None, expressions: Iterable[str]) -> None:
        """All the licences of its parts apply to the target, and to its operating system."""
        expression = all_of(sorted(set(filter(None, expressions))))
        written |= _creator(creator) | _licenses(expression)
        if not _has_address(creator):
            self.gaps.append(f"the address of the creator of {written['name']}")

    def _listed(self, files: Iterable[ComponentFile], about: Json, holder: str) -> list[Json]:
        listed = [_file(file) | about for file in files]
        refs = [file["bom-ref"] for file in listed]
        self._files += refs
        self._edges[holder] += refs
        return listed

    def _maintainer(self, component: SbomComponent) -> Party | None:
        """Code that gives no address of its own is maintained by the package that it is in."""
        party = sbom_facts.supplier_of(component, self._header.supplier)
        if party and not _has_address(party):
            party = self._known.get(party.name)
        return party or (self._maintainer(component.host) if component.host else None)


def _has_address(party: Party | None) -> bool:
    return bool(party and (party.email or party.url))


def _creator(party: Party | None) -> Json:
    if not (party and _has_address(party)):
        return {}
    address = {"contact": [{"email": party.email}]} if party.email else {"url": [party.url]}
    return {"manufacturer": {"name": party.name, **address}}


def _licenses(expression: str) -> Json:
    choice = {"expression": expression, "acknowledgement": "concluded"}
    return {"licenses": [choice]} if expression else {}


def _file(file: ComponentFile) -> Json:
    """Written directly, since the library takes a millisecond for each of many thousands."""
    hashes = [{"alg": "SHA-512", "content": file.entry.sha512}]
    return {
        "bom-ref": file.ref,
        "type": "file",
        "name": file.path,
        "hashes": hashes,
        "externalReferences": [{"type": "distribution", "url": quote(file.path), "hashes": hashes}],
        "properties": [
            {"name": f"bsi:component:{name}", "value": value}
            for name, value in bsi_properties(file.entry).items()
        ],
    }
