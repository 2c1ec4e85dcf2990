"""Reads cubake.yaml, which holds the settings that apply to all of a project's images."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cubake.spec.reading.model import Model, Prose, parse
from cubake.spec.reading.yaml_reader import read_table

SETTINGS_FILE = "cubake.yaml"


class Company(Model):
    """Who publishes the images, and so makes the offer of source code in NOTICE.md."""

    name: Prose
    address: Prose
    """The postal address for requests. It may have several lines."""
    contact: str = ""
    """An e-mail or web address for requests."""

    @property
    def address_line(self) -> str:
        return ", ".join(filter(None, (line.strip(" ,") for line in self.address.splitlines())))


class ReviewSettings(Model):
    """Paths are relative to the project."""

    policy: str = ""
    """The company's policy, for `review`, `sign-off` and `publish`."""
    require_sign_off: bool = False
    """Whether `publish` sends only a release that has been signed off."""
    trusted_keys: tuple[str, ...] = ()
    """cosign public keys. If any are given, `publish` requires a sign-off that one verifies."""


class LayerCacheSettings(Model):
    """Paths are relative to the project."""

    places: tuple[str, ...] = ()
    """Where builds look for layers, in order: a folder, hf:OWNER/NAME, modelscope:OWNER/NAME or
    oci:REGISTRY/NAME. `cache push` fills the first."""
    trusted_keys: tuple[str, ...] = ()
    """cosign public keys. A remote entry is used only if one of them verifies it."""
    strict: bool = False
    """Whether a bad entry or an unreachable cache stops the build, instead of causing a compile."""


class ProjectSettings(Model):
    format: Literal["1", 1] = "1"
    company: Company | None = None
    review: ReviewSettings = Field(default_factory=lambda: ReviewSettings())
    layer_cache: LayerCacheSettings = Field(default_factory=lambda: LayerCacheSettings())


def load_settings(project: Path) -> ProjectSettings:
    path = project / SETTINGS_FILE
    return parse(ProjectSettings, read_table(path)) if path.is_file() else ProjectSettings()
