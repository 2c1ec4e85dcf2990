"""Records which packages a `run` step installed, and which ones `python.patches` changed."""

from collections.abc import Mapping

from cubake.inventory.model import InstalledManifest
from cubake.sbom.bill import SbomComponent


def link_changed_packages(
    layer: SbomComponent, placed: InstalledManifest, installs: Mapping[str, SbomComponent]
) -> set[SbomComponent]:
    """Gives the packages whose list of files the layer wrote. `installs` has them by its path."""
    manifest = placed.manifest
    if not (manifest.ran or manifest.patched):
        return set()
    paths = map(placed.path, manifest.files)
    packages = [installs[path] for path in paths if path in installs]
    for package in packages:
        package.inherited = False
        if manifest.patched:
            package.patches += manifest.patches
            package.source += f", with {layer.source}"
        else:
            # A locked file of the same name and version is not what the step installed.
            package.origin, package.sha256 = f"installed by {layer.name}", ""
    layer.depends_on += packages
    return set(packages)
