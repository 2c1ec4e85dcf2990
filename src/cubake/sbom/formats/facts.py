"""Works out what both forms of the SBOM say beyond the bill: who, when, and how complete it is."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from cubake.files.tree import EPOCH
from cubake.sbom.bill import Bill, SbomComponent, make_purl

SUBJECT_REF = "subject"
SYSTEM_REF = "operating-system"
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", re.ASCII)
_WEB_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w./~+=&?-]*)?", re.ASCII)


@dataclass(frozen=True)
class Party:
    """A supplier or an author."""

    name: str
    url: str = ""

    @property
    def email(self) -> str:
        found = _EMAIL.search(self.name)
        return found[0] if found else ""


@dataclass(frozen=True)
class SbomHeader:
    version: str
    purl: str
    supplier: Party | None
    author: Party | None
    """Who made the SBOM. If nobody is named, the tool is its author."""
    timestamp: datetime
    tool_version: str


def header_of(bill: Bill, timestamp: datetime | None, publisher: Party | None) -> SbomHeader:
    package = bill.sole_package
    own_version = bill.own_version or (package.version if package else "")
    # A lone package is its maker's, whoever runs cubake on it.
    supplier = (supplier_of(package, None) if package else None) or publisher
    return SbomHeader(
        version=own_version or f"sha256:{bill.digest or bill.content_digest}",
        purl=make_purl("generic", bill.name, own_version),
        supplier=Party(bill.vendor) if bill.vendor else supplier,
        author=publisher,
        timestamp=timestamp or bill.created or datetime.fromtimestamp(EPOCH, UTC),
        tool_version=version("cubake"),
    )


def supplier_of(component: SbomComponent, of_target: Party | None) -> Party | None:
    """Return the component's own supplier, or else whoever passed it on."""
    if component.supplier:
        return Party(component.supplier, web_address(component.homepage))
    if component.host:
        return supplier_of(component.host, of_target)
    if component.kind in ("python", "conda") or component.evidence:
        return Party(f"The {component.name} project", web_address(component.homepage))
    return None if component.inherited else of_target


def system_supplier(bill: Bill) -> Party | None:
    return Party(bill.system.title, web_address(bill.system.homepage)) if bill.system else None


def web_address(text: str) -> str:
    return text if _WEB_ADDRESS.fullmatch(text) else ""


def dependency_graph(bill: Bill) -> dict[str, list[str]]:
    """Map each reference to those that it depends on. All can be reached from the subject.

    trivy takes whatever it reaches from the operating system for one of that system's packages.
    So a Debian package depends only on its own kind, and the code inside it hangs on the subject.
    """
    graph = {
        component.ref: [
            dependency.ref
            for dependency in component.depends_on
            if component.kind != "debian" or dependency.kind == "debian"
        ]
        for component in bill.components
    }
    direct = [component.ref for component in bill.components if component.kind == "layer"]
    if bill.system:
        graph[SYSTEM_REF] = [package.ref for package in bill.components if package.kind == "debian"]
        direct.insert(0, SYSTEM_REF)
    reached: set[str] = set()
    _reach(direct, graph, reached)
    needed = {ref for refs in graph.values() for ref in refs}
    # First what nothing needs, and then one member of each cycle that is left.
    for ref in sorted(graph, key=needed.__contains__):
        if ref not in reached:
            direct.append(ref)
            _reach([ref], graph, reached)
    return {SUBJECT_REF: direct} | graph


def _reach(starts: list[str], graph: dict[str, list[str]], reached: set[str]) -> None:
    waiting = list(starts)
    while waiting:
        if (ref := waiting.pop()) not in reached:
            reached.add(ref)
            waiting += graph[ref]


def partly_listed(bill: Bill) -> set[str]:
    """Return the components that are known to hold other code. No list of it is proven whole."""
    hosts = {component.host.ref for component in bill.components if component.host}
    return {part.ref for part in bill.components if part.ref in hosts or part.built_using}


def ntia_gaps(bill: Bill, header: SbomHeader) -> Iterator[str]:
    """Name each of NTIA's minimum elements that the target does not give."""
    if not header.supplier:
        yield f"the supplier of {bill.name}"
    for component in bill.components:
        if not component.version:
            yield f"the version of {component.name}"
        if not supplier_of(component, header.supplier):
            yield f"the supplier of {component.name}"


def with_own_urn(document: dict[str, Any], key: str) -> bytes:
    """Serialises the document, with an identifier under `key` that follows from the rest."""
    digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    document[key] = uuid.uuid5(uuid.NAMESPACE_OID, digest).urn
    return (json.dumps(document, indent=1, sort_keys=True) + "\n").encode()
