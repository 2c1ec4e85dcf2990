"""The record of a finished build: an image's config, and its layers in the store."""

import hashlib
from pathlib import Path
from typing import Literal

from cubake.errors import InputError
from cubake.spec.manifest import Record
from cubake.store import Store, write_whole


class BuiltLayer(Record):
    recipe: str
    sha256: str
    """Of the plain tar: its name in the store, and Docker's diff ID."""
    size: int
    role: Literal["inherited", "base", "layer", "links"] = "layer"
    """Only a `layer` lies wholly under the prefix. `inherited` ones are a foreign base's."""
    made_from: dict[str, str] = {}
    """For what was compiled: source.tar and patches.tar, by their sha256 in the store."""


class BuiltImage(Record):
    format: Literal[1] = 1
    name: str
    version: str
    board: str
    config: str
    """The image's OCI config, byte for byte."""
    layers: tuple[BuiltLayer, ...]
    """Bottom first."""
    outputs: tuple[str, ...] = ("image",)
    locks: dict[str, str] = {}
    """The text of the locks that were used, by file name."""

    @property
    def tag(self) -> str:
        return f"cubake/{self.name}"

    @property
    def digest(self) -> str:
        """The sha256 of the config, which covers every layer."""
        return hashlib.sha256(self.config.encode()).hexdigest()

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    def save(self, store: Store) -> None:
        write_whole(_record(store, self.name), self.model_dump_json(indent=1))

    @classmethod
    def load(cls, store: Store, name: str) -> "BuiltImage":
        """The last good build of the image."""
        record = _record(store, name)
        if record.is_file():
            built = cls.model_validate_json(record.read_bytes())
            if all(store.has(layer.sha256) for layer in built.layers):
                return built
        raise InputError(
            f"The image '{name}' has not been built here.", fix=f"Run `cubake build {name}`."
        )


def _record(store: Store, name: str) -> Path:
    return store.root / "images" / f"{name}.json"
