"""Writes a bill of materials as SPDX 2.3 in JSON. The same bill always gives the same bytes."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from spdx_tools.common.spdx_licensing import spdx_licensing
from spdx_tools.spdx import model as spdx
from spdx_tools.spdx.jsonschema.document_converter import DocumentConverter
from spdx_tools.spdx.model import PackagePurpose, Relationship, RelationshipType, SpdxNoAssertion

from cubake.sbom.bill import Bill, ComponentFile, SbomComponent
from cubake.sbom.formats import facts as sbom_facts
from cubake.sbom.formats.facts import SUBJECT_REF, SYSTEM_REF, Party, SbomHeader
from cubake.sbom.licenses.references import LicenseRefs, spdx_token
from cubake.text import printable

_DOCUMENT = "SPDXRef-DOCUMENT"
_PARTLY_LISTED = "It holds other people's code, and the list of that code may be incomplete."


def spdx_bytes(bill: Bill, *, timestamp: datetime | None, publisher: Party | None) -> bytes:
    header = sbom_facts.header_of(bill, timestamp, publisher)
    licenses, partly_listed = LicenseRefs(), sbom_facts.partly_listed(bill)
    packages = [*_subject_and_system(bill, header)]
    for component in bill.components:
        packages.append(_component(component, header, licenses, component.ref in partly_listed))
    packages += [_unattributed(file, header.supplier) for file in bill.unattributed]
    tool = spdx.Actor(spdx.ActorType.TOOL, f"cubake-{header.tool_version}")
    creation = spdx.CreationInfo(
        spdx_version="SPDX-2.3",
        spdx_id=_DOCUMENT,
        name=bill.label,
        document_namespace="",
        creators=[tool, *([_actor(header.author)] if header.author else [])],
        created=header.timestamp.astimezone(UTC).replace(tzinfo=None),
    )
    converter = DocumentConverter()  # type: ignore[no-untyped-call]
    document = converter.convert(
        spdx.Document(
            creation,
            packages=packages,
            relationships=list(_relationships(bill)),
            extracted_licensing_info=[
                spdx.ExtractedLicensingInfo(reference, text, name)
                for reference, (name, text) in licenses.named.items()
            ],
        )
    )
    facts = {_identifier(component.ref): _facts(component) for component in bill.components}
    facts |= {_identifier(file.ref): {"unattributed": "true"} for file in bill.unattributed}
    # Added here, since the library looks through all annotations for each package.
    for package in document["packages"]:
        stated = facts.get(package["SPDXID"], {}).items()
        if lines := [f"cubake:{name}: {printable(str(value))}" for name, value in stated if value]:
            package["annotations"] = [
                {
                    "annotationDate": document["creationInfo"]["created"],
                    "annotationType": "OTHER",
                    "annotator": tool.to_serialized_string(),
                    "comment": "\n".join(lines),
                }
            ]
    return sbom_facts.with_own_urn(document, "documentNamespace")


def _facts(component: SbomComponent) -> dict[str, object]:
    """What the CycloneDX form has as properties, as far as a review of this file needs it."""
    return {
        "kind": component.kind,
        "host": component.host and component.host.name,
        "origin": component.origin,
        "evidence": component.evidence,
        "binaries": len(component.binaries),
        "inherited": component.inherited and "true",
        "outside-main": component.is_outside_main and "true",
        "version-of-host": component.version_of_host and "true",
        "license-text-sha256": component.terms_text and component.terms_text.sha256,
    }


def _subject_and_system(bill: Bill, header: SbomHeader) -> Iterator[spdx.Package]:
    yield _package(
        SUBJECT_REF,
        bill.name,
        header.version,
        header.supplier,
        header.purl,
        bill.digest,
        primary_package_purpose=(
            PackagePurpose.CONTAINER if bill.form == "image" else PackagePurpose.APPLICATION
        ),
    )
    if system := bill.system:
        yield _package(
            SYSTEM_REF,
            system.name,
            system.version,
            sbom_facts.system_supplier(bill),
            primary_package_purpose=PackagePurpose.OPERATING_SYSTEM,
        )


def _component(
    component: SbomComponent, header: SbomHeader, licenses: LicenseRefs, partly_listed: bool
) -> spdx.Package:
    remarks = [
        f"Named in {component.evidence_path}." if component.evidence else "",
        "Its version is the commit or release that it came in."
        if component.version_of_host
        else "",
        "A later layer deletes it, but it still ships." if component.hidden else "",
        "It came with the base image." if component.inherited else "",
        _PARTLY_LISTED if partly_listed else "",
    ]
    # trivy reads the source package from these words.
    source, expression = component.source_package, licenses.expression(component)
    package = _package(
        component.ref,
        component.name,
        component.version,
        sbom_facts.supplier_of(component, header.supplier),
        component.purl,
        component.sha256,
        file_name=component.origin or None,
        homepage=sbom_facts.web_address(component.homepage) or None,
        summary=component.description or None,
        source_info=f"built package from: {' '.join(source)}"
        if source
        else component.source or None,
        license_declared=spdx_licensing.parse(expression) if expression else SpdxNoAssertion(),
        comment=" ".join(filter(None, remarks)) or None,
        primary_package_purpose=(
            PackagePurpose.APPLICATION if component.kind == "layer" else PackagePurpose.LIBRARY
        ),
    )
    if component.conclusions:
        package.license_concluded = package.license_declared
        package.license_declared = SpdxNoAssertion()
    if component.cpe:
        security = spdx.ExternalPackageRefCategory.SECURITY
        package.external_references += [
            spdx.ExternalPackageRef(security, "cpe23Type", component.cpe)
        ]
    return package


def _unattributed(file: ComponentFile, supplier: Party | None) -> spdx.Package:
    """It is listed as a package, because SPDX 2.3 requires a SHA-1 of each file."""
    sha256 = file.entry.sha256
    return _package(
        file.ref,
        file.path,
        f"sha256:{sha256}",
        supplier,
        sha256=sha256,
        comment="No package claims this binary.",
        primary_package_purpose=PackagePurpose.FILE,
    )


def _package(
    ref: str,
    name: str,
    version: str,
    supplier: Party | None,
    purl: str = "",
    sha256: str = "",
    **more: Any,
) -> spdx.Package:
    manager = spdx.ExternalPackageRefCategory.PACKAGE_MANAGER
    is_hash = re.fullmatch("[0-9a-f]{64}", sha256)
    return spdx.Package(
        spdx_id=_identifier(ref),
        name=name,
        version=version or None,
        supplier=_actor(supplier) if supplier else SpdxNoAssertion(),
        download_location=SpdxNoAssertion(),
        files_analyzed=False,
        checksums=[spdx.Checksum(spdx.ChecksumAlgorithm.SHA256, sha256)] if is_hash else [],
        external_references=[spdx.ExternalPackageRef(manager, "purl", purl)] if purl else [],
        **more,
    )


def _relationships(bill: Bill) -> Iterator[Relationship]:
    yield Relationship(_DOCUMENT, RelationshipType.DESCRIBES, _identifier(SUBJECT_REF))
    hosts = {component.ref: component.host.ref for component in bill.components if component.host}
    graph = sbom_facts.dependency_graph(bill)
    graph[SUBJECT_REF] += [file.ref for file in bill.unattributed]
    for ref, others in graph.items():
        for other in others:
            is_part = ref in (SUBJECT_REF, SYSTEM_REF, hosts.get(other))
            kind = RelationshipType.CONTAINS if is_part else RelationshipType.DEPENDS_ON
            yield Relationship(_identifier(ref), kind, _identifier(other))


def _actor(party: Party) -> spdx.Actor:
    # SPDX puts the address in round brackets, so a name must have none.
    name = " ".join(re.sub(r"<.*?>|[()]", " ", party.name).split()) or party.email or "unnamed"
    return spdx.Actor(spdx.ActorType.ORGANIZATION, name, party.email or None)


def _identifier(ref: str) -> str:
    # trivy knows the operating system by this start.
    kind = "OperatingSystem" if ref == SYSTEM_REF else "Package"
    return f"SPDXRef-{kind}-{spdx_token(ref.partition('/')[2].partition('?')[0] or ref, ref)}"
