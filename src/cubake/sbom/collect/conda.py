"""Makes the component for a target that is a conda package."""

from cubake.inventory.model import Inventory
from cubake.sbom import licensing
from cubake.sbom.bill import SbomComponent, make_purl
from cubake.spec.policies.license_policy import Policy

_BUILD_RECORDS = ("info/recipe/", "info/test")


def conda_component(inventory: Inventory, policy: Policy) -> SbomComponent | None:
    package = inventory.conda_package
    if not package:
        return None
    name, version = package.name, package.version
    # The recipe and tests under `info` have licences too, which are not the package's.
    texts = tuple(
        text for text in inventory.license_files if not text.path.startswith(_BUILD_RECORDS)
    )
    has_license = licensing.is_short_name(package.license)
    return SbomComponent(
        "conda",
        name,
        version,
        make_purl("conda", name, version, build=package.build, subdir=package.platform),
        description=package.summary,
        homepage=package.homepage,
        licenses=(licensing.to_spdx(package.license, policy.open_source),) if has_license else (),
        texts=texts,
        sha256=inventory.digest if inventory.form == "package" else "",
        source=f"The sources that the recipe of the conda package {name} {version} names",
    )
