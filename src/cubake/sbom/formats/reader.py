"""Models the parts of a CycloneDX or SPDX document that cubake reads, whoever wrote it."""

from typing import Literal

from pydantic import Field

from cubake.spec.manifest import Document


class CdxLicenseName(Document):
    id: str = ""
    name: str = ""


class CdxLicense(Document):
    expression: str = ""
    license: CdxLicenseName = Field(default_factory=lambda: CdxLicenseName())


class CdxProperty(Document):
    name: str
    value: str = ""


class CdxHash(Document):
    alg: str
    content: str


class CdxSupplier(Document):
    name: str = ""


class CdxComponent(Document):
    type: str = ""
    name: str
    version: str = ""
    purl: str = ""
    scope: str = ""
    author: str = ""
    supplier: CdxSupplier = Field(default_factory=lambda: CdxSupplier())
    licenses: tuple[CdxLicense, ...] = ()
    hashes: tuple[CdxHash, ...] = ()
    properties: tuple[CdxProperty, ...] = ()
    components: tuple["CdxComponent", ...] = ()

    def fact(self, name: str) -> str:
        """Return the value of the property `cubake:NAME`, or "" if it is absent."""
        return next((prop.value for prop in self.properties if prop.name == f"cubake:{name}"), "")

    @property
    def license_names(self) -> tuple[str, ...]:
        return tuple(
            choice.expression or choice.license.id or choice.license.name
            for choice in self.licenses
        )

    @property
    def size(self) -> int | None:
        size = self.fact("size")
        return int(size) if size.isdecimal() and len(size) < 20 else None

    @property
    def sha256s(self) -> set[str]:
        return {digest.content for digest in self.hashes if digest.alg == "SHA-256"}


class CdxMetadata(Document):
    component: CdxComponent | None = None


class CdxDocument(Document):
    format: Literal["CycloneDX"] = Field(alias="bomFormat")
    metadata: CdxMetadata = Field(default_factory=lambda: CdxMetadata())
    components: tuple[CdxComponent, ...] = ()


class SpdxReference(Document):
    type: str = Field(alias="referenceType")
    locator: str = Field(alias="referenceLocator")


class SpdxPackage(Document):
    name: str
    version: str = Field("", alias="versionInfo")
    supplier: str = ""
    concluded: str = Field("", alias="licenseConcluded")
    declared: str = Field("", alias="licenseDeclared")
    references: tuple[SpdxReference, ...] = Field((), alias="externalRefs")


class SpdxDocument(Document):
    format: str = Field(alias="spdxVersion")
    packages: tuple[SpdxPackage, ...] = ()
