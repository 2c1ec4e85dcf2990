"""Reads VEX, and writes CycloneDX's: statements on whether a vulnerability affects a component."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import quote, unquote

from pydantic import Field

from cubake.errors import InputError, suggest
from cubake.judgement.records.openvex import as_cyclonedx, is_openvex
from cubake.review import Vulnerability
from cubake.sbom import (
    Bill,
    SbomComponent,
    document_bytes,
    is_package,
    is_xml,
    load_document,
    package_of,
    validated,
)
from cubake.spec.manifest import Document
from cubake.terminal import warn
from cubake.text import counted, listed, printable

VexState = Literal[
    "not_affected",
    "false_positive",
    "resolved",
    "resolved_with_pedigree",
    "exploitable",
    "in_triage",
]
VexJustification = Literal[
    "code_not_present",
    "code_not_reachable",
    "requires_configuration",
    "requires_dependency",
    "requires_environment",
    "protected_by_compiler",
    "protected_at_runtime",
    "protected_at_perimeter",
    "protected_by_mitigating_control",
]
VexResponse = Literal["can_not_fix", "will_not_fix", "update", "rollback", "workaround_available"]
_RISK_IS_TAKEN = {"can_not_fix", "will_not_fix", "workaround_available"}
_Status = Literal["affected", "unknown", "unaffected", "named", "unstated"]
"""What a statement says of our version. If it says several things, the first of these counts."""
_DECIDED_BY = "cubake:decided-by"


class VexAnalysis(Document):
    state: VexState = "in_triage"
    justification: VexJustification | None = None
    response: tuple[VexResponse, ...] = ()
    detail: str = ""


class _Version(Document):
    version: str = ""
    range: str = ""
    status: Literal["affected", "unknown", "unaffected"] | None = None


class _Affected(Document):
    ref: str
    versions: tuple[_Version, ...] = ()
    within: str = ""
    """OpenVEX may speak of a component only as a part of the product with this purl."""


class _Named(Document):
    id: str = ""
    name: str = ""
    value: str = ""


class _Statement(Document):
    id: str
    references: tuple[_Named, ...] = ()
    analysis: VexAnalysis | None = None
    affects: tuple[_Affected, ...] = ()
    properties: tuple[_Named, ...] = ()

    @property
    def text(self) -> str:
        analysis = self.analysis or VexAnalysis()
        words = ", ".join(
            filter(None, (analysis.state, analysis.justification, *analysis.response))
        )
        by = "".join(f", by {item.value}" for item in self.properties if item.name == _DECIDED_BY)
        return f"{words.replace('_', ' ')}{by}: {analysis.detail}".removesuffix(": ")

    def settles(self, status: _Status) -> bool:
        analysis = self.analysis or VexAnalysis()
        if status in ("affected", "unknown") or analysis.state == "in_triage":
            return False
        if analysis.state == "exploitable":
            # Only a reviewer can take the risk. A supplier's "will not fix" means "affected".
            is_reviewers = any(item.name == _DECIDED_BY for item in self.properties)
            return is_reviewers and bool(_RISK_IS_TAKEN & set(analysis.response))
        # Only some versions have the fix, and one listed with no status is affected by default.
        return status != "unstated" or not analysis.state.startswith("resolved")


class _Product(Document):
    ref: str = Field("", alias="bom-ref")
    name: str = ""
    version: str = ""
    purl: str = ""
    components: tuple["_Product", ...] = ()

    def with_nested(self) -> Iterator["_Product"]:
        yield self
        for component in self.components:
            yield from component.with_nested()


class _Metadata(Document):
    component: _Product = Field(default_factory=lambda: _Product())


class _VexDocument(Document):
    format: Literal["CycloneDX"] = Field(alias="bomFormat")
    metadata: _Metadata = Field(default_factory=lambda: _Metadata())
    components: tuple[_Product, ...] = ()
    vulnerabilities: tuple[_Statement, ...]


@dataclass(frozen=True)
class VexFile:
    path: Path
    sha256: str
    written: dict[str, Any] | None
    """CycloneDX JSON as it is, with the fields that cubake does not read. None for other forms."""
    statements: tuple[_Statement, ...]
    products: dict[str, _Product]


def read_vex(path: Path) -> VexFile:
    data, where = document_bytes(path), str(path)
    loaded = load_document(data, where)
    written = None if is_openvex(loaded) or is_xml(data) else loaded
    if is_openvex(loaded):
        loaded = as_cyclonedx(loaded, where)
    document = validated(_VexDocument, loaded, "CycloneDX VEX or OpenVEX", where)
    for statement in document.vulnerabilities:
        if any(item.range for affected in statement.affects for item in affected.versions):
            warn(printable(f"{path}: {statement.id} has a range of versions, which is not read."))
    tops = (document.metadata.component, *document.components)
    products = {product.ref: product for top in tops for product in top.with_nested()}
    sha256 = hashlib.sha256(data).hexdigest()
    return VexFile(path, sha256, written, document.vulnerabilities, products)


def with_statements(
    found: Sequence[Vulnerability], files: Sequence[VexFile], bill: Bill
) -> tuple[Vulnerability, ...]:
    """If several statements are about one finding, the last one counts."""
    judged = list(found)
    for file in files:
        for statement, number, status in _matches(found, file, bill):
            text = statement.text
            if status in ("affected", "unknown"):
                text += f" (it lists this version as {status})"
            judged[number] = replace(
                found[number], statement=text, decided=statement.settles(status)
            )
    return tuple(judged)


def idle_statements(
    found: Sequence[Vulnerability], files: Sequence[VexFile], bill: Bill
) -> Iterator[str]:
    """Name each file's statements that are about none of the findings."""
    for file in files:
        used = {id(statement) for statement, _, _ in _matches(found, file, bill)}
        idle = [statement.id for statement in file.statements if id(statement) not in used]
        if idle:
            yield printable(
                f"{file.path}: no finding matches {len(idle)} of its "
                f"{counted(len(file.statements), 'statement')}: {listed(dict.fromkeys(idle))}. "
                "A statement needs an analysis, and the finding's identifier, package and version."
            )
        elif not used:
            yield printable(f"{file.path} holds no statement.")


def _matches(
    found: Sequence[Vulnerability], file: VexFile, bill: Bill
) -> Iterator[tuple[_Statement, int, _Status]]:
    """Yield each statement in order, with the index of each finding that it is about."""
    by_name: dict[str, list[int]] = {}
    for number, item in enumerate(found):
        for name in (item.id, *item.aliases):
            by_name.setdefault(name.upper(), []).append(number)
    for statement in file.statements:
        names = (statement.id, *(reference.id for reference in statement.references))
        for number in {number for name in names for number in by_name.get(name.upper(), ())}:
            statuses = [
                status
                for affected in statement.affects
                for status in _statuses(affected, file, found[number].component, bill)
            ]
            if statement.analysis and statuses:
                yield statement, number, min(statuses, key=get_args(_Status).index)


def _statuses(
    affected: _Affected, file: VexFile, component: SbomComponent, bill: Bill
) -> list[_Status]:
    """Return what the entry says of our version. That is nothing if it is about something else.

    A reference is a bom-ref of the VEX file or of our SBOM, a BOM-Link to one, or a purl.
    """
    if affected.within and not _is_part_of(affected.within, component, bill):
        return []
    ref = affected.ref
    ref = unquote(ref.partition("#")[2]) if ref.startswith("urn:cdx:") else ref
    product = file.products.get(ref) if ref else None
    if (
        product
        and product.name == bill.name
        and not product.purl.startswith(f"{_kind(component)}/")
    ):
        # It is about the whole target, and so holds only for a version that it names.
        if affected.versions:
            versions = affected.versions
            return [status for ours in _versions(bill) for status in _statuses_of(ours, versions)]
        return ["named"] if product.version in _versions(bill) else []
    version = component.version
    if ref != component.ref:
        theirs = package_of(product.purl if product else ref)
        if not theirs or not is_package(component, theirs):
            return []
        version = theirs.version or (product.version if product else "")
        if version and version not in (component.version, theirs.version):
            return []
    if affected.versions:
        return _statuses_of(component.version, affected.versions)
    return ["named" if version else "unstated"]


def _versions(bill: Bill) -> list[str]:
    """Each way in which a statement may name this version of the target."""
    digest = bill.digest and f"sha256:{bill.digest}"
    return list(filter(None, (bill.version, bill.release, digest)))


def _is_part_of(purl: str, component: SbomComponent, bill: Bill) -> bool:
    product = package_of(purl)
    if not product:
        return False
    if component.host and is_package(component.host, product):
        return True
    return product.name == bill.name and product.version in (None, *_versions(bill))


def _statuses_of(ours: str, versions: Sequence[_Version]) -> list[_Status]:
    return [item.status or "unstated" for item in versions if ours and item.version == ours]


def _kind(component: SbomComponent) -> str:
    return component.purl.partition("/")[0]


def checked_analysis(
    state: str, justification: str | None, response: str | None, reason: str
) -> VexAnalysis:
    choices = ((state, VexState), (justification, VexJustification), (response, VexResponse))
    for word, kind in choices:
        if word is not None and word not in get_args(kind):
            raise InputError(f"VEX has no '{word}'.", fix=suggest(word, get_args(kind)))
    return VexAnalysis.model_validate(
        {"state": state, "justification": justification, "detail": reason}
        | {"response": [response] if response else None}
    )


def with_new_statement(
    earlier: VexFile | None,
    vulnerability: str,
    components: Sequence[SbomComponent],
    analysis: VexAnalysis,
    by: str,
    sbom_serial: str,
) -> bytes:
    """Return the file with one more statement. What it said of those components before goes."""
    if not re.fullmatch(r"[A-Za-z][\w.:]*-[\w.:-]+", vulnerability):
        raise InputError(
            f"{vulnerability!a} is not a vulnerability's identifier.",
            fix="Copy it from the review, such as CVE-2024-3094.",
        )
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 0}
    if earlier:
        if earlier.written is None:
            raise InputError(
                "cubake adds statements only to CycloneDX in JSON.",
                where=str(earlier.path),
                fix="Leave out --vex here, and give this file to `cubake review --vex`.",
            )
        document |= earlier.written
    refs = {component.ref: component for component in components}
    # trivy accepts only a link into the SBOM, and other tools only a component of this file.
    link = f"urn:cdx:{sbom_serial.removeprefix('urn:uuid:')}/1#"
    affects = [{"ref": name} for ref in refs for name in (ref, link + quote(ref, safe=":/@"))]
    statements = [
        statement
        for statement in _json_list(document, "vulnerabilities")
        if statement["id"] != vulnerability or _drop_affected(statement, set(refs))
    ]
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    stated = analysis.model_dump(mode="json", exclude_defaults=True) | {"state": analysis.state}
    statements.append(
        {
            "id": vulnerability,
            "analysis": stated | {"lastUpdated": now},
            "affects": affects,
            "properties": [{"name": _DECIDED_BY, "value": by}],
        }
    )
    added = [
        {"bom-ref": ref, "type": "library", "name": part.name}
        | {"version": part.version, "purl": part.purl}
        for ref, part in refs.items()
        if not earlier or ref not in earlier.products
    ]
    revision = document["version"]
    document |= {
        "version": revision + 1 if isinstance(revision, int) else 1,
        "components": [*_json_list(document, "components"), *added],
        "vulnerabilities": statements,
    }
    return (json.dumps(document, indent=1, ensure_ascii=False) + "\n").encode()


def _json_list(document: dict[str, Any], key: str) -> list[Any]:
    return list(document.get(key) or ())


def _drop_affected(statement: dict[str, Any], refs: set[str]) -> bool:
    """Take these components out of the statement, and return whether it still says anything."""
    before = _json_list(statement, "affects")
    statement["affects"] = [
        item for item in before if not refs & {item["ref"], unquote(item["ref"].partition("#")[2])}
    ]
    return bool(statement["affects"]) or not before
