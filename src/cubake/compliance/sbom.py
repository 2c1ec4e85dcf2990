"""A bill as CycloneDX 1.6. The same bill gives the same bytes."""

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
"""The version of the `cubake:` properties."""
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

    # The library writes each component. A whole Bom searches its dependencies once per component.
    loose = [
        _file(file, unattributed="true", inherited="true" if bill.inherits(file) else "")
        for file in bill.unattributed
    ]
    document["components"] = [*map(_component, bill.components), *loose]
    document["dependencies"] = _dependencies(bill, [one["bom-ref"] for one in loose])
    if bill.build_tools:
        # Scanners would take them for content if they stood among the components.
        tools = list(map(_tool, bill.build_tools))
        document["formulation"] = [{"bom-ref": "build", "components": tools}]
    digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    document["serialNumber"] = uuid.uuid5(uuid.NAMESPACE_OID, digest).urn
    return (json.dumps(document, indent=1, sort_keys=True) + "\n").encode()


def _component(one: SbomComponent) -> Json:
    manifest = one.manifest
    website = cdx.ExternalReferenceType.WEBSITE
    addresses = [one.homepage] if _WEB_ADDRESS.fullmatch(one.homepage) else []
    properties = _properties(
        kind=one.kind,
        size=one.size,
        origin=one.origin,
        host=one.host.name if one.host else "",
        inside=one.inside,
        built_using=", ".join(one.built_using),
        gpu_targets=" ".join(one.gpu_targets),
        hidden="true" if one.hidden else "",
        inherited="true" if one.inherited else "",
        license_text_sha256=one.terms_text.sha256 if one.terms_text else "",
    )
    written = _json(
        cdx_component.Component(
            bom_ref=one.ref,
            type=_type(one),
            name=one.name,
            version=one.version[:_LONGEST_VERSION] or None,
            description=one.description or None,
            supplier=OrganizationalEntity(name=one.supplier) if one.supplier else None,
            purl=PackageURL.from_string(one.purl),
            hashes=_hashes(one.sha256),
            licenses=_licenses(one),
            external_references=[
                cdx.ExternalReference(type=website, url=cdx.XsUri(url)) for url in addresses
            ],
            properties=properties + (_build_facts(manifest) if manifest else []),
            pedigree=_pedigree(one.ref, manifest) if manifest else None,
        )
    )
    files = [_file(file) for file in one.binaries]
    return written | {"components": files} if files else written


def _type(one: SbomComponent) -> ComponentType:
    if image_source(one):
        return ComponentType.CONTAINER
    return ComponentType.APPLICATION if one.kind == "layer" else ComponentType.LIBRARY


def _file(file: ComponentFile, **more: str) -> Json:
    binary = file.entry.binary
    layer = f" of layer {file.layer + 1}" if file.hidden else ""
    return _json(
        cdx_component.Component(
            bom_ref=f"file:{file.path}{layer}",
            type=ComponentType.FILE,
            name=file.path,
            hashes=_hashes(file.entry.sha256),
            properties=_properties(
                gpu_targets=" ".join(binary.gpu_targets) if binary else "",
                hidden="true" if file.hidden else "",
                **more,
            ),
        )
    )


def _tool(tool: BuildTool) -> Json:
    return _json(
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


def _licenses(one: SbomComponent) -> list[License]:
    """CycloneDX takes one expression, or a list of identifiers and names."""
    if all(map(is_spdx, one.licenses)) and any(" " in name for name in one.licenses):
        several = len(one.licenses) > 1
        parts = (f"({name})" if several and " " in name else name for name in one.licenses)
        return [LicenseExpression(" AND ".join(parts))]
    own = one.terms_text or next(iter(one.texts if one.proprietary_nvidia else ()), None)
    text = cdx.AttachedText(content=own.text) if own and own.text else None
    return [
        DisjunctiveLicense(id=name)
        if is_spdx(name) and " " not in name
        else DisjunctiveLicense(name=name, text=text)
        for name in one.licenses
        if name
    ]


def _build_facts(manifest: RecipeManifest) -> list[cdx.Property]:
    options = [f"{name}={json.dumps(value)}" for name, value in manifest.options.items()]
    return _properties(option=options, compiled_for=" ".join(manifest.gpu_targets))


def _pedigree(ref: str, manifest: RecipeManifest) -> cdx_component.Pedigree | None:
    """What a layer was made from, apart from packages, which are components themselves."""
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


def _dependencies(bill: Bill, loose: list[str]) -> list[Json]:
    needed = {
        other.ref for one in bill.components if one.kind == "layer" for other in one.depends_on
    }
    direct = [one.ref for one in bill.components if one.kind == "layer" or one.ref not in needed]
    return [
        {"ref": _SUBJECT, "dependsOn": direct + loose},
        *(
            {"ref": one.ref, "dependsOn": [other.ref for other in one.depends_on]}
            for one in bill.components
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


def _json(component: cdx_component.Component) -> Json:
    written: Json = json.loads(component.as_json(view_=SchemaVersion1Dot6))  # type: ignore[attr-defined]
    return written
