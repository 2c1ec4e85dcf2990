"""Gathers the content of NOTICE.md, and escapes a target's text so it is not read as Markdown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from cubake.inventory.records import FileRecord
from cubake.review.licenses.nvidia_files import nvidia_files, unlisted_compilers
from cubake.review.licenses.obligations import base_licence, obligations_of
from cubake.sbom import Bill, Party, without_source_field
from cubake.spec.board import Board
from cubake.spec.policies.license_policy import Policy
from cubake.spec.settings import Company
from cubake.text import as_version, printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class LicenseText:
    number: int
    title: str
    sha256: str
    body: str
    users: list[str] = field(default_factory=list)


def notice_facts(
    bill: Bill,
    board: Board | None,
    policy: Policy,
    company: Company | None,
    environment: Mapping[str, str] | None,
    supplier: Party | None,
) -> dict[str, object]:
    """Return the template's variables. A text that several components share is printed once.

    `environment` holds the variables that the target's programs start with.
    """
    texts: dict[str, LicenseText] = {}

    def add(entry: FileRecord, title: str) -> LicenseText:
        if entry.sha256 not in texts:
            texts[entry.sha256] = LicenseText(
                len(texts) + 1, title, entry.sha256, printed_text(entry.text or "")
            )
        return texts[entry.sha256]

    nvidia_first = sorted(bill.components, key=lambda component: not component.proprietary_nvidia)
    for component in nvidia_first:
        for entry in component.texts:
            terms = component.terms if entry == component.terms_text else None
            users = add(entry, terms.title if terms else entry.path).users
            if component.label not in users:
                users.append(component.label)
    for entry in (*bill.loose_texts, *bill.common_texts):
        add(entry, entry.path)
    nvidia_hashes = {
        text.sha256
        for component in bill.components
        if component.proprietary_nvidia
        for text in component.texts
    }
    obligations = obligations_of(bill, board, policy)
    compilers = unlisted_compilers(nvidia_files(bill, policy), policy)
    return {
        "bill": bill,
        "company": company,
        "supplier": supplier.name if supplier else "",
        "compilers": sorted({file.path for file in compilers if not file.is_inherited(bill)}),
        "about_compilers": policy.nvidia.compilers,
        "telemetry": [
            (component, entry, (environment or {}).get(entry.variable) == entry.value)
            for entry in policy.telemetry
            for component in bill.components
            if component.kind == "python" and component.name in entry.names
            if as_version(component.version) >= as_version(entry.since)
        ],
        "base_licence": base_licence(bill) if bill.inherited_layers else "",
        "components": [
            (component, sorted({texts[text.sha256].number for text in component.texts}))
            for component in nvidia_first
        ],
        "nvidia_texts": [text for text in texts.values() if text.sha256 in nvidia_hashes],
        "other_texts": [text for text in texts.values() if text.sha256 not in nvidia_hashes],
        "copyleft": [component for component in bill.components if component.copyleft],
        "disclaimers": [obligation for obligation in obligations if obligation.in_notice],
        "rights": [obligation.to_customer for obligation in obligations if obligation.to_customer],
    }


def printed_text(text: str) -> str:
    text = _CONTROL.sub("", re.sub(r"\r\n?", "\n", text))
    return without_source_field(text).strip("\n")


def markdown_text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(str(value)))


def fenced(text: str) -> str:
    """Put the text in a code block whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
