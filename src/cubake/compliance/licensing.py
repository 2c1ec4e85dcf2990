"""From what packages write about their licences to SPDX, where that is certain."""

import functools
import re
from collections.abc import Iterable

from cyclonedx import spdx

from cubake.compliance.policy import OpenSource
from cubake.inventory.records import FileRecord

_GNU = re.compile(r"([AL]?GPL|GFDL)-(\d)(\.\d)?(\+)?", re.IGNORECASE)
_LICENSE_FIELD = re.compile(r"^License:[ \t]*(.*)", re.MULTILINE)
_COMMON_TEXT = re.compile(r"/usr/share/common-licenses/([\w+-]+(?:\.\d+)*)")
_LONGEST_NAME = 80


def to_spdx(name: str, known: OpenSource) -> str:
    """The SPDX expression for a name, or for names joined by `or`; else the name as it is."""
    choices = [_identifier(choice, known) for choice in re.split(r" or ", name)]
    return " OR ".join(dict.fromkeys(filter(None, choices))) if all(choices) else name


def _identifier(name: str, known: OpenSource) -> str | None:
    if gnu := _GNU.fullmatch(name):
        name = f"{gnu[1]}-{gnu[2]}{gnu[3] or '.0'}-{'or-later' if gnu[4] else 'only'}"
    return known.aliases.get(name.lower()) or spdx.fixup_id(name)


@functools.cache
def is_spdx(text: str) -> bool:
    """True for an expression of listed licences alone, so not for a LicenseRef."""
    if " " not in text:
        return spdx.is_supported_id(text)
    words = set(re.findall(r"[^\s()]+", text)) - {"AND", "OR", "WITH"}
    return all(map(spdx.is_supported_id, words)) and spdx.is_expression(text)


def is_short_name(text: str) -> bool:
    """Some packages put the whole licence where its name belongs."""
    return 0 < len(text) <= _LONGEST_NAME and "\n" not in text and text != "UNKNOWN"


def is_machine_readable(copyright_text: str) -> bool:
    return copyright_text.startswith("Format")


def debian_licenses(copyright_file: FileRecord, known: OpenSource) -> tuple[str, ...]:
    """Those of its Files paragraphs. They describe the source package, so some may not ship."""
    text = copyright_file.text or ""
    paragraphs = re.split(r"\n\s*\n(?=\S)", text) if is_machine_readable(text) else []
    names = {
        to_spdx(name.strip(), known)
        for paragraph in paragraphs
        if re.search(r"^Files:", paragraph, re.MULTILINE)
        for field in _LICENSE_FIELD.findall(paragraph)
        if is_short_name(field)
        for name in re.split(r",? and ", field)
    }
    return tuple(sorted(filter(None, names))) or (f"See {copyright_file.path}",)


def common_texts_named(text: FileRecord) -> set[str]:
    return set(_COMMON_TEXT.findall(text.text or ""))


def is_copyleft(licenses: Iterable[str], texts: Iterable[FileRecord], known: OpenSource) -> bool:
    """Errs towards yes: a choice of licences counts, and so does one that a text only names."""
    names = list(licenses)
    for text in texts:
        names += [*_LICENSE_FIELD.findall(text.text or ""), *common_texts_named(text)]
    words = "|".join(map(re.escape, known.copyleft))
    return bool(words and re.search(rf"\b({words})(?![a-uw-z])", "\n".join(names)))
