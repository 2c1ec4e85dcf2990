"""Checks an SBOM: the strict schema, then the purls and references, which the schema lets pass."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL


def schema_problems(sbom: bytes) -> list[str]:
    errors = JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom.decode(), all_errors=True)
    return [f"{error.data.json_path}: {error.data.message[:200]}" for error in errors or ()]


def reference_problems(sbom: bytes) -> list[str]:
    document = json.loads(sbom)
    parts = list(_objects(document))
    refs = Counter(part["bom-ref"] for part in parts if "bom-ref" in part)
    problems = [f"{ref} is defined {count} times" for ref, count in refs.items() if count > 1]
    for dependency in document.get("dependencies", ()):
        used = [dependency["ref"], *dependency.get("dependsOn", ())]
        problems += [f"{ref} is not defined" for ref in used if ref not in refs]
    for component in document.get("components", ()):
        if component["type"] != "file" and "purl" not in component:
            problems.append(f"{component['name']} has no purl")
    purls = (part["purl"] for part in parts if "purl" in part)
    return problems + [f"{purl} is not a canonical purl" for purl in purls if not _is_purl(purl)]


def _is_purl(text: str) -> bool:
    try:
        return PackageURL.from_string(text).to_string() == text
    except ValueError:
        return False


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)
