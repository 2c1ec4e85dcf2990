"""Builds the bill of materials of an inventory."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import PurePosixPath

from cubake.inventory.model import Inventory
from cubake.inventory.records import FileRecord
from cubake.sbom.bill import Bill, ComponentFile, LayerSize, OperatingSystem, SbomComponent
from cubake.sbom.collect.attribution import Attribution
from cubake.sbom.collect.layers import build_tools, link_to_base
from cubake.sbom.licenses.debian_copyright import common_texts_named, licenses_mentioned
from cubake.sbom.licenses.names import is_copyleft
from cubake.sbom.licenses.naming import name_and_quote_licenses
from cubake.spec.policies.license_policy import Policy
from cubake.store import fingerprint
from cubake.text import printable

_KIND_ORDER = ("layer", "stamped", "vendored", "bare", "python", "conda", "debian")


def bill_of(inventory: Inventory, policy: Policy) -> Bill:
    """Return the bill of materials. The inventory must have been read with file hashes."""
    visible = Attribution(inventory, policy, inventory.os_release)
    components = _merge_by_ref(visible.components)
    unowned = list(visible.unowned)
    for index in range(len(inventory.layers)):
        unowned += _add_hidden(inventory, index, policy, components)
    base_image = link_to_base(list(components.values()))
    for component in components.values():
        refs = {dependency.ref for dependency in component.depends_on} & components.keys() - {
            component.ref
        }
        component.depends_on = [components[ref] for ref in sorted(refs)]
        _complete(component, policy)

    texts = {text for component in components.values() for text in component.texts}
    common = {name for text in texts for name in common_texts_named(text)}
    common_texts = (inventory.tree.resolve(f"usr/share/common-licenses/{name}") for name in common)
    unclaimed = {file.path for file in visible.unowned} - {text.path for text in texts}
    labels = inventory.config.labels if inventory.config else {}
    own_name = labels.get("io.cubake.image")
    return Bill(
        name=own_name or PurePosixPath(inventory.target).name or inventory.form,
        version=labels.get("org.opencontainers.image.version", "")
        if own_name
        else inventory.version,
        form=inventory.form,
        digest=inventory.digest,
        layers=_layer_sizes(inventory),
        components=tuple(sorted(components.values(), key=_sort_key)),
        build_tools=build_tools(inventory),
        unattributed=tuple(file for file in unowned if file.entry.binary),
        loose_texts=tuple(text for text in inventory.license_files if text.path in unclaimed),
        common_texts=tuple(
            sorted({text for text in common_texts if text and text.text}, key=attrgetter("path"))
        ),
        inherited_layers=inventory.inherited_layers,
        base_image=base_image,
        system=_operating_system(inventory),
        created=_creation_time(inventory),
        # An image inherits its base's labels, so they may name the vendor of the base.
        vendor="" if base_image else printable(labels.get("org.opencontainers.image.vendor", "")),
        content_digest="" if inventory.digest else _content_digest(inventory),
        loose_files=tuple(file for file in unowned if file.entry.sha512 and not file.entry.binary),
    )


def _complete(component: SbomComponent, policy: Policy) -> None:
    """Fill in the version and the licence texts that the component takes from others."""
    host = component.host
    if host and component.kind in ("vendored", "bare") and not component.version:
        commit = host.manifest.commit if host.manifest else ""
        component.version = commit or f"{host.name}-{host.version}".rstrip("-")
        component.version_of_host = True
    if component.kind == "layer" and not component.texts:
        component.license_texts = {
            member.terms.title: member.terms_text.text or ""
            for member in component.depends_on
            if member.terms and member.terms_text
        }
    if not component.evidence:
        name_and_quote_licenses(component, policy)
        component.copyleft |= is_copyleft(_licenses_in_texts(component), policy.open_source)


def _licenses_in_texts(component: SbomComponent) -> list[str]:
    """Return what its texts state in passing, but for those that are its parts' or its host's."""
    if component.proprietary_nvidia or (component.kind == "python" and component.host):
        return []
    parts = (part for part in component.depends_on if part.host is component and part.evidence)
    of_parts = {text.path for part in parts for text in part.texts}
    own = (text for text in component.texts if text.path not in of_parts)
    return [name for text in own for name in licenses_mentioned(text)]


def _operating_system(inventory: Inventory) -> OperatingSystem | None:
    release = inventory.os_release
    name = release.get("ID")
    if not name:
        return None
    version = release.get("VERSION_ID") or release.get("VERSION_CODENAME", "")
    inherited = any(map(inventory.is_inherited, ("etc/os-release", "usr/lib/os-release")))
    return OperatingSystem(
        name, version, release.get("NAME") or name, release.get("HOME_URL", ""), inherited
    )


def _creation_time(inventory: Inventory) -> datetime | None:
    with suppress(ValueError, OverflowError):
        created = datetime.fromisoformat(inventory.config.created if inventory.config else "")
        # Tools that build reproducibly may write the year 1.
        if created.tzinfo and created.year >= 1970:
            return created.astimezone(UTC).replace(microsecond=0)
    return None


def _content_digest(inventory: Inventory) -> str:
    return fingerprint(sorted((entry.path, entry.sha256, entry.link) for entry in inventory.tree))


def _merge_by_ref(installed: list[SbomComponent]) -> dict[str, SbomComponent]:
    """Index the components by `ref`. A package that is installed twice becomes one component."""
    components: dict[str, SbomComponent] = {}
    for component in installed:
        first = components.setdefault(component.ref, component)
        if first is not component:
            first.files += component.files
            first.depends_on += component.depends_on
            first.inside += component.inside
            first.texts = tuple(dict.fromkeys((*first.texts, *component.texts)))
    return components


def _add_hidden(
    inventory: Inventory, index: int, policy: Policy, components: dict[str, SbomComponent]
) -> list[ComponentFile]:
    """Add to `components` the files of layer `index` that later layers delete or replace.

    Return those of the files that belong to no component.
    """
    if index == len(inventory.layers) - 1:
        return []
    entries = inventory.layers[index].entries
    gone = {entry.sha256 for entry in entries if _is_hidden(entry, inventory)}
    if not gone:
        return []

    def hidden(files: list[ComponentFile]) -> list[ComponentFile]:
        return [
            replace(file, layer=index, hidden=True)
            for file in files
            if file.entry.sha256 in gone and _is_hidden(file.entry, inventory)
        ]

    alone = Attribution(inventory.layer_alone(index), policy, inventory.os_release)
    for component in alone.components:
        if files := hidden(component.files):
            component.files = []
            components.setdefault(component.ref, component).files += files
    for component in alone.components:
        if component.kind == "vendored" and component.host and component.host.ref in components:
            components.setdefault(component.ref, component)
    return hidden(alone.unowned)


def _is_hidden(entry: FileRecord, inventory: Inventory) -> bool:
    if entry.kind != "file" or entry.is_whiteout:
        return False
    final = inventory.tree.entry(entry.path)
    return final is None or final.sha256 != entry.sha256


def _layer_sizes(inventory: Inventory) -> tuple[LayerSize, ...]:
    def name(index: int) -> str:
        recipes = [
            installed.manifest.recipe
            for installed in inventory.manifests
            if installed.layer == index
        ]
        prefix = "inherited " if index < inventory.inherited_layers else ""
        return ", ".join(recipes) or f"{prefix}layer {index + 1}"

    return tuple(LayerSize(name(index), layer.size) for index, layer in enumerate(inventory.layers))


def _sort_key(component: SbomComponent) -> tuple[int, str, str]:
    return _KIND_ORDER.index(component.kind), component.name.lower(), component.ref
