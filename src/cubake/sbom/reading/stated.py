"""Reads an SBOM, and makes a bill of what it states. Such a bill has no files to look into."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import get_args

from packageurl import PackageURL

from cubake.errors import InputError
from cubake.inventory.records import FileRecord
from cubake.sbom.bill import (
    STATED,
    Bill,
    ComponentFile,
    ComponentKind,
    Evidence,
    OperatingSystem,
    SbomComponent,
    make_purl,
    package_of,
)
from cubake.sbom.formats.reader import CdxComponent, CdxDocument, SpdxDocument
from cubake.sbom.licenses.names import conjuncts, is_copyleft, to_spdx
from cubake.sbom.licenses.texts import text_hash
from cubake.sbom.reading.loading import load_document, validated
from cubake.sbom.reading.spdx_terms import as_cyclonedx
from cubake.spec.policies.license_policy import Policy
from cubake.text import printable

_KINDS: dict[str, ComponentKind] = {"deb": "debian", "pypi": "python", "conda": "conda"}
_NO_LICENSE = ("", "NOASSERTION", "NONE", "UNKNOWN")
_LONGEST_NAME = 300
_UBUNTU_LTS = re.compile(r"\d[02468]\.04")


@dataclass(eq=False)
class StatedComponent(SbomComponent):
    """Takes from its entry what another component works out from its files."""

    entry: CdxComponent = field(kw_only=True)

    @property
    def size(self) -> int:
        return self.entry.size or 0

    @property
    def gpu_targets(self) -> tuple[str, ...]:
        return tuple(self.entry.fact("gpu-targets").split())

    @property
    def hidden(self) -> bool:
        return bool(self.entry.fact("hidden"))

    @property
    def is_empty_layer(self) -> bool:
        return super().is_empty_layer and self.entry.size == 0

    @property
    def only_groups(self) -> bool:
        is_metapackage = self.proprietary_nvidia and not self.licenses
        has_binaries = self.entry.components or self.entry.fact("binaries")
        has_packages = any(other.kind in ("python", "debian") for other in self.depends_on)
        return (self.kind == "layer" or is_metapackage) and has_packages and not has_binaries


@dataclass(frozen=True)
class StatedSbom:
    bill: Bill
    components: tuple[StatedComponent, ...]
    tools: frozenset[str]
    """The names of the programs that wrote it."""
    size: int | None

    @property
    def is_ours(self) -> bool:
        return "cubake" in self.tools


def read_sbom(data: bytes, where: str, policy: Policy) -> StatedSbom:
    document = _document(data, where)
    subject = document.metadata.component or CdxComponent(name="")
    tools = document.metadata.tool_names
    entries = list(_shipped((*document.components, *subject.components)))
    # Somebody's SBOM of one library may have that library as its subject.
    if "cubake" not in tools and (subject.licenses or (subject.purl and not entries)):
        entries.append(subject)
    packages = [entry for entry in entries if _is_package(entry)]
    components = _components(packages, document, policy)
    name = subject.name or where.rpartition("/")[2]
    bill = Bill(
        name=printable(name),
        version=printable(subject.version),
        form=STATED,
        digest=hashlib.sha256(data).hexdigest(),
        layers=(),
        components=components,
        build_tools=(),
        unattributed=tuple(_file(entry) for entry in entries if entry.fact("unattributed")),
        loose_texts=(),
        common_texts=(),
        inherited_layers=int(bool(subject.fact("base-image"))),
        base_image=printable(subject.fact("base-image")),
        system=_system(entries),
        created=None,
        vendor=printable(subject.supplier.name),
        content_digest="",
        loose_files=(),
    )
    return StatedSbom(bill, components, tools, subject.size)


def _document(data: bytes, where: str) -> CdxDocument:
    loaded = load_document(data, where)
    if "bomFormat" in loaded:
        return validated(CdxDocument, loaded, "a CycloneDX SBOM", where)
    if "spdxVersion" in loaded:
        return as_cyclonedx(validated(SpdxDocument, loaded, "an SPDX 2 SBOM", where))
    context = str(loaded.get("@context"))
    if "openvex" in context:
        raise InputError(
            "This is OpenVEX, and not an SBOM.",
            where=where,
            fix="Give it to `cubake review --vex`.",
        )
    lacks = "it is SPDX 3" if "spdx.org" in context else "it has no bomFormat or spdxVersion"
    raise InputError(
        f"This is not an SBOM that cubake reads: {lacks}.",
        where=where,
        fix="Give CycloneDX as JSON or XML, or SPDX 2 as JSON or tag-value.",
    )


def _shipped(entries: Iterable[CdxComponent]) -> Iterator[CdxComponent]:
    for entry in entries:
        if entry.scope != "excluded":
            yield entry
            # cubake nests only a package's own files.
            yield from () if entry.fact("kind") else _shipped(entry.components)


def _is_package(entry: CdxComponent) -> bool:
    """A file or the system counts only if it has a licence of its own to judge."""
    if entry.type in ("file", "operating-system"):
        return bool(entry.licenses) and entry.fact("kind") != "system"
    return True


def _components(
    entries: list[CdxComponent], document: CdxDocument, policy: Policy
) -> tuple[StatedComponent, ...]:
    components = [_component(entry, policy) for entry in entries]
    by_ref = {component.entry.ref: component for component in components}
    by_name = {component.name: component for component in reversed(components)}
    holders: dict[tuple[str, str], StatedComponent] = {}
    for edge in document.dependencies:
        if holder := by_ref.get(edge.ref):
            holder.depends_on = [by_ref[ref] for ref in edge.others if ref in by_ref]
            holders |= {(ref, holder.name): holder for ref in edge.others}
    for component in components:
        name = printable(component.entry.fact("host"))
        host = holders.get((component.entry.ref, name)) or by_name.get(name)
        if name and host and not _is_inside(host, component):
            component.host = host
    # Scanners list a package once for each place in which they found it.
    unique: dict[str, StatedComponent] = {}
    for component in components:
        first = unique.setdefault(component.ref, component)
        first.licenses = tuple(dict.fromkeys((*first.licenses, *component.licenses)))
        first.license_texts |= component.license_texts
        first.copyleft |= component.copyleft
    for component in unique.values():
        component.depends_on = [unique[other.ref] for other in component.depends_on]
    return tuple(unique.values())


def _is_inside(part: SbomComponent | None, outer: SbomComponent) -> bool:
    while part and part is not outer:
        part = part.host
    return part is outer


def _component(entry: CdxComponent, policy: Policy) -> StatedComponent:
    purl = package_of(entry.purl)
    purl = purl or package_of(make_purl("generic", entry.name, entry.version, entry.group))
    assert purl
    is_in_group = entry.group and purl.type not in _KINDS and entry.group not in entry.name
    evidence = entry.fact("evidence").partition(" ")
    kinds = (kind for kind in get_args(ComponentKind) if kind == entry.fact("kind"))
    component = StatedComponent(
        next(kinds, _KINDS.get(purl.type, "listed")),
        printable(f"{entry.group}/{entry.name}" if is_in_group else entry.name),
        printable(entry.version or purl.version or ""),
        "",
        supplier=printable(entry.supplier.name or entry.author),
        sha256=min(entry.sha256s, default=""),
        origin=entry.fact("origin"),
        inherited=bool(entry.fact("inherited")),
        evidence=next((one for one in get_args(Evidence) if one == evidence[0]), ""),
        evidence_path=evidence[2],
        inside=entry.facts("inside"),
        version_of_host=bool(entry.fact("version-of-host")),
        other_licenses=entry.facts("other-license"),
        cpe=entry.cpe,
        entry=entry,
    )
    if purl.type == "deb":
        purl = _with_source(component, purl)
        component.from_main = bool(component.origin) and not entry.fact("outside-main")
    if not (purl.version or component.version_of_host):
        purl = purl._replace(version=component.version or None)
    component.purl = purl.to_string()
    _add_licenses(component, policy)
    return component


def _with_source(component: StatedComponent, purl: PackageURL) -> PackageURL:
    """Advisories name the source package, which each tool states in its own way."""
    qualifiers = dict(purl.qualifiers) if isinstance(purl.qualifiers, dict) else {}
    qualifiers.pop("epoch", None)
    trivys = {prop.name.rpartition(":Src")[2]: prop.value for prop in component.entry.properties}
    name, _, version = qualifiers.get("upstream", "").partition("@")
    if not name and trivys.get("Name"):
        name, version = trivys["Name"], trivys.get("Version", "")
        version = "-".join(filter(None, (version, trivys.get("Release"))))
        version = ":".join(filter(None, (trivys.get("Epoch"), version)))
        if (name, version) != (purl.name, purl.version) and not component.entry.fact("kind"):
            qualifiers["upstream"] = f"{name}@{version}".removesuffix("@")
    component.source_package = (name or purl.name, version or purl.version or component.version)
    return purl._replace(qualifiers=qualifiers)


def _add_licenses(component: StatedComponent, policy: Policy) -> None:
    entry, names = component.entry, []
    for choice in entry.licenses:
        text = choice.license.text.decoded
        conclusion = policy.conclusions.get(text_hash(text)) if text else None
        for written in conjuncts(conclusion.license if conclusion else choice.name.strip()):
            if written in _NO_LICENSE:
                continue
            if len(written) > _LONGEST_NAME:
                # Some tools put the whole text there.
                text, written = written, f"{written[:60]}..."
            name = printable(to_spdx(written, policy.open_source))
            names.append(name)
            component.written_as[name] = written
            if text:
                component.license_texts[name] = text
    component.licenses = tuple(dict.fromkeys(names))
    component.copyleft = is_copyleft((*names, *component.other_licenses), policy.open_source)
    if sha256 := entry.fact("license-text-sha256"):
        component.terms = policy.terms_of(sha256)
        component.terms_text = FileRecord("", sha256=sha256)
    is_nvidias = entry.fact("kind") and policy.nvidia.supplier_mark in component.supplier.lower()
    component.proprietary_nvidia = bool(component.terms or (is_nvidias and not names))


def _file(entry: CdxComponent) -> ComponentFile:
    record = FileRecord(printable(entry.name), sha256=min(entry.sha256s, default=""))
    return ComponentFile(
        record, int(not entry.fact("inherited")), hidden=bool(entry.fact("hidden"))
    )


def _system(entries: list[CdxComponent]) -> OperatingSystem | None:
    """Where no component names the system, its packages' purls do."""
    named = [(entry.name, entry.version) for entry in entries if entry.type == "operating-system"]
    for purl in filter(None, (package_of(entry.purl) for entry in entries)):
        if purl.type == "deb" and isinstance(purl.qualifiers, dict):
            named.append((purl.namespace or "", purl.qualifiers.get("distro", "").split("-")[-1]))
    for name, version in named:
        name = name.lower()
        if version[:1].isdecimal():
            # Debian's advisories are by its major version.
            version = version.partition(".")[0] if name == "debian" else version
            support = " LTS" if name == "ubuntu" and _UBUNTU_LTS.fullmatch(version) else ""
            return OperatingSystem(name, version, f"{name} {version}{support}", "", False)
    return None
