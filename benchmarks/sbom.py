"""cubake's SBOM beside syft's, for one target: content, validity and time.

    python benchmarks/sbom.py TARGET [--syft PATH]

TARGET is the name of a built image, a Docker reference or an image archive. It exits with 1 when a
check of the content fails. Times are printed and not judged.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from measuring import cubake, measure, print_table

from cubake.compliance.documents import ComplianceDocuments
from cubake.compliance.sbom_check import reference_problems, schema_problems
from cubake.inventory.targets import inventory_of, names_built_image
from cubake.spec.catalog import Catalog
from cubake.store import Store

SYFT_OFFLINE = {"SYFT_CHECK_FOR_APP_UPDATE": "false"}


def store_without_inventories(folder):
    """It has the built images of the usual store, and has read none of them."""
    store = Store.default()
    root = folder / store.root.name
    root.mkdir(parents=True)
    for name in ("blobs", "images"):
        (root / name).symlink_to(store.folder(name))
    return str(folder)


def time_both(target, reference, syft, work):
    source = reference if Path(reference).exists() else f"docker:{reference}"
    command = [syft, "-q", source, "-o", f"cyclonedx-json={work}/syft.json"]
    costs = {f"syft {source}": measure(command, SYFT_OFFLINE)}
    (work / "empty").mkdir()
    measure(cubake("sbom", work / "empty", "-o", work))
    for index, name in enumerate(dict.fromkeys([reference, target])):
        cache = store_without_inventories(work / f"cache-{index}")
        for state in ("cold", "warm"):
            command = cubake("sbom", name, "-o", work / f"{state}-{index}")
            costs[f"cubake sbom {name}, {state}"] = measure(command, {"CUBAKE_CACHE": cache})
    return costs, Store(Path(cache) / Store.default().root.name)


def packages(document):
    """syft also lists files, and the operating system as a whole."""
    return [
        one
        for one in document.get("components", ())
        if one["type"] not in ("file", "operating-system")
    ]


def identities(document):
    return {
        (re.sub(r"[-_.]+", "-", one["name"].lower()), one.get("version", "UNKNOWN"))
        for one in packages(document)
    }


def license_names(component):
    return {
        one.get("expression") or one["license"].get("id") or one["license"]["name"]
        for one in component.get("licenses", ())
    }


def figures(document):
    found = packages(document)
    kinds = [one.get("purl", "").partition("/")[0] for one in found]
    nvidias = [one for one in found if one["name"].startswith("nvidia")]
    return {
        "Components": len(found),
        "Debian packages": kinds.count("pkg:deb"),
        "Python packages": kinds.count("pkg:pypi"),
        "Others": sum(kind not in ("pkg:deb", "pkg:pypi") for kind in kinds),
        "With a supplier": sum(
            any(map(one.get, ("supplier", "publisher", "author"))) for one in found
        ),
        "With a licence": sum(bool(license_names(one)) for one in found),
        "With a hash": sum("hashes" in one for one in found),
        "NVIDIA licences told apart": len(set().union(*map(license_names, nvidias))),
        "Build tools, listed apart": sum(
            len(one["components"]) for one in document.get("formulation", ())
        ),
    }


def checks(sbom, theirs, inventory, dossier, syft, work):
    """Each check's name, and what is wrong."""
    ours = json.loads(sbom)
    convert = ["convert", work / "cold-0/sbom.cdx.json", "-o", f"cyclonedx-json={work}/c"]
    measure([syft, "-q", *convert], SYFT_OFFLINE)
    converted = json.loads((work / "c").read_text())
    owned = {part["name"] for one in packages(ours) for part in one.get("components", ())}
    binaries = [entry.path for entry, _ in inventory.binaries]
    stamped = {
        (note["name"], note.get("version", ""))
        for entry, binary in inventory.binaries
        if binary.package_note and inventory.manifest_of(entry.path)
        if not inventory.distributions_of(entry.path)
        for note in [json.loads(binary.package_note)]
    }
    seen = {(one["name"], one.get("version", "")) for one in packages(theirs)}
    runs = sorted(work.glob("*/sbom.cdx.json"))
    return {
        "Strict CycloneDX 1.6 schema": schema_problems(sbom),
        "Purls and references": reference_problems(sbom),
        "`syft convert` keeps every component": identities(ours) - identities(converted),
        f"All {len(binaries)} binaries are attributed": set(binaries) - owned,
        "No package that only syft finds": identities(theirs) - identities(ours),
        f"syft sees our {len(stamped)} package note(s)": stamped - seen,
        f"Same bytes in {len(runs)} runs": [r.parent.name for r in runs if r.read_bytes() != sbom],
        "No prohibition": [one.message for one in dossier.verdict().prohibitions],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--syft", default="syft")
    arguments = parser.parse_args()
    if not (syft := shutil.which(arguments.syft)):
        sys.exit("syft is not installed. conda-forge has it; name it with --syft.")
    target, catalog = arguments.target, Catalog(Path.cwd())
    reference = f"cubake/{target}" if names_built_image(target, catalog) else target
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        costs, store = time_both(target, reference, syft, work)
        sbom = (work / "cold-0/sbom.cdx.json").read_bytes()
        theirs = json.loads((work / "syft.json").read_text())
        inventory = inventory_of(target, catalog, store)
        problems = checks(
            sbom, theirs, inventory, ComplianceDocuments(inventory, catalog), syft, work
        )

    syft_version = theirs["metadata"]["tools"]["components"][0]["version"]
    left, right = figures(json.loads(sbom)), figures(theirs)
    print_table([target, "cubake", f"syft {syft_version}"], [(k, left[k], right[k]) for k in left])
    only_ours = sorted(name for name, _ in identities(json.loads(sbom)) - identities(theirs))
    print(f"Only cubake lists: {', '.join(only_ours) or 'nothing'}\n")
    print_table(
        ["Check", "Result"],
        [(name, f"FAILED: {sorted(bad)}" if bad else "passed") for name, bad in problems.items()],
    )
    base = next(iter(costs.values()))
    print_table(
        ["Command", "Wall, s", "Of syft's", "CPU, s", "Peak MB"],
        [
            (
                *(name, f"{cost.seconds:.1f}", f"{cost.seconds / base.seconds:.0%}"),
                *(f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:.0f}"),
            )
            for name, cost in costs.items()
        ],
    )
    print(f"Load average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
