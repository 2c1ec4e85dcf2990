"""Turns CycloneDX XML into the data of its JSON form."""

import json
import warnings
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from cyclonedx.model.component import Component
from cyclonedx.model.vulnerability import Vulnerability
from cyclonedx.schema.schema import SchemaVersion1Dot6
from defusedxml import DefusedXmlException, ElementTree

from cubake.errors import InputError
from cubake.sbom.formats.cyclonedx import Json
from cubake.sbom.reading.loading import DAMAGED_FIX
from cubake.text import printable

_NAMESPACE = "{http://cyclonedx.org/schema/bom/"


def from_xml(data: bytes, where: str) -> Json:
    root = _parsed(data, where)

    def converted(model: Any, path: str) -> list[Json]:
        """One element at a time, since the library's errors name no place."""
        return [
            _converted(model, element, f"{path}[{number}]", where)
            for number, element in enumerate(_find(root, path), 1)
        ]

    tools = (*_find(root, "metadata/tools/tool/name"), *_find(root, "metadata/tools/*/*/name"))
    loaded: Json = {
        "bomFormat": "CycloneDX",
        "metadata": {
            "component": next(iter(converted(Component, "metadata/component")), None),
            "tools": [{"name": name.text} for name in tools],
        },
        "components": converted(Component, "components/component"),
        "dependencies": [
            {"ref": edge.get("ref"), "dependsOn": [other.get("ref") for other in edge]}
            for edge in _find(root, "dependencies/dependency")
        ],
    }
    if _find(root, "vulnerabilities"):
        loaded["vulnerabilities"] = converted(Vulnerability, "vulnerabilities/vulnerability")
    return loaded


def _parsed(data: bytes, where: str) -> Element:
    try:
        root: Element = ElementTree.fromstring(data, forbid_dtd=True)
    except DefusedXmlException:
        raise InputError(
            "It has a document type, whose entities could read files or fill the memory.",
            where=where,
            fix="Remove its <!DOCTYPE>. CycloneDX needs none.",
        ) from None
    except ParseError as error:
        what = f"This is not valid XML: {str(error).partition(':')[0]}."
        raise InputError(what, where=f"{where}:{error.position[0]}", fix=DAMAGED_FIX) from None
    except LookupError as error:
        raise InputError(printable(f"It has an {error}."), where=where, fix=DAMAGED_FIX) from None
    if not (root.tag.startswith(_NAMESPACE) and root.tag.endswith("}bom")):
        raise InputError(
            printable(f"It is not CycloneDX: its first element is {root.tag[:100]}."),
            where=where,
            fix="Of XML, only CycloneDX is read. Give SPDX as JSON or tag-value.",
        )
    return root


def _find(root: Element, path: str) -> list[Element]:
    return root.findall(path, {"": root.tag[1:].partition("}")[0]})


def _converted(model: Any, element: Element, place: str, where: str) -> Json:
    try:
        with warnings.catch_warnings(action="ignore"):
            read = model.from_xml(element, element.tag[1:].partition("}")[0])
            converted: Json = json.loads(read.as_json(view_=SchemaVersion1Dot6))
    except RecursionError:
        raise
    except Exception as error:  # The library passes on whatever its models raise.
        what = printable(f"It is not valid CycloneDX: {place}: {str(error)[:200]}.")
        raise InputError(what, where=where, fix=DAMAGED_FIX) from None
    return converted
