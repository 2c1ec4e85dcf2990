"""Components from our own layer manifests: each recipe, and the code of others inside it."""

import posixpath
from collections.abc import Iterable

from cubake.compliance.bill import BuildTool, Component, make_purl, purl_or_generic
from cubake.inventory.model import Inventory, LayerManifest
from cubake.inventory.records import Entry
from cubake.spec.manifest import Input, Vendored


def layer_component(placed: LayerManifest, inventory: Inventory, packaged: set[str]) -> Component:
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
    return Component(
        "layer",
        manifest.recipe,
        manifest.version,
        purl_or_generic(manifest.purl, manifest.recipe, manifest.version),
        supplier=manifest.supplier,
        description=manifest.description,
        homepage=manifest.homepage,
        licenses=(manifest.license,),
        texts=tuple(one for one in _texts(own, placed, inventory) if one.path not in packaged),
        sha256=inventory.layers[placed.layer].digest if sharing == 1 else "",
        origin=", ".join(posixpath.basename(one.file) for one in archives),
        source=", ".join(f"{one.url or one.file} (sha256 {one.sha256})" for one in archives),
        manifest=manifest,
    )


def vendored_component(
    claim: Vendored, host: Component, placed: LayerManifest, inventory: Inventory
) -> Component:
    # A static library comes from the toolchain, and all else with the recipe's own sources.
    tools = (one for one in placed.manifest.build_tools if one.name == claim.name)
    tool = next((one for one in tools if one.version == claim.version), None)
    purl = claim.purl or (input_purl(tool) if tool else "")
    return Component(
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


def build_tools(inventory: Inventory) -> tuple[BuildTool, ...]:
    users: dict[Input, list[str]] = {}
    for placed in inventory.manifests:
        for tool in placed.manifest.build_tools:
            users.setdefault(tool, []).append(placed.manifest.recipe)
    tools = (BuildTool(tool, input_purl(tool), tuple(names)) for tool, names in users.items())
    return tuple(sorted(tools, key=lambda tool: (tool.purl, tool.input.sha256)))


def input_purl(one: Input) -> str:
    if one.kind == "debian":
        arch = one.file.removesuffix(".deb").rpartition("_")[2]
        return make_purl("deb", one.name, one.version, "debian", arch=arch)
    kind = {"wheel": "pypi", "sdist": "pypi", "conda": "conda"}.get(one.kind, "generic")
    return make_purl(kind, one.name, one.version)


def _texts(paths: Iterable[str], placed: LayerManifest, inventory: Inventory) -> tuple[Entry, ...]:
    entries = (inventory.tree.resolve(placed.path(path)) for path in paths)
    return tuple(entry for entry in entries if entry and entry.text)
