"""cubake's SBOM beside syft's, for one target: content, validity and time.

    python benchmarks/sbom.py TARGET [--syft PATH] [--trivy PATH]

TARGET is the name of a built image, a Docker reference or an image archive. It exits with 1 when a
check of the content fails. Times are printed beside their goal, and do not fail it.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

from measuring import cubake, goal, measure, print_table
from support import sbom_judges
from support.sbom_judges import reference_problems, schema_problems

from cubake.review.documents import ComplianceDocuments
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.targets.read import inventory_of, names_built_image
from cubake.workspace import Workspace

SYFT_OFFLINE = {"SYFT_CHECK_FOR_APP_UPDATE": "false"}


def store_without_inventories(folder, with_builds):
    """It has read nothing yet. `with_builds` gives it the built images of the usual store."""
    store = Store.default()
    root = folder / store.root.name
    root.mkdir(parents=True)
    for name in ("blobs", "images") if with_builds else ():
        (root / name).symlink_to(store.folder(name))
    return str(folder)


def time_both(target, reference, syft, work):
    source = reference if Path(reference).exists() else f"docker:{reference}"
    command = [syft, "-q", source, "-o", f"cyclonedx-json={work}/syft.json"]
    costs = {f"syft {source}": measure(command, SYFT_OFFLINE)}
    (work / "empty").mkdir()
    measure(cubake("sbom", work / "empty", "-o", work))
    runs = [(reference, True, ("cold", "warm")), (reference, False, ("cold, with an empty store",))]
    runs += [(target, True, ("cold",))] if target != reference else []
    for index, (name, with_builds, states) in enumerate(runs):
        cache = store_without_inventories(work / f"cache-{index}", with_builds)
        for state in states:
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
        "With SPDX licences, or the texts of others": round(
            sbom_judges.licensed_share({"components": found}) * len(found)
        ),
        "With a hash": sum("hashes" in one for one in found),
        "NVIDIA licences told apart": len(set().union(*map(license_names, nvidias))),
        "Build tools, listed apart": sum(
            len(one["components"]) for one in document.get("formulation", ())
        ),
    }


def checks(sbom, theirs, inventory, documents, syft, trivy, work):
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
    forms = [work / "cold-0/sbom.cdx.json", work / "sbom.spdx.json"]
    forms[1].write_bytes(documents.spdx())
    debian = {package.name for package in inventory.debian_packages}
    by_trivy = [sbom_judges.trivy_reads(form, work / "trivy", trivy)[1] for form in forms]
    is_met = sbom_judges.sbomaudit_finds_ntia_met(forms[0])
    return {
        "Strict CycloneDX 1.6 schema": schema_problems(sbom),
        "Purls and references": reference_problems(sbom),
        "The dependencies reach every component": sbom_judges.unreached(ours),
        f"trivy finds the {len(debian)} Debian packages in both forms": {
            name
            for found in by_trivy
            for name in debian ^ {package["Name"] for package in found.get("debian", ())}
        },
        "ntia-conformance-checker passes the SPDX": sbom_judges.ntia_checker_problems(forms[1]),
        "sbomaudit finds NTIA's minimum met": [] if is_met else ["not met"],
        "`syft convert` keeps every component": identities(ours) - identities(converted),
        f"All {len(binaries)} binaries are attributed": set(binaries) - owned,
        "No package that only syft finds": identities(theirs) - identities(ours),
        f"syft sees our {len(stamped)} package note(s)": stamped - seen,
        f"Same bytes in {len(runs)} runs": [r.parent.name for r in runs if r.read_bytes() != sbom],
        "No prohibition": [one.message for one in documents.verdict().prohibitions],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    for name in ("syft", "trivy"):
        parser.add_argument(f"--{name}", help="by default the one on PATH, or else conda-forge's")
    arguments = parser.parse_args()
    syft = arguments.syft or sbom_judges.from_conda("syft")
    target, catalog = arguments.target, Catalog(Path.cwd())
    reference = f"cubake/{target}" if names_built_image(target, catalog) else target
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        costs, store = time_both(target, reference, syft, work)
        sbom = (work / "cold-0/sbom.cdx.json").read_bytes()
        theirs = json.loads((work / "syft.json").read_text())
        inventory = inventory_of(target, Workspace(catalog, store))
        problems = checks(
            sbom,
            theirs,
            inventory,
            ComplianceDocuments(inventory, Workspace(catalog, Store.default())),
            syft,
            arguments.trivy,
            work,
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
    ratio = base.seconds / costs[f"cubake sbom {reference}, cold"].seconds
    goal(f"cold, by reference: {ratio:.1f} times as fast as syft, of at least 1.5", ratio >= 1.5)
    sys.exit(any(problems.values()))


if __name__ == "__main__":
    main()
