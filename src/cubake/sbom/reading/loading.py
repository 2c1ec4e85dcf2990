"""Loads a CycloneDX, SPDX or OpenVEX file, in any of its forms, as the data of its JSON form."""

import codecs
import json
import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cubake.errors import InputError
from cubake.sbom.formats.cyclonedx import Json
from cubake.spec.manifest import first_fault
from cubake.text import printable

MAX_BYTES = 100_000_000
_MAX_TAG_VALUE = 5_000_000
DAMAGED_FIX = "Correct it there, or get the file again from whoever wrote it."
_SUFFIXES = (".json", ".xml", ".spdx")
_TAG_VALUE = re.compile(rb"^SPDXVersion:", re.MULTILINE)
_HEAD = 4096

_Model = TypeVar("_Model", bound=BaseModel)


def is_document(path: Path) -> bool:
    """Whether the file is meant as a document, rather than as an archive or a binary."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = _start(file.read(_HEAD))
    is_marked_up = head.startswith((b"{", b"<")) or bool(_TAG_VALUE.search(head))
    return path.suffix in _SUFFIXES or (is_marked_up and b"\0" not in head)


def document_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("There is no such file.", where=str(path), fix="Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"The file is over {MAX_BYTES // 10**6} MB.",
            where=str(path),
            fix="Check the path. If it is an SBOM, get one that lists packages and no files.",
        )
    return path.read_bytes()


def load_document(data: bytes, where: str) -> Json:
    head = _start(data[:_HEAD])
    try:
        if is_xml(data):
            from cubake.sbom.reading.cyclonedx_xml import from_xml

            return from_xml(data, where)
        if not head.startswith(b"{") and _TAG_VALUE.search(head):
            return _from_tag_value(data.decode("utf-8-sig"), where)
        loaded = json.loads(data)
        json.dumps(loaded, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
    except json.JSONDecodeError as error:
        what = f"This is not valid JSON: {error.msg}."
        raise InputError(what, where=f"{where}:{error.lineno}", fix=DAMAGED_FIX) from None
    except RecursionError:
        raise InputError("It is nested too deeply.", where=where, fix=DAMAGED_FIX) from None
    except ValueError as error:
        raise InputError(f"It cannot be read: {error}.", where=where, fix=DAMAGED_FIX) from None
    return loaded if isinstance(loaded, dict) else {}


def is_xml(data: bytes) -> bool:
    return _start(data[:_HEAD]).startswith(b"<")


def validated(model: type[_Model], loaded: Json, kind: str, where: str) -> _Model:
    try:
        return model.model_validate(loaded)
    except ValidationError as error:
        what = printable(f"It is not {kind}: {first_fault(error)[-300:]}.")
        raise InputError(what, where=where, fix=DAMAGED_FIX) from None


def _start(head: bytes) -> bytes:
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def _has_license(file: Any) -> bool:
    stated = (file.license_concluded, *(file.license_info_in_file or ()))
    return any(str(name) not in ("None", "NONE", "NOASSERTION") for name in stated)


def _from_tag_value(text: str, where: str) -> Json:
    from spdx_tools.common.spdx_licensing import spdx_licensing
    from spdx_tools.spdx.jsonschema.document_converter import DocumentConverter
    from spdx_tools.spdx.parser.error import SPDXParsingError
    from spdx_tools.spdx.parser.tagvalue import parser as tag_value

    if len(text) > _MAX_TAG_VALUE:
        what = f"The file is over {_MAX_TAG_VALUE // 10**6} MB, the limit for SPDX as tag-value."
        raise InputError(what, where=where, fix="Have it written as JSON.")
    # The parser would load SPDX's list again for each licence, at a tenth of a second each.
    tag_value.get_spdx_licensing = lambda: spdx_licensing
    # By default it writes its tables into the library's folder.
    parser: Any = tag_value.Parser(debug=False, write_tables=False)  # type: ignore[no-untyped-call]
    try:
        document = parser.parse(text.replace("\r\n", "\n"))
    except SPDXParsingError as error:
        what = printable(f"This is not valid SPDX: {error.get_messages()[0][:300]}")  # type: ignore[no-untyped-call]
        raise InputError(what, where=where, fix=DAMAGED_FIX) from None
    # The converter's time grows with the square of these, and few of them say anything of use.
    packages = {package.spdx_id for package in document.packages}
    document.relationships = [
        edge for edge in document.relationships if str(edge.related_spdx_element_id) in packages
    ]
    document.files = list(filter(_has_license, document.files))
    converted: Json = DocumentConverter().convert(document)  # type: ignore[no-untyped-call]
    return converted
