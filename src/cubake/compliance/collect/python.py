"""Components from Python's package metadata."""

import contextlib
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from cubake.compliance import licensing
from cubake.compliance.bill import SbomComponent, make_purl
from cubake.compliance.policy import Policy
from cubake.inventory.model import Inventory
from cubake.inventory.python import Distribution
from cubake.spec.manifest import Input


def python_components(inventory: Inventory, policy: Policy) -> list[SbomComponent]:
    """One for each of the inventory's distributions, in their order."""
    wheels = {
        (canonicalize_name(one.name), one.version): one
        for placed in inventory.manifests
        for one in placed.manifest.sources
        if one.kind == "wheel"
    }
    found = []
    for one in inventory.distributions:
        inherited = inventory.is_inherited(one.folder)
        wheel = None if inherited else wheels.get((canonicalize_name(one.name), one.version))
        found.append((one, replace(_component(one, wheel, policy), inherited=inherited)))
    installed = {(_site(one), one.canonical_name): component for one, component in found}
    license_files = {entry.path: entry for entry in inventory.license_files}
    for distribution, component in found:
        recorded = {file.path for file in distribution.files}
        component.texts = tuple(
            entry
            for path, entry in license_files.items()
            if path in recorded or path.startswith(f"{distribution.folder}/")
        )
        wanted = ((_site(distribution), name) for name in _required(distribution))
        component.depends_on = [installed[key] for key in wanted if key in installed]
    return [component for _, component in found]


def _component(distribution: Distribution, wheel: Input | None, policy: Policy) -> SbomComponent:
    people = map(distribution.field, ("author", "author-email", "maintainer", "maintainer-email"))
    addresses = (one.partition(",") for one in distribution.fields.get("project-url", ()))
    homepages = [url.strip() for name, _, url in addresses if name.lower() == "homepage"]
    return SbomComponent(
        "python",
        distribution.name,
        distribution.version,
        make_purl("pypi", distribution.canonical_name, distribution.version),
        supplier=next((one for one in people if one and one != "UNKNOWN"), ""),
        description=distribution.field("summary"),
        homepage=distribution.field("home-page") or "".join(homepages[:1]),
        licenses=_licenses(distribution, policy),
        sha256=wheel.sha256 if wheel else "",
        origin=wheel.file if wheel else "",
        source=f"The source release of the Python package {distribution.name} "
        f"{distribution.version}, and what its licence texts name",
    )


def _licenses(distribution: Distribution, policy: Policy) -> tuple[str, ...]:
    if expression := distribution.field("license-expression"):
        return (expression,)
    written = distribution.field("license")
    classifiers = distribution.fields.get("classifier", ())
    names = [one.rpartition(" :: ")[2] for one in classifiers if one.startswith("License ::")]
    names = [written] if licensing.is_short_name(written) else names
    return tuple(dict.fromkeys(licensing.to_spdx(name, policy.open_source) for name in names))


def _required(distribution: Distribution) -> set[str]:
    """Markers are not judged: nothing records which extras were asked for."""
    names: set[str] = set()
    for text in distribution.fields.get("requires-dist", ()):
        with contextlib.suppress(InvalidRequirement):
            names.add(canonicalize_name(Requirement(text).name))
    return names


def _site(distribution: Distribution) -> str:
    return distribution.folder.rpartition("/")[0]
