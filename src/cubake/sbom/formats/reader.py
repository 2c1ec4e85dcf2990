"""Models the parts of a CycloneDX or SPDX document that cubake reads, whoever wrote it."""

import base64
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from cubake.spec.manifest import Document


class CdxText(Document):
    content: str = ""
    encoding: str = ""

    @property
    def decoded(self) -> str:
        if self.encoding == "base64":
            with suppress(ValueError):
                return base64.b64decode(self.content).decode(errors="replace")
        return self.content


class CdxLicenseName(Document):
    id: str = ""
    name: str = ""
    text: CdxText = Field(default_factory=lambda: CdxText())


class CdxLicense(Document):
    expression: str = ""
    license: CdxLicenseName = Field(default_factory=lambda: CdxLicenseName())

    @property
    def name(self) -> str:
        return self.expression or self.license.id or self.license.name


class CdxProperty(Document):
    name: str
    value: str = ""


class CdxHash(Document):
    alg: str
    content: str


class CdxSupplier(Document):
    name: str = ""


class CdxComponent(Document):
    ref: str = Field("", alias="bom-ref")
    type: str = ""
    group: str = ""
    name: str
    version: str = ""
    purl: str = ""
    cpe: str = ""
    scope: str = ""
    author: str = ""
    supplier: CdxSupplier = Field(default_factory=lambda: CdxSupplier())
    licenses: tuple[CdxLicense, ...] = ()
    hashes: tuple[CdxHash, ...] = ()
    properties: tuple[CdxProperty, ...] = ()
    components: tuple["CdxComponent", ...] = ()

    def fact(self, name: str) -> str:
        """Return the value of the property `cubake:NAME`, or "" if it is absent."""
        return next(iter(self.facts(name)), "")

    def facts(self, name: str) -> tuple[str, ...]:
        return tuple(prop.value for prop in self.properties if prop.name == f"cubake:{name}")

    @property
    def license_names(self) -> tuple[str, ...]:
        return tuple(choice.name for choice in self.licenses)

    @property
    def size(self) -> int | None:
        size = self.fact("size")
        return int(size) if size.isdecimal() and len(size) < 20 else None

    @property
    def sha256s(self) -> set[str]:
        return {digest.content for digest in self.hashes if digest.alg == "SHA-256"}


class CdxMetadata(Document):
    component: CdxComponent | None = None
    tools: list[dict[str, Any]] | dict[str, list[dict[str, Any]]] = []
    """A list until CycloneDX 1.4, and since then lists of components and services."""

    @property
    def tool_names(self) -> frozenset[str]:
        tools = self.tools if isinstance(self.tools, list) else self.tools.get("components", [])
        return frozenset(str(tool.get("name")).lower() for tool in tools)


class CdxDependency(Document):
    ref: str
    others: tuple[str, ...] = Field((), alias="dependsOn")


class CdxDocument(Document):
    format: Literal["CycloneDX"] = Field(alias="bomFormat")
    metadata: CdxMetadata = Field(default_factory=lambda: CdxMetadata())
    components: tuple[CdxComponent, ...] = ()
    dependencies: tuple[CdxDependency, ...] = ()


class SpdxReference(Document):
    type: str = Field(alias="referenceType")
    locator: str = Field(alias="referenceLocator")


class SpdxChecksum(Document):
    algorithm: str
    value: str = Field(alias="checksumValue")


class SpdxAnnotation(Document):
    comment: str = ""


class SpdxPackage(Document):
    ref: str = Field("", alias="SPDXID")
    name: str
    version: str = Field("", alias="versionInfo")
    supplier: str = ""
    purpose: str = Field("", alias="primaryPackagePurpose")
    source_info: str = Field("", alias="sourceInfo")
    concluded: str = Field("", alias="licenseConcluded")
    declared: str = Field("", alias="licenseDeclared")
    references: tuple[SpdxReference, ...] = Field((), alias="externalRefs")
    checksums: tuple[SpdxChecksum, ...] = ()
    annotations: tuple[SpdxAnnotation, ...] = ()


class SpdxFile(Document):
    name: str = Field(alias="fileName")
    concluded: str = Field("", alias="licenseConcluded")
    found: tuple[str, ...] = Field((), alias="licenseInfoInFiles")


class SpdxRelationship(Document):
    ref: str = Field(alias="spdxElementId")
    type: str = Field(alias="relationshipType")
    other: str = Field(alias="relatedSpdxElement")


class SpdxLicenseRef(Document):
    id: str = Field(alias="licenseId")
    name: str = ""
    text: str = Field("", alias="extractedText")


class SpdxCreation(Document):
    creators: tuple[str, ...] = ()


class SpdxDocument(Document):
    format: str = Field(alias="spdxVersion", pattern=r"^SPDX-2\.")
    name: str = ""
    creation: SpdxCreation = Field(default_factory=lambda: SpdxCreation(), alias="creationInfo")
    described: tuple[str, ...] = Field((), alias="documentDescribes")
    packages: tuple[SpdxPackage, ...] = ()
    files: tuple[SpdxFile, ...] = ()
    relationships: tuple[SpdxRelationship, ...] = ()
    extracted: tuple[SpdxLicenseRef, ...] = Field((), alias="hasExtractedLicensingInfos")
