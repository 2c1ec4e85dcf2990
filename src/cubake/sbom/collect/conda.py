"""Makes a component of each conda package."""

from cubake.inventory.model import CondaPackage, Inventory
from cubake.inventory.records import FileRecord
from cubake.sbom.bill import SbomComponent, make_purl
from cubake.sbom.licenses.names import is_short_name, to_spdx
from cubake.spec.policies.license_policy import Policy

_BUILD_RECORDS = ("info/recipe/", "info/test")


def conda_components(inventory: Inventory, policy: Policy) -> list[SbomComponent]:
    """Return a component for each conda package, in the inventory's order."""
    packages = inventory.conda_packages
    pairs = [(package, _component(package, inventory, policy)) for package in packages]
    installed = {(package.prefix, package.name): component for package, component in pairs}
    for package, component in pairs:
        needed = ((package.prefix, name) for name in package.depends)
        component.depends_on = [installed[key] for key in needed if key in installed]
    return [component for _, component in pairs]


def _texts(package: CondaPackage, inventory: Inventory) -> tuple[FileRecord, ...]:
    own, cached = set(package.files), f"{package.unpacked}/info/licenses/"
    # The recipe and tests under `info` have licences too, which are not the package's.
    return tuple(
        text
        for text in inventory.license_files
        if (text.path in own or text.path.startswith(cached))
        and not text.path.startswith(_BUILD_RECORDS)
    )


def _component(package: CondaPackage, inventory: Inventory, policy: Policy) -> SbomComponent:
    name, version = package.name, package.version
    has_license = is_short_name(package.license)
    return SbomComponent(
        "conda",
        name,
        version,
        make_purl("conda", name, version, build=package.build, subdir=package.platform),
        description=package.summary,
        homepage=package.homepage,
        licenses=(to_spdx(package.license, policy.open_source),) if has_license else (),
        texts=_texts(package, inventory),
        sha256=inventory.digest if inventory.form == "package" else package.sha256,
        origin=package.archive,
        inherited=bool(package.files) and inventory.is_inherited(package.files[0]),
        source=f"The sources that the recipe of the conda package {name} {version} names",
    )
