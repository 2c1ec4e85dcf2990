"""Defines a target's inventory, which is worked out from its layers with no file opened."""

import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from cubake.errors import InputError
from cubake.inventory import texts
from cubake.inventory.packages import conda, dpkg, python
from cubake.inventory.packages.conda import CondaPackage
from cubake.inventory.packages.dpkg import InstalledDebianPackage
from cubake.inventory.packages.python import Distribution
from cubake.inventory.records import Binary, FileRecord, ScannedLayer
from cubake.inventory.tree import MergedTree
from cubake.spec.manifest import (
    BOARD_LABEL,
    FURTHER_BOARDS_LABEL,
    INHERITED_LABEL,
    RecipeManifest,
    first_fault,
)
from cubake.text import printable

if TYPE_CHECKING:
    from cubake.inventory.image_config import ImageConfig

__all__ = [
    "CondaPackage",
    "Distribution",
    "Form",
    "InstalledDebianPackage",
    "InstalledManifest",
    "Inventory",
    "MergedTree",
]

Form = Literal["image", "archive", "wheel", "package", "folder", "binary"]


@dataclass(frozen=True)
class InstalledManifest:
    """One of our manifests, and where it was found."""

    manifest: RecipeManifest
    prefix: str
    layer: int

    def path(self, relative: str) -> str:
        """A path of the manifest as a path in the target."""
        path = f"{self.prefix}/{relative}" if self.prefix else relative
        return posixpath.normpath(path) if relative.startswith("..") else path


@dataclass(frozen=True)
class Inventory:
    target: str
    """As the user named it."""
    form: Form
    layers: tuple[ScannedLayer, ...]
    """Bottom first. They still hold what later layers delete."""
    config: "ImageConfig | None" = None
    digest: str = ""
    """The sha256 of an image's config, or of the target's file; empty where there is none."""
    architectures: tuple[str, ...] = ()
    """Of all the images in an archive, of which this is one."""
    board: str = ""
    """What it was built for, where that is known without an image's config."""

    of_base: bool = False
    """It is a foreign base's layer, taken alone."""
    version: str = ""
    """That of the build, where it is known without an image's config."""
    release: str = ""
    """The version of the release that it was read from."""
    further_boards: tuple[str, ...] = ()
    is_resolved_set: bool = False
    """It is the wheels that some requirements resolve to, a layer for each."""

    @property
    def own_board(self) -> str:
        return self.board or (self.config.labels.get(BOARD_LABEL, "") if self.config else "")

    @property
    def own_boards(self) -> list[str]:
        labelled = self.config.labels.get(FURTHER_BOARDS_LABEL, "") if self.config else ""
        names = (self.own_board, *self.further_boards, *labelled.split(","))
        return list(dict.fromkeys(filter(None, names)))

    def layer_alone(self, index: int) -> "Inventory":
        """One layer as a target of its own, to see the packages that a later one removes."""
        layer = self.layers[index]
        of_base = index < self.inherited_layers
        return Inventory(self.target, "archive", (layer,), digest=layer.digest, of_base=of_base)

    @cached_property
    def inherited_layers(self) -> int:
        """How many layers at the bottom are a foreign base's."""
        if self.of_base:
            return len(self.layers)
        label = self.config.labels.get(INHERITED_LABEL, "") if self.config else ""
        # An image that was flattened keeps the label, and no longer has those layers.
        return next((count for count in range(len(self.layers)) if str(count) == label), 0)

    def is_inherited(self, path: str) -> bool:
        layer = self.tree.layer_of(path) if self.inherited_layers else None
        return layer is not None and layer < self.inherited_layers

    @cached_property
    def tree(self) -> MergedTree:
        return MergedTree(self.layers)

    @cached_property
    def binaries(self) -> tuple[tuple[FileRecord, Binary], ...]:
        return tuple((entry, entry.binary) for entry in self.tree if entry.binary)

    @cached_property
    def license_files(self) -> tuple[FileRecord, ...]:
        return tuple(entry for entry in self.tree if entry.text and texts.is_license(entry.path))

    @cached_property
    def distributions(self) -> tuple[Distribution, ...]:
        return python.distributions(self.tree)

    @cached_property
    def debian_packages(self) -> tuple[InstalledDebianPackage, ...]:
        return dpkg.packages(self.tree)

    @cached_property
    def conda_packages(self) -> tuple[CondaPackage, ...]:
        return conda.packages(self.tree)

    @cached_property
    def os_release(self) -> dict[str, str]:
        text = self.tree.text("etc/os-release") or self.tree.text("usr/lib/os-release") or ""
        pairs = (line.partition("=") for line in text.splitlines() if not line.startswith("#"))
        return {name.strip(): value.strip().strip("\"'") for name, sign, value in pairs if sign}

    @cached_property
    def manifests(self) -> tuple[InstalledManifest, ...]:
        """Also those that a later layer deletes: the claims of a layer hold while it ships."""
        found = {
            entry.path: InstalledManifest(self._manifest(entry), place[1] or "", index)
            for index, layer in enumerate(self.layers)
            for entry in layer.entries
            if entry.text is not None and (place := texts.MANIFEST.fullmatch(entry.path))
        }
        return tuple(found.values())

    def manifest_of(self, path: str) -> InstalledManifest | None:
        """The manifest that lists this file or link."""
        return self._listed_in_manifests.get(path)

    def distributions_of(self, path: str) -> list[Distribution]:
        return self._recorded.get(path, [])

    def debian_package_of(self, path: str) -> InstalledDebianPackage | None:
        return self._listed_by_dpkg.get(path)

    @cached_property
    def _listed_in_manifests(self) -> dict[str, InstalledManifest]:
        return {
            placed.path(name): placed
            for placed in self.manifests
            for name in (*placed.manifest.files, *placed.manifest.links)
        }

    @cached_property
    def _recorded(self) -> dict[str, list[Distribution]]:
        owners: dict[str, list[Distribution]] = {}
        for distribution in self.distributions:
            for path in {file.path for file in distribution.files}:
                owners.setdefault(path, []).append(distribution)
        return owners

    @cached_property
    def _listed_by_dpkg(self) -> dict[str, InstalledDebianPackage]:
        return {path: package for package in self.debian_packages for path in package.files}

    def _manifest(self, entry: FileRecord) -> RecipeManifest:
        try:
            return RecipeManifest.model_validate_json(entry.text or "")
        except ValidationError as error:
            raise InputError(
                printable(f"The manifest {entry.path} cannot be read: {first_fault(error)}."),
                where=self.target,
                fix="If a newer cubake built this, upgrade cubake. Otherwise build it again.",
            ) from None
