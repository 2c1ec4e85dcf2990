"""Writes a bill of materials as CycloneDX 1.6. The same bill always gives the same bytes."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version
from typing import Any

from cyclonedx import model as cdx
from cyclonedx.model import component as cdx_component
from cyclonedx.model.bom import Bom, BomMetaData
from cyclonedx.model.component import ComponentScope, ComponentType
from cyclonedx.model.contact import OrganizationalEntity
from cyclonedx.model.license import DisjunctiveLicense, License, LicenseExpression
from cyclonedx.model.lifecycle import LifecyclePhase, PredefinedLifecycle
from cyclonedx.model.tool import ToolRepository
from cyclonedx.output.json import JsonV1Dot6
from cyclonedx.schema.schema import SchemaVersion1Dot6
from packageurl import PackageURL

from cubake.compliance.bill import (
    Bill,
    BuildTool,
    ComponentFile,
    SbomComponent,
    input_purl,
    make_purl,
)
from cubake.compliance.collect.base_image import image_source
from cubake.compliance.licensing import is_spdx
from cubake.spec.manifest import RecipeManifest

PROPERTIES_FORMAT = 1
"""The format version of the SBOM's `cubake:` properties."""
_SUBJECT = "subject"
_WEB_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w./~+=&?-]*)?", re.ASCII)
_LONGEST_VERSION = 1024
_WITH_PURL = ("conda", "git", "image")

Json = dict[str, Any]


def sbom_bytes(bill: Bill, *, timestamp: datetime | None = None) -> bytes:
    subject = cdx_component.Component(
        bom_ref=_SUBJECT,
        type=ComponentType.CONTAINER if bill.form == "image" else ComponentType.APPLICATION,
        name=bill.name,
        version=bill.version[:_LONGEST_VERSION] or None,
        purl=PackageURL.from_string(make_purl("generic", bill.name, bill.version)),
        hashes=_hashes(bill.digest),
        properties=_properties(
            format=PROPERTIES_FORMAT, size=bill.size, base_image=bill.base_image
        ),
    )
    cubake = cdx_component.Component(
        type=ComponentType.APPLICATION, name="cubake", version=version("cubake"), bom_ref="cubake"
    )
    metadata = BomMetaData(
        component=subject,
        tools=ToolRepository(components=[cubake]),
        lifecycles=[PredefinedLifecycle(LifecyclePhase.POST_BUILD)],
        timestamp=timestamp,
    )
    document: Json = json.loads(JsonV1Dot6(Bom(metadata=metadata)).output_as_string())
    if timestamp is None:
        del document["metadata"]["timestamp"]
    del document["serialNumber"]

    # Components are serialised one at a time. Serialising a whole Bom is slow, because the
    # library searches all the dependencies once for every component.
    unattributed = [
        _file_json(file, unattributed="true", inherited="true" if bill.inherits(file) else "")
        for file in bill.unattributed
    ]
    document["components"] = [*map(_component_json, bill.components), *unattributed]
    document["dependencies"] = _dependencies(
        bill, [file_json["bom-ref"] for file_json in unattributed]
    )
    if bill.build_tools:
        # If build tools were listed as components, scanners would report them as shipped.
        tools = list(map(_tool_json, bill.build_tools))
        document["formulation"] = [{"bom-ref": "build", "components": tools}]
    digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    document["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_OID, digest).urn
    return (json.dumps(document, indent=1, sort_keys=True) + "\n").encode()


def _component_json(component: SbomComponent) -> Json:
    manifest = component.manifest
    website = cdx.ExternalReferenceType.WEBSITE
    addresses = [component.homepage] if _WEB_ADDRESS.fullmatch(component.homepage) else []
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
    )
    written = _to_json(
        cdx_component.Component(
            bom_ref=component.ref,
            type=_component_type(component),
            name=component.name,
            version=component.version[:_LONGEST_VERSION] or None,
            description=component.description or None,
            supplier=OrganizationalEntity(name=component.supplier) if component.supplier else None,
            purl=PackageURL.from_string(component.purl),
            hashes=_hashes(component.sha256),
            licenses=_licenses(component),
            external_references=[
                cdx.ExternalReference(type=website, url=cdx.XsUri(url)) for url in addresses
            ],
            properties=properties + (_build_properties(manifest) if manifest else []),
            pedigree=_pedigree(component.ref, manifest) if manifest else None,
        )
    )
    files = [_file_json(file) for file in component.binaries]
    return written | {"components": files} if files else written


def _component_type(component: SbomComponent) -> ComponentType:
    if image_source(component):
        return ComponentType.CONTAINER
    return ComponentType.APPLICATION if component.kind == "layer" else ComponentType.LIBRARY


def _file_json(file: ComponentFile, **extra_properties: str) -> Json:
    binary = file.entry.binary
    layer = f" of layer {file.layer + 1}" if file.hidden else ""
    return _to_json(
        cdx_component.Component(
            bom_ref=f"file:{file.path}{layer}",
            type=ComponentType.FILE,
            name=file.path,
            hashes=_hashes(file.entry.sha256),
            properties=_properties(
                gpu_targets=" ".join(binary.gpu_targets) if binary else "",
                hidden="true" if file.hidden else "",
                **extra_properties,
            ),
        )
    )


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
        several = len(component.licenses) > 1
        parts = (f"({name})" if several and " " in name else name for name in component.licenses)
        return [LicenseExpression(" AND ".join(parts))]
    text_file = component.terms_text or next(
        iter(component.texts if component.proprietary_nvidia else ()), None
    )
    text = cdx.AttachedText(content=text_file.text) if text_file and text_file.text else None
    return [
        DisjunctiveLicense(id=name)
        if is_spdx(name) and " " not in name
        else DisjunctiveLicense(name=name, text=text)
        for name in component.licenses
        if name
    ]


def _build_properties(manifest: RecipeManifest) -> list[cdx.Property]:
    options = [f"{name}={json.dumps(value)}" for name, value in manifest.options.items()]
    return _properties(option=options, compiled_for=" ".join(manifest.gpu_targets))


def _pedigree(ref: str, manifest: RecipeManifest) -> cdx_component.Pedigree | None:
    """List a layer's sources, commit and patches. Packages are left out: they are components."""
    ancestors = [
        cdx_component.Component(
            bom_ref=f"source:{source.file} {source.sha256} of {ref}",
            type=ComponentType.FILE,
            name=source.file,
            version=source.version or None,
            purl=PackageURL.from_string(input_purl(source)) if source.kind in _WITH_PURL else None,
            hashes=_hashes(source.sha256),
        )
        for source in dict.fromkeys(manifest.sources)
        if source.kind not in ("wheel", "debian")
    ]
    patches = [
        cdx_component.Patch(
            type=cdx_component.PatchClassification.UNOFFICIAL,
            diff=cdx_component.Diff(url=cdx.XsUri(f"urn:sha256:{patch.sha256}")),
        )
        for patch in manifest.patches
    ]
    commits = [cdx_component.Commit(uid=manifest.commit)] if manifest.commit else []
    if not (ancestors or patches or commits):
        return None
    order = ", ".join(f"{patch.file} (sha256 {patch.sha256})" for patch in manifest.patches)
    notes = f"Patches, in order: {order}" if order else None
    return cdx_component.Pedigree(
        ancestors=ancestors, commits=commits, patches=patches, notes=notes
    )


def _dependencies(bill: Bill, unattributed_refs: list[str]) -> list[Json]:
    needed = {
        dependency.ref
        for component in bill.components
        if component.kind == "layer"
        for dependency in component.depends_on
    }
    direct = [
        component.ref
        for component in bill.components
        if component.kind == "layer" or component.ref not in needed
    ]
    return [
        {"ref": _SUBJECT, "dependsOn": direct + unattributed_refs},
        *(
            {
                "ref": component.ref,
                "dependsOn": [dependency.ref for dependency in component.depends_on],
            }
            for component in bill.components
        ),
    ]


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
