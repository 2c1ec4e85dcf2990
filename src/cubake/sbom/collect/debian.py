"""Makes a component of each package in dpkg's database."""

import posixpath
import re
from urllib.parse import quote

from cubake.inventory.model import InstalledDebianPackage, Inventory
from cubake.sbom.bill import SbomComponent, make_purl
from cubake.sbom.licenses.debian_copyright import CopyrightFile, licenses_mentioned
from cubake.sbom.licenses.names import is_copyleft
from cubake.spec.manifest import Input
from cubake.spec.policies.license_policy import Policy

_MAIN = re.compile(r"pool/(updates/)?main/")


def debian_components(
    inventory: Inventory, policy: Policy, system: dict[str, str]
) -> list[SbomComponent]:
    """Return a component for each Debian package, in the inventory's order."""
    inputs = {
        (source.name, source.version): source
        for installed in inventory.manifests
        for source in installed.manifest.sources
        if source.kind == "debian"
    }
    packages = inventory.debian_packages
    components = [
        _component(package, inputs.get((package.name, package.version)), inventory, policy, system)
        for package in packages
    ]
    pairs = list(zip(packages, components, strict=True))
    providers = {
        name: component
        for package, component in pairs
        for name, *_ in _relations(package, "provides")
    } | {package.name: component for package, component in pairs}
    for package, component in pairs:
        for choices in _relations(package, "pre-depends", "depends"):
            component.depends_on += [providers[name] for name in choices if name in providers][:1]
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
    repository = ""
    if locked and locked.url:
        repository = locked.url.removesuffix(f"/{quote(locked.file)}")
        vendor = locked.vendor or vendor
    command = f"apt-get source {package.source}={package.source_version}"
    text = inventory.tree.resolve(f"usr/share/doc/{package.name}/copyright")
    texts = (text,) if text and text.text else ()
    built_using = ",".join(
        package.fields.get(key, "") for key in ("built-using", "static-built-using")
    )
    # Vulnerability scanners look up advisories by the name of the source package.
    upstream = package.source if package.source != package.name else ""
    if package.source_version != package.version:
        upstream = f"{package.source}@{package.source_version}"
    component = SbomComponent(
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
            repository_url=repository,
        ),
        supplier=package.fields.get("maintainer", ""),
        description=package.fields.get("description", "").partition("\n")[0],
        homepage=package.fields.get("homepage", ""),
        texts=texts,
        source_package=(package.source, package.source_version),
        sha256=locked.sha256 if locked else "",
        origin=posixpath.basename(locked.file) if locked else "",
        source=f"{command}, from {repository}" if repository else command,
        repository=repository,
        from_main=bool(locked and not repository and _MAIN.match(locked.file)),
        built_using=tuple(sorted({relation.strip() for relation in built_using.split(",")} - {""})),
        inherited=_is_inherited(package, inventory),
    )
    entries = filter(None, map(inventory.tree.entry, package.files))
    _set_licenses(component, [entry.path for entry in entries if entry.binary], policy)
    return component


def _set_licenses(component: SbomComponent, binaries: list[str], policy: Policy) -> None:
    """The offer errs on the safe side: it covers the package if any of its source is copyleft."""
    known = policy.open_source
    stated = known.debian_license(component.name)
    component.licenses = (stated,) if stated else ()
    for text in component.texts:
        file = CopyrightFile(text, known)
        component.licenses = component.licenses or file.main_licenses(binaries)
        component.license_texts = file.wordings
        component.other_licenses = tuple(
            name for name in file.all_licenses if name not in component.licenses
        )
        component.copyleft = is_copyleft(licenses_mentioned(text), known)


def _is_inherited(package: InstalledDebianPackage, inventory: Inventory) -> bool:
    """Return whether the package came with the foreign base image.

    Installing any package rewrites dpkg's status file, so that file alone cannot tell. A package's
    own list of files is rewritten only when that package is installed.
    """
    names = (package.name, f"{package.name}:{package.arch}")
    records = ("var/lib/dpkg/status", *(f"var/lib/dpkg/info/{name}.list" for name in names))
    return any(map(inventory.is_inherited, records))


def _relations(package: InstalledDebianPackage, *fields: str) -> list[list[str]]:
    """Parse fields such as Depends. Each relation becomes the list of its alternatives' names."""
    relations = ",".join(package.fields.get(field, "") for field in fields).split(",")
    alternatives = (re.findall(r"(?:^|\|)\s*([^\s:(|]+)", relation) for relation in relations)
    return [names for names in alternatives if names]
