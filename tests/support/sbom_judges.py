"""Runs other people's tools on an SBOM."""

import functools
import json
import shutil
from collections import Counter
from pathlib import Path

from cyclonedx.schema import SchemaVersion
from filelock import FileLock
from packageurl import PackageURL
from support.compilers import run, tools_folder

from cubake.host.setup import conda_program


@functools.cache
def from_conda(name):
    """The program on PATH, or else conda-forge's, which is downloaded once."""
    if found := shutil.which(name):
        return Path(found)
    folder = tools_folder() / name
    with FileLock(f"{folder}.lock"):
        program = folder / "prefix/bin" / name
        return program if program.exists() else conda_program(name, folder)


def ntia_checker_problems(spdx_file):
    """It also runs SPDX's own validator."""
    from ntia_conformance_checker import SbomChecker

    checker = SbomChecker(str(spdx_file))
    problems = [message.validation_message for message in checker.validation_messages]
    problems += [title for title, passed in checker.table_elements if not passed]
    return problems or ([] if checker.compliant else ["not conformant"])


def sbomaudit_finds_ntia_met(sbom_file):
    from lib4sbom.parser import SBOMParser
    from sbomaudit.audit import SBOMaudit

    parser = SBOMParser()
    parser.parse_file(str(sbom_file))
    options = {"offline": True, "license_check": False}
    return SBOMaudit(options, output="none").audit_sbom(parser)


def trivy_reads(sbom_file, scratch, trivy=None):
    """The operating system, and the packages of each type. The licence scan needs no database."""
    offline = ("--skip-version-check", "--disable-telemetry", "--offline-scan")
    report = json.loads(
        run(
            *(trivy or from_conda("trivy"), "sbom", "--cache-dir", scratch, *offline),
            *("--scanners=license", "--list-all-pkgs", "--format=json", sbom_file),
        )
    )
    packages = {
        result["Type"]: result["Packages"] for result in report["Results"] if "Type" in result
    }
    return report["Metadata"].get("OS"), packages


def licensed_share(document):
    """How many of the packages have SPDX's names for their licences, or the texts of the others."""
    packages = [part for part in document["components"] if part["type"] != "file"]
    licensed = [
        package
        for package in packages
        if package.get("licenses")
        and all(
            "expression" in choice or {"id", "text"} & choice["license"].keys()
            for choice in package["licenses"]
        )
    ]
    return len(licensed) / len(packages)


def unreached(document):
    """The components, nested ones too, to which no path leads from the subject."""
    edges = {edge["ref"]: edge["dependsOn"] for edge in document["dependencies"]}
    left = {
        part["bom-ref"]
        for component in document["components"]
        for part in (component, *component.get("components", ()))
    }
    waiting = [document["metadata"]["component"]["bom-ref"]]
    while waiting:
        found = left.intersection(edges.get(waiting.pop(), ()))
        left -= found
        waiting += found
    return left


def schema_problems(sbom):
    from cyclonedx.validation.json import JsonStrictValidator

    errors = JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom.decode(), all_errors=True)
    return [f"{error.data.json_path}: {error.data.message[:200]}" for error in errors or ()]


def reference_problems(sbom):
    """The schema alone accepts a malformed purl, and a reference to no component."""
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


def _is_canonical_purl(text):
    try:
        return PackageURL.from_string(text).to_string() == text
    except ValueError:
        return False


def _nested_objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nested_objects(item)
