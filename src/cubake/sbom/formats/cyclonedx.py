"""Writes a bill of materials as CycloneDX 1.6. The same bill always gives the same bytes."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from cyclonedx import model as cdx
from cyclonedx.model import component as cdx_component
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.component import ComponentScope, ComponentType
from cyclonedx.model.contact import OrganizationalContact, OrganizationalEntity
from cyclonedx.model.license import DisjunctiveLicense, License, LicenseExpression
from cyclonedx.model.lifecycle import LifecyclePhase, PredefinedLifecycle
from cyclonedx.model.tool import ToolRepository
from cyclonedx.output.json import JsonV1Dot6
from cyclonedx.schema.schema import SchemaVersion1Dot6
from packageurl import PackageURL

from cubake.inventory.records import FileRecord
from cubake.inventory.sha512 import ARCHIVE_SUFFIXES
from cubake.sbom.bill import Bill, BuildTool, ComponentFile, SbomComponent, input_purl, make_purl
from cubake.sbom.collect.layers import image_source
from cubake.sbom.formats import facts as sbom_facts
from cubake.sbom.formats.facts import SUBJECT_REF, SYSTEM_REF, Party
from cubake.sbom.licenses.names import all_of, is_spdx
from cubake.sources import kind_of
from cubake.spec.manifest import RecipeManifest

PROPERTIES_FORMAT = 1
"""The format version of the SBOM's `cubake:` properties."""
_BUILT_USING = re.compile(r"(\S+) \(= (\S+)\)")
_LONGEST_VERSION = 1024

Json = dict[str, Any]


def sbom_bytes(bill: Bill, *, timestamp: datetime | None, publisher: Party | None) -> bytes:
    header = sbom_facts.header_of(bill, timestamp, publisher)
    subject = cdx_component.Component(
        bom_ref=SUBJECT_REF,
        type=ComponentType.CONTAINER if bill.form == "image" else ComponentType.APPLICATION,
        name=bill.name,
        version=header.version[:_LONGEST_VERSION],
        supplier=_organisation(header.supplier),
        purl=PackageURL.from_string(header.purl),
        hashes=_hashes(bill.digest),
        properties=_properties(
            format=PROPERTIES_FORMAT, size=bill.size, base_image=bill.base_image
        ),
    )
    cubake = cdx_component.Component(
        type=ComponentType.APPLICATION, name="cubake", version=header.tool_version, bom_ref="cubake"
    )
    metadata = BomMetaData(
        component=subject,
        tools=ToolRepository(components=[cubake]),
        lifecycles=[PredefinedLifecycle(LifecyclePhase.POST_BUILD)],
        timestamp=header.timestamp,
        authors=[OrganizationalContact(name=header.author.name if header.author else "cubake")],
        manufacturer=_organisation(header.author),
        supplier=_organisation(header.supplier),
    )
    document: Json = json.loads(JsonV1Dot6(Bom(metadata=metadata)).output_as_string())

    # Components are serialised one at a time. Serialising a whole Bom is slow, because the
    # library searches all the dependencies once for every component.
    unattributed = [
        _file_json(
            file,
            f"sha256:{file.entry.sha256}",
            header.supplier,
            unattributed="true",
            inherited="true" if bill.inherits(file) else "",
        )
        for file in bill.unattributed
    ]
    components = [_component_json(component, header.supplier) for component in bill.components]
    document["components"] = [*components, *_system_json(bill), *unattributed]
    document["dependencies"] = _dependencies(bill)
    document["compositions"] = _compositions(bill)
    if bill.build_tools:
        # If build tools were listed as components, scanners would report them as shipped.
        tools = list(map(_tool_json, bill.build_tools))
        document["formulation"] = [{"bom-ref": "build", "components": tools}]
    return with_serial_number(document)


def with_serial_number(document: Json) -> bytes:
    """Serialises the document, with a serial number that follows from its content."""
    del document["serialNumber"]
    return sbom_facts.with_own_urn(document, "serialNumber")


def _system_json(bill: Bill) -> list[Json]:
    system = bill.system
    if not system:
        return []
    component = cdx_component.Component(
        bom_ref=SYSTEM_REF,
        type=ComponentType.OPERATING_SYSTEM,
        name=system.name,
        version=system.version[:_LONGEST_VERSION] or None,
        supplier=_organisation(sbom_facts.system_supplier(bill)),
        purl=PackageURL.from_string(make_purl("generic", system.name, system.version)),
        properties=_properties(kind="system", inherited="true" if system.inherited else ""),
    )
    return [_to_json(component)]


def _component_json(component: SbomComponent, target_supplier: Party | None) -> Json:
    manifest, supplier = component.manifest, sbom_facts.supplier_of(component, target_supplier)
    addresses = {
        cdx.ExternalReferenceType.WEBSITE: sbom_facts.web_address(component.homepage),
        cdx.ExternalReferenceType.SOURCE_DISTRIBUTION: sbom_facts.web_address(component.upstream),
    }
    properties = _properties(
        kind=component.kind,
        size=component.size,
        origin=component.origin,
        host=component.host.name if component.host else "",
        inside=component.inside,
        built_using=", ".join(component.built_using),
        gpu_targets=" ".join(component.gpu_targets),
        hidden="true" if component.hidden else "",
        inherited="true" if component.inherited else "",
        license_text_sha256=component.terms_text.sha256 if component.terms_text else "",
        evidence=f"{component.evidence} {component.evidence_path}" if component.evidence else "",
        version_of_host="true" if component.version_of_host else "",
        outside_main="true" if component.is_outside_main else "",
        other_license=component.other_licenses,
        concluded=[f"{one.license}, by {one.by}: {one.reason}" for one in component.conclusions],
        configuration=component.configuration,
    )
    if component.source_package:
        name, version = component.source_package
        properties += _foreign_properties("aquasecurity:trivy", SrcName=name, SrcVersion=version)
    written = _to_json(
        cdx_component.Component(
            bom_ref=component.ref,
            type=_component_type(component),
            name=component.name,
            version=component.version[:_LONGEST_VERSION] or None,
            description=component.description or None,
            supplier=_organisation(supplier),
            purl=PackageURL.from_string(component.purl),
            cpe=component.cpe or None,
            hashes=_hashes(component.sha256),
            licenses=_licenses(component),
            external_references=[
                cdx.ExternalReference(type=kind, url=cdx.XsUri(url))
                for kind, url in addresses.items()
                if url
            ],
            properties=properties + (_build_properties(manifest) if manifest else []),
            pedigree=_pedigree(component) or _built_using(component),
        )
    )
    files = [_file_json(file, component.version, supplier) for file in component.binaries]
    return written | {"components": files} if files else written


def _component_type(component: SbomComponent) -> ComponentType:
    if image_source(component):
        return ComponentType.CONTAINER
    if component.purl.startswith("pkg:huggingface/"):
        return ComponentType.MACHINE_LEARNING_MODEL
    return ComponentType.APPLICATION if component.kind == "layer" else ComponentType.LIBRARY


def _file_json(
    file: ComponentFile, version: str, supplier: Party | None, **extra_properties: str
) -> Json:
    """Checkers of NTIA's and BSI's rules ask for a version and a supplier of each file too."""
    binary = file.entry.binary
    sha512 = file.entry.sha512
    for_bsi = _foreign_properties("bsi:component", **bsi_properties(file.entry))
    return _to_json(
        cdx_component.Component(
            bom_ref=file.ref,
            type=ComponentType.FILE,
            name=file.path,
            version=version[:_LONGEST_VERSION] or None,
            supplier=_organisation(supplier),
            hashes=_hashes(file.entry.sha256)
            + ([cdx.HashType(alg=cdx.HashAlgorithm.SHA_512, content=sha512)] if sha512 else []),
            properties=for_bsi
            + _properties(
                gpu_targets=" ".join(binary.gpu_targets) if binary else "",
                hidden="true" if file.hidden else "",
                **extra_properties,
            ),
        )
    )


def bsi_properties(entry: FileRecord) -> dict[str, str]:
    kind = entry.binary.kind if entry.binary else ""
    is_archive = kind == "archive" or entry.name.endswith(ARCHIVE_SUFFIXES)
    return {
        "filename": entry.name,
        "executable": "non-executable" if is_archive or kind == "other" else "executable",
        "archive": "archive" if is_archive else "no archive",
        "structured": "structured" if is_archive else "unstructured",
    }


def _tool_json(tool: BuildTool) -> Json:
    return _to_json(
        cdx_component.Component(
            bom_ref=f"tool:{tool.purl} {tool.input.file}",
            name=tool.input.name,
            version=tool.input.version or None,
            scope=ComponentScope.EXCLUDED,
            purl=PackageURL.from_string(tool.purl),
            hashes=_hashes(tool.input.sha256),
            properties=_properties(used_by=tool.used_by),
        )
    )


def _licenses(component: SbomComponent) -> list[License]:
    """Return one SPDX expression, or a list of identifiers and names. CycloneDX allows no mix."""
    if all(map(is_spdx, component.licenses)) and any(" " in name for name in component.licenses):
        return [LicenseExpression(all_of(component.licenses))]
    texts = {name: cdx.AttachedText(content=text) for name, text in component.license_texts.items()}
    return [
        DisjunctiveLicense(id=name)
        if is_spdx(name) and " " not in name
        else DisjunctiveLicense(name=name, text=texts.get(name))
        for name in component.licenses
        if name
    ]


def _build_properties(manifest: RecipeManifest) -> list[cdx.Property]:
    options = [f"{name}={json.dumps(value)}" for name, value in manifest.options.items()]
    ran = manifest.ran
    return _properties(
        option=options,
        compiled_for=" ".join(manifest.gpu_targets),
        command=json.dumps(ran.command) if ran else "",
        network="true" if ran and ran.network else "",
    )


def _pedigree(component: SbomComponent) -> cdx_component.Pedigree | None:
    """List the sources, commit and patches. A layer's packages are left out, as components."""
    ref, manifest = component.ref, component.manifest
    sources, commit = (manifest.sources, manifest.commit) if manifest else ((), "")
    applied = manifest.patches if manifest else component.patches
    ancestors = [
        cdx_component.Component(
            bom_ref=f"source:{source.file} {source.sha256} of {ref}",
            type=ComponentType.FILE,
            name=source.file,
            version=source.version or None,
            purl=PackageURL.from_string(input_purl(source))
            if kind_of(source).purl_in_pedigree
            else None,
            hashes=_hashes(source.sha256),
        )
        for source in dict.fromkeys(sources)
        if not kind_of(source).is_package
    ]
    patches = [
        cdx_component.Patch(
            type=cdx_component.PatchClassification.UNOFFICIAL,
            diff=cdx_component.Diff(url=cdx.XsUri(f"urn:sha256:{patch.sha256}")),
        )
        for patch in applied
    ]
    commits = [cdx_component.Commit(uid=commit)] if commit else []
    if not (ancestors or patches or commits):
        return None
    order = ", ".join(f"{patch.file} (sha256 {patch.sha256})" for patch in applied)
    notes = f"Patches, in order: {order}" if order else None
    return cdx_component.Pedigree(
        ancestors=ancestors, commits=commits, patches=patches, notes=notes
    )


def _built_using(component: SbomComponent) -> cdx_component.Pedigree | None:
    """List the other source packages that Debian built this one from, such as Rust crates.

    They are not components: Debian's list also holds compilers and macros, which do not ship.
    """
    vendor = PackageURL.from_string(component.purl).namespace or ""
    ancestors = [
        cdx_component.Component(
            bom_ref=f"source:{pin[0]} of {component.ref}",
            name=pin[1],
            version=pin[2][:_LONGEST_VERSION],
            purl=PackageURL.from_string(make_purl("deb", pin[1], pin[2], vendor, arch="source")),
        )
        for pin in filter(None, map(_BUILT_USING.fullmatch, component.built_using))
    ]
    return cdx_component.Pedigree(ancestors=ancestors) if ancestors else None


def _dependencies(bill: Bill) -> list[Json]:
    graph = sbom_facts.dependency_graph(bill)
    # Nesting says which package holds a file. A package's own edges lead only to packages.
    binaries = [file for component in bill.components for file in component.binaries]
    graph[SUBJECT_REF] += [file.ref for file in (*bill.unattributed, *binaries)]
    return [{"ref": ref, "dependsOn": others} for ref, others in graph.items()]


def _compositions(bill: Bill) -> list[Json]:
    """Say where the list may lack something. Only dpkg's list of packages is known to be whole."""
    partly = sbom_facts.partly_listed(bill)
    refs = [component.ref for component in bill.components]
    unknown = [ref for ref in refs if ref not in partly] + [file.ref for file in bill.unattributed]
    has_dpkg = bill.system and any(component.kind == "debian" for component in bill.components)
    groups = {
        "complete": [SYSTEM_REF] if has_dpkg else [],
        "incomplete": [SUBJECT_REF, *(ref for ref in refs if ref in partly)],
        "unknown": unknown + ([SYSTEM_REF] if bill.system and not has_dpkg else []),
    }
    return [
        {"aggregate": aggregate, "assemblies": members, "dependencies": members}
        for aggregate, members in groups.items()
        if members
    ]


def _organisation(party: Party | None) -> OrganizationalEntity | None:
    if party is None:
        return None
    return OrganizationalEntity(
        name=party.name,
        # BSI asks for one or the other, and validators take long over each web address.
        urls=[cdx.XsUri(party.url)] if party.url and not party.email else [],
        contacts=[OrganizationalContact(email=party.email)] if party.email else [],
    )


def _foreign_properties(prefix: str, **facts: str) -> list[cdx.Property]:
    return [cdx.Property(name=f"{prefix}:{name}", value=value) for name, value in facts.items()]


def _hashes(sha256: str) -> list[cdx.HashType]:
    is_hash = re.fullmatch("[0-9a-f]{64}", sha256)
    return [cdx.HashType(alg=cdx.HashAlgorithm.SHA_256, content=sha256)] if is_hash else []


def _properties(**facts: str | int | Iterable[str]) -> list[cdx.Property]:
    return [
        cdx.Property(name=f"cubake:{name.replace('_', '-')}", value=str(value))
        for name, fact in facts.items()
        for value in ([fact] if isinstance(fact, str | int) else fact)
        if value != ""
    ]


def _to_json(component: cdx_component.Component) -> Json:
    written: Json = json.loads(component.as_json(view_=SchemaVersion1Dot6))  # type: ignore[attr-defined]
    return written
