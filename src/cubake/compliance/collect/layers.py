"""Components from our own layer manifests: each recipe, and the code of others inside it."""

import posixpath
from collections.abc import Iterable

from cubake.compliance.bill import BuildTool, SbomComponent, input_purl, purl_or_generic
from cubake.compliance.collect.base_image import image_source
from cubake.inventory.model import InstalledManifest, Inventory
from cubake.inventory.records import FileRecord
from cubake.spec.manifest import Input, Vendored

_UNKNOWN = "NOASSERTION"
"""SPDX's word, which `cubake new` writes."""


def layer_component(
    placed: InstalledManifest, inventory: Inventory, packaged: set[str]
) -> SbomComponent:
    """`packaged` has the paths of licence texts that packages in the layer account for."""
    manifest = placed.manifest
    of_others = {
        path
        for claim in manifest.vendored
        if claim.supplier != manifest.supplier
        for path in claim.license_files
    }
    own = (path for path in manifest.license_files if path not in of_others)
    sharing = sum(other.layer == placed.layer for other in inventory.manifests)
    archives = [one for one in manifest.sources if one.kind not in ("wheel", "debian")]
    patches = manifest.patches
    component = SbomComponent(
        "layer",
        manifest.recipe,
        manifest.version,
        purl_or_generic(manifest.purl, manifest.recipe, manifest.version),
        supplier="" if manifest.supplier == _UNKNOWN else manifest.supplier,
        description=manifest.description,
        homepage=manifest.homepage,
        licenses=() if manifest.license == _UNKNOWN else (manifest.license,),
        texts=tuple(one for one in _texts(own, placed, inventory) if one.path not in packaged),
        sha256=inventory.layers[placed.layer].digest if sharing == 1 else "",
        origin=", ".join(posixpath.basename(one.file) for one in archives),
        source=", ".join([*map(_source, archives), *(f"patch {_source(one)}" for one in patches)]),
        manifest=manifest,
    )
    if image := image_source(component):
        component.purl, component.sha256 = input_purl(image), image.sha256
        component.origin = component.source = f"{image.name}@sha256:{image.sha256}"
        component.inherited = True
    return component


def _source(one: Input) -> str:
    pin = f"commit {one.version}" if one.kind == "git" else f"sha256 {one.sha256}"
    return f"{one.url or one.file} ({pin})"


def vendored_component(
    claim: Vendored, host: SbomComponent, placed: InstalledManifest, inventory: Inventory
) -> SbomComponent:
    # A static library comes from the toolchain, and all else with the recipe's own sources.
    tools = (one for one in placed.manifest.build_tools if one.name == claim.name)
    tool = next((one for one in tools if one.version == claim.version), None)
    purl = claim.purl or (input_purl(tool) if tool else "")
    return SbomComponent(
        "vendored",
        claim.name,
        claim.version,
        purl_or_generic(purl, claim.name, claim.version),
        supplier=claim.supplier,
        licenses=(claim.license,),
        texts=_texts(claim.license_files, placed, inventory),
        sha256=tool.sha256 if tool else "",
        origin=posixpath.basename(tool.file) if tool else host.origin,
        source=host.source,
        host=host,
        inside=tuple(map(placed.path, claim.inside)),
    )


def local_files(
    host: SbomComponent, placed: InstalledManifest, inventory: Inventory
) -> list[SbomComponent]:
    """The recipe's own files that ship as they are, and that no claim describes."""
    manifest = placed.manifest
    sources = {one.sha256: one for one in manifest.sources if one.kind == "path"}
    claimed = {path for claim in manifest.vendored for path in claim.inside}
    return [
        SbomComponent(
            "vendored",
            source.name,
            "",
            input_purl(source),
            sha256=source.sha256,
            origin=source.file,
            host=host,
            inside=(entry.path,),
        )
        for path, sha256 in manifest.files.items()
        if (source := sources.get(sha256)) and path not in claimed
        if (entry := inventory.tree.entry(placed.path(path)))
        and not entry.binary
        and entry.text is None
    ]


def credit_compiled(
    package: SbomComponent, layer: SbomComponent, placed: InstalledManifest
) -> None:
    """A wheel that the recipe built came from the layer's sources, and from no index."""
    start = f"{package.name}-{package.version}-".lower().replace("_", "-")
    wheels = (
        (name, sha256)
        for path, sha256 in placed.manifest.files.items()
        if (name := posixpath.basename(path)).endswith(".whl")
        and name.lower().replace("_", "-").startswith(start)
    )
    package.origin, package.sha256 = next(wheels, (f"compiled by the recipe {layer.name}", ""))
    package.source = layer.source


def build_tools(inventory: Inventory) -> tuple[BuildTool, ...]:
    users: dict[Input, list[str]] = {}
    for placed in inventory.manifests:
        for tool in placed.manifest.build_tools:
            users.setdefault(tool, []).append(placed.manifest.recipe)
    tools = (BuildTool(tool, input_purl(tool), tuple(names)) for tool, names in users.items())
    return tuple(sorted(tools, key=lambda tool: (tool.purl, tool.input.sha256)))


def _texts(
    paths: Iterable[str], placed: InstalledManifest, inventory: Inventory
) -> tuple[FileRecord, ...]:
    entries = (inventory.tree.resolve(placed.path(path)) for path in paths)
    return tuple(entry for entry in entries if entry and entry.text)
