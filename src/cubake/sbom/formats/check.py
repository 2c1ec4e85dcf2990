"""Validates an SBOM against the strict schema, and checks its purls and references.

The schema alone accepts a malformed purl, and a reference to a component that does not exist.
"""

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
    nodes = list(_nested_objects(document))
    refs = Counter(node["bom-ref"] for node in nodes if "bom-ref" in node)
    problems = [f"{ref} is defined {count} times" for ref, count in refs.items() if count > 1]
    for dependency in document.get("dependencies", ()):
        used = [dependency["ref"], *dependency.get("dependsOn", ())]
        problems += [f"{ref} is not defined" for ref in used if ref not in refs]
    for composition in document.get("compositions", ()):
        problems += [
            f"{ref} is not defined" for ref in composition["assemblies"] if ref not in refs
        ]
    for component in document.get("components", ()):
        if component["type"] != "file" and "purl" not in component:
            problems.append(f"{component['name']} has no purl")
    purls = (node["purl"] for node in nodes if "purl" in node)
    return problems + [
        f"{purl} is not a canonical purl" for purl in purls if not _is_canonical_purl(purl)
    ]


def _is_canonical_purl(text: str) -> bool:
    try:
        return PackageURL.from_string(text).to_string() == text
    except ValueError:
        return False


def _nested_objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nested_objects(item)
