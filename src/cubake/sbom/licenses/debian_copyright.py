"""Reads Debian's copyright files, which give the licences of a whole source package."""

import functools
import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cubake.inventory.records import FileRecord
from cubake.sbom.licenses.names import is_short_name, to_spdx
from cubake.spec.policies.license_policy import OpenSourcePolicy

_LICENSE_FIELD = re.compile(r"^License:[ \t]*(.*)", re.MULTILINE)
_LICENSE_WITH_BODY = re.compile(r"^License:[ \t]*(.*)((?:\n[ \t].*)*)", re.MULTILINE)
_FILES_FIELD = re.compile(r"^Files:(.*(?:\n[ \t].*)*)", re.MULTILINE)
_COMMON_TEXT = re.compile(r"/usr/share/common-licenses/([\w+-]+(?:\.\d+)*)")
_NAMED_CODE = re.compile(r"(?:.*/)?([^/*]+)(?:/\*|\.(?:c|cc|cpp|rs|go))")
_NOT_SHIPPED = re.compile(r"(?:^|/)(?:debian|docs?|examples?|demos?|[\w-]*tests?(?:uite)?)/")


@dataclass(frozen=True)
class _FilesParagraph:
    patterns: tuple[str, ...]
    licenses: tuple[str, ...]

    @functools.cached_property
    def code_names(self) -> set[str]:
        """The names of the folders and source files that it covers."""
        code = (_NAMED_CODE.fullmatch(one) for one in self.patterns if not _NOT_SHIPPED.search(one))
        return {named[1] for named in code if named}


class CopyrightFile:
    """One that is not machine-readable has no paragraphs, and so gives no licence here."""

    def __init__(self, file: FileRecord, known: OpenSourcePolicy) -> None:
        text, self._known = file.text or "", known
        self._texts = re.split(r"\n\s*\n(?=\S)", text) if is_machine_readable(text) else []

    @functools.cached_property
    def _paragraphs(self) -> list[_FilesParagraph]:
        paragraphs = []
        for text in self._texts:
            files = _FILES_FIELD.search(text)
            names = [name for field in _LICENSE_FIELD.findall(text) for name in _conjuncts(field)]
            if files and names:
                licenses = tuple(to_spdx(name, self._known) for name in names)
                paragraphs.append(_FilesParagraph(tuple(files[1].split()), licenses))
        return paragraphs

    @property
    def all_licenses(self) -> tuple[str, ...]:
        return _licenses_of(self._paragraphs)

    def main_licenses(self, binaries: Collection[str] = ()) -> tuple[str, ...]:
        """Return the licences of a package that has these programs and libraries.

        Each has the licence of the folder or source file that bears its name, or else that of
        `Files: *`. Where there is no such paragraph, all but the packaging's count.
        """
        default = [one for one in self._paragraphs if "*" in one.patterns][-1:]
        default = default or [
            one for one in self._paragraphs if not all(map(_NOT_SHIPPED.match, one.patterns))
        ]
        names = {posixpath.basename(path).partition(".so")[0] for path in binaries}
        own = [[one for one in self._paragraphs if name in one.code_names] for name in names]
        used = [one for paragraphs in own for one in paragraphs or default]
        return _licenses_of(used or default or self._paragraphs)

    def licenses_under(self, folder: str) -> tuple[str, ...]:
        names_folder = re.compile(rf"{re.escape(folder)}\b", re.IGNORECASE)
        return _licenses_of(
            one for one in self._paragraphs if any(map(names_folder.search, one.patterns))
        )

    @functools.cached_property
    def wordings(self) -> dict[str, str]:
        """Maps each licence's name to the wording that the file gives it."""
        fields = [
            (field.strip(), re.sub(r"(?m)^[ \t](\.$)?", "", body).strip("\n"))
            for paragraph in self._texts
            for field, body in _LICENSE_WITH_BODY.findall(paragraph)
        ]
        bodies_of: dict[str, list[str]] = {}
        for field, body in fields:
            for name in _conjuncts(field) if body else ():
                bodies_of.setdefault(name.lower(), []).append(body)
        texts = {}
        for name in dict.fromkeys(name for field, _ in fields for name in _conjuncts(field)):
            choices = [name] if name.lower() in bodies_of else name.split(" or ")
            if all(choice.lower() in bodies_of for choice in choices):
                bodies = (body for choice in choices for body in bodies_of[choice.lower()])
                texts[to_spdx(name, self._known)] = "\n\n".join(dict.fromkeys(bodies))
        return texts


def _licenses_of(paragraphs: Iterable[_FilesParagraph]) -> tuple[str, ...]:
    return tuple(sorted({name for paragraph in paragraphs for name in paragraph.licenses}))


def _conjuncts(field: str) -> list[str]:
    names = (name.strip() for name in re.split(r",? and ", field))
    return [name for name in names if is_short_name(name)]


def is_machine_readable(text: str) -> bool:
    return text.startswith("Format")


def without_source_field(text: str) -> str:
    """Drops the field that says where Debian got the code, which is no term of the licence.

    Our source offer says where to get the code that we ship.
    """
    if not is_machine_readable(text):
        return text
    header, blank, rest = text.partition("\n\n")
    header = re.sub(r"(?m)^Source:.*\n(?:[ \t].*\n)*", "", f"{header}\n")
    return header.removesuffix("\n") + blank + rest


def common_texts_named(text: FileRecord) -> set[str]:
    """Return the names of the files in /usr/share/common-licenses that the text refers to."""
    return set(_COMMON_TEXT.findall(text.text or ""))


def licenses_mentioned(text: FileRecord) -> list[str]:
    return [*_LICENSE_FIELD.findall(text.text or ""), *common_texts_named(text)]
