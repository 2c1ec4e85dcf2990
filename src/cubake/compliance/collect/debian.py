"""Components from dpkg's database."""

import posixpath
import re

from cubake.compliance import licensing
from cubake.compliance.bill import SbomComponent, make_purl
from cubake.compliance.policy import Policy
from cubake.inventory.dpkg import InstalledDebianPackage
from cubake.inventory.model import Inventory
from cubake.spec.manifest import Input


def debian_components(
    inventory: Inventory, policy: Policy, system: dict[str, str]
) -> list[SbomComponent]:
    """One for each of the inventory's packages, in their order."""
    inputs = {
        (one.name, one.version): one
        for placed in inventory.manifests
        for one in placed.manifest.sources
        if one.kind == "debian"
    }
    packages = inventory.debian_packages
    components = [
        _component(one, inputs.get((one.name, one.version)), inventory, policy, system)
        for one in packages
    ]
    pairs = list(zip(packages, components, strict=True))
    providers = {
        name: component
        for package, component in pairs
        for name, *_ in _relations(package, "provides")
    } | {package.name: component for package, component in pairs}
    for package, component in pairs:
        for choices in _relations(package, "pre-depends", "depends"):
            component.depends_on += [providers[one] for one in choices if one in providers][:1]
    return components


def _component(
    package: InstalledDebianPackage,
    locked: Input | None,
    inventory: Inventory,
    policy: Policy,
    system: dict[str, str],
) -> SbomComponent:
    vendor = system.get("ID", "debian")
    distro = f"{vendor}-{system['VERSION_ID']}" if "VERSION_ID" in system else ""
    text = inventory.tree.resolve(f"usr/share/doc/{package.name}/copyright")
    texts = (text,) if text and text.text else ()
    used = ",".join(package.fields.get(key, "") for key in ("built-using", "static-built-using"))
    # Scanners look advisories up by the source package.
    upstream = package.source if package.source != package.name else ""
    return SbomComponent(
        "debian",
        package.name,
        package.version,
        make_purl(
            "deb",
            package.name,
            package.version,
            vendor,
            arch=package.arch,
            distro=distro,
            upstream=upstream,
        ),
        supplier=package.fields.get("maintainer", ""),
        description=package.fields.get("description", "").partition("\n")[0],
        homepage=package.fields.get("homepage", ""),
        licenses=licensing.debian_licenses(texts[0], policy.open_source) if texts else (),
        texts=texts,
        sha256=locked.sha256 if locked else "",
        origin=posixpath.basename(locked.file) if locked else "",
        source=f"apt-get source {package.source}={package.source_version}",
        built_using=tuple(sorted({one.strip() for one in used.split(",")} - {""})),
        inherited=_is_inherited(package, inventory),
    )


def _is_inherited(package: InstalledDebianPackage, inventory: Inventory) -> bool:
    """Each install rewrites dpkg's status, but only its own packages' lists."""
    names = (package.name, f"{package.name}:{package.arch}")
    records = ("var/lib/dpkg/status", *(f"var/lib/dpkg/info/{name}.list" for name in names))
    return any(map(inventory.is_inherited, records))


def _relations(package: InstalledDebianPackage, *fields: str) -> list[list[str]]:
    """Each relation as its alternatives' names."""
    relations = ",".join(package.fields.get(field, "") for field in fields).split(",")
    found = (re.findall(r"(?:^|\|)\s*([^\s:(|]+)", relation) for relation in relations)
    return [names for names in found if names]
