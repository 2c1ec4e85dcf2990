"""Makes a component of each installed Python distribution, from its metadata."""

import contextlib
from dataclasses import replace
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cubake.inventory.model import Distribution, Inventory
from cubake.inventory.records import FileRecord
from cubake.sbom.bill import SbomComponent, make_purl
from cubake.sbom.licenses.names import is_short_name, to_spdx
from cubake.spec.manifest import Input
from cubake.spec.policies.license_policy import Policy


def python_components(inventory: Inventory, policy: Policy) -> list[SbomComponent]:
    """Return a component for each Python distribution, in the inventory's order."""
    wheels = {
        (canonicalize_name(source.name), source.version): source
        for placed in inventory.manifests
        for source in placed.manifest.sources
        if source.kind == "wheel"
    }
    pairs = []
    for distribution in inventory.distributions:
        inherited = inventory.is_inherited(distribution.folder)
        key = (canonicalize_name(distribution.name), distribution.version)
        component = _component(distribution, None if inherited else wheels.get(key), policy)
        pairs.append((distribution, replace(component, inherited=inherited)))
    installed = {
        (distribution.site, distribution.canonical_name): component
        for distribution, component in pairs
    }
    texts = _license_files(inventory)
    for distribution, component in pairs:
        component.texts = tuple(texts[distribution.folder])
        requirements = ((distribution.site, name) for name in _required_names(distribution))
        component.depends_on = [installed[key] for key in requirements if key in installed]
    return [component for _, component in pairs]


def _license_files(inventory: Inventory) -> dict[str, list[FileRecord]]:
    """By metadata folder, those that the distribution lists, and those in that folder."""
    texts: dict[str, list[FileRecord]] = {one.folder: [] for one in inventory.distributions}
    for entry in inventory.license_files:
        folders = {one.folder for one in inventory.distributions_of(entry.path)}
        folders.update(map(str, PurePosixPath(entry.path).parents))
        for folder in filter(texts.__contains__, folders):
            texts[folder].append(entry)
    return texts


def _component(distribution: Distribution, wheel: Input | None, policy: Policy) -> SbomComponent:
    people = map(distribution.field, ("author", "author-email", "maintainer", "maintainer-email"))
    addresses = (
        project_url.partition(",") for project_url in distribution.fields.get("project-url", ())
    )
    ranked = sorted(addresses, key=lambda address: address[0].lower() != "homepage")
    homepages = [url.strip() for _, _, url in ranked]
    written_as = {to_spdx(name, policy.open_source): name for name in _licenses(distribution)}
    return SbomComponent(
        "python",
        distribution.name,
        distribution.version,
        make_purl("pypi", distribution.canonical_name, distribution.version),
        supplier=next((person for person in people if person and person != "UNKNOWN"), ""),
        description=distribution.field("summary"),
        homepage=distribution.field("home-page") or "".join(homepages[:1]),
        licenses=tuple(written_as),
        written_as=written_as,
        sha256=wheel.sha256 if wheel else "",
        origin=wheel.file if wheel else "",
        source=f"The source release of the Python package {distribution.name} "
        f"{distribution.version}, and what its licence texts name",
    )


def _licenses(distribution: Distribution) -> list[str]:
    if expression := distribution.field("license-expression"):
        return [expression]
    written = distribution.field("license")
    classifiers = distribution.fields.get("classifier", ())
    names = [
        classifier.rpartition(" :: ")[2]
        for classifier in classifiers
        if classifier.startswith("License ::")
    ]
    return [written] if is_short_name(written) else names


def _required_names(distribution: Distribution) -> set[str]:
    """Return the names in Requires-Dist.

    Environment markers are ignored, because nothing records which extras were installed.
    """
    names: set[str] = set()
    for text in distribution.fields.get("requires-dist", ()):
        with contextlib.suppress(InvalidRequirement):
            names.add(canonicalize_name(Requirement(text).name))
    return names
