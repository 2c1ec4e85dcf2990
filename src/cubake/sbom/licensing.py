"""Converts the licence names in package metadata to SPDX, where the match is certain."""

import functools
import re
from collections.abc import Iterable, Sequence

from cyclonedx import spdx

from cubake.inventory.records import FileRecord
from cubake.sbom.bill import SbomComponent
from cubake.sbom.standard_texts import standard_license
from cubake.spec.policies.license_policy import OpenSourcePolicy

_GNU = re.compile(r"([AL]?GPL|GFDL)-(\d)(\.\d)?(\+)?", re.IGNORECASE)
_LICENSE_FIELD = re.compile(r"^License:[ \t]*(.*)", re.MULTILINE)
_LICENSE_WITH_BODY = re.compile(r"^License:[ \t]*(.*)((?:\n[ \t].*)*)", re.MULTILINE)
_FILES_FIELD = re.compile(r"^Files:(.*(?:\n[ \t].*)*)", re.MULTILINE)
_EMPTY_WORDS = {"the", "license", "licence", "software", "version"}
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


def all_of(terms: Sequence[str]) -> str:
    return " AND ".join(f"({term})" if " " in term and terms[1:] else term for term in terms)


def is_short_name(text: str) -> bool:
    """Return whether the text is a licence's name. Some packages put the whole licence there."""
    return 0 < len(text) <= _LONGEST_NAME and "\n" not in text and text != "UNKNOWN"


def is_machine_readable(copyright_text: str) -> bool:
    return copyright_text.startswith("Format")


def without_source_field(text: str) -> str:
    """Drops the field that says where Debian got the code, which is no term of the licence.

    Our source offer says where to get the code that we ship.
    """
    if not is_machine_readable(text):
        return text
    header, blank, rest = text.partition("\n\n")
    header = re.sub(r"(?m)^Source:.*\n(?:[ \t].*\n)*", "", f"{header}\n")
    return header.removesuffix("\n") + blank + rest


def debian_licenses(copyright_file: FileRecord, known: OpenSourcePolicy) -> tuple[str, ...]:
    """Return the licences in the `Files` paragraphs of a Debian copyright file.

    They describe the source package, so some may apply only to files that do not ship.
    """
    return debian_licenses_under("", copyright_file, known) or (f"See {copyright_file.path}",)


def debian_licenses_under(
    folder: str, copyright_file: FileRecord, known: OpenSourcePolicy
) -> tuple[str, ...]:
    """Return the licences of those `Files` paragraphs that name the folder, or else of all."""
    names_folder = re.compile(rf"{re.escape(folder)}\b" if folder else "", re.IGNORECASE)
    names = {
        to_spdx(name, known)
        for paragraph in _paragraphs(copyright_file)
        if (files := _FILES_FIELD.search(paragraph)) and names_folder.search(files[1])
        for field in _LICENSE_FIELD.findall(paragraph)
        for name in _conjuncts(field)
    }
    return tuple(sorted(names))


def debian_license_texts(copyright_file: FileRecord, known: OpenSourcePolicy) -> dict[str, str]:
    """Map each licence's name in a Debian copyright file to the wording that the file gives it."""
    fields = [
        (field.strip(), re.sub(r"(?m)^[ \t](\.$)?", "", body).strip("\n"))
        for paragraph in _paragraphs(copyright_file)
        for field, body in _LICENSE_WITH_BODY.findall(paragraph)
    ]
    wordings: dict[str, list[str]] = {}
    for field, body in fields:
        for name in _conjuncts(field) if body else ():
            wordings.setdefault(name.lower(), []).append(body)
    texts = {}
    for name in (name for field, _ in fields for name in _conjuncts(field)):
        choices = [name] if name.lower() in wordings else name.split(" or ")
        if all(choice.lower() in wordings for choice in choices):
            bodies = (body for choice in choices for body in wordings[choice.lower()])
            texts[to_spdx(name, known)] = "\n\n".join(dict.fromkeys(bodies))
    return texts


def _paragraphs(copyright_file: FileRecord) -> list[str]:
    text = copyright_file.text or ""
    return re.split(r"\n\s*\n(?=\S)", text) if is_machine_readable(text) else []


def _conjuncts(field: str) -> list[str]:
    names = re.split(r",? and ", field) if is_short_name(field) else []
    return [name.strip() for name in names if name.strip()]


def name_and_quote_licenses(component: SbomComponent) -> None:
    """Give each of the component's licences either its SPDX identifier or its text.

    A licence that has no name, or only that of a family such as BSD, gets an identifier if the text
    that came with it is a standard one.
    """
    depth = min((text.path.count("/") for text in component.texts), default=0)
    own = [text for text in component.texts if text.path.count("/") == depth]
    own = [component.terms_text] if component.terms_text else own
    whole = "\n\n".join(dict.fromkeys(without_source_field(text.text or "") for text in own))
    wordings: dict[str, str] = {}
    # The text beside NVIDIA's loose files is only the likeliest one, so it names no licence.
    for name in component.licenses or ([""] if own and not component.proprietary_nvidia else []):
        wording = "" if is_spdx(name) else component.license_texts.get(name, whole)
        standard = standard_license(wording, component.name) if wording else ""
        if (
            standard
            and not component.proprietary_nvidia
            and (_is_unnamed(name) or _is_of_family(standard, name))
        ):
            name = standard
        wordings[name or f"See {own[0].path}"] = wording
    # CycloneDX lists an expression among named licences only as another name, with its text.
    is_mixed = not all(map(is_spdx, wordings))
    component.licenses = tuple(wordings)
    texts = {
        name: wording or component.license_texts.get(name, whole)
        for name, wording in wordings.items()
        if not is_spdx(name) or (is_mixed and " " in name)
    }
    component.license_texts = {name: text for name, text in texts.items() if text}


def _is_unnamed(name: str) -> bool:
    return not name or name.startswith("See ")


def _is_of_family(identifier: str, name: str) -> bool:
    words = set(re.findall(r"[a-z]+|\d+", name.lower())) - _EMPTY_WORDS
    return bool(words) and words <= set(re.findall(r"[a-z]+|\d+", identifier.lower()))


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
