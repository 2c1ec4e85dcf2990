"""Converts the licence names in package metadata to SPDX, where the match is certain."""

import functools
import re
from collections.abc import Iterable

from cyclonedx import spdx

from cubake.compliance.policy import OpenSourcePolicy
from cubake.inventory.records import FileRecord

_GNU = re.compile(r"([AL]?GPL|GFDL)-(\d)(\.\d)?(\+)?", re.IGNORECASE)
_LICENSE_FIELD = re.compile(r"^License:[ \t]*(.*)", re.MULTILINE)
_COMMON_TEXT = re.compile(r"/usr/share/common-licenses/([\w+-]+(?:\.\d+)*)")
_LONGEST_NAME = 80


def to_spdx(name: str, known: OpenSourcePolicy) -> str:
    """Return the SPDX expression for a licence name, or for several names joined by `or`.

    If any of the names is not recognised, the text is returned unchanged.
    """
    choices = [_spdx_identifier(choice, known) for choice in re.split(r" or ", name)]
    return " OR ".join(dict.fromkeys(filter(None, choices))) if all(choices) else name


def _spdx_identifier(name: str, known: OpenSourcePolicy) -> str | None:
    if gnu := _GNU.fullmatch(name):
        name = f"{gnu[1]}-{gnu[2]}{gnu[3] or '.0'}-{'or-later' if gnu[4] else 'only'}"
    return known.aliases.get(name.lower()) or spdx.fixup_id(name)


@functools.cache
def is_spdx(text: str) -> bool:
    """Return whether every licence in the expression is on the SPDX list. A LicenseRef is not."""
    if " " not in text:
        return spdx.is_supported_id(text)
    words = set(re.findall(r"[^\s()]+", text)) - {"AND", "OR", "WITH"}
    return all(map(spdx.is_supported_id, words)) and spdx.is_expression(text)


def is_short_name(text: str) -> bool:
    """Return whether the text is a licence's name. Some packages put the whole licence there."""
    return 0 < len(text) <= _LONGEST_NAME and "\n" not in text and text != "UNKNOWN"


def is_machine_readable(copyright_text: str) -> bool:
    return copyright_text.startswith("Format")


def debian_licenses(copyright_file: FileRecord, known: OpenSourcePolicy) -> tuple[str, ...]:
    """Return the licences in the `Files` paragraphs of a Debian copyright file.

    They describe the source package, so some may apply only to files that do not ship.
    """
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
    """Return the names of the files in /usr/share/common-licenses that the text refers to."""
    return set(_COMMON_TEXT.findall(text.text or ""))


def is_copyleft(
    licenses: Iterable[str], texts: Iterable[FileRecord], known: OpenSourcePolicy
) -> bool:
    """Return whether any of the licences is copyleft. In doubt, the answer is yes.

    A copyleft licence counts even if it is one of several choices, or if it is only named in one of
    the texts.
    """
    names = list(licenses)
    for text in texts:
        names += [*_LICENSE_FIELD.findall(text.text or ""), *common_texts_named(text)]
    words = "|".join(map(re.escape, known.copyleft))
    return bool(words and re.search(rf"\b({words})(?![a-uw-z])", "\n".join(names)))
