"""Holds what a command works with: the project, the store, and the files that configure both."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cubake.spec.catalog import Catalog
from cubake.spec.knowledge import Knowledge
from cubake.spec.mirrors import Mirrors
from cubake.spec.settings import ProjectSettings, load_settings
from cubake.store import Store

if TYPE_CHECKING:
    from cubake.spec.policies.license_policy import Policy


class Workspace:
    """Lasts for one command.

    Each file is read once, on first use, so a fault in it stops only the commands that need it.
    """

    def __init__(self, catalog: Catalog, store: Store) -> None:
        self.catalog = catalog
        self.store = store

    @property
    def project(self) -> Path:
        return self.catalog.project

    @cached_property
    def mirrors(self) -> Mirrors:
        return Mirrors.load(self.project)

    @cached_property
    def settings(self) -> ProjectSettings:
        return load_settings(self.project)

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.catalog.knowledge()

    @cached_property
    def license_policy(self) -> "Policy":
        from cubake.spec.policies.license_policy import load_policy

        return load_policy(self.catalog)

    def with_catalog(self, catalog: Catalog) -> "Workspace":
        changed = copy(self)
        changed.catalog = catalog
        return changed

    def with_mirrors(self, mirrors: Mirrors) -> "Workspace":
        """Gives a copy that never reads mirrors.yaml."""
        changed = copy(self)
        changed.mirrors = mirrors
        return changed
