"""Assigns each file to the component that owns it, and finds which components depend on which."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from cubake.inventory.model import InstalledManifest, Inventory
from cubake.inventory.records import Binary, FileRecord
from cubake.sbom.bill import ComponentFile, SbomComponent, make_purl
from cubake.sbom.collect.changed import link_changed_packages
from cubake.sbom.collect.conda import conda_components
from cubake.sbom.collect.debian import debian_components
from cubake.sbom.collect.embedded import embedded_components
from cubake.sbom.collect.layers import (
    layer_component,
    local_files,
    set_compiled_origin,
    set_sdist_origin,
    vendored_component,
)
from cubake.sbom.collect.nvidia import NvidiaFileRecogniser, bare_components
from cubake.sbom.collect.python import python_components
from cubake.sbom.licenses.names import is_spdx
from cubake.spec.policies.license_policy import Policy, Product
from cubake.text import printable

_Claim = tuple[SbomComponent, str]
"""The component that owns a file, and the sha256 that it records for the file."""
_MAINTAINER_SCRIPTS = ("config", "preinst", "postinst", "prerm", "postrm")
_BYTE_CODE = re.compile(r"__pycache__/([^/]+?)\.[\w-]+(?:\.opt-\d)?\.pyc$")


class Attribution:
    def __init__(self, inventory: Inventory, policy: Policy, system: dict[str, str]) -> None:
        """`system` is the whole target's os-release, because a single layer may not have one."""
        self._inventory = inventory
        self._policy = policy
        self._claims: dict[str, _Claim] = {}
        self._installs: dict[str, SbomComponent] = {}
        """The packages, by the path of the list that their installer keeps of their files."""
        self._link_stubs: set[str] = set()
        self.components: list[SbomComponent] = []
        self.unowned: list[ComponentFile] = []

        self._add_packages(system)
        self._claim_byte_code()
        self._add_layers()
        for component in self.components:
            self._classify(component)
        self._assign_files()
        self._add_static_runtimes()
        self._add_embedded()
        self._link_by_soname()

    def _add_packages(self, system: dict[str, str]) -> None:
        inventory = self._inventory
        debian = debian_components(inventory, self._policy, system)
        python = python_components(inventory, self._policy)
        conda = conda_components(inventory, self._policy)
        for conda_package, component in zip(inventory.conda_packages, conda, strict=True):
            self._claims |= dict.fromkeys(conda_package.files, (component, ""))
        for package, component in zip(inventory.debian_packages, debian, strict=True):
            scripts = (
                f"var/lib/dpkg/info/{name}.{script}"
                for name in (package.name, f"{package.name}:{package.arch}")
                for script in _MAINTAINER_SCRIPTS
            )
            self._claims |= dict.fromkeys((*package.files, *scripts), (component, ""))
            for name in (package.name, f"{package.name}:{package.arch}"):
                self._installs[f"var/lib/dpkg/info/{name}.list"] = component
        # The outermost come first, so that a package which is vendored in another finds its host.
        pairs = zip(inventory.distributions, python, strict=True)
        for distribution, component in sorted(pairs, key=lambda pair: pair[0].folder.count("/")):
            metadata = (f"{distribution.folder}{name}" for name in ("/METADATA", "/PKG-INFO", ""))
            host = next((self._claims[path][0] for path in metadata if path in self._claims), None)
            if host:
                # Debian moves a Python package's licence texts into the .deb's copyright file.
                component.host = host
                component.texts = component.texts or (() if host.kind == "python" else host.texts)
                component.sha256, component.origin = host.sha256, host.origin
                component.source = host.source
                if host.kind != "python" and not component.licenses:
                    component.licenses, component.license_texts = host.licenses, host.license_texts
                host.depends_on.append(component)
            else:
                self._claims |= {file.path: (component, file.sha256) for file in distribution.files}
                self._installs[f"{distribution.folder}/RECORD"] = component
        self.components += [*conda, *debian, *python]

    def _claim_byte_code(self) -> None:
        """Give each .pyc that no package lists to the package of its source."""
        for entry in self._inventory.tree:
            if entry.path.endswith(".pyc") and entry.path not in self._claims:
                source = _BYTE_CODE.sub(r"\1.py", entry.path)
                if source in self._claims:
                    self._claims[entry.path] = (self._claims[source][0], "")

    def _add_layers(self) -> None:
        inventory, packages = self._inventory, list(self.components)
        packaged = {text.path for package in packages for text in package.texts}
        layers = [
            layer_component(installed, inventory, packaged) for installed in inventory.manifests
        ]
        for installed, layer in zip(inventory.manifests, layers, strict=True):
            manifest = installed.manifest
            of_step = link_changed_packages(layer, installed, self._installs)
            for path, sha256 in manifest.files.items():
                self._claim_for_layer(installed.path(path), (layer, sha256), installed, of_step)
            inputs = {source.sha256 for source in manifest.sources}
            vendored = [
                vendored_component(claim, layer, installed, inventory)
                for claim in manifest.vendored
            ]
            if self._is_nvidia_proprietary(layer):
                vendored += local_files(layer, installed, inventory)
                self._reassign_third_party_scripts(vendored, layer)
            self._add_built_packages(layer, installed)
            layer.depends_on += [
                other_layer for other_layer in layers if other_layer.name in manifest.needs
            ]
            layer.depends_on += [
                package for package in packages if package.sha256 in inputs
            ] + vendored
            self.components += [layer, *vendored]

    def _claim_for_layer(
        self, path: str, claim: _Claim, installed: InstalledManifest, of_step: set[SbomComponent]
    ) -> None:
        """dpkg still lists a file that a layer has replaced, and has no sha256 to show that.

        A step also takes over a lower layer's file, unless it is NVIDIA's: that change must show.
        """
        owner, _ = self._claims.setdefault(path, claim)
        is_taken = owner.kind == "debian" and owner not in of_step
        if installed.manifest.ran and owner.kind == "layer" and owner is not claim[0]:
            is_taken = not self._is_nvidia_proprietary(owner)
        if is_taken and self._inventory.tree.layer_of(path) == installed.layer:
            self._claims[path] = claim

    def _reassign_third_party_scripts(
        self, vendored: list[SbomComponent], layer: SbomComponent
    ) -> None:
        """Move other people's scripts out of an NVIDIA layer, whose terms do not cover them.

        The same goes for a stub to link against, which has only the name of NVIDIA's library.
        """
        is_compiled = bool(layer.manifest and layer.manifest.compiled)
        for component in vendored:
            for path in () if self._is_nvidia_proprietary(component) else component.inside:
                owner, sha256 = self._claims.get(path, (None, ""))
                entry = self._inventory.tree.entry(path)
                if owner is not layer or not entry:
                    continue
                binary = entry.binary
                if binary and is_compiled and _is_link_stub(binary):
                    self._link_stubs.add(path)
                if not binary or path in self._link_stubs:
                    self._claims[path] = (component, sha256)

    def _add_built_packages(self, layer: SbomComponent, installed: InstalledManifest) -> None:
        """Link the layer to those of its Python packages that were not downloaded as wheels."""
        paths = (
            installed.path(path) for path in installed.manifest.files if path.endswith("/METADATA")
        )
        for package in dict.fromkeys(self._claims[path][0] for path in paths):
            if package.kind == "python" and not (package.origin or package.host):
                if installed.manifest.compiled:
                    set_compiled_origin(package, layer, installed)
                else:
                    set_sdist_origin(package, installed)
                layer.depends_on.append(package)

    def _is_nvidia_proprietary(self, component: SbomComponent) -> bool:
        names = set(component.licenses) - set(self._policy.nvidia.open_names)
        is_open = bool(component.licenses) and all(map(is_spdx, names))
        return not is_open and self._policy.nvidia.supplier_mark in component.supplier.lower()

    def _classify(self, component: SbomComponent) -> None:
        """Mark the component if it is NVIDIA's, and find its terms.

        If a known licence text came with it, the title of that text replaces a label such as
        LicenseRef-NVIDIA-Proprietary.
        """
        policy = self._policy
        if self._is_nvidia_proprietary(component) and component.kind != "bare":
            hashes = (text.sha256 for text in component.texts)
            component.licenses = policy.open_licenses(hashes) or component.licenses
        if not self._is_nvidia_proprietary(component):
            return
        component.proprietary_nvidia = True
        if component.kind != "debian":
            component.supplier = policy.nvidia.supplier
        for text in component.texts:
            if terms := policy.terms_of(text.sha256):
                component.terms, component.terms_text = terms, text
                component.licenses = (terms.title,)
                return
        if component.kind == "bare":
            component.licenses = (policy.nvidia.proprietary,)
        members = [dependency for dependency in component.depends_on if dependency.kind != "layer"]
        if component.kind == "layer" and not component.texts:
            titles = {member.terms.title for member in members if member.terms}
            component.licenses = tuple(sorted(titles)) or component.licenses

    def _assign_files(self) -> None:
        tree = self._inventory.tree
        entries = [entry for entry in tree if entry.kind == "file"]
        recogniser = NvidiaFileRecogniser(self._policy.nvidia, entries)
        bare: dict[tuple[Product, SbomComponent | None, bool], list[ComponentFile]] = defaultdict(
            list
        )
        for entry in entries:
            owner, recorded = self._claims.get(entry.path, (None, ""))
            layer = tree.layer_of(entry.path) or 0
            if owner and (owner.proprietary_nvidia or entry.path in self._link_stubs):
                owner.files.append(ComponentFile(entry, layer, recorded))
            elif product := recogniser.product_of(entry, owned=bool(owner)):
                # A hash from a third party's package can show that the file was changed. A match
                # proves nothing, because the third party may have changed it before hashing.
                mismatch = recorded if recorded != entry.sha256 else ""
                bare[product, owner, layer < self._inventory.inherited_layers].append(
                    ComponentFile(entry, layer, mismatch)
                )
            elif owner := owner or self._add_from_package_note(entry):
                owner.files.append(ComponentFile(entry, layer, recorded))
            else:
                self.unowned.append(ComponentFile(entry, layer))
        loose_texts = [
            text for text in self._inventory.license_files if text.path not in self._claims
        ]
        for (product, host, inherited), files in bare.items():
            nearby_texts = [
                text for text in loose_texts if self._inventory.is_inherited(text.path) == inherited
            ]
            texts = host.texts if host else nearby_texts
            for component in bare_components(product, files, host, texts, self._policy):
                self._add_component(component)

    def _add_from_package_note(self, entry: FileRecord) -> SbomComponent | None:
        """Add and return the component that the file's ELF package note names, if it has one."""
        try:
            note = json.loads(entry.binary.package_note if entry.binary else "")
        except (ValueError, RecursionError):
            return None
        facts = {key: printable(value) for key, value in note.items() if isinstance(value, str)}
        name = facts.get("name")
        if not name:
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
        self._add_component(component)
        return component

    def _add_static_runtimes(self) -> None:
        """Add the statically linked CUDA runtimes that no layer manifest declares."""
        nvidia = self._policy.nvidia
        name = nvidia.static_runtime.name
        declared = {
            path
            for component in self.components
            if component.name == name
            for path in component.inside
        }
        holders = [
            (component, component.files)
            for component in self.components
            if not component.proprietary_nvidia
        ]
        from_base = [file for file in self.unowned if self._inventory.is_inherited(file.path)]
        from_layers = [file for file in self.unowned if not self._inventory.is_inherited(file.path)]
        for host, files in [*holders, (None, from_base), (None, from_layers)]:
            inside = tuple(
                file.path
                for file in files
                if file.entry.binary
                and file.entry.binary.cuda.static_runtime
                and file.path not in declared
            )
            if inside:
                self._add_component(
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

    def _add_embedded(self) -> None:
        hosts = [component for component in self.components if component.kind != "bare"]
        for host, files in [*((host, host.files) for host in hosts), (None, self.unowned)]:
            for component in embedded_components(host, files, self._policy):
                paths = (component.evidence_path, *component.inside)
                component.inherited = all(map(self._inventory.is_inherited, paths))
                self.components.append(component)
                if host:
                    host.depends_on.append(component)

    def _add_component(self, component: SbomComponent) -> None:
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
            for soname in sonames_used(component.files) | _sonames_opened(component):
                candidates = providers.get(soname, [])
                if component not in candidates:
                    # The base image was built without our layers, so it cannot depend on them.
                    component.depends_on += [
                        provider
                        for provider in candidates
                        if provider.inherited or not component.inherited
                    ]


def _is_link_stub(binary: Binary) -> bool:
    """Each of NVIDIA's real libraries needs at least libc."""
    return binary.kind == "library" and not (binary.needed or binary.fat_binaries or binary.damage)


def sonames_used(files: Iterable[ComponentFile]) -> set[str]:
    binaries = filter(None, (file.entry.binary for file in files))
    return {name for binary in binaries for name in (*binary.needed, *binary.cuda.mentions)}


def _sonames_opened(component: SbomComponent) -> set[str]:
    return set(component.manifest.opens) if component.manifest else set()
