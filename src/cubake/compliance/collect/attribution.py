"""Gives each file of a tree to a component, and joins the components up."""

import json
from collections import defaultdict
from collections.abc import Iterable

from cubake.compliance import licensing
from cubake.compliance.bill import ComponentFile, SbomComponent, make_purl
from cubake.compliance.collect.conda import conda_component
from cubake.compliance.collect.debian import debian_components
from cubake.compliance.collect.layers import (
    credit_compiled,
    layer_component,
    local_files,
    vendored_component,
)
from cubake.compliance.collect.nvidia import Recogniser, bare_components
from cubake.compliance.collect.python import python_components
from cubake.compliance.policy import Policy, Product
from cubake.inventory.model import InstalledManifest, Inventory
from cubake.inventory.records import FileRecord
from cubake.text import printable

_Claim = tuple[SbomComponent, str]
"""A file's owner, and the hash that the owner gives for it."""


class Attribution:
    def __init__(self, inventory: Inventory, policy: Policy, system: dict[str, str]) -> None:
        """`system` is the whole target's os-release, which one layer alone may lack."""
        self._inventory = inventory
        self._policy = policy
        self._claims: dict[str, _Claim] = {}
        self.components: list[SbomComponent] = []
        self.unowned: list[ComponentFile] = []

        self._add_packages(system)
        self._add_layers()
        for component in self.components:
            self._classify(component)
        self._hand_out_files()
        self._add_static_runtimes()
        self._link_by_soname()

    def _add_packages(self, system: dict[str, str]) -> None:
        inventory = self._inventory
        debian = debian_components(inventory, self._policy, system)
        python = python_components(inventory, self._policy)
        if conda := conda_component(inventory, self._policy):
            self._claims |= {entry.path: (conda, "") for entry in inventory.tree}
            self.components.append(conda)
        for package, component in zip(inventory.debian_packages, debian, strict=True):
            self._claims |= dict.fromkeys(package.files, (component, ""))
        for distribution, component in zip(inventory.distributions, python, strict=True):
            metadata = (f"{distribution.folder}{name}" for name in ("/METADATA", "/PKG-INFO", ""))
            hosts = (self._claims[path][0] for path in metadata if path in self._claims)
            if host := next((one for one in hosts if one.kind in ("debian", "conda")), None):
                # Debian takes the licence texts out of a Python package, into its copyright file.
                component.host, component.texts = host, component.texts or host.texts
                component.sha256, component.origin = host.sha256, host.origin
                component.source = host.source
                component.licenses = component.licenses or host.licenses
                host.depends_on.append(component)
            else:
                self._claims |= {one.path: (component, one.sha256) for one in distribution.files}
        self.components += [*debian, *python]

    def _add_layers(self) -> None:
        inventory, packages = self._inventory, list(self.components)
        packaged = {text.path for package in packages for text in package.texts}
        layers = [layer_component(one, inventory, packaged) for one in inventory.manifests]
        for placed, layer in zip(inventory.manifests, layers, strict=True):
            manifest = placed.manifest
            for path, sha256 in manifest.files.items():
                self._claims.setdefault(placed.path(path), (layer, sha256))
            inputs = {one.sha256 for one in manifest.sources}
            vendored = [
                vendored_component(one, layer, placed, inventory) for one in manifest.vendored
            ]
            if self._is_nvidias(layer):
                vendored += local_files(layer, placed, inventory)
                self._set_apart(vendored, layer)
            if manifest.compiled:
                self._add_compiled_packages(layer, placed)
            layer.depends_on += [one for one in layers if one.name in manifest.needs]
            layer.depends_on += [one for one in packages if one.sha256 in inputs] + vendored
            self.components += [layer, *vendored]

    def _set_apart(self, vendored: list[SbomComponent], layer: SbomComponent) -> None:
        """Somebody else's script in a layer of NVIDIA's files is not under NVIDIA's terms."""
        for component in vendored:
            for path in () if self._is_nvidias(component) else component.inside:
                owner, sha256 = self._claims.get(path, (None, ""))
                entry = self._inventory.tree.entry(path)
                if owner is layer and entry and not entry.binary:
                    self._claims[path] = (component, sha256)

    def _add_compiled_packages(self, layer: SbomComponent, placed: InstalledManifest) -> None:
        paths = (placed.path(one) for one in placed.manifest.files if one.endswith("/METADATA"))
        for package in dict.fromkeys(self._claims[path][0] for path in paths):
            if package.kind == "python" and not package.origin:
                credit_compiled(package, layer, placed)
                layer.depends_on.append(package)

    def _is_nvidias(self, component: SbomComponent) -> bool:
        is_open = bool(component.licenses) and all(map(licensing.is_spdx, component.licenses))
        return not is_open and self._policy.nvidia.supplier_mark in component.supplier.lower()

    def _classify(self, component: SbomComponent) -> None:
        """A label such as LicenseRef-NVIDIA-Proprietary gives way to the text that came with it."""
        policy = self._policy
        if not self._is_nvidias(component):
            borrowed = component.kind == "python" and component.host
            texts = () if borrowed else component.texts
            component.copyleft = licensing.is_copyleft(
                component.licenses, texts, policy.open_source
            )
            return
        component.proprietary_nvidia = True
        if component.kind != "debian":
            component.supplier = policy.nvidia.supplier
        for text in component.texts:
            if terms := policy.terms_of(text.sha256):
                component.terms, component.terms_text = terms, text
                component.licenses = (terms.title,)
                return
        members = [one for one in component.depends_on if one.kind != "layer"]
        if component.kind == "layer" and not component.texts:
            titles = {one.terms.title for one in members if one.terms}
            component.licenses = tuple(sorted(titles)) or component.licenses

    def _hand_out_files(self) -> None:
        tree = self._inventory.tree
        entries = [entry for entry in tree if entry.kind == "file"]
        recogniser = Recogniser(self._policy.nvidia, entries)
        bare: dict[tuple[Product, SbomComponent | None, bool], list[ComponentFile]] = defaultdict(
            list
        )
        for entry in entries:
            owner, recorded = self._claims.get(entry.path, (None, ""))
            layer = tree.layer_of(entry.path) or 0
            if owner and owner.proprietary_nvidia:
                owner.files.append(ComponentFile(entry, layer, recorded))
            elif product := recogniser.product_of(entry, owned=bool(owner)):
                # Somebody else's record can show a change, but not that there was none.
                telling = recorded if recorded != entry.sha256 else ""
                bare[product, owner, layer < self._inventory.inherited_layers].append(
                    ComponentFile(entry, layer, telling)
                )
            elif owner := owner or self._stamped(entry):
                owner.files.append(ComponentFile(entry, layer, recorded))
            else:
                self.unowned.append(ComponentFile(entry, layer))
        loose = [text for text in self._inventory.license_files if text.path not in self._claims]
        for (product, host, inherited), files in bare.items():
            beside = [one for one in loose if self._inventory.is_inherited(one.path) == inherited]
            texts = host.texts if host else beside
            for component in bare_components(product, files, host, texts, self._policy):
                self._add_inside(component)

    def _stamped(self, entry: FileRecord) -> SbomComponent | None:
        """The component that the file's ELF package note names."""
        try:
            note = json.loads(entry.binary.package_note if entry.binary else "")
        except (ValueError, RecursionError):
            return None
        facts = {key: printable(value) for key, value in note.items() if isinstance(value, str)}
        if not (name := facts.get("name")):
            return None
        version = facts.get("version", "")
        component = SbomComponent(
            "stamped",
            name,
            version,
            make_purl("generic", name, version),
            supplier=facts.get("vendor", ""),
            licenses=(facts["license"],) if facts.get("license") else (),
        )
        component.inherited = self._inventory.is_inherited(entry.path)
        self._add_inside(component)
        return component

    def _add_static_runtimes(self) -> None:
        """Those that no manifest declares."""
        nvidia = self._policy.nvidia
        name = nvidia.static_runtime.name
        declared = {path for one in self.components if one.name == name for path in one.inside}
        holders = [(one, one.files) for one in self.components if not one.proprietary_nvidia]
        theirs = [file for file in self.unowned if self._inventory.is_inherited(file.path)]
        ours = [file for file in self.unowned if not self._inventory.is_inherited(file.path)]
        for host, files in [*holders, (None, theirs), (None, ours)]:
            inside = tuple(
                file.path
                for file in files
                if (binary := file.entry.binary)
                and binary.cuda.static_runtime
                and file.path not in declared
            )
            if inside:
                self._add_inside(
                    SbomComponent(
                        "vendored",
                        name,
                        "",
                        make_purl("generic", name, "", "nvidia"),
                        supplier=nvidia.supplier,
                        description="Linked statically; known by its strings",
                        host=host,
                        inside=inside,
                    )
                )

    def _add_inside(self, component: SbomComponent) -> None:
        self._classify(component)
        if paths := [*component.inside, *(file.path for file in component.files)]:
            component.inherited = all(map(self._inventory.is_inherited, paths))
        self.components.append(component)
        if component.host:
            component.host.depends_on.append(component)

    def _link_by_soname(self) -> None:
        providers: dict[str, list[SbomComponent]] = defaultdict(list)
        for component in self.components:
            for file in component.files:
                if file.entry.binary and file.entry.binary.soname:
                    providers[file.entry.binary.soname].append(component)
        for component in self.components:
            for soname in sonames_used(component.files) | _opened(component):
                if component not in (found := providers.get(soname, [])):
                    # A base was built without our layers.
                    component.depends_on += [
                        one for one in found if one.inherited or not component.inherited
                    ]


def sonames_used(files: Iterable[ComponentFile]) -> set[str]:
    binaries = filter(None, (file.entry.binary for file in files))
    return {name for binary in binaries for name in (*binary.needed, *binary.cuda.mentions)}


def _opened(component: SbomComponent) -> set[str]:
    return set(component.manifest.opens) if component.manifest else set()
